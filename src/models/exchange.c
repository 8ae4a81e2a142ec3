#include "models/exchange.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

const vf_exchange *const vf_exchanges[] = {&vf_hifigan_exchange,   &vf_glowtts_exchange,
                                           &vf_tacotron2_exchange, &vf_deepvoice3_exchange,
                                           &vf_tortoise_exchange,  NULL};

const vf_moment_name vf_moment_names[] = {{"exp_avg", VF_MOMENT_PREFIX "mean."},
                                          {"exp_avg_sq", VF_MOMENT_PREFIX "variance."},
                                          {"max_exp_avg_sq", VF_MOMENT_PREFIX "peak_variance."}};

const vf_exchange *vf_exchange_of(const vf_model_kind *kind) {
    const vf_exchange *const *x = vf_exchanges;
    while (*x && (*x)->kind != kind)
        x++;
    assert(*x);
    return *x;
}

const vf_extra_tensor *vf_extra_named(const vf_exchange *x, const char *name) {
    for (int i = 0; i < VF_COUNT(x->extras) && x->extras[i].ending; i++)
        if (vf_ends_with(name, x->extras[i].ending))
            return &x->extras[i];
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
    return x->group_of ? x->group_of(model, slot) : slot->role == VF_WEIGHT ? slot->group : -1;
}

static int by_name(const void *a, const void *b, void *slots) {
    const vf_slot *all = slots;
    return strcmp(all[*(const int *)a].name, all[*(const int *)b].name);
}

vf_slot_list vf_parameters_of(const vf_exchange *x, const vf_saved_item *optimizer, int group,
                              const vf_model *model, const vf_store *store) {
    vf_slot_list list = {0};
    for (int n = 0; n < VF_COUNT(optimizer->networks) && optimizer->networks[n]; n++)
        for (int i = 0; i < store->slots.count; i++)
            if (vf_starts_with(store->slots.items[i].name, optimizer->networks[n]) &&
                group_of(x, model, &store->slots.items[i]) == group)
                VF_PUSH(list, store->error, i);
    if (x->sorts_parameters && list.count)
        qsort_r(list.items, (size_t)list.count, sizeof(int), by_name, store->slots.items);
    return list;
}

json_t *vf_saved_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}
