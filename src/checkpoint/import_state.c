#include "checkpoint/import_state.h"

#include "formats/torch.h"

#define USE_INIT "--init takes the weights alone."

// Keys and values of one parameter. All could share one vast dict, to be searched for each.
enum { MAX_STATE_ITEMS = 64 };

static vf_py member(const vf_torch *t, vf_py dict, const char *key) {
    return vf_py_member(&t->pickle, dict, key);
}

static double number_in(const vf_torch *t, vf_py dict, const char *key, vf_error *error) {
    return vf_torch_number(t, member(t, dict, key), error);
}

static bool read_count(const vf_torch *t, vf_py dict, const char *key, int64_t least,
                       int64_t *count, vf_error *error) {
    double number = number_in(t, dict, key, error);
    if (!(number >= (double)least && number <= (double)VF_MAX_STEPS))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has no count \"%s\" of %" PRId64
                       " or more, so its run cannot be continued. " USE_INIT,
                       t->file->path, key, vf_max(least, 0));
    *count = (int64_t)number;
    return true;
}

// Some trainers keep a list of them.
static vf_py optimizer_of(const vf_torch *t, const vf_saved_item *item) {
    vf_py saved = member(t, t->root, item->key);
    return vf_py_kind_of(&t->pickle, saved) == VF_PY_SEQUENCE
               ? vf_py_item(&t->pickle, saved, item->first_group)
               : saved;
}

static vf_hyperparams read_group(const vf_torch *t, vf_py optimizer, vf_error *error) {
    const vf_pickle *p = &t->pickle;
    vf_py group = vf_py_item(p, member(t, optimizer, "param_groups"), 0);
    vf_py betas = member(t, group, "betas");
    return (vf_hyperparams){number_in(t, group, "lr", error),
                            number_in(t, group, "initial_lr", error),
                            vf_torch_number(t, vf_py_item(p, betas, 0), error),
                            vf_torch_number(t, vf_py_item(p, betas, 1), error),
                            number_in(t, group, "eps", error),
                            number_in(t, group, "weight_decay", error),
                            vf_py_integer(p, member(t, group, "amsgrad")) > 0};
}

// Each parameter counts its own updates.
typedef struct {
    int64_t fewest, most;
} update_counts;

static bool count_updates(const vf_torch *t, vf_py optimizer, update_counts *counts,
                          vf_error *error) {
    vf_py states = member(t, optimizer, "state"), id = 0, state = 0;
    for (int link = 0; vf_py_next_pair(&t->pickle, states, &link, &id, &state);) {
        int64_t updates = 0;
        if (!vf_py_count(&t->pickle, state))
            continue;
        if (vf_py_integer(&t->pickle, id) < 0 || vf_py_count(&t->pickle, state) > MAX_STATE_ITEMS)
            return VF_FAIL(error, VF_BAD_INPUT, "%s has an optimizer that is not Adam. " USE_INIT,
                           t->file->path);
        if (!read_count(t, state, "step", 0, &updates, error))
            return false;
        *counts = (update_counts){vf_min(counts->fewest, updates), vf_max(counts->most, updates)};
    }
    return true;
}

static bool read_items(const vf_torch *t, const vf_upstream_format *x, int64_t first_count,
                       vf_saved_run *run, update_counts *updates, vf_error *error) {
    const vf_saved_item *first = vf_saved_item_of(x, VF_SAVED_OPTIMIZER);
    bool ok = true;
    for (const vf_saved_item *item = x->items; ok && item->kind; item++) {
        int64_t before = first_count - (item->kind == VF_SAVED_INDEX);
        if (item->kind == VF_SAVED_STEPS || item->kind == VF_SAVED_INDEX) {
            ok = read_count(t, t->root, item->key, before, &run->step, error);
            run->step = (run->step - before) / vf_counts_per_step(x);
        } else if (item->kind == VF_SAVED_BATCHES) {
            ok = read_count(t, t->root, item->key, 0, &run->batches, error);
        } else if (item->kind == VF_SAVED_EPOCH) {
            ok = read_count(t, t->root, item->key, 0, &run->epoch, error);
            run->epoch = vf_max(run->epoch - x->first_epoch, 0);
        } else if (item->kind == VF_SAVED_RATE) {
            run->rate = number_in(t, t->root, item->key, error);
        } else if (item->kind == VF_SAVED_OPTIMIZER && item->file == first->file) {
            run->last_adam = read_group(t, optimizer_of(t, item), error);
            ok = count_updates(t, optimizer_of(t, item), updates, error);
        }
    }
    if (ok && run->step < 0 && (run->epoch || run->batches) && !updates->most)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has no optimizer state, and nothing else tells its step. " USE_INIT,
                       t->file->path);
    run->step = run->step < 0 ? updates->most : run->step;
    run->adam = read_group(t, optimizer_of(t, first), error);
    return error->status == VF_OK;
}

static bool open_state(vf_tensor_file *weights, const vf_upstream_format *x, vf_error *error) {
    const char *main = weights->file.path;
    if (!vf_is_torch_file(&weights->file))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has only weights, so no run can be continued from it. " USE_INIT, main);
    char *path = vf_upstream_path(x, vf_saved_item_of(x, VF_SAVED_OPTIMIZER)->file, main, error);
    bool ok = path && vf_path_kind_of(path) != VF_PATH_ABSENT
                  ? vf_file_open(&weights->state, path, error)
                  : VF_FAIL(error, VF_BAD_INPUT,
                            "%s has only weights, and the rest of its run should be in %s. Put "
                            "that file there; " USE_INIT,
                            main, path ? path : "a file of its own");
    vf_free(path);
    return ok;
}

