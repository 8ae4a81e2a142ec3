#include "checkpoint/import.h"

#include "base/unicode.h"
#include "config/import.h"
#include "formats/downloads.h"
#include "formats/safetensors.h"
#include "formats/torch.h"
#include "models/onnx_form.h"
#include "models/registry.h"
#include "models/upstream.h"
#include "os/folder.h"

static const vf_model_class *const *next_with_upstream(const vf_model_class *const *models) {
    while (*models && !(*models)->upstream)
        models++;
    return models;
}

// What training on several GPUs, and torch.compile, put before every name.
static const char *unwrapped(const char *name) {
    static const char *const wrappers[] = {"module.", "_orig_mod."};
    for (int i = 0; i < VF_COUNT(wrappers); i++)
        if (vf_starts_with(name, wrappers[i])) {
            name += strlen(wrappers[i]);
            i = -1;
        }
    return name;
}

static bool add_state_dict(vf_tensor_file *weights, const vf_torch *t, vf_py dict,
                           const char *prefix, vf_error *error) {
    enum { MAX_TENSORS = 10000 };
    const vf_pickle *p = &t->pickle;
    vf_py key = 0, value = 0;
    for (int link = 0; vf_py_next_pair(p, dict, &link, &key, &value);) {
        if (vf_py_kind_of(p, value) != VF_PY_TENSOR)
            continue;
        char name[2 * VF_NAME_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)sizeof name - 1, vf_py_text(p, key));
        vf_file_tensor tensor;
        if (weights->tensors.count == MAX_TENSORS)
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s has far more tensors than any voice. Check the path.",
                           t->file->path);
        if (!vf_torch_tensor(t, value, vf_collapse_spaces(name), &tensor, error))
            return false;
        tensor.source = t->file == &weights->partner ? VF_PARTNER_FILE : VF_MAIN_FILE;
        if (!vf_tensor_file_add(weights, tensor, prefix, unwrapped(name), error))
            return false;
    }
    return true;
}

static bool note_json(vf_tensor_file *weights, const char *key, const json_t *values,
                      vf_error *error) {
    char *text = vf_json_text(values, JSON_COMPACT, error);
    bool ok = text && vf_safetensors_add_note(weights, key, text, error);
    vf_free(text);
    return ok;
}

static bool note_settings(vf_tensor_file *weights, const vf_torch *t, vf_error *error) {
    const vf_model_class *type = vf_import_class(weights);
    const char *key = type ? type->upstream->settings_key : NULL;
    vf_py dict = key ? vf_py_member(&t->pickle, t->root, key) : 0;
    if (!dict)
        return true;
    json_t *member = json_object();
    bool ok = vf_json_put(member, key, vf_torch_settings(t, dict, error), error) &&
              note_json(weights, VF_TRAINER_SETTINGS_NOTE, member, error);
    json_decref(member);
    return ok;
}

// Only Coqui's trainer saves the date beside a model and a step. Older versions save no config.
static bool note_coqui(vf_tensor_file *weights, const vf_torch *t, vf_error *error) {
    const vf_pickle *p = &t->pickle;
    if (!vf_py_member(p, t->root, "date") || !vf_py_member(p, t->root, "step") ||
        !vf_py_member(p, t->root, "model"))
        return true;
    const char *model = vf_py_text(p, vf_py_member(p, vf_py_member(p, t->root, "config"), "model"));
    return vf_safetensors_add_note(weights, VF_COQUI_NOTE,
                                   *model && vf_is_utf8(model) ? model : "model", error);
}

