// A voice as its original trainer would have saved it.
#include "formats/torch_writer.h"
#include "train/export.h"
#include "train/foreign.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    vf_session *session;
    const vf_exchange *exchange;
    vf_position position;
    int64_t updates; // that the schedule has seen
    char *paths[VF_FILE_ROLES];
    vf_torch_writer writers[VF_FILE_ROLES];
} exporter;

static void put_weights(const exporter *e, vf_torch_writer *w, const char *prefix) {
    const vf_store *store = &e->session->store;
    vf_put_begin(w, VF_PUT_ORDERED_DICT);
    for (const vf_slot *slot = store->slots.items; slot < store->slots.items + store->slots.count;
         slot++) {
        if ((slot->role != VF_WEIGHT && slot->role != VF_BUFFER) ||
            !vf_starts_with(slot->name, prefix))
            continue;
        const char *key = slot->name + strlen(prefix);
        vf_put_text(w, key);
        vf_put_tensor(w, slot->name, VF_FILE_F32, slot->axes.rank, slot->axes.sizes);
        if (vf_ends_with(key, ".running_var")) {
            char counter[2 * VF_NAME_BYTES];
            snprintf(counter, sizeof counter, "%.*s." VF_BATCH_COUNTER,
                     (int)(strrchr(key, '.') - key), key);
            vf_put_text(w, counter);
            vf_put_tensor(w, VF_BATCH_COUNTER, VF_FILE_I64, 0, NULL);
        }
    }
    vf_put_end(w, VF_PUT_ORDERED_DICT);
}

static vf_adam_group next_settings(const exporter *e, int group) {
    return e->exchange->adam(e->session->model, group, e->updates + 1, e->position.epoch);
}

// The count is an integer, which the old optimizers need and the new ones accept.
static void put_state(const exporter *e, vf_torch_writer *w, const vf_slot *slot, int id) {
    int moments = VF_COUNT(vf_moment_names) - !next_settings(e, 0).amsgrad;
    char names[VF_COUNT(vf_moment_names)][2 * VF_NAME_BYTES];
    for (int i = 0; i < VF_COUNT(names); i++)
        snprintf(names[i], sizeof names[i], "%s%s", vf_moment_names[i].prefix, slot->name);
    if (!vf_tensor_file_find(&e->session->voice.weights, names[0]))
        return;
    vf_put_integer(w, id);
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "step");
    vf_put_integer(w, e->updates - e->position.origin.adam_lag);
    for (int i = 0; i < moments; i++) {
        vf_put_text(w, vf_moment_names[i].key);
        vf_put_tensor(w, names[i], VF_FILE_F32, slot->axes.rank, slot->axes.sizes);
    }
    vf_put_end(w, VF_PUT_DICT);
}

static void put_group(vf_torch_writer *w, vf_adam_group g, int first_id, int count) {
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

static void put_optimizer(const exporter *e, vf_torch_writer *w, const vf_saved_item *item) {
    const vf_session *s = e->session;
    int groups = vf_group_count(e->exchange), first_ids[VF_MOST_ADAM_GROUPS + 1] = {0};
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "state");
    vf_put_begin(w, VF_PUT_DICT);
    for (int g = 0; g < groups; g++) {
        vf_slot_list slots = vf_parameters_of(e->exchange, item, g, s->model, &s->store);
        for (int i = 0; i < slots.count; i++)
            put_state(e, w, &s->store.slots.items[slots.items[i]], first_ids[g] + i);
        first_ids[g + 1] = first_ids[g] + slots.count;
        vf_free(slots.items);
    }
    vf_put_end(w, VF_PUT_DICT);
    vf_put_text(w, "param_groups");
    vf_put_begin(w, VF_PUT_LIST);
    for (int g = 0; g < groups; g++)
        put_group(w, next_settings(e, g), first_ids[g], first_ids[g + 1] - first_ids[g]);
    vf_put_end(w, VF_PUT_LIST);
    vf_put_end(w, VF_PUT_DICT);
}

static int64_t count_of(const exporter *e, vf_saved_kind kind) {
    return kind == VF_SAVED_EPOCH ? e->position.epoch : e->position.step - (kind == VF_SAVED_INDEX);
}

static void put_item(const exporter *e, vf_torch_writer *w, const vf_saved_item *item) {
    if (item->kind == VF_SAVED_WEIGHTS)
        put_weights(e, w, item->networks[0]);
    else if (item->kind == VF_SAVED_OPTIMIZER)
        put_optimizer(e, w, item);
    else if (item->kind == VF_SAVED_RATE)
        vf_put_real(w, next_settings(e, 0).initial_rate);
    else
        vf_put_integer(w, count_of(e, item->kind));
}

