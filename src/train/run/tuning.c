#include "train/run/tuning.h"

#include "data/mels/pairing.h"

typedef struct {
    const voicefit_job *job;
    vf_stopwatch stopwatch;
} watcher;

static bool watch(void *context, int64_t done, int64_t total, vf_error *error) {
    watcher *w = context;
    return vf_announce(w->job, &w->stopwatch, VOICEFIT_CLIP, done, total) ||
           VF_FAIL(error, VF_FAILED, "stopped on request; nothing was written.");
}

bool vf_measure_with_mels(vf_dataset *d, const char *index, const vf_session *s, bool insists) {
    const vf_options *o = &s->job->options;
    if (!o->mels && (o->mel_scale || o->mel_offset))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--mel-scale and --mel-offset convert stored mels. Name those with --mels.");
    if (!o->mels)
        return vf_dataset_measure(d, index, s->error);
    if (!s->model || !s->kind->build_vocoder)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "--mels is for fine-tuning a vocoder. Name the model hifigan, or leave it out.");
    const vf_mel_settings *features = &s->model->features;
    const vf_pairing pairing = {
        .folder = o->mels,
        .rules = {*features, llround(s->model->example_seconds * features->rate / features->hop),
                  o->mel_scale ? o->mel_scale : 1, o->mel_offset},
        .is_audit = !insists,
        .allows_misfits = vf_allows(o->allowed, VF_RISK_MISFITS),
        .log = s->log,
        .watch = watch,
        .context = &(watcher){s->job}};
    vf_lookup claims = {0};
    bool ok = vf_claim_mel_names(&claims, d, s->error) && vf_dataset_measure(d, index, s->error) &&
              vf_pair_mels(d, &claims, &pairing, s->error);
    vf_lookup_free(&claims);
    return ok;
}
