#include "train/adapt.h"

#include "base/words.h"

#include <inttypes.h>

const vf_file_tensor *vf_adapted_tensor(const vf_tensor_file *file, const vf_slot *slot) {
    const vf_file_tensor *tensor = vf_tensor_file_find(file, slot->name);
    vf_axes axes = slot->axes;
    if (tensor && tensor->rank && slot->grows)
        axes.sizes[0] = tensor->sizes[0];
    return tensor && vf_has_sizes(tensor, axes.rank, axes.sizes) ? tensor : NULL;
}

typedef struct {
    int count;
    const char *first;
} tensor_tally;

static void note(tensor_tally *tally, const char *name) {
    if (!tally->count++)
        tally->first = name;
}

static void say(const vf_session *s, tensor_tally tally, const char *kind, const char *fate) {
    if (tally.count)
        vf_say(s->log, "%s %s, such as %s: %s.", vf_counted(tally.count, 0, "tensor~").text, kind,
               tally.first, fate);
}

static tensor_tally find_surplus(const vf_session *s) {
    tensor_tally surplus = {0};
    for (int t = 0; t < s->voice.weights.tensors.count; t++) {
        const char *name = s->voice.weights.tensors.items[t].name;
        if (!vf_starts_with(name, VF_MOMENT_PREFIX) && !vf_store_has(&s->store, name))
            note(&surplus, name);
    }
    return surplus;
}

bool vf_say_adaptation(const vf_session *s) {
    const vf_tensor_file *file = &s->voice.weights;
    tensor_tally taken = {0}, absent = {0}, misshapen = {0}, cut = {0};
    int64_t weights = 0;
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (slot->role == VF_CONSTANT || slot->role == VF_MOMENT)
            continue;
        const vf_file_tensor *tensor = vf_adapted_tensor(file, slot);
        note(tensor                                  ? &taken
             : vf_tensor_file_find(file, slot->name) ? &misshapen
                                                     : &absent,
             slot->name);
        if (tensor && tensor->elements > vf_elements(slot->shape))
            note(&cut, slot->name);
        weights += tensor ? vf_min(tensor->elements, vf_elements(slot->shape)) : 0;
    }
    if (!taken.count)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has no tensor of this model's names and shapes. Give a %s voice, and "
                       "the config that it was trained with (--config).",
                       file->file.path, s->kind->name);
    vf_say(s->log,
           "starting from %" PRId64 " weights in %s, with a fresh optimizer: %d of the model's %d "
           "tensors.",
           weights, file->file.path, taken.count, taken.count + absent.count + misshapen.count);
    say(s, absent, "that the voice lacks", "left fresh");
    say(s, misshapen, "of another shape in the voice",
        "left fresh. If that is not meant, give the voice's own --config");
    say(s, cut, "with more rows in the voice", "cut to the first rows");
    say(s, find_surplus(s), "that this config lacks", "left out");
    return true;
}
