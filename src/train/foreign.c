#include "train/foreign.h"

#include "base/folder.h"
#include "base/numbers.h"
#include "base/unicode.h"
#include "base/words.h"
#include "formats/torch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GENERATOR "generator."
#define GENERATOR_FILE "g_"
#define DISCRIMINATORS_FILE "do_"

// Where the originals keep their state dicts, and how the names in each begin here.
static const struct {
    const char *key, *prefix;
} state_dicts[] = {
    {"generator", GENERATOR}, {"mpd", "mpd."}, {"msd", "msd."}, {"model", ""}, {"state_dict", ""}};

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
    enum { MOST_TENSORS = 10000 };
    const vf_pickle *p = &t->pickle;
    vf_py key = 0, value = 0;
    for (int link = 0; vf_py_kind_of(p, dict) == VF_PY_DICT && vf_py_next(p, dict, &link, &key) &&
                       vf_py_next(p, dict, &link, &value);) {
        if (vf_py_kind_of(p, value) != VF_PY_TENSOR)
            continue;
        char name[2 * VF_NAME_BYTES];
        snprintf(name, sizeof name, "%s", vf_py_text(p, key));
        vf_file_tensor tensor;
        if (weights->tensors.count == MOST_TENSORS)
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s has far more tensors than any voice. Check the path.",
                           t->file->path);
        if (!vf_torch_tensor(t, value, vf_tidy(name), &tensor, error))
            return false;
        tensor.is_in_partner = t->file == &weights->partner;
        if (!vf_tensor_file_add(weights, tensor, prefix, unwrapped(name), error))
            return false;
    }
    return true;
}

// A file without any of the known entries is taken for a bare state dict.
static bool add_file(vf_tensor_file *weights, const vf_file *file, vf_error *error) {
    vf_torch t;
    int before = weights->tensors.count;
    bool ok = vf_torch_open(&t, file, error);
    for (int i = 0; ok && i < VF_COUNT(state_dicts); i++)
        ok = add_state_dict(weights, &t, vf_py_member(&t.pickle, t.root, state_dicts[i].key),
                            state_dicts[i].prefix, error);
    ok = ok && (weights->tensors.count > before || add_state_dict(weights, &t, t.root, "", error));
    vf_torch_close(&t);
    return ok &&
           (weights->tensors.count > before ||
            VF_FAIL(error, VF_BAD_INPUT,
                    "%s holds no state dict, neither alone nor as \"generator\", \"model\" or "
                    "\"state_dict\". Give a checkpoint of the original trainer.",
                    file->path));
}

bool vf_foreign_index(vf_tensor_file *weights, vf_error *error) {
    return add_file(weights, &weights->file, error);
}

static bool has_network(const vf_tensor_file *weights, const char *prefix) {
    for (int i = 0; i < weights->tensors.count; i++)
        if (vf_starts_with(weights->tensors.items[i].name, prefix))
            return true;
    return false;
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

bool vf_foreign_rename(vf_tensor_file *weights, vf_error *error) {
    vf_file_tensor *tensors = weights->tensors.items;
    bool ok = true;
    for (int i = 0; ok && i < weights->tensors.count; i++)
        ok = rename_tensor(&tensors[i], "", unwrapped(tensors[i].name), 0, "", error) &&
             rename_parts(&tensors[i], error);
    bool is_bare_generator = ok && vf_tensor_file_find(weights, "conv_pre.bias");
    for (int i = 0; ok && is_bare_generator && i < weights->tensors.count; i++)
        ok = rename_tensor(&tensors[i], GENERATOR, tensors[i].name, 0, "", error);
    return ok;
}

static bool add_discriminators(vf_tensor_file *weights, const vf_log *log, vf_error *error) {
    const char *path = weights->file.path, *name = vf_path_name(path);
    if (weights->partner.path || !vf_starts_with(name, GENERATOR_FILE) ||
        !vf_is_torch_file(&weights->file))
        return true;
    char *partner = vf_format(error, "%.*s" DISCRIMINATORS_FILE "%s", (int)(name - path), path,
                              name + strlen(GENERATOR_FILE));
    if (partner && vf_path_kind_of(partner) == VF_PATH_FILE &&
        vf_file_open(&weights->partner, partner, error) &&
        add_file(weights, &weights->partner, error) && vf_foreign_rename(weights, error))
        vf_say(log, "taking the discriminators from %s.", partner);
    vf_free(partner);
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

bool vf_foreign_complete(vf_tensor_file *weights, const vf_store *store, const vf_log *log,
                         vf_error *error) {
    bool ok = true, wants_discriminators = false;
    for (int i = 0; i < store->slots.count; i++)
        wants_discriminators |= vf_starts_with(store->slots.items[i].name, "mpd.");
    if (wants_discriminators && !has_network(weights, "mpd."))
        ok = add_discriminators(weights, log, error);
    int unfolded = 0;
    for (int i = 0; ok && i < store->slots.count; i++)
        if (store->slots.items[i].role != VF_MOMENT &&
            vf_ends_with(store->slots.items[i].name, ".weight_g"))
            ok = unfold(weights, store->slots.items[i].name, &unfolded, error);
    if (ok && unfolded)
        vf_say(log, "%s has weight norm folded into %s; taking their rows' lengths as the gains.",
               weights->file.path, vf_counted(unfolded, 0, "kernel~").text);
    return ok;
}

typedef struct {
    int64_t number;
    vf_buffer path;
} candidate;

static bool consider(void *context, vf_entry entry, vf_error *error) {
    static const char *const stems[] = {GENERATOR_FILE, "G_", "checkpoint_", "checkpoint_step"};
    candidate *best = context;
    for (int i = 0; i < VF_COUNT(stems); i++) {
        if (entry.is_folder || !vf_starts_with(entry.name, stems[i]))
            continue;
        const char *digits = entry.name + strlen(stems[i]),
                   *ending = digits + strspn(digits, "0123456789");
        int64_t number = strtoll(digits, NULL, 10);
        if (ending > digits && (!*ending || strcmp(ending, ".pth") == 0) && number > best->number) {
            best->number = number;
            return vf_buffer_set(&best->path, entry.path, error) != NULL;
        }
    }
    return true;
}

char *vf_foreign_newest(const char *folder, vf_error *error) {
    candidate best = {.number = -1};
    if (vf_folder_visit_in_order(folder, consider, &best, error))
        return best.path.items;
    vf_free(best.path.items);
    return NULL;
}
