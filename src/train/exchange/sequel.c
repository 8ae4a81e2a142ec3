#include "train/exchange/sequel.h"

#include "train/exchange/saved_state.h"

#include <inttypes.h>
#include <string.h>

bool vf_sequel_open(vf_session *s, const char *given) {
    bool is_file = vf_path_kind_of(given) == VF_PATH_FILE;
    char *main = is_file ? vf_exchange_path(vf_exchange_of(s->kind), VF_MAIN_FILE, given, s->error)
                         : vf_format(s->error, "%s", given);
    bool is_state = main && strcmp(main, given) != 0;
    if (is_state && vf_path_kind_of(main) == VF_PATH_ABSENT)
        vf_error_set(s->error, VF_BAD_INPUT,
                     "%s is only a part of a checkpoint, whose weights should be in %s. Put that "
                     "file there.",
                     given, main);
    bool ok = s->error->status == VF_OK && vf_voice_open(&s->voice, main, s->log, s->error) &&
              (!is_state || vf_file_open(&s->voice.weights.state, given, s->error));
    vf_free(main);
    s->fine_tunes = false;
    return s->voice.is_continued = ok;
}

// Files hold rates that many multiplications have rounded.
static bool is_near(double a, double b) {
    return fabs(a - b) <= 1e-9 * fabs(a);
}

static bool is_same_setting(const json_t *a, const json_t *b) {
    return json_is_number(a) && json_is_number(b)
               ? is_near(json_number_value(a), json_number_value(b))
               : json_equal(a, b);
}

// It passes through text, as it will when the run resumes.
static bool keep_setting(vf_session *s, const char *key, const json_t *value) {
    vf_config *config = &s->config;
    bool is_same = is_same_setting(value, vf_config_value(config, key));
    if (json_is_null(value) || strcmp(vf_config_origin(config, key), VF_SET_FLAG) == 0 ||
        (is_same && !vf_voice_is_ours(&s->voice)))
        return true;
    char *text = vf_json_text(value, 0, s->error);
    if (text && !is_same && !s->resumes)
        vf_say(s->log, "taking %s %s from the checkpoint, not from the config. --set changes it.",
               key, text);
    bool ok = text &&
              vf_config_put(config, key, json_loads(text, JSON_DECODE_ANY, NULL), VF_CONTINUE_FLAG);
    vf_free(text);
    return ok;
}

static json_t *settle_ours(vf_session *s) {
    vf_position p = s->voice.position;
    bool has_moments = vf_tensor_file_has_prefix(&s->voice.weights, VF_MOMENT_PREFIX);
    s->voice.origin =
        s->resumes ? p.origin
                   : (vf_takeover){p.step, p.epoch,
                                   has_moments ? p.origin.adam_lag : p.step - p.skipped_steps};
    return vf_voice_kept_settings(&s->voice, s->error);
}

static json_t *settle_foreign(vf_session *s) {
    const vf_exchange *x = vf_exchange_of(s->kind);
    vf_saved_run run;
    if (!vf_read_saved_run(&s->voice, &s->config, x, &run, s->log))
        return NULL;
    json_t *kept = x->kept_settings(&s->config, &run);
    if (!kept)
        vf_json_out_of_memory(s->error);
    s->voice.saved_adam = run.adam;
    return kept;
}

bool vf_sequel_settle(vf_session *s) {
    if (!s->resumes && !s->voice.is_continued)
        return true;
    const char *key = NULL;
    json_t *kept = s->resumes || vf_voice_is_ours(&s->voice) ? settle_ours(s) : settle_foreign(s);
    json_t *value = NULL;
    json_object_foreach(kept, key, value) {
        if (!keep_setting(s, key, value))
            break;
    }
    json_decref(kept);
    return s->error->status == VF_OK;
}

bool vf_sequel_add_moments(vf_session *s) {
    return vf_voice_is_ours(&s->voice) ||
           vf_list_saved_moments(&s->voice.weights, vf_exchange_of(s->kind), s->model, &s->store,
                                 s->error);
}

static vf_adam_group adam_at(const vf_session *s, int64_t update, int64_t epoch) {
    return vf_exchange_of(s->kind)->adam(s->model, 0, update, epoch);
}

static void compare_settings(const vf_session *s, vf_adam_group used) {
    vf_adam_group saved = s->voice.saved_adam;
    const struct {
        const char *name;
        double saved, used;
    } settings[] = {{"first beta", saved.beta1, used.beta1},
                    {"second beta", saved.beta2, used.beta2},
                    {"epsilon", saved.epsilon, used.epsilon},
                    {"weight decay", saved.weight_decay, used.weight_decay}};
    for (int i = 0; !vf_voice_is_ours(&s->voice) && i < VF_COUNT(settings); i++)
        if (!isnan(settings[i].saved) && !is_near(settings[i].saved, settings[i].used))
            vf_say(s->log, "warning: the checkpoint's optimizer had the %s %g, and this has %g.",
                   settings[i].name, settings[i].saved, settings[i].used);
}

void vf_sequel_announce(const vf_session *s) {
    int64_t updates = s->voice.origin.step - s->voice.position.skipped_steps;
    vf_adam_group next = adam_at(s, updates + 1, s->voice.origin.epoch);
    vf_say(s->log, "continuing from step %" PRId64 " of %s, with %s and a learning rate of %.4g.",
           s->voice.origin.step, vf_voice_path(&s->voice),
           updates > s->voice.origin.adam_lag ? "its optimizer's state"
                                              : "a fresh optimizer, since it has none,",
           next.rate);
    compare_settings(s, next);
}

bool vf_sequel_has_steps_left(const vf_session *s, int64_t last_step) {
    return last_step > s->voice.origin.step ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is at step %" PRId64 " already%s. Give a higher --steps, which is the step "
                   "to stop after.",
                   vf_voice_path(&s->voice), s->voice.origin.step,
                   s->job->options.steps ? "" : ", and has done all of the config's epochs");
}

// A model corrects Adam's bias for as many updates as its schedule has seen.
void vf_rates_of_step(const vf_session *s, int64_t step, int64_t epoch,
                      float rates[VF_RATE_COUNT]) {
    int64_t update = step - s->skipped_steps;
    s->kind->rates(s->model, update, epoch, rates);
    if (!s->voice.origin.adam_lag)
        return;
    vf_adam_group adam = adam_at(s, update, epoch);
    float corrected[VF_RATE_COUNT] = {0};
    vf_adamw_rates((vf_adam_settings){adam.beta1, adam.beta2}, adam.rate, 0,
                   update - s->voice.origin.adam_lag, corrected);
    rates[VF_RATE_STEP] = corrected[VF_RATE_STEP];
    rates[VF_RATE_VARIANCE] = corrected[VF_RATE_VARIANCE];
}
