#include "export/upstream.h"

#include "checkpoint/import.h"
#include "export/configs.h"
#include "models/upstream.h"
#include "session/companions.h"
#include "session/lora_merge.h"
#include "session/outputs.h"

typedef struct {
    vf_session *session;
    const vf_upstream_format *format;
    vf_train_state state;
    int64_t updates; // that the schedule has seen
    char *paths[VF_FILE_ROLES];
    vf_torch_writer writers[VF_FILE_ROLES];
} exporter;

static void put_extras(const exporter *e, vf_torch_writer *w, const char *key) {
    const vf_upstream_format *x = e->format;
    for (const vf_extra_tensor *extra = x->extras;
         extra < x->extras + VF_COUNT(x->extras) && extra->ending; extra++) {
        if (!vf_ends_with(key, extra->neighbour))
            continue;
        char name[2 * VF_NAME_BYTES];
        int64_t sizes[VF_FILE_MAX_RANK] = {0};
        int rank = extra->measure ? extra->measure(e->session->model, sizes) : 0;
        snprintf(name, sizeof name, "%.*s%s", (int)(strlen(key) - strlen(extra->neighbour)), key,
                 extra->ending);
        vf_put_text(w, name);
        vf_put_tensor(w, name, extra->type, rank, sizes);
    }
}

static void put_state_dict(const exporter *e, vf_torch_writer *w, const vf_saved_item *item) {
    const vf_params *params = &e->session->runner.params;
    vf_put_begin(w, VF_PUT_ORDERED_DICT);
    for (const vf_param *param = params->items; param < params->items + params->count; param++) {
        if (!vf_is_in_state_dict(param) || !vf_starts_with(param->name, item->networks[0]))
            continue;
        if (e->session->type->training_only &&
            !vf_has_network_of(&e->session->checkpoint.weights, param->name))
            continue;
        const char *key = param->name + strlen(item->networks[0]);
        char source[2 * VF_NAME_BYTES];
        snprintf(source, sizeof source, "%s%s",
                 item->kind == VF_SAVED_AVERAGES ? VF_AVERAGE_PREFIX : "", param->name);
        vf_put_text(w, key);
        vf_put_tensor(w, source, VF_FILE_F32, param->axes.rank, param->axes.sizes);
        if (!e->format->may_lack_extras || e->state.had_extras)
            put_extras(e, w, key);
    }
    vf_put_end(w, VF_PUT_ORDERED_DICT);
}

static vf_hyperparams settings_of(const exporter *e, int group) {
    return e->session->type->schedule(e->session->model, group,
                                      e->updates + !e->format->saves_last_rate, e->state.epoch);
}

// The count is an integer, which the old optimizers need and the new ones accept.
static void put_state(const exporter *e, vf_torch_writer *w, const vf_param *param, int id) {
    int moments = VF_COUNT(vf_moment_names) - !settings_of(e, 0).amsgrad;
    char names[VF_COUNT(vf_moment_names)][2 * VF_NAME_BYTES];
    for (int i = 0; i < VF_COUNT(names); i++)
        snprintf(names[i], sizeof names[i], "%s%s", vf_moment_names[i].prefix, param->name);
    if (!vf_tensor_file_find(&e->session->checkpoint.weights, names[0]))
        return;
    vf_put_integer(w, id);
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "step");
    vf_put_integer(w, e->updates - e->state.origin.adam_lag);
    for (int i = 0; i < moments; i++) {
        vf_put_text(w, vf_moment_names[i].key);
        vf_put_tensor(w, names[i], VF_FILE_F32, param->axes.rank, param->axes.sizes);
    }
    vf_put_end(w, VF_PUT_DICT);
}

static void put_group(vf_torch_writer *w, vf_hyperparams g, int first_id, int count) {
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_members(w, json_pack("{s:f, s:f, s:f, s:f, s:b}", "lr", g.rate, "initial_lr",
                                g.initial_rate, "eps", g.epsilon, "weight_decay", g.weight_decay,
                                "amsgrad", g.amsgrad));
    vf_put_text(w, "betas");
    vf_put_begin(w, VF_PUT_TUPLE);
    vf_put_real(w, g.beta1);
    vf_put_real(w, g.beta2);
    vf_put_end(w, VF_PUT_TUPLE);
    vf_put_text(w, "params");
    vf_put_begin(w, VF_PUT_LIST);
    for (int i = 0; i < count; i++)
        vf_put_integer(w, first_id + i);
    vf_put_end(w, VF_PUT_LIST);
    vf_put_end(w, VF_PUT_DICT);
}

