#include "support/tortoise_models.h"

#include "base/random.h"
#include "formats/safetensors.h"
#include "models/tortoise/synthesis.h"
#include "session/pipeline.h"
#include "support/runs.h"
#include "support/tortoise_files.h"

enum { BLOCK = 4096, LARGE_ELEMENTS = 1 << 19 };

static vf_error error;

// The stop code is likely, so that speech is short.
static float value_of(const vf_param *param, int64_t at) {
    float noise = vf_random_signed(vf_hash(param->name), (uint64_t)at);
    if (strcmp(param->name, "mel_head.bias") == 0 && at == param->shape.channels - 1)
        return 2;
    if (param->init == vf_fill_ones)
        return 1 + noise / 10;
    return param->axes.rank < 2 ? noise / 10 : noise * 2 / sqrtf((float)param->shape.channels);
}

static void write_values(vf_tensor_file *file, const vf_file_tensor *tensor,
                         const vf_param *param) {
    bool has_holes = tensor->elements > LARGE_ELEMENTS && !vf_ends_with(param->name, "weight_v");
    float values[BLOCK];
    for (int64_t first = has_holes ? tensor->elements - BLOCK : 0; first < tensor->elements;
         first += BLOCK) {
        int64_t count = vf_min(BLOCK, tensor->elements - first);
        for (int64_t i = 0; i < count; i++)
            values[i] = value_of(param, first + i);
        CHECK_OK(vf_tensor_file_write(file, tensor, first, count, values, &error), error);
    }
}

static bool lies_in(const vf_param *param, const vf_weights_file *source) {
    return source ? vf_starts_with(param->name, source->prefix) : param->role == VF_RELOADED;
}

// `source` is null for the GPT.
static void write_network(const vf_params *params, const vf_weights_file *source,
                          const char *folder) {
    vf_tensor_file file = {0};
    const vf_param *end = params->items + params->count;
    for (const vf_param *p = params->items; p < end; p++)
        if (lies_in(p, source))
            CHECK(vf_safetensors_declare(&file, "", p->name + (source ? strlen(source->prefix) : 0),
                                         p->axes.rank, p->axes.sizes, &error));
    const char *path = format("%s/%s", folder, source ? source->name : "autoregressive.pth");
    CHECK_OK(vf_safetensors_create(&file, path, &error), error);
    const vf_file_tensor *tensor = file.tensors.items;
    for (const vf_param *p = params->items; p < end; p++)
        if (lies_in(p, source))
            write_values(&file, tensor++, p);
    CHECK_OK(vf_file_commit_unsynced(&file.file, &error), error);
    vf_tensor_file_close(&file);
}

void write_tortoise_models(const char *folder, const char *config) {
    write_tortoise_files();
    CHECK(shell("mkdir -p %s && cp tokenizer.json %s && cp norms.safetensors %s/mel_norms.pth",
                folder, folder, folder)
              .status == 0);
    vf_session s;
    open_session_with(&s, "tortoise", config, "mel_norms=norms.safetensors");
    s.type = s.type->pipeline->type;
    CHECK_OK(vf_session_reopen_model(&s, VF_GENERATE), *s.error);
    for (const vf_component *c = s.type->components; c->name; c++)
        if (c == s.type->components || (c->file && c->file != c[-1].file))
            write_network(&s.runner.params, c->file, folder);
    close_session(&s);
}

void write_narrow_models(void) {
    write_text("whole.yaml",
               "datasets: {train: {max_wav_length: 44100, conditioning_length: 4000}}\n"
               "networks:\n"
               "  gpt:\n"
               "    kwargs: {layers: 2, model_dim: 16, heads: 2, number_mel_codes: 258,\n"
               "             start_mel_token: 256, stop_mel_token: 257}\n"
               "  clvp:\n"
               "    kwargs: {dim_text: 8, dim_speech: 12, dim_latent: 4, text_enc_depth: 1,\n"
               "             speech_enc_depth: 2, text_heads: 1, speech_heads: 1,\n"
               "             num_speech_tokens: 256}\n"
               "  diffusion:\n"
               "    kwargs: {model_channels: 24, num_layers: 1, num_heads: 2, in_tokens: 3,\n"
               "             in_latent_channels: 16}\n"
               "  vocoder:\n"
               "    kwargs: {noise_dim: 4, channel_size: 2, dilations: [1, 3], strides: [4, 2],\n"
               "             hop_length: 8}\n"
               "synthesis: {num_autoregressive_samples: 5, diffusion_iterations: 2,\n"
               "            max_mel_tokens: 40}\n");
    write_tortoise_models("models", "whole.yaml");
}

void open_narrow_models(vf_session *s, const char *settings) {
    open_session_with(s, "tortoise", "whole.yaml", settings);
    CHECK(voicefit_job_set((voicefit_job *)s->job, "models", "models") == VOICEFIT_OK);
    CHECK_OK(vf_checkpoint_open(&s->checkpoint, "models", s->log, s->error) &&
                 vf_choose_pipeline(s, false) && vf_session_reopen_model(s, VF_GENERATE),
             *s->error);
}
