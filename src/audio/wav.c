#include "audio/wav.h"

#include "audio/container.h"
#include "base/numbers.h"

#include <math.h>

enum { BLOCK = 8192 }; // samples

static bool failed(const vf_wav *wav, const char *cause, vf_error *error) {
    return VF_FAIL(error, VF_FAILED, "cannot write %s (%s). Check that its disk has room.",
                   wav->file.path, cause);
}

bool vf_wav_create(vf_wav *wav, const char *path, int rate, int64_t samples, vf_error *error) {
    *wav = (vf_wav){0};
    if (vf_is_audio_name(path) && !vf_container_suits_name(VF_WAV, path))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot write %s: voicefit writes audio only as WAV. End the name in .wav.",
                       path);
    if (!vf_file_create(&wav->file, path, error))
        return false;
    int container = samples < INT32_MAX - VF_KIB ? SF_FORMAT_WAV : SF_FORMAT_RF64;
    SF_INFO info = {.samplerate = rate, .channels = 1, .format = container | SF_FORMAT_PCM_16};
    wav->encoder = sf_open(wav->file.draft, SFM_WRITE, &info);
    return wav->encoder || failed(wav, sf_strerror(NULL), error);
}

bool vf_wav_append(vf_wav *wav, const float *samples, int64_t count, vf_error *error) {
    short block[BLOCK];
    const float half = wav->rounds ? 0.5F : 0;
    for (int64_t done = 0; done < count; done += BLOCK) {
        int size = (int)vf_min(BLOCK, count - done), saturated = 0;
#pragma omp simd reduction(+ : saturated)
        for (int i = 0; i < size; i++) {
            float x = samples[done + i] * 32768;
            saturated += fabsf(x) > 32768;
            x += copysignf(half, x);
            x = x < INT16_MAX ? x : INT16_MAX;
            block[i] = (short)(int)(x > INT16_MIN ? x : INT16_MIN);
        }
        wav->saturated += saturated;
        if (sf_write_short(wav->encoder, block, size) != size)
            return failed(wav, sf_strerror(wav->encoder), error);
    }
    return true;
}

bool vf_wav_append_recording(vf_wav *wav, vf_recording *recording, int64_t first, int64_t count,
                             vf_error *error) {
    float samples[BLOCK];
    for (int64_t done = 0; done < count; done += BLOCK) {
        int64_t size = vf_min(BLOCK, count - done);
        if (!vf_recording_read(recording, first + done, size, samples, error) ||
            !vf_wav_append(wav, samples, size, error))
            return false;
    }
    return true;
}

bool vf_wav_commit(vf_wav *wav, vf_error *error) {
    int cause = sf_close(wav->encoder);
    wav->encoder = NULL;
    if (cause)
        return failed(wav, sf_error_number(cause), error);
    return (wav->is_unsynced ? vf_file_commit_unsynced : vf_file_commit)(&wav->file, error);
}

void vf_wav_close(vf_wav *wav) {
    if (wav->encoder)
        sf_close(wav->encoder);
    vf_file_close(&wav->file);
    *wav = (vf_wav){0};
}
