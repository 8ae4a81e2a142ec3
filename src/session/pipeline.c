#include "session/pipeline.h"

#include "checkpoint/import.h"
#include "hub/hub.h"
#include "hub/name.h"
#include "models/registry.h"

#define MODELS_FLAG "--models"

static bool has_pipeline(const vf_model_class *type) {
    return type->pipeline != NULL;
}

// For vf_free; null if it is not there.
static char *search(const vf_session *s, const char *name) {
    return vf_hub_search(s->job, s->options->models, s->type->pipeline->folders, name, s->error);
}

// A voice's own path may be one of the machine that trained it.
static bool supply_small_file(vf_session *s, const char *key, const char *name) {
    const char *own = vf_config_path(&s->config, key);
    if (vf_config_is_from_flag(&s->config, key) || (own && vf_path_kind_of(own) == VF_PATH_FILE))
        return true;
    char *path = search(s, name);
    if (path)
        vf_config_put(&s->config, key, json_string_nocheck(path), MODELS_FLAG);
    vf_free(path);
    return s->error->status == VF_OK;
}

bool vf_choose_pipeline(vf_session *s, bool is_replayed) {
    const vf_options *o = s->options;
    const vf_pipeline *pipeline = s->type->pipeline;
    if (!o->models && !o->preset && !(is_replayed && pipeline))
        return true;
    if (!pipeline)
        return VF_FAIL(s->error, VF_BAD_INPUT, "%s is for %s, not for %s. Leave it out.",
                       o->models ? MODELS_FLAG : "--preset", vf_model_names(has_pipeline).text,
                       s->type->name);
    if (!o->models && !is_replayed)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--preset has no effect on a preview. Give --models DIR too, or leave it "
                       "out.");
    if (o->models && !vf_starts_with(o->models, VF_HF_PREFIX) &&
        vf_path_kind_of(o->models) != VF_PATH_FOLDER)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--models %s: there is no such folder. Give the one with %s's published "
                       "files, or hf:OWNER/REPO.",
                       o->models, s->type->name);

    if (!vf_checkpoint_path(&s->checkpoint))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "a synthesis of %s needs weights. Give them with --init.", s->type->name);
    s->type = pipeline->type;
    if (o->preset)
        vf_config_put(&s->config, pipeline->preset_key, json_string_nocheck(o->preset), "--preset");
    for (int i = 0;
         !is_replayed && i < VF_COUNT(pipeline->small_files) && s->error->status == VF_OK; i++)
        supply_small_file(s, pipeline->small_files[i].key, pipeline->small_files[i].name);
    return s->error->status == VF_OK;
}

// Layers that the config leaves out would otherwise be dropped in silence.
static bool declares_all(const vf_session *s, const vf_weights_file *source,
                         const vf_tensor_file *file) {
    for (int t = 0; t < file->tensors.count; t++) {
        const char *name = file->tensors.items[t].name;
        bool is_shared = file == &s->checkpoint.weights;
        char declared[3 * VF_NAME_BYTES];
        snprintf(declared, sizeof declared, "%s%s", is_shared ? "" : source->prefix, name);
        if (vf_starts_with(declared, source->prefix) && !vf_params_has(&s->runner.params, declared))
            return VF_FAIL(s->error, VF_BAD_INPUT,
                           "%s is not the %s of this config, which has no %s. %s", file->file.path,
                           source->title, name, source->remedy);
    }
    return true;
}

static bool open_in_models(const vf_session *s, const vf_weights_file *source,
                           vf_tensor_file *file) {
    char *path = search(s, source->name);
    bool ok = path ? vf_import_state_dict(file, path, source->entry, s->error)
                   : VF_FAIL(s->error, VF_BAD_INPUT,
                             "--models %s has no %s, which is %s's %s. Put the published file "
                             "there, or give another folder.",
                             s->options->models, source->name, s->type->name, source->title);
    vf_free(path);
    return ok;
}

bool vf_open_pipeline_file(vf_session *s, int c, vf_tensor_file *file) {
    const vf_weights_file *source = s->type->components[c].file;
    vf_on_demand_component *all = s->runner.components;
    for (int earlier = 0; earlier < c; earlier++)
        if (s->type->components[earlier].file == source && all[earlier].file) {
            all[c].file = all[earlier].file;
            return true;
        }
    all[c].file = s->options->models ? file : &s->checkpoint.weights;
    return (!s->options->models || open_in_models(s, source, file)) &&
           declares_all(s, source, all[c].file);
}