// A file without any of the known entries is taken for a bare state dict.
static bool add_file(vf_tensor_file *weights, const vf_file *file, vf_error *error) {
    vf_torch t;
    int before = weights->tensors.count;
    bool ok = vf_torch_open(&t, file, error);
    for (const vf_model_class *const *x = next_with_upstream(vf_models);
         *x && weights->tensors.count == before; x = next_with_upstream(x + 1))
        for (const vf_saved_item *item = (*x)->upstream->items; ok && item->kind; item++)
            if (item->kind == VF_SAVED_WEIGHTS && item->key)
                ok = add_state_dict(weights, &t, vf_py_member(&t.pickle, t.root, item->key),
                                    item->networks[0], error);
    ok = ok && (weights->tensors.count > before || add_state_dict(weights, &t, t.root, "", error));
    ok = ok && (before || (note_settings(weights, &t, error) && note_coqui(weights, &t, error)));
    vf_torch_close(&t);
    return ok &&
           (weights->tensors.count > before ||
            VF_FAIL(error, VF_BAD_INPUT,
                    "%s holds no state dict, neither alone nor as \"generator\", \"model\" or "
                    "\"state_dict\". Give a checkpoint of the original trainer, or save a whole "
                    "model's state_dict() in PyTorch.",
                    file->path));
}

bool vf_import_index(vf_tensor_file *weights, vf_error *error) {
    return add_file(weights, &weights->file, error);
}

bool vf_note_imported_config(vf_tensor_file *weights, const json_t *values, vf_error *error) {
    return note_json(weights, VF_IMPORTED_CONFIG_NOTE, values, error);
}

// To `name` between a prefix and an ending, less its last `dropped` bytes.
static bool rename_tensor(vf_file_tensor *tensor, const char *prefix, const char *name,
                          size_t dropped, const char *ending, vf_error *error) {
    char *renamed =
        vf_format(error, "%s%.*s%s", prefix, (int)(strlen(name) - dropped), name, ending);
    if (renamed) {
        vf_free(tensor->name);
        tensor->name = renamed;
    }
    return renamed != NULL;
}

// PyTorch 2 keeps the parts of a normalised weight under other names than the originals' did.
static bool rename_parts(vf_file_tensor *tensor, vf_error *error) {
    static const char *const endings[][2] = {{".parametrizations.weight.original0", ".weight_g"},
                                             {".parametrizations.weight.original1", ".weight_v"},
                                             {".parametrizations.weight.original", ".weight_orig"},
                                             {".parametrizations.weight.0._u", ".weight_u"},
                                             {".parametrizations.weight.0._v", ".weight_v"}};
    for (int i = 0; i < VF_COUNT(endings); i++)
        if (vf_ends_with(tensor->name, endings[i][0]))
            return rename_tensor(tensor, "", tensor->name, strlen(endings[i][0]), endings[i][1],
                                 error);
    return true;
}

static bool index_entry(vf_tensor_file *weights, const char *entry, vf_error *error) {
    vf_torch t;
    bool ok = vf_torch_open(&t, &weights->file, error);
    vf_py dict = ok && entry ? vf_py_member(&t.pickle, t.root, entry) : 0;
    ok = ok && add_state_dict(weights, &t, dict ? dict : t.root, "", error);
    vf_torch_close(&t);
    return ok;
}

bool vf_import_state_dict(vf_tensor_file *weights, const char *path, const char *entry,
                          vf_error *error) {
    if (!vf_file_open(&weights->file, path, error) || !vf_check_download(&weights->file, error))
        return false;
    bool ok = vf_is_safetensors_file(&weights->file) ? vf_safetensors_index(weights, error)
                                                     : index_entry(weights, entry, error);
    for (int i = 0; ok && i < weights->tensors.count; i++)
        ok = rename_parts(&weights->tensors.items[i], error);
    return ok;
}

static const char *missing_prefix(const vf_tensor_file *weights) {
    for (const vf_model_class *const *x = next_with_upstream(vf_models); *x;
         x = next_with_upstream(x + 1))
        for (int i = 0; i < VF_COUNT((*x)->upstream->bare_forms) &&
                        (*x)->upstream->bare_forms[i].signature_tensor;
             i++)
            if (vf_tensor_file_find(weights, (*x)->upstream->bare_forms[i].signature_tensor))
                return (*x)->upstream->bare_forms[i].prefix;
    return NULL;
}