static bool share_key(const vf_saved_item *a, const vf_saved_item *b) {
    return a->key && b->key && a->file == b->file && strcmp(a->key, b->key) == 0;
}

// Optimizers in one list are consecutive items with one key.
static bool continues_list(const exporter *e, const vf_saved_item *item) {
    return item > e->format->items && share_key(item - 1, item);
}

static void put_optimizer(const exporter *e, vf_torch_writer *w, const vf_saved_item *item) {
    const vf_session *s = e->session;
    int groups = vf_group_count(e->format), first_ids[VF_MAX_ADAM_GROUPS + 1] = {0};
    if (e->format->lists_optimizer && !continues_list(e, item))
        vf_put_begin(w, VF_PUT_LIST);
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "state");
    vf_put_begin(w, VF_PUT_DICT);
    for (int g = 0; g < groups; g++) {
        vf_param_list indices = vf_parameters_of(e->format, item, g, s->model, &s->runner.params);
        for (int i = 0; i < indices.count; i++)
            put_state(e, w, &s->runner.params.items[indices.items[i]], first_ids[g] + i);
        first_ids[g + 1] = first_ids[g] + indices.count;
        vf_free(indices.items);
    }
    vf_put_end(w, VF_PUT_DICT);
    vf_put_text(w, "param_groups");
    vf_put_begin(w, VF_PUT_LIST);
    for (int g = 0; g < groups; g++)
        put_group(w, settings_of(e, item->first_group + g), first_ids[g],
                  first_ids[g + 1] - first_ids[g]);
    vf_put_end(w, VF_PUT_LIST);
    vf_put_end(w, VF_PUT_DICT);
    if (e->format->lists_optimizer && !continues_list(e, item + 1))
        vf_put_end(w, VF_PUT_LIST);
    if (e->format->put_more)
        e->format->put_more(w, s->model, e->state.step);
}

static int64_t count_of(const exporter *e, vf_saved_kind kind) {
    return kind == VF_SAVED_EPOCH
               ? e->format->first_epoch + e->state.epoch
               : vf_first_count(e->format, &e->session->config) +
                     e->state.step * vf_counts_per_step(e->format) - (kind == VF_SAVED_INDEX);
}

static void put_item(const exporter *e, vf_torch_writer *w, const vf_saved_item *item) {
    if (item->kind == VF_SAVED_WEIGHTS || item->kind == VF_SAVED_AVERAGES)
        put_state_dict(e, w, item);
    else if (item->kind == VF_SAVED_OPTIMIZER)
        put_optimizer(e, w, item);
    else if (item->kind == VF_SAVED_RATE)
        vf_put_real(w, settings_of(e, 0).initial_rate);
    else
        vf_put_integer(w, count_of(e, item->kind));
}

static bool write_extra(const exporter *e, vf_tensor_file *file, const vf_file_tensor *tensor,
                        const vf_extra_tensor *extra) {
    const vf_transfer *t = &e->session->runner.transfer;
    for (int64_t done = 0; done < tensor->elements; done += t->floats) {
        int64_t count = vf_min(t->floats, tensor->elements - done);
        for (int64_t i = 0; i < count; i++)
            t->in_file[i] = extra->value(tensor, done + i, e->updates);
        if (!vf_tensor_file_write(file, tensor, done, count, t->in_file, e->session->error))
            return false;
    }
    return true;
}

static const vf_saved_item *first_item(const exporter *e, vf_file_role role) {
    const vf_saved_item *item = e->format->items;
    while (item->kind && item->file != role)
        item++;
    return item;
}

static bool is_exported(const exporter *e, const vf_saved_item *item, vf_file_role role) {
    return item->file == role && (!e->format->companions || item->kind == VF_SAVED_WEIGHTS);
}

static void put_file(const exporter *e, vf_torch_writer *w, vf_file_role role) {
    const vf_saved_item *item = first_item(e, role);
    if (!item->key) {
        put_item(e, w, item);
        return;
    }
    vf_put_begin(w, VF_PUT_DICT);
    for (; item->kind; item++)
        if (is_exported(e, item, role)) {
            if (!continues_list(e, item))
                vf_put_text(w, item->key);
            put_item(e, w, item);
        }
    if (role == VF_MAIN_FILE && e->format->more_members)
        vf_put_members(w, e->format->more_members(e->session->model, &e->session->config,
                                                  e->state.step, e->state.epoch));
    vf_put_end(w, VF_PUT_DICT);
}

