#include "models/audio_codes.h"

#include "formats/downloads.h"
#include "formats/safetensors.h"
#include "formats/torch.h"

const vf_mel_settings vf_dvae_mel = {.rate = 22050,
                                     .fft_size = 1024,
                                     .hop = VF_DVAE_HOP,
                                     .window_size = 1024,
                                     .bands = VF_DVAE_BANDS,
                                     .reflected = 512,
                                     .high_hz = 8000,
                                     .floor = 1e-5F,
                                     .is_htk = true,
                                     .is_power = true};

typedef struct {
    char text[128];
} config_key;

static config_key key_in(const char *section, const char *name) {
    config_key key;
    snprintf(key.text, sizeof key.text, "%s%s", section, name);
    return key;
}

vf_dvae_spec vf_read_dvae_spec(vf_config *config, const char *section, int codes) {
    enum { MAX_CHANNELS = 16384, MAX_EXACT = 1 << 24 }; // the codebook's indices travel as floats
    vf_dvae_spec d = {.codes = codes};
    d.layers = vf_config_int(config, key_in(section, "num_layers").text, 1, VF_DVAE_MAX_LAYERS);
    d.hidden_channels = vf_config_int(config, key_in(section, "hidden_dim").text, 1,
                                      MAX_CHANNELS >> (d.layers - 1));
    d.blocks =
        vf_config_int(config, key_in(section, "num_resnet_blocks").text, 1, VF_DVAE_MAX_LAYERS);
    d.kernel_size = vf_config_odd_taps(config, key_in(section, "kernel_size").text);
    d.code_channels = vf_config_int(config, key_in(section, "codebook_dim").text, 1,
                                    (int)vf_min(MAX_CHANNELS, MAX_EXACT / codes));
    return d;
}

vf_sampling vf_read_sampling(vf_config *config, const char *section) {
    vf_sampling s;
    s.temperature = vf_config_number(config, key_in(section, "temperature").text, 0, 100);
    s.top_k = vf_config_int(config, key_in(section, "top_k").text, 0, INT32_MAX);
    s.top_k = s.top_k ? s.top_k : INT32_MAX;
    s.top_p = vf_config_number(config, key_in(section, "top_p").text, 0, 1);
    s.repetition_penalty =
        vf_config_number(config, key_in(section, "repetition_penalty").text, 1e-3, 1e6);
    return s;
}

const char *vf_find_supplied(vf_config *config, vf_supplied_file file, vf_error *error) {
    const char *path = vf_config_text(config, file.key);
    if (!path)
        vf_error_set(error, VF_BAD_INPUT, "%s needs %s. %s Give --set %s=FILE, or %s in a config.",
                     file.model, file.what, file.source, file.alias, file.key);
    else if (vf_path_kind_of(path) != VF_PATH_FILE)
        vf_error_set(error, VF_BAD_INPUT,
                     "%s: %s needs %s, but there is no file %s. %s Give --set %s=FILE.",
                     vf_config_origin(config, file.key), file.model, file.what, path, file.source,
                     file.alias);
    return error->status == VF_OK ? path : NULL;
}

// Leaves the file without tensors if it holds anything else.
static bool index_bare_tensor(vf_tensor_file *file, vf_error *error) {
    vf_torch t;
    vf_file_tensor tensor;
    bool ok = vf_torch_open(&t, &file->file, error) &&
              (vf_py_kind_of(&t.pickle, t.root) != VF_PY_TENSOR ||
               (vf_torch_tensor(&t, t.root, "its tensor", &tensor, error) &&
                vf_tensor_file_add(file, tensor, "", "norms", error)));
    vf_torch_close(&t);
    return ok;
}

bool vf_read_mel_norms(vf_config *config, vf_supplied_file supplied, float norms[VF_DVAE_BANDS],
                       vf_error *error) {
    const char *path = vf_find_supplied(config, supplied, error);
    if (!path)
        return false;
    vf_tensor_file file = {0};
    bool ok = vf_file_open(&file.file, path, error) && vf_check_download(&file.file, error) &&
              (vf_is_torch_file(&file.file) ? index_bare_tensor(&file, error)
                                            : vf_safetensors_index(&file, &(vf_error){0})) &&
              file.tensors.count == 1 && file.tensors.items->elements == VF_DVAE_BANDS &&
              vf_tensor_file_read(&file, file.tensors.items, 0, VF_DVAE_BANDS, norms, error);
    for (int band = 0; band < VF_DVAE_BANDS; band++)
        ok = ok && isnormal(norms[band]);
    vf_tensor_file_close(&file);
    return ok || VF_FAIL(error, VF_BAD_INPUT,
                         "%s holds no mel norms, which are one tensor of %d numbers other than 0. "
                         "%s Give --set %s=FILE.",
                         path, VF_DVAE_BANDS, supplied.source, supplied.alias);
}

void vf_divide_by_norms(float *to, int64_t stride, const float *mel, int64_t frames,
                        const float norms[VF_DVAE_BANDS]) {
    for (int64_t frame = 0; frame < frames; frame++)
        for (int band = 0; band < VF_DVAE_BANDS; band++)
            to[frame * stride + band] = mel[frame * VF_DVAE_BANDS + band] / norms[band];
}

bool vf_read_normalised_mel(vf_mel_extractor *extractor, const float norms[VF_DVAE_BANDS],
                            vf_recording *recording, int64_t first, int64_t samples, float *mel,
                            vf_error *error) {
    if (!vf_extract_segment_mels(extractor, recording, first, samples, mel, error))
        return false;
    vf_divide_by_norms(mel, VF_DVAE_BANDS, mel, vf_dvae_frames_of(samples), norms);
    return true;
}

void vf_build_dvae_encoder(vf_graph *graph, const vf_dvae_half *encoder, int64_t frames) {
    vf_tensor mel = vf_fixed_length_input(graph, "mel", frames, VF_DVAE_BANDS);
    vf_output(graph, vf_dvae_quantise(graph, encoder, mel), (vf_axes){0}, "codes");
}

const float *vf_run_dvae_encoder(vf_runner *runner, vf_error *error) {
    return vf_run(runner, VF_DVAE_ENCODE, (vf_lengths){0}, error)
               ? vf_buffer_of(runner, VF_DVAE_ENCODE, "codes")
               : NULL;
}

// The length to split a clip to must bring its text within the limit too.
bool vf_check_clip_limits(vf_clip_facts *clip, int max_samples, int max_tokens, vf_error *fault) {
    double rate = vf_dvae_mel.rate, tokens = (double)clip->lengths.symbols;
    double seconds = (double)clip->samples / rate, max_seconds = max_samples / rate;
    if (clip->samples <= max_samples && tokens <= max_tokens)
        return true;
    clip->split_seconds = fmin(max_seconds, seconds * max_tokens / tokens);
    return VF_FAIL(fault, VF_BAD_INPUT,
                   "%s lasts %.1f s and has %.0f tokens, but the model takes at most %.1f s "
                   "(max_wav_length) and %d (max_text_length).",
                   clip->name,
                   clip->samples ? seconds : vf_mel_seconds(&vf_dvae_mel, clip->lengths.frames),
                   tokens, max_seconds, max_tokens);
}
