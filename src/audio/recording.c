#include "audio/recording.h"

#include "base/file.h"

#include <math.h>
#include <sndfile.h>
#include <soxr.h>
#include <string.h>

enum {
    BLOCK_SAMPLES = 4096,
    MOST_CHANNELS = 256,
    SETTLING_SAMPLES = 512, // of the lower rate: longer than the resampler's filter reaches
};

// SF_FORMAT_MPEG, which libsndfile has from version 1.1.
enum { MP3_FORMAT = 0x230000 };

enum {
    SHORTEST_HEADER_BYTES = 43, // a WAV's, less a last byte of padding that is often left out
    STREAMED_BYTES = 0x7F000000,
    USUAL_HEADER_BYTES = 1 << 18,
    COPIES_OF_TAGS = 2,
    MP3_SLACK_SAMPLES = 4 * 1152, // by which an MP3's length, an estimate, may be too long
    MP3_SLACK_BYTES = 8192,       // of tags after its last frame
    MP3_LEAD_IN_SAMPLES = 16384,
    LONGEST_PAGE_SAMPLES = 255 * 4096, // of Ogg Vorbis
};

#define REMEDY "Convert it to WAV or FLAC again, or remove it."

struct vf_recording {
    vf_file file;
    SNDFILE *decoder;
    SF_INFO info;
    soxr_t resampler; // made on the first read, and anew at each jump
    int rate;
    float gain;
    int64_t length, header_bytes;
    int64_t decoded, position; // the next sample, at the file's rate and at ours
    vf_error *error;           // for the resampler's callback
    float interleaved[BLOCK_SAMPLES], mono[BLOCK_SAMPLES];
};

static bool is_mp3(const vf_recording *r) {
    return (r->info.format & SF_FORMAT_TYPEMASK) == MP3_FORMAT;
}

// libsndfile quietly shortens such a file. A size near 2^31 or 2^32 only marks a streamed one.
static bool is_cut_short(const vf_recording *r) {
    SF_CHUNK_INFO chunks[] = {{"data", 4}, {"SSND", 4}};
    for (int i = 0; i < VF_COUNT(chunks); i++) {
        SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(r->decoder, &chunks[i]);
        if (found && sf_get_chunk_size(found, &chunks[i]) == SF_ERR_NO_ERROR &&
            chunks[i].datalen < STREAMED_BYTES)
            return chunks[i].datalen + (int64_t)SHORTEST_HEADER_BYTES > r->file.bytes;
    }
    return false;
}

static const char *fault_of(const vf_recording *r) {
    if (r->file.bytes == 0)
        return "the file is empty";
    if (!r->decoder)
        return sf_strerror(NULL);
    if (r->info.frames <= 0)
        return "it holds no samples";
    if (is_cut_short(r))
        return "it is shorter than its header says";
    if (r->info.frames > INT64_C(1) << 40)
        return "its header gives no length";
    if (r->info.samplerate < VF_LOWEST_RATE || r->info.samplerate > VF_HIGHEST_RATE)
        return "its sample rate is not between 1 and 768 kHz";
    return r->info.channels > MOST_CHANNELS ? "it has over 256 channels" : NULL;
}

static bool unreadable(const vf_recording *r, const char *cause, vf_error *error) {
    int length = (int)strlen(cause);
    return VF_FAIL(error, VF_BAD_INPUT, "cannot read %s as audio: %.*s. " REMEDY, r->file.path,
                   length - (length && cause[length - 1] == '.'), cause);
}

static void open_decoder(vf_recording *r) {
    if (r->decoder)
        sf_close(r->decoder);
    SF_INFO info = {0};
    r->decoder = sf_open_fd(vf_file_lend(&r->file), SFM_READ, &info, true);
    r->decoded = 0;
    r->info = r->info.channels ? r->info : info;
    if (r->decoder && info.channels != r->info.channels) { // the file was replaced while open
        sf_close(r->decoder);
        r->decoder = NULL;
    }
}

// A decoder that has been used may round differently from a new one, so it is replaced.
static bool rewind_decoder(vf_recording *r, vf_error *error) {
    open_decoder(r);
    return r->decoder || unreadable(r, "it changed while it was being read", error);
}

vf_recording *vf_recording_open(const char *path, int rate, vf_error *error) {
    vf_recording *r = vf_alloc(1, sizeof *r, error);
    if (r && vf_file_open(&r->file, path, error)) {
        open_decoder(r);
        r->header_bytes = vf_file_position(&r->file);
        const char *fault = fault_of(r);
        if (!fault) {
            r->rate = rate;
            r->gain = 1;
            r->length = vf_ceil_div(r->info.frames * rate, r->info.samplerate);
            return r;
        }
        unreadable(r, fault, error);
    }
    vf_recording_close(r);
    return NULL;
}

void vf_recording_close(vf_recording *r) {
    if (!r)
        return;
    soxr_delete(r->resampler);
    if (r->decoder)
        sf_close(r->decoder);
    vf_file_close(&r->file);
    vf_free(r);
}

vf_audio_facts vf_recording_facts(const vf_recording *r) {
    return (vf_audio_facts){r->info.frames, r->info.samplerate, r->info.channels,
                            COPIES_OF_TAGS * vf_max(0, r->header_bytes - USUAL_HEADER_BYTES)};
}

int64_t vf_recording_length(const vf_recording *r) {
    return r->length;
}

int vf_recording_rate(const vf_recording *r) {
    return r->rate;
}

void vf_recording_set_rate(vf_recording *r, int rate) {
    soxr_delete(r->resampler);
    r->resampler = NULL;
    r->rate = rate;
    r->length = vf_ceil_div(r->info.frames * rate, r->info.samplerate);
}

void vf_recording_set_gain(vf_recording *r, float gain) {
    r->gain = gain;
}

