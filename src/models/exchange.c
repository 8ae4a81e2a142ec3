#include "models/exchange.h"

const vf_exchange *const vf_exchanges[] = {&vf_hifigan_exchange, &vf_glowtts_exchange,
                                           &vf_tacotron2_exchange, &vf_deepvoice3_exchange, NULL};

const vf_moment_name vf_moment_names[] = {{"exp_avg", VF_MOMENT_PREFIX "mean."},
                                          {"exp_avg_sq", VF_MOMENT_PREFIX "variance."},
                                          {"max_exp_avg_sq", VF_MOMENT_PREFIX "peak_variance."}};

const vf_exchange *vf_exchange_of(const vf_model_kind *kind, vf_error *error) {
    for (const vf_exchange *const *x = vf_exchanges; *x; x++)
        if ((*x)->kind == kind)
            return *x;
    vf_error_set(error, VF_BAD_INPUT,
                 "voicefit does not know the files of %s's original trainer. Use safetensors.",
                 kind->name);
    return NULL;
}

const vf_saved_item *vf_saved_item_of(const vf_exchange *x, vf_saved_kind kind) {
    for (const vf_saved_item *item = x->items; item->kind; item++)
        if (item->kind == kind)
            return item;
    return NULL;
}

char *vf_exchange_path(const vf_exchange *x, vf_file_role file, const char *given,
                       vf_error *error) {
    return x->path_of             ? x->path_of(file, given, error)
           : file == VF_MAIN_FILE ? vf_format(error, "%s", given)
                                  : NULL;
}

static int group_of(const vf_exchange *x, const vf_model *model, const vf_slot *slot) {
    if (slot->role != VF_WEIGHT && slot->role != VF_BUFFER)
        return -1;
    return x->group_of ? x->group_of(model, slot) : slot->role == VF_WEIGHT ? 0 : -1;
}

vf_slot_list vf_parameters_of(const vf_exchange *x, const vf_saved_item *optimizer, int group,
                              const vf_model *model, const vf_store *store) {
    vf_slot_list list = {0};
    for (int n = 0; n < VF_COUNT(optimizer->networks) && optimizer->networks[n]; n++)
        for (int i = 0; i < store->slots.count; i++)
            if (vf_starts_with(store->slots.items[i].name, optimizer->networks[n]) &&
                group_of(x, model, &store->slots.items[i]) == group)
                VF_PUSH(list, store->error, i);
    return list;
}

json_t *vf_saved_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}