static bool write_file(exporter *e, vf_file_role role) {
    vf_torch_writer *w = &e->writers[role];
    w->error = e->session->error;
    vf_put_begin(w, VF_PUT_DICT);
    for (const vf_saved_item *item = e->exchange->items; item->kind; item++)
        if (item->file == role) {
            vf_put_text(w, item->key);
            put_item(e, w, item);
        }
    vf_put_end(w, VF_PUT_DICT);
    bool ok = vf_torch_create(w, e->paths[role]);
    for (int i = 0; ok && i < w->file.tensors.count; i++) {
        const vf_file_tensor *tensor = &w->file.tensors.items[i];
        ok = strcmp(tensor->name, VF_BATCH_COUNTER) == 0
                 ? vf_tensor_file_write(&w->file, tensor, 0, 1, &(float){(float)e->updates},
                                        w->error)
                 : vf_export_tensor(e->session, &w->file, tensor);
    }
    return ok;
}

// A file needs all of its networks.
static bool is_written(const exporter *e, vf_file_role role) {
    const vf_session *s = e->session;
    bool has_items = false;
    for (const vf_saved_item *item = e->exchange->items; item->kind; item++) {
        has_items |= item->file == role;
        if (item->file == role && item->kind == VF_SAVED_WEIGHTS &&
            !vf_tensor_file_has_prefix(&s->voice.weights, item->networks[0])) {
            vf_say(s->log, "%s has no weights for %s, so the original cannot train on from this.",
                   vf_voice_path(&s->voice), vf_network_of(item->networks[0]).text);
            return false;
        }
    }
    return has_items;
}

static char *main_path(const exporter *e, const char *out) {
    const vf_exchange *x = e->exchange;
    vf_error *error = e->session->error;
    bool has_slash = vf_ends_with(out, "/");
    if (!has_slash && vf_path_kind_of(out) != VF_PATH_FOLDER)
        return vf_format(error, "%s", out);
    return vf_make_folders(out, error)
               ? vf_format(error, "%s%s%s%0*" PRId64 "%s", out, has_slash ? "" : "/", x->stem,
                           x->digits, vf_max(count_of(e, x->numbered_by), 0), x->ending)
               : NULL;
}

// Only a checkpoint that the user has named is replaced.
static bool choose_paths(exporter *e, const char *out) {
    const vf_session *s = e->session;
    char *main = main_path(e, out);
    bool ok = main != NULL, replaces = vf_path_kind_of(out) == VF_PATH_FILE;
    for (vf_file_role role = 0; ok && role < VF_FILE_ROLES; role++) {
        if (!is_written(e, role))
            continue;
        char *path = e->paths[role] = role ? vf_exchange_path(e->exchange, role, main, s->error)
                                           : vf_format(s->error, "%s", main);
        ok = path && vf_session_may_write(s, path, NULL) &&
             (replaces || vf_path_kind_of(path) == VF_PATH_ABSENT ||
              VF_FAIL(s->error, VF_BAD_INPUT,
                      "--out %s would replace %s. Move that away, or give another name.", out,
                      path));
    }
    vf_free(main);
    return ok;
}

static void say_written(const exporter *e, vf_file_role role) {
    const vf_tensor_file *file = &e->writers[role].file;
    bool has_moments = vf_tensor_file_has_prefix(file, VF_MOMENT_PREFIX);
    bool has_optimizer = vf_saved_item_of(e->exchange, VF_SAVED_OPTIMIZER)->file == role;
    vf_say(e->session->log, "wrote %s: %d tensors, %s%s.", e->paths[role], file->tensors.count,
           vf_size_text(file->data_bytes).text,
           has_moments     ? ", with the optimizer's state"
           : has_optimizer ? ", with a fresh optimizer"
                           : "");
}

// No file takes its name before all are written, and the main one is the last to.
bool vf_export_for_original(vf_session *s, const char *out) {
    vf_position position = s->voice.position;
    exporter e = {s, vf_exchange_of(s->kind, s->error), position,
                  position.step - position.skipped_steps};
    bool ok = e.exchange && choose_paths(&e, out);
    for (vf_file_role role = 0; ok && role < VF_FILE_ROLES; role++)
        ok = !e.paths[role] || write_file(&e, role);
    ok = ok && vf_export_configs(s, e.exchange, e.paths[VF_MAIN_FILE]);
    for (int role = VF_FILE_ROLES - 1; role >= 0; role--) {
        ok = ok && (!e.paths[role] || vf_file_commit(&e.writers[role].file.file, s->error));
        if (ok && e.paths[role])
            say_written(&e, (vf_file_role)role);
        vf_torch_writer_close(&e.writers[role]);
        vf_free(e.paths[role]);
    }
    return ok;
}
