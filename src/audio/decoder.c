// libmpg123 reads MP3, because libsndfile only guesses an MP3's length. libsndfile reads the rest,
// either the file itself or what ffmpeg makes of it.
#include "audio/decoder.h"

#include "audio/ffmpeg.h"
#include "audio/length.h"

#include <errno.h>
#include <mpg123.h>
#include <sndfile.h>

enum {
    TYPICAL_HEADER_BYTES = 1 << 18,
    COPIES_OF_TAGS = 2,
    MP3_FRAME_SAMPLES = 1152,
    MP3_LEAD_IN_FRAMES = 24,           // a frame borrows bits from those before it
    LONGEST_PAGE_SAMPLES = 255 * 4096, // of Ogg Vorbis
    SKIPPED_FLOATS = 4096,
};

#define CUT_SHORT "it is shorter than its header says"

struct vf_decoder {
    char *path;
    vf_audio_facts facts;
    int64_t origin, next; // of the stream's samples: the span's first, and the next to be decoded
    SNDFILE *sndfile;
    SF_INFO info;
    mpg123_handle *mpeg;
    bool only_probes;
    int64_t header_bytes, max_header_bytes; // that libsndfile has read while opening, and may
    vf_stream stream;
};

static bool was_readable(const vf_decoder *d, vf_error *error) {
    errno = d->stream.system_cause;
    return !errno || vf_fail_with_errno(error, VF_FAILED, "read", d->path);
}

bool vf_decoder_blame(const vf_decoder *d, const char *cause, vf_error *error) {
    return was_readable(d, error) &&
           VF_FAIL(error, VF_BAD_INPUT,
                   "cannot read %s as audio: %s. Convert it to WAV or FLAC again, or remove it.",
                   d->path, cause);
}

static sf_count_t give_size(void *decoder) {
    return ((vf_decoder *)decoder)->stream.file.bytes;
}

static sf_count_t give_position(void *decoder) {
    return ((vf_decoder *)decoder)->stream.position;
}

static sf_count_t sndfile_seek(sf_count_t offset, int whence, void *decoder) {
    return vf_stream_seek(&((vf_decoder *)decoder)->stream, offset, whence);
}

// libsndfile holds the tags that it reads while opening, so those end where the heap's limit does.
static sf_count_t sndfile_read(void *data, sf_count_t bytes, void *decoder) {
    vf_decoder *d = decoder;
    if (!d->sndfile && (d->header_bytes += bytes) > d->max_header_bytes)
        return 0;
    return vf_stream_read(&d->stream, data, bytes);
}

static bool start_sndfile(vf_decoder *d, vf_error *error) {
    SF_VIRTUAL_IO io = {give_size, sndfile_seek, sndfile_read, NULL, give_position};
    d->info = (SF_INFO){0};
    d->stream.position = d->next = d->header_bytes = 0;
    d->max_header_bytes = vf_heap_spare() / COPIES_OF_TAGS + TYPICAL_HEADER_BYTES;
    d->sndfile = sf_open_virtual(&io, SFM_READ, &d->info, d);
    if (d->header_bytes > d->max_header_bytes)
        return VF_FAIL(error, VF_NO_FIT, "%s The cover art of %s takes it, and can be removed.",
                       vf_heap_limit_now().refusal, d->path);
    return d->sndfile != NULL;
}

static off_t mpeg_seek(void *stream, off_t offset, int whence) {
    return vf_stream_seek(stream, offset, whence);
}

static ssize_t mpeg_read(void *stream, void *data, size_t bytes) {
    return vf_stream_read(stream, data, (int64_t)bytes);
}

// Counts the frames, and says in `promised` how many samples a header announced, if any did.
static bool start_mpeg(vf_decoder *d, int64_t *promised) {
    const long flags = MPG123_QUIET | MPG123_GAPLESS | MPG123_SKIP_ID3V2 | MPG123_FORCE_FLOAT;
    long rate = 0, delay = -1;
    int encoding = 0;
    d->stream.position = d->next = 0;
    mpg123_handle *m = d->mpeg = mpg123_init() ? NULL : mpg123_new(NULL, NULL);
    if (!m || mpg123_param(m, MPG123_ADD_FLAGS, flags, 0) ||
        mpg123_param(m, MPG123_PREFRAMES, MP3_LEAD_IN_FRAMES, 0) ||
        mpg123_replace_reader_handle(m, mpeg_read, mpeg_seek, NULL) ||
        mpg123_open_handle(m, &d->stream) ||
        mpg123_getformat(m, &rate, &d->info.channels, &encoding))
        return false;
    mpg123_getstate(m, MPG123_ENC_DELAY, &delay, NULL);
    *promised = delay >= 0 ? mpg123_length(m) : 0;
    // Files that were joined may change their format midway, and are converted to the first.
    if (mpg123_format_none(m) || mpg123_format(m, rate, d->info.channels, MPG123_ENC_FLOAT_32) ||
        mpg123_scan(m))
        return false;
    d->info.samplerate = (int)rate;
    d->info.frames = mpg123_length(m);
    return encoding == MPG123_ENC_FLOAT_32;
}

