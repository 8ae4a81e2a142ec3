// What each original trainer saves. One description, in models/MODEL/upstream.c, serves both for
// reading its files and for writing them.
#pragma once

#include "formats/torch_writer.h"
#include "models/model.h"

typedef enum {
    VF_NO_MORE_ITEMS,
    VF_SAVED_WEIGHTS,  // a state dict
    VF_SAVED_AVERAGES, // one of the weights' moving averages
    VF_SAVED_OPTIMIZER,
    VF_SAVED_STEPS,   // done so far
    VF_SAVED_INDEX,   // of the last step, from 0
    VF_SAVED_BATCHES, // done so far, by a trainer that accumulates several for a step
    VF_SAVED_EPOCH,   // in progress, from 0
    VF_SAVED_RATE,    // before any schedule
} vf_saved_kind;

// A member of the dict that a file holds.
typedef struct {
    vf_saved_kind kind;
    vf_file_role file;
    const char *key; // null if it is all that the file holds
    // How the names of its tensors start here. A state dict has one such prefix, which its keys
    // lack. An optimizer's parameters come in the order of these.
    const char *networks[2];
    int first_group; // the group of weights whose schedule an optimizer's first group follows
} vf_saved_item;

// A tensor of the original's state dict that no model here has. It is passed over in reading.
typedef struct {
    const char *ending;    // of its name
    const char *neighbour; // the ending, in place of that, of the tensor that it follows
    vf_file_type type;
    int (*measure)(const vf_model *model, int64_t *sizes); // returns the rank; null for a scalar
    float (*value)(const vf_file_tensor *tensor, int64_t index, int64_t updates);
} vf_extra_tensor;

// A state dict whose names lack a prefix, and one of those names.
typedef struct {
    const char *signature_tensor, *prefix;
} vf_bare_form;

// A file beside the weights in a published folder.
typedef struct {
    const char *name;
    const char *key; // of the config, that names it; null if none does
    bool is_for_training;
} vf_companion;

enum { VF_MAX_ADAM_GROUPS = 2 };

// What a checkpoint says of its run. A number that it lacks is NaN.
typedef struct {
    const vf_tensor_file *weights;
    int64_t step, epoch, batches;
    double rate;
    vf_hyperparams adam, last_adam; // of the first optimizer, and of the last in the same file
} vf_saved_run;

typedef struct vf_upstream_format {
    const char *signature_tensor; // that only this model has
    const vf_saved_item *items;
    vf_bare_form bare_forms[2];
    vf_extra_tensor extras[2];
    bool may_lack_extras; // they are then written only if the run's first weights had them

    // The name of the main file: a number of so many digits between these two.
    const char *stem, *ending;
    const char *folder; // with its slash, within the trainer's own; may be null
    int digits;
    vf_saved_kind numbered_by;
    // The path of one of a checkpoint's files, given that of another, for vf_free. Null if there is
    // no such file. Without this function, there is only the main one.
    char *(*path_of)(vf_file_role file, const char *given, vf_error *error);

    // What its count of steps is before the first. Without this function, 0.
    int64_t (*first_count)(const vf_config *config);
    // Adds more members to the dict that has the optimizer. May be null.
    void (*put_more)(vf_torch_writer *w, const vf_model *model, int64_t step);
    float (*lora_scale)(vf_config *config); // for a model that can have adapters

    // Sets the config keys, besides the batch's size, that a stored batch decides. May be null.
    bool (*adopt_batch)(vf_config *config, const vf_tensor_file *batch);
    bool loads_non_strictly; // fine-tuning takes whatever matches in name and shape

    int groups;            // of an optimizer, if there are several
    bool sorts_parameters; // by name within a group, unless one has them all
    bool lists_optimizer;  // in a list, where its place is its first_group
    bool saves_last_rate;  // and not that of the next update
    // Which group holds a tensor, or -1. Without this function, each that is trained is in its own.
    int (*group_of)(const vf_model *model, const vf_param *param);
    // The config's keys that a continued run takes from the file, with their values.
    json_t *(*kept_settings)(const vf_config *config, const vf_saved_run *run);

    // Up to null: the config's keys that the original does not know. Null if it gets no config.
    const char *const *own_keys;
    const char *needed_keys; // as JSON: what it needs besides, and voicefit ignores
    // Makes other changes that the original needs in its config. May be null.
    bool (*adjust_config)(const vf_model *model, json_t *values, const vf_log *log,
                          vf_error *error);

    // Makes the trainer's config afresh, in place of the three above. May be null.
    json_t *(*make_config)(const vf_model *model, const vf_config *config);

    // The rest may be zeroed.
    int counts_per_step; // if the count of steps is of several optimizers' updates
    int first_epoch;     // what the count of epochs starts from
    // The member of the file that holds its settings, which go to the config's overlay_upstream.
    const char *settings_key;
    // More members for the main file's dict.
    json_t *(*more_members)(const vf_model *model, const vf_config *config, int64_t step,
                            int64_t epoch);
    // Renames the tensors, if they have the names of another implementation of the model, and notes
    // what else is known of the file.
    bool (*rename_upstream)(vf_tensor_file *weights, vf_error *error);
    const char *const *unnumbered_names; // up to null: of the weights in a published folder

    // Up to one without a name. With these, an export is such a folder, whose weights have the
    // first of those names and no optimizer.
    const vf_companion *companions;
    bool is_coquis; // its trainer is Coqui's, whose files then need no config, and can be continued

    // Another trainer's format, which is meant by a path with its ending, and by a folder if
    // `suits_alternative` says so.
    const struct vf_upstream_format *alternative;
    bool (*suits_alternative)(const vf_config *config);

    const struct vf_onnx_form *onnx; // null if it has none
} vf_upstream_format;

// The format of one of a model's files. Null if the model has none.
const vf_upstream_format *vf_upstream_for(const vf_model_class *type, const char *path);

const vf_saved_item *vf_saved_item_of(const vf_upstream_format *x,
                                      vf_saved_kind kind); // may be null
char *vf_upstream_path(const vf_upstream_format *x, vf_file_role file, const char *given,
                       vf_error *error);

// The one whose name this is, or null. `x` may be null.
const vf_extra_tensor *vf_extra_named(const vf_upstream_format *x, const char *name);

static inline int64_t vf_first_count(const vf_upstream_format *x, const vf_config *config) {
    return x->first_count ? x->first_count(config) : 0;
}

static inline int vf_counts_per_step(const vf_upstream_format *x) {
    return x->counts_per_step ? x->counts_per_step : 1;
}

static inline int vf_group_count(const vf_upstream_format *x) {
    return x->groups ? x->groups : 1;
}

typedef VF_LIST(int) vf_param_list;

// The parameters of one of an optimizer's groups, in the original's order. vf_free(items) ends it.
vf_param_list vf_parameters_of(const vf_upstream_format *x, const vf_saved_item *optimizer,
                               int group, const vf_model *model, const vf_params *params);

// A parameter's state: its keys there, and how its names start here. The last is AMSGrad's.
typedef struct {
    const char *key, *prefix;
} vf_moment_name;
extern const vf_moment_name vf_moment_names[3];

// Otherwise it has no text, or reads it through a tokenizer.
static inline bool vf_has_symbol_table(const vf_model_class *type) {
    return type->text && !type->text->open_tokenizer;
}

// A JSON number, or JSON's null for NaN. Such a setting is not kept.
json_t *vf_saved_number(double number);
json_t *vf_saved_betas(vf_hyperparams adam); // likewise
