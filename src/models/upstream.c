#include "models/upstream.h"

#include "base/sort.h"
#include "base/strings.h"

const vf_moment_name vf_moment_names[] = {{"exp_avg", VF_MOMENT_PREFIX "mean."},
                                          {"exp_avg_sq", VF_MOMENT_PREFIX "variance."},
                                          {"max_exp_avg_sq", VF_MOMENT_PREFIX "peak_variance."}};

const vf_extra_tensor *vf_extra_named(const vf_upstream_format *x, const char *name) {
    for (int i = 0; x && i < VF_COUNT(x->extras) && x->extras[i].ending; i++)
        if (vf_ends_with(name, x->extras[i].ending))
            return &x->extras[i];
    return NULL;
}

const vf_upstream_format *vf_upstream_for(const vf_model_class *type, const char *path) {
    const vf_upstream_format *x = type->upstream;
    return x && x->alternative && vf_ends_with(path, x->alternative->ending) ? x->alternative : x;
}

const vf_saved_item *vf_saved_item_of(const vf_upstream_format *x, vf_saved_kind kind) {
    for (const vf_saved_item *item = x->items; item->kind; item++)
        if (item->kind == kind)
            return item;
    return NULL;
}

char *vf_upstream_path(const vf_upstream_format *x, vf_file_role file, const char *given,
                       vf_error *error) {
    return x->path_of             ? x->path_of(file, given, error)
           : file == VF_MAIN_FILE ? vf_format(error, "%s", given)
                                  : NULL;
}

static int group_of(const vf_upstream_format *x, const vf_model *model, const vf_param *param) {
    if (param->role != VF_WEIGHT && param->role != VF_BUFFER)
        return -1;
    return x->group_of ? x->group_of(model, param) : param->role == VF_WEIGHT ? param->group : -1;
}

static int by_name(const void *a, const void *b, void *indices) {
    const vf_param *all = indices;
    return strcmp(all[*(const int *)a].name, all[*(const int *)b].name);
}

vf_param_list vf_parameters_of(const vf_upstream_format *x, const vf_saved_item *optimizer,
                               int group, const vf_model *model, const vf_params *params) {
    vf_param_list list = {0};
    bool has_other_groups = false;
    for (int n = 0; n < VF_COUNT(optimizer->networks) && optimizer->networks[n]; n++)
        for (int i = 0; i < params->count; i++) {
            int own = vf_starts_with(params->items[i].name, optimizer->networks[n])
                          ? group_of(x, model, &params->items[i])
                          : -1;
            has_other_groups |= own >= 0 && own != group;
            if (own == group)
                VF_PUSH(list, params->error, i);
        }
    if (x->sorts_parameters && has_other_groups && list.count)
        vf_sort(list.items, (size_t)list.count, sizeof(int), by_name, params->items);
    return list;
}

json_t *vf_saved_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *vf_saved_betas(vf_hyperparams adam) {
    return isfinite(adam.beta1 + adam.beta2) ? json_pack("[f, f]", adam.beta1, adam.beta2)
                                             : json_null();
}
