#include "audio/wav.h"

#include "base/numbers.h"
#include "formats/signature.h"

enum { BLOCK = 8192 }; // samples

static bool failed(const vf_wav *wav, const char *cause, vf_error *error) {
    return VF_FAIL(error, VF_FAILED, "cannot write %s (%s). Check that its disk has room.",
                   wav->file.path, wav->system_cause ? vf_errno_text(wav->system_cause) : cause);
}

// libsndfile writes through these, since on Windows it could not open a path in UTF-8.
static sf_count_t length_of(void *wav) {
    return ((vf_wav *)wav)->file.bytes;
}

static sf_count_t position_in(void *wav) {
    return ((vf_wav *)wav)->position;
}

static sf_count_t seek(sf_count_t offset, int whence, void *context) {
    vf_wav *wav = context;
    return wav->position = offset + (whence == SEEK_END   ? wav->file.bytes
                                     : whence == SEEK_CUR ? wav->position
                                                          : 0);
}

static sf_count_t put(const void *data, sf_count_t bytes, void *context) {
    vf_wav *wav = context;
    vf_error fault = {0};
    if (!vf_file_write(&wav->file, wav->position, data, bytes, &fault)) {
        wav->system_cause = fault.system_cause;
        return 0;
    }
    wav->position += bytes;
    wav->file.bytes = vf_max(wav->file.bytes, wav->position);
    return bytes;
}

bool vf_wav_create(vf_wav *wav, const char *path, int rate, int64_t samples, vf_error *error) {
    *wav = (vf_wav){0};
    if (!vf_file_create(&wav->file, path, error))
        return false;
    int container = samples < INT32_MAX - VF_KIB ? SF_FORMAT_WAV : SF_FORMAT_RF64;
    SF_INFO info = {.samplerate = rate, .channels = 1, .format = container | SF_FORMAT_PCM_16};
    SF_VIRTUAL_IO io = {length_of, seek, .write = put, .tell = position_in};
    wav->encoder = sf_open_virtual(&io, SFM_WRITE, &info, wav);
    return wav->encoder || failed(wav, sf_strerror(NULL), error);
}

bool vf_wav_sign(vf_wav *wav, vf_error *error) {
    int cause = sf_set_string(wav->encoder, SF_STR_COMMENT, VF_WAV_SIGNATURE VF_UNSIGNED);
    wav->is_signed = true;
    return !cause || failed(wav, sf_error_number(cause), error);
}

void vf_wav_stream(vf_wav *wav, vf_byte_sink sink, int rate, int64_t samples) {
    *wav = (vf_wav){.stream = {sink, rate, samples}};
}

static bool pass_on(const vf_wav *wav, const void *bytes, int64_t count, vf_error *error) {
    return wav->stream.sink.write(wav->stream.sink.context, bytes, count) ||
           VF_FAIL(error, VF_FAILED, "cannot write the stream of audio. Check where it goes.");
}

// By hand, since libsndfile writes no WAV where it cannot seek. Readers take the largest length for
// "up to the end".
static bool begin_stream(vf_wav *wav, vf_error *error) {
    enum { PCM = 1, FORMAT_BYTES = 16, BYTES_BEFORE_DATA = 36 };
    int64_t bytes = 2 * wav->stream.samples;
    bool is_known = bytes && bytes + BYTES_BEFORE_DATA < UINT32_MAX;
    uint32_t rate = (uint32_t)wav->stream.rate;
    const struct {
        char riff[4];
        uint32_t riff_bytes;
        char wave[4], format[4];
        uint32_t format_bytes;
        uint16_t encoding, channels;
        uint32_t rate, bytes_per_second;
        uint16_t frame_bytes, bits;
        char data[4];
        uint32_t data_bytes;
    } header = {.riff = "RIFF",
                .riff_bytes = is_known ? (uint32_t)bytes + BYTES_BEFORE_DATA : UINT32_MAX,
                .wave = "WAVE",
                .format = "fmt ",
                .format_bytes = FORMAT_BYTES,
                .encoding = PCM,
                .channels = 1,
                .rate = rate,
                .bytes_per_second = 2 * rate,
                .frame_bytes = 2,
                .bits = 16,
                .data = "data",
                .data_bytes = is_known ? (uint32_t)bytes : UINT32_MAX};
    wav->stream.has_begun = true;
    return pass_on(wav, &header, sizeof header, error);
}

static bool write_block(vf_wav *wav, const short *block, int count, vf_error *error) {
    if (wav->encoder)
        return sf_write_short(wav->encoder, block, count) == count ||
               failed(wav, sf_strerror(wav->encoder), error);
    if (!wav->stream.has_begun && !begin_stream(wav, error))
        return false;
    return pass_on(wav, block, count * (int64_t)sizeof *block, error);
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
        if (!write_block(wav, block, size, error))
            return false;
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

bool vf_wav_finish(vf_wav *wav, vf_error *error) {
    int cause = sf_close(wav->encoder);
    wav->encoder = NULL;
    if (cause || wav->system_cause)
        return failed(wav, sf_error_number(cause), error);
    return !wav->is_signed || vf_sign(&wav->file, VF_FORMAT_WAV, error);
}

bool vf_wav_commit(vf_wav *wav, vf_error *error) {
    if (wav->stream.sink.write)
        return true;
    return vf_wav_finish(wav, error) &&
           (wav->is_unsynced ? vf_file_commit_unsynced : vf_file_commit)(&wav->file, error);
}

void vf_wav_close(vf_wav *wav) {
    if (wav->encoder)
        sf_close(wav->encoder);
    vf_file_close(&wav->file);
    *wav = (vf_wav){0};
}