bool vf_read_saved_run(vf_checkpoint *checkpoint, const vf_config *config,
                       const vf_upstream_format *x, vf_saved_run *run, const vf_log *log) {
    vf_tensor_file *weights = &checkpoint->weights;
    vf_error *error = config->error;
    vf_torch t = {0};
    *run = (vf_saved_run){weights, .step = -1, .rate = NAN};
    update_counts updates = {INT64_MAX, 0};
    bool ok = (weights->state.path || open_state(weights, x, error)) &&
              vf_torch_open(&t, &weights->state, error) &&
              read_items(&t, x, vf_first_count(x, config), run, &updates, error);
    if (ok && updates.fewest < updates.most)
        vf_logf(log,
                "warning: the parameters in %s have had from %" PRId64 " to %" PRId64
                " updates. Adam will count the most for all.",
                weights->state.path, updates.fewest, updates.most);
    checkpoint->origin = (vf_continuation){run->step, run->epoch, run->step - updates.most};
    vf_torch_close(&t);
    return ok;
}

typedef struct {
    vf_tensor_file *weights;
    vf_file_role source;
    vf_torch torch;
    const vf_params *params;
    vf_error *error;
} moment_reader;

static bool add_moments(moment_reader *r, vf_py state, const char *name) {
    const vf_file_tensor *found = vf_tensor_file_find(r->weights, name);
    if (!found || !vf_py_count(&r->torch.pickle, state))
        return true;                      // it has never had a gradient
    const vf_file_tensor weight = *found; // the list moves
    for (int i = 0; i < VF_COUNT(vf_moment_names); i++) {
        vf_py value = member(&r->torch, state, vf_moment_names[i].key);
        vf_file_tensor moment = {0};
        bool is_tensor = vf_py_kind_of(&r->torch.pickle, value) == VF_PY_TENSOR;
        if (!is_tensor && i == VF_COUNT(vf_moment_names) - 1)
            break;
        if (!is_tensor)
            return VF_FAIL(r->error, VF_BAD_INPUT,
                           "%s has no %s for %s, so its optimizer is not the usual Adam. " USE_INIT,
                           r->torch.file->path, vf_moment_names[i].key, name);
        if (!vf_torch_tensor(&r->torch, value, name, &moment, r->error))
            return false;
        if (!vf_has_sizes(&moment, weight.rank, weight.sizes))
            return VF_FAIL(
                r->error, VF_BAD_INPUT,
                "%s: the optimizer's state for %s is %s, but that is %s. Give the config "
                "that it was trained with (--config); " USE_INIT,
                r->torch.file->path, name, vf_sizes_text(moment.rank, moment.sizes).text,
                vf_sizes_text(weight.rank, weight.sizes).text);
        moment.source = r->source;
        if (!vf_tensor_file_add(r->weights, moment, vf_moment_names[i].prefix, name, r->error))
            return false;
    }
    return true;
}

static bool add_group(moment_reader *r, const vf_saved_item *item, int group,
                      vf_param_list indices) {
    const vf_torch *t = &r->torch;
    vf_py optimizer = optimizer_of(t, item), states = member(t, optimizer, "state"), id = 0;
    vf_py ids =
        member(t, vf_py_item(&t->pickle, member(t, optimizer, "param_groups"), group), "params");
    if (!vf_py_count(&t->pickle, states))
        return true;
    if (vf_py_count(&t->pickle, ids) != indices.count)
        return VF_FAIL(
            r->error, VF_BAD_INPUT,
            "%s: \"%s\" has %d parameters where this config has %d. Give the config that "
            "it was trained with (--config); " USE_INIT,
            t->file->path, item->key, vf_py_count(&t->pickle, ids), indices.count);
    for (int link = 0, i = 0; i < indices.count && vf_py_next(&t->pickle, ids, &link, &id); i++)
        if (!add_moments(r, vf_py_numbered(&t->pickle, states, vf_py_integer(&t->pickle, id)),
                         r->params->items[indices.items[i]].name))
            return false;
    return true;
}

// An optimizer that is not in the first one's file is in the partner, with its network.
static bool open_source(moment_reader *r, const vf_upstream_format *x, const vf_saved_item *item) {
    bool is_apart = item->file != vf_saved_item_of(x, VF_SAVED_OPTIMIZER)->file;
    vf_file_role source = is_apart ? VF_PARTNER_FILE : VF_STATE_FILE;
    if (source == r->source)
        return true;
    const vf_file *file = is_apart ? &r->weights->partner : &r->weights->state;
    r->source = source;
    vf_torch_close(&r->torch);
    return file->path ? vf_torch_open(&r->torch, file, r->error)
                      : VF_FAIL(r->error, VF_BAD_INPUT,
                                "%s has only one of its run's optimizers. " USE_INIT,
                                r->weights->file.path);
}

bool vf_list_saved_moments(vf_tensor_file *weights, const vf_upstream_format *x,
                           const vf_model *model, const vf_params *params, vf_error *error) {
    moment_reader r = {weights, .params = params, .error = error};
    bool ok = true;
    for (const vf_saved_item *item = x->items; ok && item->kind; item++)
        for (int group = 0; ok && item->kind == VF_SAVED_OPTIMIZER && group < vf_group_count(x);
             group++) {
            vf_param_list indices = vf_parameters_of(x, item, group, model, params);
            ok = error->status == VF_OK && open_source(&r, x, item) &&
                 add_group(&r, item, group, indices);
            vf_free(indices.items);
        }
    vf_torch_close(&r.torch);
    return ok;
}
