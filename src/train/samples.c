#include "train/samples.h"

#include "text/choices.h"

static int find_example_field(const vf_model *model) {
    const vf_fields *fields = &model->examples.fields;
    for (int f = fields->count - 1; f >= 0 && !model->makes_waveform; f--)
        if (fields->items[f].axis == VF_PER_FRAME &&
            fields->items[f].channels == vf_output_channels(model))
            return f;
    return -1;
}

bool vf_sample_writer_open(vf_sample_writer *w, vf_evaluator *evaluator) {
    vf_session *s = evaluator->session;
    const vf_model *model = s->model;
    vf_mel_settings pictured = model->makes_waveform ? model->loss_features : model->features;
    int64_t frames = vf_max(vf_mel_frames_in(&model->features, s->speech_limit.seconds), 1);
    *w = (vf_sample_writer){evaluator, {model, &s->runner}, frames, find_example_field(model)};

    w->recording = vf_alloc_reserved(frames * pictured.hop, sizeof(float), s->error);
    if (w->example_field < 0) {
        w->recorded = vf_alloc_reserved(frames * pictured.bands, sizeof(float), s->error);
        vf_mel_extractor_open(&w->mel_extractor, pictured, s->error);
    }
    if (model->makes_waveform) {
        frames = model->type->text ? model->max_speech.frames : frames;
        pictured.rate = model->speech_rate;
        pictured.hop = model->speech_hop;
        w->speech = vf_alloc_reserved(frames * pictured.hop, sizeof(float), s->error);
        w->predicted = vf_alloc_reserved(frames * pictured.bands, sizeof(float), s->error);
        w->speech_mel = vf_mel_open(pictured, s->error);
    }
    if (model->type->embed_speaker)
        w->speaker = vf_alloc(vf_speaker_floats(model), sizeof(float), s->error);
    if (model->has_attention)
        w->attention = vf_alloc_reserved(model->max_speech.frames * model->max_speech.symbols,
                                         sizeof(float), s->error);
    return s->error->status == VF_OK && vf_synthesizer_open(&w->synthesizer, s->error);
}

void vf_sample_writer_close(vf_sample_writer *w) {
    float *arrays[] = {w->recording, w->speech,    w->recorded,
                       w->predicted, w->attention, w->speaker};
    for (int i = 0; i < VF_COUNT(arrays); i++)
        vf_free(arrays[i]);
    vf_mel_extractor_close(&w->mel_extractor);
    vf_mel_close(w->speech_mel);
    vf_synthesizer_close(&w->synthesizer);
    *w = (vf_sample_writer){0};
}

typedef struct {
    vf_sample_writer *writer;
    vf_model *model;
    vf_dataset *dataset;
    int clip;
    vf_clip_mel mel; // without a recording if the clip is a stored mel
    vf_logged_sample logged;
    const vf_sample_text *text; // unless null, the clip only lends its speaker to this
} sample;

// The recorded spectrogram is the one that the model learns to predict.
static bool picture_example(sample *x, vf_error *error) {
    const vf_sample_writer *w = x->writer;
    vf_batch *example = &w->evaluator->example;
    vf_batch_clear(example);
    if (!vf_batch_add(example, &x->model->examples, x->dataset, x->clip, 0, error))
        return false;
    x->logged.recorded =
        (vf_plane){example->fields[w->example_field],
                   vf_min(example->lengths->frames, w->max_frames), vf_output_channels(x->model)};
    return true;
}

static bool read_recording(sample *x, vf_error *error) {
    vf_sample_writer *w = x->writer;
    vf_recording *recording = x->mel.recording;
    int64_t shift = x->mel.stored.pair.shift, hop = x->model->features.hop;
    int64_t count = vf_clamp(vf_recording_length(recording) - shift * hop, 0, w->max_frames * hop);
    x->logged.recording = (vf_waveform){w->recording, count};
    x->logged.is_recording_cut_off = vf_recording_length(recording) - shift * hop > count;
    if (!vf_recording_read(recording, shift * hop, count, w->recording, error))
        return false;
    if (!w->recorded)
        return true;
    int64_t frames =
        vf_min(vf_mel_extractor_frames(&w->mel_extractor, recording) - shift, w->max_frames);
    x->logged.recorded = (vf_plane){w->recorded, frames, w->mel_extractor.settings.bands};
    return vf_extract_mels(&w->mel_extractor, recording, shift, frames, w->recorded, error);
}

static vf_recording *open_clip(void *context, int index, vf_error *error) {
    (void)index;
    sample *x = context;
    vf_recording_close(x->mel.recording);
    x->mel.recording = vf_dataset_open_clip(x->dataset, x->clip, x->model->examples.level, error);
    return x->mel.recording;
}

// The clip itself gives the voice to speak in. The model may leave it cut or resampled.
static bool embed_speaker(sample *x, vf_error *error) {
    vf_sample_writer *w = x->writer;
    memset(w->speaker, 0, (size_t)vf_speaker_floats(x->model) * sizeof(float));
    return x->model->type->embed_speaker(x->model, w->synthesizer.runner,
                                         &(vf_reference_clips){1, open_clip, x}, w->speaker,
                                         error) &&
           open_clip(x, 0, error);
}

