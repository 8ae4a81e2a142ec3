#include "audio/mel_file.h"

#include "base/numbers.h"

enum { BLOCK_FRAMES = 256 };

// Leaves room for a lower floor than the model's, and for audio on the scale of 16-bit integers.
bool vf_mel_check_range(const char *path, vf_npy_stats values, float floor, const char *remedy,
                        vf_error *error) {
    float min = values.min, max = values.max;
    const char *suspect = min >= 0 && max <= 1    ? "Deep Voice 3's normalised decibels"
                          : min == -4 && max <= 4 ? "Coqui's normalised decibels"
                          : min >= 0              ? "magnitudes without a logarithm"
                          : min < -50 || max > 15 ? "decibels"
                                                  : NULL;
    return !suspect ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s has values from %.3g to %.3g, which look like %s. The model takes natural "
                   "logarithms, from about %.1f to 3. %s",
                   path, min, max, suspect, logf(floor), remedy);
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
                       "], but this voice takes [%d, frames]. Make the mel with the voice's "
                       "settings, or give the recording itself.",
                       path, npy->rows, npy->columns, settings.bands);
    if (!bands_first)
        vf_logf(log, "%s is stored frames first; reading it transposed.", path);
    else if (npy->columns == settings.bands)
        vf_logf(log, "%s is square; taking its first axis for the bands.", path);
    file->frames = bands_first ? npy->columns : npy->rows;
    file->frames_adjacent = bands_first != npy->by_column;
    return vf_npy_compute_stats(npy, &file->values, error);
}

void vf_mel_file_close(vf_mel_file *file) {
    vf_file_close(&file->npy.file);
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
