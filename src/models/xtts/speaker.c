// A speaker from reference clips. Its first part is the GPT's prefix: the mean of those of the
// chunks of all clips joined. Its second is the mean of the clips' own embeddings, for the decoder.
#include "models/xtts/xtts.h"

#include <float.h>

#define MIN_CHUNK_SECONDS 0.33
#define NORMALISED_PEAK 0.75F

enum { SILENT_CLIP_SAMPLES = 11025 };

void vf_xtts_declare_speaker_encoder(vf_model *model, vf_params *params) {
    xtts_synthesis *s = &((xtts *)model)->synthesis;
    vf_xtts_speaker_encoder_declare(&s->speaker_encoder, s->config.resnet,
                                    &(vf_scope){params, "hifigan_decoder.speaker_encoder."});
}

vf_lengths vf_xtts_longest_chunk(const vf_model *model) {
    return (vf_lengths){
        vf_dvae_frames_of(((const xtts *)model)->synthesis.config.references.chunk)};
}

vf_lengths vf_xtts_longest_clip(const vf_model *model) {
    int64_t samples = ((const xtts *)model)->synthesis.config.references.clip;
    return (vf_lengths){vf_mel_frame_count(&vf_xtts_speaker_mel, vf_xtts_resampled_count(samples))};
}

// The norms are negative, and only a positive number has a power.
void vf_xtts_build_conditioning(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const xtts *x = (const xtts *)model;
    vf_tensor mel = vf_fixed_length_input(graph, "mel", lengths->frames, VF_DVAE_BANDS);
    vf_tensor norms = vf_read(graph, x->mel_stats);
    vf_tensor inverse_squares = vf_pow(graph, vf_multiply(graph, norms, norms), -1, FLT_MIN);
    mel = vf_multiply(graph, mel, vf_multiply(graph, norms, inverse_squares));
    vf_output(graph, vf_xtts_condition(graph, x, mel), (vf_axes){0}, "prefix");
}

void vf_xtts_build_speaker_encoder(const vf_model *model, vf_graph *graph,
                                   const vf_lengths *lengths) {
    const xtts_speaker_encoder *encoder = &((const xtts *)model)->synthesis.speaker_encoder;
    vf_tensor pixels =
        vf_fixed_length_input(graph, "image", lengths->frames * vf_xtts_speaker_mel.bands, 1);
    vf_output(graph, vf_xtts_speaker_encoder_apply(graph, encoder, pixels), (vf_axes){0},
              "embedding");
}

// Both parts are sums until `finish`.
typedef struct {
    const xtts *model;
    const xtts_synthesis *room;
    vf_runner *runner;
    vf_error *error;
    float *prefix, *embedding;
    int chunks, clips;    // in those sums
    int64_t joined, held; // samples: in all, and of the chunk in hand
} speaker;

static speaker begin(const vf_model *model, vf_runner *runner, float *parts, vf_error *error) {
    const xtts *x = (const xtts *)model;
    return (speaker){x, &x->synthesis, runner, error, parts, parts + model->speaker_floats[0]};
}

static void add_scaled(float *sum, const float *values, int count, float factor) {
    for (int i = 0; i < count; i++)
        sum[i] += values[i] * factor;
}

static bool end_chunk(speaker *s) {
    vf_excerpt chunk = {s->room->chunk, 0, s->held};
    vf_lengths lengths = {vf_dvae_frames_of(s->held)};
    s->held = 0;
    if ((double)chunk.length < MIN_CHUNK_SECONDS * vf_dvae_mel.rate)
        return true;
    vf_mel_frames(s->model->window_extractor.mel, chunk, 0, lengths.frames,
                  vf_buffer_of(s->runner, XTTS_CONDITION, "mel"));
    if (!vf_run(s->runner, XTTS_CONDITION, lengths, s->error))
        return false;
    add_scaled(s->prefix, vf_buffer_of(s->runner, XTTS_CONDITION, "prefix"),
               s->model->model.speaker_floats[0], 1);
    s->chunks++;
    return true;
}

// Appends the first samples of the room's clip to those that make the prefix.
static bool join(speaker *s, int64_t samples) {
    const xtts_reference_config *c = &s->room->config.references;
    samples = vf_min(samples, c->joined - s->joined);
    s->joined += samples;
    for (int64_t done = 0, count = 0; done < samples; done += count) {
        count = vf_min(samples - done, c->chunk - s->held);
        memcpy(s->room->chunk + s->held, s->room->clip + done, (size_t)count * sizeof(float));
        s->held += count;
        if (s->held == c->chunk && !end_chunk(s))
            return false;
    }
    return true;
}

// Of the room's resampled clip. One that does not fill a transform says nothing.
static bool add_embedding(speaker *s, int64_t samples) {
    if (samples < vf_xtts_speaker_mel.fft_size)
        return true;
    float *image = vf_buffer_of(s->runner, XTTS_ENCODE_SPEAKER, "image");
    int64_t frames =
        vf_xtts_speaker_image(s->room->speaker_mel, s->room->resampled, samples, image);
    if (!vf_run(s->runner, XTTS_ENCODE_SPEAKER, (vf_lengths){frames}, s->error))
        return false;
    const float *own = vf_buffer_of(s->runner, XTTS_ENCODE_SPEAKER, "embedding");
    int channels = s->model->model.speaker_floats[1];
    double squares = 0; // without hypot, which would make the wheel need glibc 2.35
    for (int i = 0; i < channels; i++)
        squares += (double)own[i] * own[i];
    add_scaled(s->embedding, own, channels, (float)(1 / fmax(sqrt(squares), VF_SHORTEST_VECTOR)));
    s->clips++;
    return true;
}