static bool rename_from(vf_tensor_file *weights, int first, vf_error *error) {
    vf_file_tensor *tensors = weights->tensors.items;
    bool ok = true;
    for (int i = first; ok && i < weights->tensors.count; i++)
        ok = rename_tensor(&tensors[i], "", unwrapped(tensors[i].name), 0, "", error) &&
             rename_parts(&tensors[i], error);
    const char *prefix = missing_prefix(weights);
    for (int i = first; ok && prefix && i < weights->tensors.count; i++)
        ok = rename_tensor(&tensors[i], prefix, tensors[i].name, 0, "", error);
    return ok;
}

bool vf_import_rename(vf_tensor_file *weights, vf_error *error) {
    bool ok = rename_from(weights, 0, error);
    for (const vf_model_class *const *x = next_with_upstream(vf_models); ok && *x;
         x = next_with_upstream(x + 1))
        ok = !(*x)->upstream->rename_upstream || (*x)->upstream->rename_upstream(weights, error);
    return ok;
}

static bool has_signature(const vf_tensor_file *weights, const vf_upstream_format *x) {
    for (int i = 0; i < VF_COUNT(x->bare_forms) && x->bare_forms[i].prefix; i++) {
        char name[VF_NAME_BYTES];
        snprintf(name, sizeof name, "%s%s", x->bare_forms[i].prefix,
                 x->bare_forms[i].signature_tensor);
        if (vf_tensor_file_find(weights, name))
            return true;
    }
    return vf_tensor_file_find(weights, x->signature_tensor) != NULL;
}

const vf_model_class *vf_import_class(const vf_tensor_file *weights) {
    const vf_model_class *const *type = next_with_upstream(vf_models);
    while (*type && !has_signature(weights, (*type)->upstream))
        type = next_with_upstream(type + 1);
    return *type;
}

vf_network_name vf_network_of(const char *tensor) {
    vf_network_name network;
    snprintf(network.text, sizeof network.text, "%.*s", (int)strcspn(tensor, "."), tensor);
    return network;
}

bool vf_has_network_of(const vf_tensor_file *weights, const char *tensor) {
    size_t length = strcspn(tensor, ".") + 1;
    for (int i = 0; i < weights->tensors.count; i++)
        if (strncmp(tensor, weights->tensors.items[i].name, length) == 0)
            return true;
    return false;
}

static char *partner_path(const vf_tensor_file *weights, bool for_averages, vf_error *error) {
    const vf_model_class *type = vf_import_class(weights);
    const vf_upstream_format *x = type ? vf_upstream_for(type, weights->file.path) : NULL;
    return x && !vf_saved_item_of(x, VF_SAVED_AVERAGES) == !for_averages &&
                   !weights->partner.path && vf_is_torch_file(&weights->file)
               ? vf_upstream_path(x, VF_PARTNER_FILE, weights->file.path, error)
               : NULL;
}

char *vf_partner_path(const vf_tensor_file *weights, vf_error *error) {
    return partner_path(weights, false, error);
}

static bool lacks_network(const vf_tensor_file *weights, const vf_params *params) {
    for (const vf_param *param = params->items; param < params->items + params->count; param++)
        if ((param->role == VF_WEIGHT || param->role == VF_BUFFER) &&
            !vf_has_network_of(weights, param->name))
            return true;
    return false;
}

static bool add_partner(vf_tensor_file *weights, const vf_params *params, const vf_log *log,
                        vf_error *error) {
    int first = weights->tensors.count;
    bool averages = params->count && params->items[0].average;
    char *path =
        averages || lacks_network(weights, params) ? partner_path(weights, averages, error) : NULL;
    bool ok = path && vf_path_kind_of(path) == VF_PATH_FILE &&
              vf_file_open(&weights->partner, path, error) &&
              add_file(weights, &weights->partner, error) && rename_from(weights, first, error);
    for (int i = first; ok && averages && i < weights->tensors.count; i++)
        ok = rename_tensor(&weights->tensors.items[i], VF_AVERAGE_PREFIX,
                           weights->tensors.items[i].name, 0, "", error);
    if (ok)
        vf_logf(log, "taking the %s from %s.", averages ? "moving average" : "rest of the model",
                path);
    vf_free(path);
    return error->status == VF_OK;
}