static bool write_file(exporter *e, vf_file_role role) {
    vf_torch_writer *w = &e->writers[role];
    w->error = e->session->error;
    put_file(e, w, role);
    bool ok = vf_torch_create(w, e->paths[role]);
    for (int i = 0; ok && i < w->file.tensors.count; i++) {
        const vf_file_tensor *tensor = &w->file.tensors.items[i];
        const vf_extra_tensor *extra = vf_extra_named(e->format, tensor->name);
        ok = extra ? write_extra(e, &w->file, tensor, extra)
                   : vf_write_merged(e->session, &w->file, tensor);
    }
    return ok && vf_sign(&w->file.file, VF_FORMAT_TORCH, w->error);
}

static bool is_written(const exporter *e, vf_file_role role, bool is_folder) {
    const vf_session *s = e->session;
    const vf_tensor_file *voice = &s->checkpoint.weights;
    const vf_saved_item *item = first_item(e, role);
    const char *lacking = NULL;
    if (item->kind == VF_SAVED_AVERAGES)
        return vf_tensor_file_has_prefix(voice, VF_AVERAGE_PREFIX);
    if (!item->kind || (role == VF_STATE_FILE && !is_folder))
        return false;
    if (role == VF_STATE_FILE && vf_tensor_file_has_prefix(voice, VF_LORA_PREFIX))
        lacking = "optimizer state but its adapters'";
    for (; item->kind; item++)
        if (item->file == role && item->kind == VF_SAVED_WEIGHTS &&
            !vf_tensor_file_has_prefix(voice, item->networks[0]))
            lacking = "discriminators";
    if (lacking)
        vf_logf(s->log, "%s has no %s, so the original cannot resume from this.",
                vf_checkpoint_path(&s->checkpoint), lacking);
    return !lacking;
}

static char *path_in_folder(const exporter *e, const char *folder) {
    const vf_upstream_format *x = e->format;
    if (x->companions)
        return vf_path_join(folder, *x->unnumbered_names, e->session->error);
    return vf_format(e->session->error, "%s%s%s%s%0*" PRId64 "%s", folder,
                     *vf_path_name(folder) ? VF_SEPARATOR : "", x->folder ? x->folder : "", x->stem,
                     x->digits, vf_max(count_of(e, x->numbered_by), 0), x->ending);
}

static bool make_place_for(const char *path, vf_error *error) {
    char *parent = vf_path_parent(path, error);
    bool ok = parent && vf_make_folders(parent, error);
    vf_free(parent);
    return ok;
}

// Whatever loads the export would take a file beside it for its own.
static bool leaves_no_stranger(const exporter *e, vf_file_role role, bool is_folder,
                               const char *out) {
    vf_error *error = e->session->error;
    if (!first_item(e, role)->kind || (role == VF_STATE_FILE && !is_folder))
        return true;
    char *path = vf_upstream_path(e->format, role, e->paths[VF_MAIN_FILE], error);
    bool ok = path && (vf_path_kind_of(path) != VF_PATH_FILE ||
                       VF_FAIL(error, VF_BAD_INPUT,
                               "--out %s would leave %s beside it, which is of another voice. Move "
                               "that away, or give another name.",
                               out, path));
    vf_free(path);
    return ok;
}

// A file with the trainer's stem and one without it, such as G_1.pth and 1.pth, have one partner.
static bool partner_is_free(const exporter *e, const char *out) {
    const char *main = e->paths[VF_MAIN_FILE], *name = vf_path_name(main), *stem = e->format->stem;
    const char *partner = e->paths[VF_PARTNER_FILE];
    vf_error *error = e->session->error;
    if (!partner || vf_path_kind_of(partner) != VF_PATH_FILE || e->session->options->force)
        return true;
    bool has_stem = vf_starts_with(name, stem);
    char *other = vf_format(error, "%.*s%s%s", (int)(name - main), main, has_stem ? "" : stem,
                            name + (has_stem ? strlen(stem) : 0));
    bool ok =
        other &&
        (vf_path_kind_of(other) != VF_PATH_FILE ||
         VF_FAIL(error, VF_BAD_INPUT,
                 "--out %s would replace %s, which goes with %s. Give another name, or --force.",
                 out, partner, other));
    vf_free(other);
    return ok;
}

