// DL-Art-School's files: models/N_gpt.pth, which Tortoise takes as autoregressive.pth, its average
// beside it, and training_state/N.state.
#include "base/strings.h"
#include "models/tortoise/tortoise.h"

#define MODELS "models/"
#define MODEL_ENDING "_gpt.pth"
#define ADAM TORTOISE_STEP "optimizer_params."

static const vf_saved_item items[] = {{VF_SAVED_WEIGHTS, VF_MAIN_FILE, NULL, {""}},
                                      {VF_SAVED_AVERAGES, VF_PARTNER_FILE, NULL, {""}},
                                      {VF_SAVED_EPOCH, VF_STATE_FILE, "epoch"},
                                      {VF_SAVED_STEPS, VF_STATE_FILE, "iter"},
                                      {VF_SAVED_OPTIMIZER, VF_STATE_FILE, "optimizers", {""}},
                                      {0}};

static const tortoise_config *config_of(const vf_model *model) {
    return &((const tortoise *)model)->config;
}

typedef struct {
    const char *folder, *ending;
} place;

static const place model_place = {MODELS, MODEL_ENDING},
                   state_place = {"training_state/", ".state"};

// The file of the same number: beside `given` if it is there, and otherwise in its own folder. Null
// if `given` has another ending.
static char *sibling(const char *given, place from, place to, vf_error *error) {
    if (!vf_ends_with(given, from.ending))
        return NULL;
    const char *name = vf_path_name(given);
    int folder = (int)(name - given), number = (int)(strlen(name) - strlen(from.ending));
    char *beside = vf_format(error, "%.*s%s", folder + number, given, to.ending);
    if (!beside || vf_path_kind_of(beside) == VF_PATH_FILE)
        return beside;
    vf_free(beside);
    int above = folder - (int)strlen(from.folder);
    bool is_in_place = above >= 0 &&
                       strncmp(given + above, from.folder, strlen(from.folder) - 1) == 0 &&
                       (!above || vf_is_separator(given[above - 1]));
    return vf_format(error, "%.*s%s%s%.*s%s", is_in_place ? above : folder, given,
                     is_in_place ? "" : "../", to.folder, number, name, to.ending);
}

static char *path_of(vf_file_role file, const char *given, vf_error *error) {
    if (file == VF_STATE_FILE)
        return sibling(given, model_place, state_place, error);
    if (file == VF_MAIN_FILE)
        return vf_ends_with(given, state_place.ending)
                   ? sibling(given, state_place, model_place, error)
                   : vf_format(error, "%s", given);
    const char *ending = vf_path_extension(given);
    return vf_format(error, "%.*s_ema%s", (int)(ending - given), given, ending);
}

static int measure_mask(const vf_model *model, int64_t *sizes) {
    sizes[0] = sizes[1] = 1;
    sizes[2] = sizes[3] = config_of(model)->text.positions + config_of(model)->audio.positions;
    return 4;
}

static float causal_mask(const vf_file_tensor *tensor, int64_t index, int64_t updates) {
    (void)updates;
    return index % tensor->sizes[3] <= index / tensor->sizes[3] ? 1 : 0;
}

static float masked_score(const vf_file_tensor *tensor, int64_t index, int64_t updates) {
    (void)tensor, (void)index, (void)updates;
    return -1e4F;
}

static int64_t first_count(const vf_config *config) {
    return (int64_t)fmin(fmax(json_number_value(vf_config_value(config, "start_step")), -1),
                         INT32_MAX);
}

static void put_scheduler(vf_torch_writer *w, const tortoise_schedule *s, int64_t step) {
    double rate = vf_tortoise_learning_rate(s, s->start_step + step);
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "milestones");
    vf_put_begin(w, VF_PUT_COUNTER);
    for (int i = 0; i < s->milestone_count; i++) {
        int times = 0;
        for (int j = 0; j <= i; j++)
            times += s->milestones[j] == s->milestones[i];
        vf_put_integer(w, s->milestones[i]);
        vf_put_integer(w, times); // the last of equal keys counts
    }
    vf_put_end(w, VF_PUT_COUNTER);
    vf_put_members(w, json_pack("{s:f, s:n, s:[i], s:[i], s:n, s:I, s:[f, f], s:[f, f], s:I, s:I}",
                                "gamma", s->gamma, "clear_state", "restarts", 1, "restart_weights",
                                1, "force_lr", "warmup_steps", (json_int_t)s->warmup_steps,
                                "base_lrs", s->rate, s->rate, "_last_lr", rate, rate, "last_epoch",
                                (json_int_t)s->start_step + step + 1, "_step_count",
                                (json_int_t)step + 1));
    vf_put_end(w, VF_PUT_DICT);
}

static void put_more(vf_torch_writer *w, const vf_model *model, int64_t step) {
    vf_put_text(w, "total_data_processed");
    vf_put_integer(w, step * model->batch_size);
    vf_put_text(w, "schedulers");
    vf_put_begin(w, VF_PUT_LIST);
    put_scheduler(w, &config_of(model)->schedule, step);
    vf_put_end(w, VF_PUT_LIST);
}

// The saved rate goes on, under the config's milestones: the config's own is scaled to meet it.
static json_t *kept_settings(const vf_config *config, const vf_saved_run *run) {
    tortoise_config c = {0};
    vf_config copy = {config->spec, json_deep_copy(config->values), config->origins, &(vf_log){0},
                      config->error};
    double rate = NAN;
    if (copy.values && vf_tortoise_read_config(&copy, &c, &(vf_model){0}))
        rate = c.schedule.rate * run->adam.rate /
               vf_tortoise_learning_rate(&c.schedule, c.schedule.start_step + run->step);
    json_decref(copy.values);
    return json_pack("{s:o, s:o, s:o, s:o}", ADAM "lr", vf_saved_number(rate), ADAM "beta1",
                     vf_saved_number(run->adam.beta1), ADAM "beta2",
                     vf_saved_number(run->adam.beta2), ADAM "weight_decay",
                     vf_saved_number(run->adam.weight_decay));
}

const vf_upstream_format vf_tortoise_upstream = {
    .signature_tensor = "mel_pos_embedding.emb.weight",
    .items = items,
    // Transformers up to 4.29 insists on these, and later ones on their absence.
    .extras = {{".attn.bias", ".ln_1.bias", VF_FILE_U8, measure_mask, causal_mask},
               {".attn.masked_bias", ".ln_1.bias", VF_FILE_F32, .value = masked_score}},
    .may_lack_extras = true,
    .stem = "",
    .ending = MODEL_ENDING,
    .folder = MODELS,
    .unnumbered_names =
        (const char *const[]){"autoregressive.pth", ".models/autoregressive.pth", NULL},
    .numbered_by = VF_SAVED_STEPS,
    .path_of = path_of,
    .first_count = first_count,
    .put_more = put_more,
    .lora_scale = vf_read_lora_scale,
    .groups = 2,
    .sorts_parameters = true,
    .lists_optimizer = true,
    .saves_last_rate = true,
    .kept_settings = kept_settings,
};
