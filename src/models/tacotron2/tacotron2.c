// Tacotron 2 as a run sees it: its examples, its rate of learning and its graphs.
#include "models/tacotron2/tacotron2.h"

#include "models/centred_mel.h"

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    vf_symbols_for(model, source->ids, source->info.id_count, fields[TACOTRON_SYMBOLS]);
    return vf_centred_mel_read(&model->mel_extractor, source, fields[TACOTRON_MEL], error);
}

static void init(vf_model *model, vf_config *config) {
    tacotron_config *c = &((tacotron *)model)->config;
    vf_tacotron_read_config(config, c, model);
    model->examples.fields = (vf_fields){
        2,
        {[TACOTRON_SYMBOLS] = {"text_padded", VF_PER_SYMBOL, 1, 1, c->symbols, "input_lengths"},
         [TACOTRON_MEL] = {"mel_padded", VF_PER_FRAME, 1, c->mel.bands,
                           .lengths_name = "output_lengths"}}};
    model->has_attention = true;
    vf_centred_mel_open(model, c->mel, config->error);
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group, (void)update, (void)epoch;
    const tacotron_config *c = &((const tacotron *)model)->config;
    return vf_hyperparams_of(c->adam, c->learning_rate, c->learning_rate, c->weight_decay);
}

static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    const tacotron_config *c = &((const tacotron *)model)->config;
    int count = 0, units = c->decoder_units / 2, channels = c->postnet.channels / 2;
    if (units)
        found[count++] = vf_memory_hint_of("decoder_rnn_dim", units, "a narrower decoder");
    if (channels)
        found[count++] = vf_memory_hint_of("postnet_embedding_dim", channels, "a narrower postnet");
    return count;
}

enum { NETWORK, STATE };

static const vf_component components[] = {
    [NETWORK] = {"tacotron2", .declare = vf_tacotron_declare},
    [STATE] = {"decoder state", VF_GENERATE, vf_tacotron_declare_state},
    {0}};

static const vf_graph_def graphs[] = {
    {"train", vf_tacotron_build_step, VF_TRAIN},
    {"eval", vf_tacotron_build_validation, VF_EVAL, .mean_axes = {VF_PER_FRAME, VF_PER_FRAME}},
    {"teacher_forcing", vf_tacotron_build_teacher_forced, VF_TEACHER_FORCING},
    {"encode", vf_tacotron_build_encoder, VF_GENERATE, 1 << STATE},
    {"decode_step", vf_tacotron_build_decode_step, VF_GENERATE, 1 << STATE},
    {"postnet", vf_tacotron_build_postnet, VF_GENERATE},
    {0}};

static const vf_text_model text = {"embedding.weight"};

const vf_model_class vf_tacotron2_class = {
    .name = "tacotron2",
    .summary = "Tacotron 2, from text to a mel, frame by frame",
    .size = sizeof(tacotron),
    .config = &vf_tacotron_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_tacotron_generate,
    .is_autoregressive = true,
    .memory_hints = memory_hints,
    .upstream = &vf_tacotron_upstream,
};