static bool finish(speaker *s) {
    if (!end_chunk(s))
        return false;
    if (!s->chunks || !s->clips)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "the recordings of the speaker are too short: XTTS needs %.2f s. Give 6 s or "
            "more with --speaker.",
            MIN_CHUNK_SECONDS);
    for (int i = 0; i < s->model->model.speaker_floats[0]; i++)
        s->prefix[i] /= (float)s->chunks;
    for (int i = 0; i < s->model->model.speaker_floats[1]; i++)
        s->embedding[i] /= (float)s->clips;
    return true;
}

// Into the room's clip. Returns how many samples; 0 on failure. Without any clips, it is silence.
static int64_t read_clip(speaker *s, const vf_reference_clips *clips, int index) {
    const xtts_reference_config *c = &s->room->config.references;
    float *clip = s->room->clip, peak = 0;
    if (!clips->count) {
        int64_t samples = vf_min(SILENT_CLIP_SAMPLES, c->clip);
        memset(clip, 0, (size_t)samples * sizeof *clip);
        return samples;
    }
    vf_recording *recording = clips->open(clips->context, index, s->error);
    int64_t samples = recording ? vf_min(vf_recording_length(recording), c->clip) : 0;
    if (!recording || !vf_recording_read(recording, 0, samples, clip, s->error))
        return 0;
    for (int64_t i = 0; i < samples; i++) {
        clip[i] = fmaxf(-1, fminf(clip[i], 1));
        peak = fmaxf(peak, fabsf(clip[i]));
    }
    for (int64_t i = 0; c->is_normalised && peak > 0 && i < samples; i++)
        clip[i] = clip[i] / peak * NORMALISED_PEAK;
    return samples;
}

// The clips are read twice, so that each network is loaded only once.
bool vf_xtts_embed_speaker(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                           float *embedding, vf_error *error) {
    speaker s = begin(model, runner, embedding, error);
    int count = (int)vf_max(clips->count, 1);
    for (int i = 0; i < count; i++) {
        int64_t samples = read_clip(&s, clips, i);
        vf_sinc_resample(s.room->clip, samples, vf_dvae_mel.rate, s.room->resampled,
                         vf_xtts_speaker_mel.rate);
        if (!samples || !add_embedding(&s, vf_xtts_resampled_count(samples)))
            return false;
    }
    for (int i = 0; i < count && s.joined < s.room->config.references.joined; i++) {
        int64_t samples = read_clip(&s, clips, i);
        if (!samples || !join(&s, samples))
            return false;
    }
    return finish(&s);
}

static bool replay_embeddings(speaker *s, const vf_replay *replay) {
    vf_axes axes = {
        2,
        {VF_UP_TO(INT32_MAX), VF_UP_TO(vf_xtts_resampled_count(s->room->config.references.clip))}};
    const vf_file_tensor *audio = vf_replay_input(replay->batch, "speaker_audio", axes, s->error);
    if (!audio)
        return false;
    int64_t clips = audio->sizes[0], longest = audio->sizes[1];
    const vf_file_tensor *lengths =
        vf_replay_input(replay->batch, "speaker_lengths", (vf_axes){1, {clips}}, s->error);
    for (int64_t i = 0; lengths && i < clips; i++) {
        float length = 0;
        if (!vf_replay_read_ids(replay, lengths, i, 1, (int)longest + 1, &length, s->error) ||
            !vf_replay_read(replay, audio, i * longest, longest, s->room->resampled, s->error) ||
            !add_embedding(s, (int64_t)length))
            return false;
    }
    return lengths != NULL;
}

static bool replay_prefix(speaker *s, const vf_replay *replay) {
    const vf_file_tensor *audio = vf_replay_input(replay->batch, "reference_audio",
                                                  (vf_axes){1, {VF_UP_TO(INT32_MAX)}}, s->error);
    for (int64_t done = 0, count = 0; audio && done < audio->elements; done += count) {
        count = vf_min(audio->elements - done, s->room->config.references.clip);
        if (!vf_replay_read(replay, audio, done, count, s->room->clip, s->error) || !join(s, count))
            return false;
    }
    return audio != NULL;
}

bool vf_xtts_replay_speaker(vf_model *model, vf_runner *runner, vf_replay *replay, float *embedding,
                            vf_error *error) {
    speaker s = begin(model, runner, embedding, error);
    if (!replay_embeddings(&s, replay) || !replay_prefix(&s, replay) || !finish(&s))
        return false;
    vf_axes prefix = {2, {XTTS_PREFIX_ROWS, s.model->config.gpt.width}};
    return vf_replay_record(replay, "conditioning", prefix, s.prefix, error) &&
           vf_replay_record(replay, "speaker_embedding", (vf_axes){1, {model->speaker_floats[1]}},
                            s.embedding, error);
}
