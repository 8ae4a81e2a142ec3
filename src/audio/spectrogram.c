#include "audio/spectrogram.h"

#include "base/random.h"

#include <inttypes.h>
#include <math.h>

enum { BLOCK_FRAMES = 256 };

static int64_t block_samples(const vf_mel_settings *s) {
    return (int64_t)BLOCK_FRAMES * s->hop + s->fft_size;
}

bool vf_analyser_open(vf_analyser *analyser, vf_mel_settings settings, vf_error *error) {
    *analyser = (vf_analyser){settings, vf_mel_open(settings, error),
                              vf_alloc(block_samples(&settings), sizeof(float), error)};
    return analyser->mel && analyser->samples;
}

void vf_analyser_close(vf_analyser *analyser) {
    vf_mel_close(analyser->mel);
    vf_free(analyser->samples);
    *analyser = (vf_analyser){0};
}

int64_t vf_analyser_host_bytes(const vf_analyser *analyser) {
    return analyser->mel ? vf_mel_host_bytes(analyser->mel) + vf_bytes_of(analyser->samples) : 0;
}

static int64_t extended_length(const vf_mel_settings *s, const vf_recording *recording) {
    return vf_max(vf_recording_length(recording), vf_round_up(s->reflected + 1, s->hop));
}

int64_t vf_analyser_frame_count(const vf_analyser *analyser, const vf_recording *recording) {
    const vf_mel_settings *s = &analyser->settings;
    return vf_mel_frame_count(s, extended_length(s, recording));
}

typedef struct {
    vf_recording *recording;
    int64_t first, length;
} stretch;

static bool analyse(vf_analyser *analyser, stretch signal, int64_t first, int64_t count,
                    float *frames, vf_error *error) {
    const vf_mel_settings *s = &analyser->settings;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        // The mirror image in a centred last frame can reach one sample before that frame.
        int64_t start = vf_max(0, (first + done) * s->hop - s->reflected - 1);
        int64_t samples = block * s->hop + s->fft_size;
        vf_excerpt excerpt = {analyser->samples, start, signal.length};
        if (!vf_recording_read(signal.recording, signal.first + start, samples, analyser->samples,
                               error))
            return false;
        for (int64_t i = 0; analyser->dither > 0 && i < samples; i++)
            analyser->samples[i] +=
                analyser->dither / 2 *
                (1 + vf_random_signed(analyser->dither_key, (uint64_t)(start + i)));
        for (int64_t i = 0; analyser->clamps && i < samples; i++)
            analyser->samples[i] = fmaxf(-1, fminf(analyser->samples[i], 1));
        vf_mel_frames(analyser->mel, excerpt, first + done, block, frames + done * s->bands);
    }
    return true;
}

bool vf_analyser_read(vf_analyser *analyser, vf_recording *recording, int64_t first, int64_t count,
                      float *frames, vf_error *error) {
    stretch whole = {recording, 0, extended_length(&analyser->settings, recording)};
    return analyse(analyser, whole, first, count, frames, error);
}

bool vf_analyser_read_stretch(vf_analyser *analyser, vf_recording *recording, int64_t first_sample,
                              int64_t samples, float *frames, vf_error *error) {
    return analyse(analyser, (stretch){recording, first_sample, samples}, 0,
                   vf_mel_frame_count(&analyser->settings, samples), frames, error);
}

// Without the audio, the range of the values is all that can betray another recipe.
static bool check_values(const vf_mel_file *file, float floor, const vf_log *log, vf_error *error) {
    vf_npy_survey values;
    if (!vf_npy_look_over(&file->npy, &values, error))
        return false;
    float least = values.least, most = values.most;
    const char *path = file->npy.file.path;
    const char *suspect = least >= 0 && most <= 1    ? "normalised decibels, as Deep Voice 3 writes"
                          : least == -4 && most <= 4 ? "normalised decibels, as Coqui writes"
                          : least >= 0               ? "magnitudes without a logarithm"
                          : least < 2 * logf(floor) || most > 8 ? "decibels"
                                                                : NULL;
    if (suspect)
        vf_say(log,
               "%s has values from %.3g to %.3g, which look like %s. This voice expects natural "
               "logarithms, from about %.1f to 3, so the audio will probably be noise.",
               path, least, most, suspect, logf(floor));
    return true;
}

bool vf_mel_file_open(vf_mel_file *file, const char *path, vf_mel_settings settings,
                      const vf_log *log, vf_error *error) {
    *file = (vf_mel_file){.bands = settings.bands};
    const vf_npy *npy = &file->npy;
    if (!vf_npy_open(&file->npy, path, error))
        return false;
    bool bands_first = npy->rows == settings.bands;
    if (!bands_first && npy->columns != settings.bands)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has the shape [%" PRId64 ", %" PRId64
                       "], but this voice takes [%d, frames]. "
                       "Make the mel with the voice's settings, or give the recording itself.",
                       path, npy->rows, npy->columns, settings.bands);
    if (!bands_first)
        vf_say(log, "%s is stored frames first; reading it transposed.", path);
    else if (npy->columns == settings.bands)
        vf_say(log, "%s is square; taking its first axis for the bands.", path);
    file->frames = bands_first ? npy->columns : npy->rows;
    file->frames_adjacent = bands_first != npy->by_column;
    return check_values(file, settings.floor, log, error);
}

bool vf_mel_file_read(const vf_mel_file *file, int64_t first, int64_t count, float *frames,
                      vf_error *error) {
    if (!file->frames_adjacent)
        return vf_npy_read(&file->npy, first * file->bands, count * file->bands, frames, error);
    float run[BLOCK_FRAMES];
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES)
        for (int band = 0; band < file->bands; band++) {
            int64_t block = vf_min(BLOCK_FRAMES, count - done);
            if (!vf_npy_read(&file->npy, band * file->frames + first + done, block, run, error))
                return false;
            for (int64_t t = 0; t < block; t++)
                frames[(done + t) * file->bands + band] = run[t];
        }
    return true;
}