// A weight is its own direction, and its gains are the lengths of its rows. Counts it in
// `unfolded`.
static bool unfold(vf_tensor_file *weights, const char *gain_name, int *unfolded, vf_error *error) {
    char name[VF_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(gain_name) - strlen("_g")), gain_name);
    const vf_file_tensor *folded = vf_tensor_file_find(weights, name);
    if (!folded || !folded->rank || !folded->elements || vf_tensor_file_find(weights, gain_name))
        return true;
    int index = (int)(folded - weights->tensors.items);
    vf_file_tensor gains = {.type = folded->type,
                            .rank = folded->rank,
                            .elements = folded->sizes[0],
                            .norms_of = index + 1};
    for (int i = 0; i < gains.rank; i++)
        gains.sizes[i] = i ? 1 : gains.elements;
    ++*unfolded;
    return rename_tensor(&weights->tensors.items[index], "", name, 0, "_v", error) &&
           vf_tensor_file_add(weights, gains, "", gain_name, error);
}

bool vf_import_complete(vf_tensor_file *weights, const vf_params *params, const vf_log *log,
                        vf_error *error) {
    bool ok = add_partner(weights, params, log, error);
    int unfolded = 0;
    for (int i = 0; ok && i < params->count; i++)
        if (params->items[i].role != VF_OPTIMIZER_STATE &&
            vf_ends_with(params->items[i].name, ".weight_g"))
            ok = unfold(weights, params->items[i].name, &unfolded, error);
    if (ok && unfolded && !vf_ends_with(weights->file.path, VF_ONNX_ENDING)) // as all those have
        vf_logf(log, "%s has weight norm folded into %s; taking their rows' lengths as the gains.",
                weights->file.path, vf_counted(unfolded, 0, "kernel~").text);
    return ok;
}

typedef struct {
    int64_t number;
    vf_buffer path;
} candidate;

static bool consider(void *context, vf_entry entry, vf_error *error) {
    candidate *best = context;
    for (const vf_model_class *const *x = next_with_upstream(vf_models); *x;
         x = next_with_upstream(x + 1)) {
        if (entry.is_folder || !vf_starts_with(entry.name, (*x)->upstream->stem))
            continue;
        const char *digits = entry.name + strlen((*x)->upstream->stem),
                   *ending = digits + strspn(digits, "0123456789");
        int64_t number = strtoll(digits, NULL, 10);
        // Lightning goes on with the step and the score, as in epoch=9-step=80.ckpt.
        if (*ending == '-' && *(*x)->upstream->ending)
            ending = vf_path_extension(ending);
        if (ending > digits &&
            (strcmp(ending, (*x)->upstream->ending) == 0 || strcmp(ending, ".pth") == 0) &&
            number > best->number) {
            best->number = number;
            return vf_buffer_set(&best->path, entry.path, error) != NULL;
        }
    }
    return true;
}

static char *unnumbered_path(const char *folder, vf_error *error) {
    for (const vf_model_class *const *x = next_with_upstream(vf_models); *x;
         x = next_with_upstream(x + 1))
        for (const char *const *name = (*x)->upstream->unnumbered_names; name && *name; name++)
            if (vf_has_entry(folder, *name, VF_PATH_FILE))
                return vf_path_join(folder, *name, error);
    return NULL;
}

char *vf_import_newest(const char *folder, vf_error *error) {
    candidate best = {.number = -1};
    if (vf_folder_visit_in_order(folder, consider, &best, error))
        return best.path.items ? best.path.items : unnumbered_path(folder, error);
    vf_free(best.path.items);
    return NULL;
}