static bool request_text(sample *x, vf_request *request, vf_error *error) {
    vf_synthesizer *syn = &x->writer->synthesizer;
    vf_sample_info info;
    int *ids = vf_dataset_info(x->dataset, x->clip, &info, error)
                   ? vf_dataset_ids(x->dataset, &info, error)
                   : NULL;
    if (!ids)
        return false;
    int count = x->text ? x->text->id_count : vf_choose(ids, info.id_count, 0, 0);
    x->logged.is_cut_off =
        vf_request_text(syn, request, x->text ? x->text->ids : ids, count) < count;
    vf_free(ids);
    request->speaker = info.speaker;
    request->speaker_embedding = x->writer->speaker;
    return !x->writer->speaker || embed_speaker(x, error);
}

static bool request_mel(sample *x, vf_request *request, vf_error *error) {
    if (!vf_request_clip_mel(request, &x->mel, x->dataset, x->clip, error))
        return false;
    x->logged.is_cut_off = request->lengths.frames > x->writer->max_frames;
    request->lengths.frames = vf_min(request->lengths.frames, x->writer->max_frames);
    return true;
}

// Audio that is made from a spectrogram comes whole, and lasts.
static bool keep_speech(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    (void)error;
    sample *x = context;
    vf_sample_writer *w = x->writer;
    int64_t hop = x->model->speech_hop;
    x->logged.speech = (vf_waveform){w->speech ? w->speech : audio.samples, (first + count) * hop};
    if (w->speech)
        memcpy(w->speech + first * hop, audio.samples + (first * hop - audio.first),
               (size_t)(count * hop) * sizeof(float));
    return true;
}

// A sound that is shorter than one transform cannot be mirrored.
static void picture_speech(sample *x) {
    const vf_sample_writer *w = x->writer;
    int64_t samples = x->logged.speech.count, frames = samples / x->model->speech_hop;
    if (samples < w->mel_extractor.settings.fft_size)
        return;
    vf_mel_frames(w->speech_mel, (vf_excerpt){w->speech, 0, samples}, 0, frames, w->predicted);
    x->logged.predicted = (vf_plane){w->predicted, frames, w->mel_extractor.settings.bands};
}

static bool make_sample(sample *x, vf_error *error) {
    vf_sample_writer *w = x->writer;
    // An example opens the clip too, and the budget has room for one decoder.
    if (!x->text && w->example_field >= 0 && !picture_example(x, error))
        return false;
    if (!x->dataset->options.stored_mels.bands)
        open_clip(x, 0, error);
    vf_request request = {.speed = 1, .variation = -1, vf_random_key(x->model->seed, "preview")};
    if (error->status != VF_OK ||
        !(x->model->type->text ? request_text : request_mel)(x, &request, error))
        return false;

    vf_sink sink = {keep_speech, x, w->attention};
    if (!vf_generate(&w->synthesizer, &request, &sink, error))
        return false;
    x->logged.is_cut_off |= sink.is_cut_off;
    if (sink.spectrogram)
        x->logged.predicted =
            (vf_plane){sink.spectrogram, sink.frames, vf_output_channels(x->model)};
    if (sink.attention)
        x->logged.alignment = (vf_plane){sink.attention, sink.frames, request.lengths.symbols};
    if (vf_is_finite_speech(&w->synthesizer, &sink) &&
        !vf_write_speech(&w->synthesizer, &sink, error))
        return false;
    if (w->speech)
        picture_speech(x);
    return x->text || !x->mel.recording || read_recording(x, error);
}

static bool write_sample(sample *x, vf_monitor *monitor, vf_error *error) {
    vf_buffer room = {0};
    vf_row row;
    vf_error fault = {0};
    if (vf_dataset_row(x->dataset, x->clip, &row, &room, &fault) && make_sample(x, &fault)) {
        x->logged.path = x->text ? "" : row.path;
        x->logged.text = x->text ? x->text->text : row.text;
        vf_monitor_add_sample(monitor, &x->logged);
    }
    vf_clip_mel_close(&x->mel);
    vf_free(room.items);
    // A clip that has just broken is for the next validation to tell of.
    return fault.status == VF_OK || fault.status == VF_BAD_INPUT || vf_propagate(error, &fault);
}

bool vf_write_samples(vf_sample_writer *w, const vf_validation *v, const vf_sample_texts *texts,
                      int64_t step, vf_monitor *monitor) {
    if (!w->evaluator || !vf_monitor_is_open(monitor))
        return true;
    vf_session *s = w->evaluator->session;
    int clips[VF_CLIPS_SHOWN + 1];
    int count =
        vf_clips_nearest(v->dataset, v->clips, VF_IDEAL_SAMPLE_SECONDS, VF_CLIPS_SHOWN, clips);
    for (int i = 0; count && i < count + texts->count && (!i || v->may_go_on(v->context)); i++) {
        sample x = {w,
                    s->model,
                    v->dataset,
                    clips[i < count ? i : 0],
                    {&w->evaluator->input},
                    {step, i + 1, .rate = s->model->features.rate},
                    i < count ? NULL : &texts->items[i - count]};
        x.logged.speech_rate = step == VF_BASE_STEP && s->model->base_rate ? s->model->base_rate
                                                                           : s->model->speech_rate;
        if (!write_sample(&x, monitor, s->error))
            return false;
    }
    return true;
}
