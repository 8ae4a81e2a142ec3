#include "models/tortoise/synthesis.h"

// One text on its way to sound.
typedef struct {
    const tortoise_synthesis *x;
    const tortoise *t;
    vf_runner *runner;
    const vf_request *request;
    vf_error *error;

    int winner;
    int64_t codes, frames; // that are spoken of it
} utterance;

// Every piece of a long text has the same keys, so it sounds as it would alone.
static uint64_t key_of(const utterance *u, const char *site) {
    return vf_random_key(u->request->seed, site);
}

static float *codes_of(const utterance *u, int candidate) {
    return u->t->candidates.codes + candidate * vf_tortoise_max_codes(u->t);
}

// CLVP and the diffusion decoder know no stop code. They were trained on clips padded with silence.
static void mend(float *codes, int64_t length, int64_t max_codes) {
    static const float ending[TORTOISE_ENDING_CODES] = {45, 45, TORTOISE_LAST_CODE};
    if (length == max_codes)
        return;
    for (int64_t i = length; i < max_codes; i++)
        codes[i] = TORTOISE_SILENCE;
    memcpy(codes + max_codes - TORTOISE_ENDING_CODES, ending, sizeof ending);
}

// Returns how many; 0 on failure.
static int make_candidates(const utterance *u) {
    vf_replay *replay = u->request->replay;
    int64_t max_codes = vf_tortoise_max_codes(u->t);
    int count = u->x->stored.candidates ? vf_tortoise_read_candidates(u->x, replay, u->error)
                                        : vf_candidates_sample(&u->t->model, u->runner, u->request,
                                                               key_of(u, "candidates"), u->error);
    if (!count || !vf_replay_record(replay, "candidates", (vf_axes){2, {count, max_codes}},
                                    codes_of(u, 0), u->error))
        return 0;
    for (int i = 0; i < count; i++)
        mend(codes_of(u, i), u->t->candidates.lengths[i], max_codes);
    return count;
}

static bool rank(utterance *u, int count) {
    vf_replay *replay = u->request->replay;
    float *scores = u->x->scores;
    if (count == 1 && !u->x->stored.candidates)
        return true;
    if (!vf_clvp_score(&u->t->model, u->runner, u->request, codes_of(u, 0), count,
                       vf_tortoise_max_codes(u->t), scores, u->error))
        return false;
    for (int i = 1; i < count; i++)
        u->winner = scores[i] > scores[u->winner] ? i : u->winner;
    return vf_replay_record(replay, "clvp_scores", (vf_axes){1, {count}}, scores, u->error);
}

static int64_t codes_before_long_silence(const float *codes, int64_t count) {
    for (int64_t i = 0, silences = 0; i < count; i++) {
        silences = codes[i] == TORTOISE_SILENCE ? silences + 1 : 0;
        if (silences > TORTOISE_MAX_SILENCES)
            return i;
    }
    return count;
}

static bool choose_codes(utterance *u) {
    int count = make_candidates(u);
    if (!count || !rank(u, count))
        return false;
    u->codes = codes_before_long_silence(codes_of(u, u->winner), vf_tortoise_max_codes(u->t));
    u->frames = vf_diffusion_frames(u->codes);
    return true;
}

// A code's latent is the row that predicts it.
void vf_tortoise_build_latents(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    tortoise_prompt prompt = vf_tortoise_prompt(model, graph, lengths->symbols);
    vf_tensor codes =
        vf_fixed_length_input(graph, "codes", vf_tortoise_codes_in(model, lengths), 1);
    vf_output(graph, vf_speech_gpt_apply(graph, &t->gpt, prompt.voice, prompt.tokens, codes).audio,
              (vf_axes){0}, "latents");
}

// Each of these three passes a null on, which stands for failure.

static const float *make_latents(const utterance *u) {
    const float *latents = vf_buffer_of(u->runner, "latents", "latents");
    memcpy(vf_buffer_of(u->runner, "latents", "codes"), codes_of(u, u->winner),
           (size_t)u->codes * sizeof(float));
    bool ok = vf_tortoise_run_on_prompt(&u->t->model, u->runner, "latents", u->request, u->codes,
                                        u->error) &&
              vf_replay_record(u->request->replay, "gpt_latents",
                               (vf_axes){2, {u->codes, u->t->config.width}}, latents, u->error);
    return ok ? latents : NULL;
}

static bool record_frames(const utterance *u, const char *name, const float *frames, int channels) {
    return frames &&
           vf_replay_record_frames(u->request->replay, name, (vf_axes){2, {channels, u->frames}}, 0,
                                   frames, u->error);
}

static const float *diffuse(const utterance *u, const float *latents) {
    const vf_model *model = &u->t->model;
    vf_replay *replay = u->request->replay;
    tortoise_noise noise = {key_of(u, "diffusion")};
    if (!latents || !vf_tortoise_read_noise(u->x, replay, u->x->stored.diffusion_noise, u->frames,
                                            &noise, u->error))
        return NULL;
    const float *voice = u->request->speaker_embedding + model->speaker_floats[0];
    const float *conditioning =
        vf_diffusion_condition(model, u->runner, latents, u->codes, voice, u->error);
    if (!record_frames(u, "diffusion_conditioning", conditioning, u->t->diffusion.config.channels))
        return NULL;
    const float *mel = vf_diffusion_sample(model, u->runner, conditioning, u->codes, noise,
                                           u->x->stored.first_output, u->error);
    bool ok = record_frames(u, "mel", mel, DIFFUSION_BANDS) &&
              (!replay || vf_tortoise_record_first_output(u->x, replay, u->frames, u->error));
    return ok ? mel : NULL;
}

static const float *vocode(const utterance *u, const float *mel) {
    tortoise_noise noise = {key_of(u, "vocoder")};
    if (!mel || !vf_tortoise_read_noise(u->x, u->request->replay, u->x->stored.vocoder_noise,
                                        u->frames + UNIVNET_ADDED_FRAMES, &noise, u->error))
        return NULL;
    return vf_univnet_vocode(&u->t->model, u->runner, mel, u->codes, noise, u->error);
}

bool vf_tortoise_synthesise(const vf_model *model, vf_runner *runner, const vf_request *request,
                            vf_sink *sink, vf_error *error) {
    const tortoise_synthesis *x = (const tortoise_synthesis *)model;
    utterance u = {x, &x->tortoise, runner, request, error};
    const float *audio = choose_codes(&u) ? vocode(&u, diffuse(&u, make_latents(&u))) : NULL;
    if (!audio)
        return false;
    sink->frames = u.frames;
    sink->never_stopped = sink->is_cut_off =
        vf_min(u.codes, u.t->candidates.lengths[u.winner]) == vf_tortoise_max_codes(u.t);
    return sink->write(sink->context, (vf_excerpt){audio, 0, u.frames * model->speech_hop}, 0,
                       u.frames, error);
}
