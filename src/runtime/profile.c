#include "runtime/profile.h"

static vf_profile_entry *add_time(vf_profile *p, const char *name, double seconds) {
    vf_profile_entry *entry = p->entries;
    while (entry < p->entries + p->count && strcmp(entry->name, name) != 0)
        entry++;
    if (entry >= p->entries + VF_PROFILE_ENTRIES - 1) {
        entry = p->entries + VF_PROFILE_ENTRIES - 1;
        name = "others";
    }
    if (entry == p->entries + p->count) {
        snprintf(entry->name, sizeof entry->name, "%s", name);
        p->count++;
    }
    entry->calls++;
    entry->seconds += seconds;
    return entry;
}

static int append_unless_one(char *text, int length, const char *what, int number) {
    return number == 1 || length >= VF_PROFILE_NAME_BYTES
               ? length
               : length + snprintf(text + length, (size_t)(VF_PROFILE_NAME_BYTES - length), " %s%d",
                                   what, number);
}

static void name_call(char *name, const vf_call *call) {
    vf_op op = call->node->op;
    const char *base = vf_op_name(op);
    if (!vf_is_convolution(call->node)) {
        snprintf(name, VF_PROFILE_NAME_BYTES, "%s", base);
        return;
    }
    vf_geometry g = call->node->conv.geometry;
    int length = snprintf(name, VF_PROFILE_NAME_BYTES, "%s %d>%d", base, call->in[0].shape.channels,
                          (op == VF_OP_CONV_WGRAD ? call->in[1] : call->out[0]).shape.channels);
    length = append_unless_one(name, length, "k ", g.kernel_size);
    length = append_unless_one(name, length, "stride ", g.stride);
    append_unless_one(name, length, "groups ", g.groups);
}

void vf_profile_call(vf_profile *profile, const vf_call *call, double flops, double seconds) {
    if (!profile)
        return;
    char name[VF_PROFILE_NAME_BYTES];
    name_call(name, call);
    vf_profile_entry *entry = add_time(profile, name, seconds);
    entry->flops += flops;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        entry->bytes += (double)vf_shape_bytes(call->in[i].shape);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        entry->bytes += (double)vf_shape_bytes(call->out[i].shape);
}

void vf_profile_other(vf_profile *profile, const char *name, double seconds) {
    if (profile)
        add_time(profile, name, seconds);
}

static int by_seconds(const void *first, const void *second) {
    const vf_profile_entry *a = first, *b = second;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

void vf_profile_sort(vf_profile *profile) {
    qsort(profile->entries, (size_t)profile->count, sizeof *profile->entries, by_seconds);
}