static bool means_folder(const vf_session *s, const char *out) {
    vf_path_kind kind = vf_path_kind_of(out);
    return !*vf_path_name(out) || kind == VF_PATH_FOLDER ||
           (kind == VF_PATH_ABSENT && vf_has_companions(s->type) && !*vf_path_extension(out));
}

static bool choose_paths(exporter *e, const char *out) {
    const vf_session *s = e->session;
    bool is_folder = means_folder(s, out);
    bool ok = true;
    for (vf_file_role role = 0; ok && role < VF_FILE_ROLES; role++) {
        if (role && !is_written(e, role, is_folder)) {
            ok = leaves_no_stranger(e, role, is_folder, out);
            continue;
        }
        char *path = role ? vf_upstream_path(e->format, role, e->paths[VF_MAIN_FILE], s->error)
                     : is_folder ? path_in_folder(e, out)
                                 : vf_format(s->error, "%s", out);
        e->paths[role] = path;
        ok = path && (!is_folder || make_place_for(path, s->error)) &&
             vf_may_write(s, "--out", path, VF_FORMAT_TORCH);
    }
    return ok && partner_is_free(e, out) && (!is_folder || vf_may_export_companions(s, out));
}

static void say_written(const exporter *e, vf_file_role role) {
    const vf_tensor_file *file = &e->writers[role].file;
    bool has_moments = vf_tensor_file_has_prefix(file, vf_moment_names[0].prefix);
    bool has_optimizer = false;
    for (const vf_saved_item *item = e->format->items; item->kind; item++)
        has_optimizer |= item->kind == VF_SAVED_OPTIMIZER && is_exported(e, item, role);
    vf_logf(e->session->log, "wrote %s: %d tensors, %s%s.", e->paths[role], file->tensors.count,
            vf_size_text(file->data_bytes).text,
            has_moments     ? ", with the optimizer's state"
            : has_optimizer ? ", with a fresh optimizer"
                            : "");
}

static const vf_upstream_format *format_for(const vf_session *s, const char *out) {
    const vf_upstream_format *x = s->type->upstream;
    if (!means_folder(s, out))
        return vf_upstream_for(s->type, out);
    return x->alternative && x->suits_alternative(&s->config) ? x->alternative : x;
}

static void warn_of_absent_network(const exporter *e) {
    const vf_session *s = e->session;
    for (const vf_saved_item *item = e->format->items; item->kind; item++)
        if (item->kind == VF_SAVED_OPTIMIZER && item->file == VF_MAIN_FILE &&
            !vf_tensor_file_has_prefix(&s->checkpoint.weights, item->networks[0]))
            vf_logf(s->log,
                    "warning: %s has no %s*, so the trainer can take its weights, but not resume "
                    "from it.",
                    vf_checkpoint_path(&s->checkpoint), item->networks[0]);
}

// No file takes its name before all are written, and the main one is the last to.
bool vf_export_for_original(vf_session *s, const char *out) {
    if (!s->type->upstream)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has no original trainer. End --out in .safetensors.", s->type->name);
    vf_train_state state = s->checkpoint.train_state;
    exporter e = {s, format_for(s, out), state, state.step - state.skipped_steps};
    if (vf_ends_with(out, ".ckpt") && strcmp(e.format->ending, ".ckpt") != 0)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s: a .ckpt is a checkpoint of Piper's, and %s has no such form. End "
                       "--out in .pth for its own trainer, or in .safetensors.",
                       out, s->type->name);
    if (s->type->training_only)
        warn_of_absent_network(&e);
    vf_export_configs configs = {0};
    bool ok = choose_paths(&e, out) && vf_export_configs_place(&configs, s, e.paths[VF_MAIN_FILE]);
    for (vf_file_role role = 0; ok && role < VF_FILE_ROLES; role++)
        ok = !e.paths[role] || write_file(&e, role);
    ok = ok && vf_export_configs_write(&configs, s) &&
         (!means_folder(s, out) || vf_export_companions(s, out));
    vf_export_configs_free(&configs);
    for (int role = VF_FILE_ROLES - 1; role >= 0; role--) {
        ok = ok && (!e.paths[role] || vf_file_commit(&e.writers[role].file.file, s->error));
        if (ok && e.paths[role])
            say_written(&e, (vf_file_role)role);
        vf_torch_writer_close(&e.writers[role]);
        vf_free(e.paths[role]);
    }
    return ok;
}
