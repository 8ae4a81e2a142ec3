#include "models/centred_mel.h"

#include "base/strings.h"

static vf_phrase key(const vf_config *config, const char *name) {
    vf_phrase whole;
    snprintf(whole.text, sizeof whole.text, "%s%s", config->spec->text_section, name);
    return whole;
}

static int count(vf_config *config, const char *name, int low, int high) {
    return vf_config_int(config, key(config, name).text, low, high);
}

vf_mel_settings vf_centred_mel_settings(vf_config *config) {
    vf_mel_settings mel = {.floor = 1e-5F};
    mel.rate = count(config, "sampling_rate", VF_MIN_RATE, VF_MAX_RATE);
    mel.fft_size = count(config, "filter_length", 4, 16384);
    vf_config_require(config, key(config, "filter_length").text, mel.fft_size % 2 == 0, "be even");
    mel.window_size = count(config, "win_length", 2, mel.fft_size);
    mel.hop = count(config, "hop_length", 1, mel.fft_size);
    mel.reflected = mel.fft_size / 2;
    mel.bands = count(config, "n_mel_channels", 1, VF_MAX_CENTRED_MEL_BANDS);
    vf_config_read_band(config, key(config, "mel_fmin").text, key(config, "mel_fmax").text, &mel);
    return mel;
}

static bool has_frames(const vf_source *source, int64_t frames, vf_error *error) {
    return frames >= source->info.lengths.frames ||
           VF_FAIL(
               error, VF_BAD_INPUT,
               "%s is shorter than it was when the run began. Restore it, or start the run again.",
               source->path);
}

void vf_centred_mel_open(vf_model *model, vf_mel_settings settings, vf_error *error) {
    model->features = settings;
    if (vf_reads_clips(model) && error->status == VF_OK)
        vf_mel_extractor_open(&model->mel_extractor, settings, error);
}

bool vf_centred_mel_read(const vf_mel_extractor *mel_extractor, const vf_source *source, float *mel,
                         vf_error *error) {
    int64_t frames = source->info.lengths.frames;
    if (source->recording)
        return has_frames(source, vf_mel_extractor_frames(mel_extractor, source->recording),
                          error) &&
               vf_extract_mels(mel_extractor, source->recording, 0, frames, mel, error);
    vf_mel_file file;
    bool ok = vf_mel_file_open(&file, source->path, mel_extractor->settings, &(vf_log){0}, error);
    if (ok && source->has_frames_first && file.frames == file.bands)
        file.frames_adjacent = !file.frames_adjacent;
    ok = ok && has_frames(source, file.frames, error) &&
         vf_mel_file_read(&file, 0, frames, mel, error);
    vf_mel_file_close(&file);
    return ok;
}