void vf_decoder_forget(vf_decoder *d) {
    if (d->sndfile)
        sf_close(d->sndfile);
    mpg123_delete(d->mpeg);
    d->sndfile = NULL;
    d->mpeg = NULL;
}

static bool start_through_ffmpeg(vf_decoder *d, vf_span span, vf_error *error) {
    vf_file_close(&d->stream.file);
    d->stream.buffered_to = 0;
    d->facts.needs_ffmpeg = true;
    d->facts.extra_bytes = VF_FFMPEG_BYTES;
    return vf_ffmpeg_decode(d->path, vf_container_of(d->facts.container), span, &d->stream.file,
                            error) &&
           (start_sndfile(d, error) || vf_decoder_blame(d, "it holds no samples", error));
}

static void note_encoding(vf_decoder *d) {
    static const uint8_t bits[] = {
        [SF_FORMAT_PCM_S8] = 8,  [SF_FORMAT_PCM_U8] = 8,  [SF_FORMAT_PCM_16] = 16,
        [SF_FORMAT_PCM_24] = 24, [SF_FORMAT_PCM_32] = 32, [SF_FORMAT_FLOAT] = 32,
        [SF_FORMAT_DOUBLE] = 64};
    int encoding = d->info.format & SF_FORMAT_SUBMASK;
    d->facts.bits = encoding < VF_COUNT(bits) ? bits[encoding] : 0;
    d->facts.is_float = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
    d->facts.extra_bytes =
        COPIES_OF_TAGS *
        (int32_t)vf_clamp(d->stream.position - TYPICAL_HEADER_BYTES, 0, VF_GIB / 2);
}

// A FLAC file that was written to a pipe does not say its length.
static bool count_samples(vf_decoder *d, vf_error *error) {
    float block[SKIPPED_FLOATS];
    int64_t wanted = SKIPPED_FLOATS / d->info.channels, got = wanted;
    for (d->info.frames = 0;
         got == wanted && d->info.frames / VF_MAX_AUDIO_SECONDS <= d->info.samplerate;
         d->info.frames += got)
        got = sf_readf_float(d->sndfile, block, wanted);
    bool is_whole = sf_error(d->sndfile) == SF_ERR_NO_ERROR;
    vf_decoder_forget(d);
    return is_whole || vf_decoder_blame(d, "it is damaged or cut short", error);
}

static bool start(vf_decoder *d, vf_span span, vf_error *error) {
    d->facts.container = (uint8_t)vf_container_detect(&d->stream);
    const vf_container *container = vf_container_of(d->facts.container);
    int64_t promised = 0;
    // libsndfile holds a FLAC or Ogg file's cover art, which may be as large as the file.
    if (d->only_probes && container->holds_tags && d->stream.file.bytes > TYPICAL_HEADER_BYTES)
        return false;
    if (d->stream.file.bytes == 0)
        return vf_decoder_blame(d, "the file is empty", error);
    if (vf_container_is_cut_short(d->facts.container, &d->stream))
        return vf_decoder_blame(d, CUT_SHORT, error);
    if (vf_container_has_several_streams(d->facts.container, &d->stream))
        return !d->only_probes && start_through_ffmpeg(d, span, error);
    if (d->only_probes && vf_container_peek(d->facts.container, &d->stream, &d->facts)) {
        d->info = (SF_INFO){d->facts.samples, d->facts.rate, d->facts.channels};
        return true;
    }
    if (container->decoder == VF_BY_MPG123 && start_mpeg(d, &promised))
        return d->info.frames >= promised - MP3_FRAME_SAMPLES ||
               vf_decoder_blame(d, CUT_SHORT, error);
    if (container->decoder == VF_BY_SNDFILE && start_sndfile(d, error)) {
        note_encoding(d);
        return d->info.frames < SF_COUNT_MAX || count_samples(d, error);
    }
    if (error->status != VF_OK || !was_readable(d, error))
        return false;
    if (container->demuxer)
        return !d->only_probes && start_through_ffmpeg(d, span, error);
    char cause[80];
    snprintf(cause, sizeof cause, container->extensions ? "it is %s, but damaged" : "it is %s",
             container->name);
    return vf_decoder_blame(d, cause, error);
}

static const char *fault_of(const SF_INFO *info) {
    if (info->frames <= 0)
        return "it holds no samples";

    if (info->samplerate < VF_MIN_RATE || info->samplerate > VF_MAX_RATE)
        return "its sample rate is outside the limits of 1 and 768 kHz";
    if (info->frames > (int64_t)VF_MAX_AUDIO_SECONDS * info->samplerate)
        return "it is over the limit of 72 hours";
    return info->channels > VF_MAX_CHANNELS ? "it is over the limit of 128 channels" : NULL;
}