// The next samples at the file's own rate, with its channels averaged.
static bool decode(vf_recording *r, float *mono, int64_t count, vf_error *error) {
    int channels = r->info.channels;
    memset(mono, 0, (size_t)count * sizeof *mono);
    count = vf_min(count, r->info.frames - r->decoded);
    for (int64_t done = 0; done < count;) {
        int64_t wanted = vf_min(count - done, BLOCK_SAMPLES / channels);
        int64_t got = sf_readf_float(r->decoder, r->interleaved, wanted);
        if (sf_error(r->decoder) != SF_ERR_NO_ERROR)
            return unreadable(r, sf_strerror(r->decoder), error);
        if (got < wanted && r->info.frames - r->decoded - got > (is_mp3(r) ? MP3_SLACK_SAMPLES : 0))
            return unreadable(r, "it is shorter than its header says", error);
        for (int64_t i = 0; i < got; i++) {
            for (int channel = 0; channel < channels; channel++)
                mono[done + i] += r->interleaved[i * channels + channel] / (float)channels;
            if (!isfinite(mono[done + i]))
                return unreadable(r, "some samples are not finite numbers", error);
        }
        done += wanted;
        r->decoded += wanted;
    }
    // libsndfile stops at an MP3's estimated length, wherever its frames really end.
    bool ended_early = count > 0 && r->decoded == r->info.frames && is_mp3(r) &&
                       r->file.bytes - vf_file_position(&r->file) > MP3_SLACK_BYTES;
    return !ended_early || unreadable(r, "it is longer than its header says", error);
}

// The last place at or before `sample` that can be jumped to exactly. libsndfile lands late in a
// Vorbis file's last page. An MP3 frame borrows bits from earlier ones, and its decoder complains
// aloud of a jump, so a short MP3 is read from its start.
static int64_t landing_for(const vf_recording *r, int64_t sample) {
    if (is_mp3(r))
        return r->info.frames < LONGEST_PAGE_SAMPLES ? 0 : vf_max(0, sample - MP3_LEAD_IN_SAMPLES);
    if ((r->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_VORBIS)
        return vf_clamp(r->info.frames - LONGEST_PAGE_SAMPLES, 0, sample);
    return r->info.seekable ? sample : 0;
}

static bool seek_decoder(vf_recording *r, int64_t sample, vf_error *error) {
    int64_t landing = landing_for(r, sample);
    if (r->decoded < landing || r->decoded > sample) {
        if (landing == 0 ? !rewind_decoder(r, error)
                         : sf_seek(r->decoder, landing, SEEK_SET) != landing)
            return unreadable(r, "it is damaged", error);
        r->decoded = landing;
    }
    while (r->decoded < sample)
        if (!decode(r, r->mono, vf_min(BLOCK_SAMPLES, sample - r->decoded), error))
            return false;
    return true;
}

static size_t supply(void *context, soxr_in_t *samples, size_t wanted) {
    vf_recording *r = context;
    *samples = decode(r, r->mono, (int64_t)wanted, r->error) ? r->mono : NULL;
    return *samples ? wanted : 0;
}

static bool produce(vf_recording *r, float *samples, int64_t count, vf_error *error) {
    r->position += count;
    if (!r->resampler)
        return decode(r, samples, count, error);
    r->error = error;
    return (int64_t)soxr_output(r->resampler, samples, (size_t)count) == count ||
           unreadable(r, "resampling it failed", error);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

// Restarts the resampler a little before `first`, at an instant on both rates' grids.
static bool seek_resampler(vf_recording *r, int64_t first, vf_error *error) {
    int64_t source_rate = r->info.samplerate, divisor = common_divisor(source_rate, r->rate);
    int64_t settling = SETTLING_SAMPLES * (r->rate / source_rate + 1);
    int64_t periods = vf_max(0, first - settling) / (r->rate / divisor);
    const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
    soxr_delete(r->resampler);
    r->resampler = soxr_create((double)source_rate, r->rate, 1, NULL, NULL, NULL, &one_thread);
    if (!r->resampler || soxr_set_input_fn(r->resampler, supply, r, BLOCK_SAMPLES))
        return unreadable(r, "resampling it failed", error);
    r->position = periods * (r->rate / divisor);
    bool ok = seek_decoder(r, periods * (source_rate / divisor), error);
    float skipped[BLOCK_SAMPLES];
    while (ok && r->position < first)
        ok = produce(r, skipped, vf_min(BLOCK_SAMPLES, first - r->position), error);
    return ok;
}

static bool seek(vf_recording *r, int64_t first, vf_error *error) {
    if (r->rate == r->info.samplerate)
        return seek_decoder(r, first, error);
    return (r->resampler && first == r->position) || seek_resampler(r, first, error);
}

bool vf_recording_read(vf_recording *r, int64_t first, int64_t count, float *samples,
                       vf_error *error) {
    int64_t present = vf_clamp(r->length - first, 0, count);
    if (present && !(seek(r, first, error) && produce(r, samples, present, error)))
        return false;
    for (int64_t i = 0; i < count; i++)
        samples[i] = i < present ? samples[i] * r->gain : 0;
    return true;
}

bool vf_recording_peak(vf_recording *r, float *peak, vf_error *error) {
    float samples[BLOCK_SAMPLES], most = 0;
    for (int64_t first = 0; first < r->length; first += BLOCK_SAMPLES) {
        if (!vf_recording_read(r, first, BLOCK_SAMPLES, samples, error))
            return false;
        for (int i = 0; i < BLOCK_SAMPLES; i++)
            most = fabsf(samples[i]) > most ? fabsf(samples[i]) : most;
    }
    *peak = most;
    soxr_delete(r->resampler);
    r->resampler = NULL;
    return rewind_decoder(r, error);
}