static int64_t sample_at(const vf_decoder *d, double seconds) {
    return (int64_t)fmin(round(seconds * d->info.samplerate), (double)d->info.frames);
}

static bool narrow(vf_decoder *d, vf_span span, vf_error *error) {
    const char *fault = fault_of(&d->info);
    if (fault)
        return vf_decoder_blame(d, fault, error);
    if (d->facts.needs_ffmpeg)
        span = (vf_span){0, span.end - span.start};
    d->origin = sample_at(d, span.start);
    d->facts.samples = sample_at(d, span.end) - d->origin;
    d->facts.rate = d->info.samplerate;
    d->facts.channels = (uint8_t)d->info.channels;
    return d->facts.samples > 0 || vf_decoder_blame(d, "it has no samples at that time", error);
}

static vf_decoder *open_as(const char *path, vf_span span, bool only_probes, vf_error *error) {
    vf_decoder *d = vf_alloc(1, sizeof *d, error);
    if (!d)
        return NULL;
    d->only_probes = only_probes;
    d->path = vf_format(error, "%s", path);
    if (d->path && vf_file_open(&d->stream.file, path, error) && start(d, span, error) &&
        was_readable(d, error) && narrow(d, span, error))
        return d;
    vf_decoder_close(d);
    return NULL;
}

vf_decoder *vf_decoder_open(const char *path, vf_span span, vf_error *error) {
    return open_as(path, span, false, error);
}

void vf_audio_probe(const char *path, vf_audio_facts *facts) {
    vf_decoder *d = open_as(path, VF_WHOLE, true, &(vf_error){0});
    if (d)
        *facts = d->facts;
    vf_decoder_close(d);
}

void vf_decoder_close(vf_decoder *d) {
    if (!d)
        return;
    vf_decoder_forget(d);
    vf_file_close(&d->stream.file);
    vf_free(d->path);
    vf_free(d);
}

const vf_audio_facts *vf_decoder_facts(const vf_decoder *d) {
    return &d->facts;
}

static bool restart(vf_decoder *d, vf_error *error) {
    vf_decoder_forget(d);
    bool is_mpeg = vf_container_of(d->facts.container)->decoder == VF_BY_MPG123;
    if ((is_mpeg ? start_mpeg(d, &(int64_t){0}) : start_sndfile(d, error)) &&
        d->info.channels == d->facts.channels)
        return true;
    vf_decoder_forget(d);
    return vf_decoder_blame(d, "it changed while it was being read", error);
}

static bool decode(vf_decoder *d, float *interleaved, int64_t count, vf_error *error) {
    int64_t got = 0;
    d->next += count;
    if (d->mpeg) {
        size_t sample_bytes = d->facts.channels * sizeof(float), bytes = 0;
        for (int status = MPG123_NEW_FORMAT; status == MPG123_NEW_FORMAT && got < count;) {
            status = mpg123_read(d->mpeg, (unsigned char *)(interleaved + got * d->facts.channels),
                                 (size_t)(count - got) * sample_bytes, &bytes);
            got += (int64_t)(bytes / sample_bytes);
        }
    } else {
        got = sf_readf_float(d->sndfile, interleaved, count);
        if (sf_error(d->sndfile) != SF_ERR_NO_ERROR)
            return vf_decoder_blame(d, "it is damaged or cut short", error);
    }
    return got == count || vf_decoder_blame(d, CUT_SHORT, error);
}

// The last place at or before `sample` that can be jumped to exactly. libsndfile lands late in a
// Vorbis file's last page.
static int64_t landing_for(const vf_decoder *d, int64_t sample) {
    if (d->sndfile && (d->info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_VORBIS)
        return vf_clamp(d->info.frames - LONGEST_PAGE_SAMPLES, 0, sample);
    return d->mpeg || d->info.seekable ? sample : 0;
}

static bool seek(vf_decoder *d, int64_t sample, vf_error *error) {
    int64_t landing = landing_for(d, sample);
    if (d->next < landing || d->next > sample) {
        if (landing == 0)
            return restart(d, error) && seek(d, sample, error);
        d->next = d->mpeg ? mpg123_seek(d->mpeg, landing, SEEK_SET)
                          : sf_seek(d->sndfile, landing, SEEK_SET);
        if (d->next != landing)
            return vf_decoder_blame(d, "it is damaged or cut short", error);
    }
    float skipped[SKIPPED_FLOATS];
    while (d->next < sample)
        if (!decode(d, skipped, vf_min(SKIPPED_FLOATS / d->facts.channels, sample - d->next),
                    error))
            return false;
    return true;
}

bool vf_decoder_read(vf_decoder *d, int64_t first, int64_t count, float *interleaved,
                     vf_error *error) {
    return (d->sndfile || d->mpeg || restart(d, error)) && seek(d, d->origin + first, error) &&
           decode(d, interleaved, count, error);
}
