#include "audio/container.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// Enough for a header; audio comes in larger reads.
enum { FIRST_READ_BYTES = 4096 };

int64_t vf_stream_read(vf_stream *s, void *data, int64_t bytes) {
    int64_t done = 0;
    for (int64_t count = 0; done < bytes && s->position < s->file.bytes; done += count) {
        if (s->position < s->buffered_from || s->position >= s->buffered_to) {
            count = vf_min(s->position ? sizeof s->buffer : FIRST_READ_BYTES,
                           s->file.bytes - s->position);
            s->buffered_from = s->buffered_to = s->position;
            if (!vf_file_read(&s->file, s->position, s->buffer, count, &(vf_error){0}))
                break;
            s->buffered_to += count;
        }
        count = vf_min(bytes - done, s->buffered_to - s->position);
        memcpy((char *)data + done, s->buffer + (s->position - s->buffered_from), (size_t)count);
        s->position += count;
    }
    return done;
}

int64_t vf_stream_seek(vf_stream *s, int64_t offset, int whence) {
    int64_t origin = whence == SEEK_END ? s->file.bytes : whence == SEEK_CUR ? s->position : 0;
    int64_t position = 0;
    if (__builtin_add_overflow(origin, offset, &position) || position < 0)
        return -1;
    return s->position = position;
}

// The clip index stores these numbers.
enum { UNKNOWN, WAV, MP3, MP3_IN_WAV, AAC, RF64, W64, OGG, AU };

static const struct {
    vf_container container;
    const char *marks[2]; // either begins the file; ? stands for any byte
} kinds[] = {
    [UNKNOWN] = {{"no known format", VF_BY_SNDFILE}},
    [WAV] = {{"WAV", VF_BY_SNDFILE, "wav", ".wav .wave "}, {"RIFF????WAVE", "RIFX????WAVE"}},
    [MP3] = {{"MP3", VF_BY_MPG123, NULL, ".mp3 .mp2 "}},
    [MP3_IN_WAV] = {{"MP3 inside WAV", VF_BY_MPG123, NULL, ".mp3 "}},
    [AAC] = {{"AAC", VF_BY_FFMPEG, "aac", ".aac "}},
    [RF64] = {{"RF64", VF_BY_SNDFILE, "wav", ".wav .rf64 "}, {"RF64????WAVE", "BW64????WAVE"}},
    [W64] = {{"Wave64", VF_BY_SNDFILE, "w64", ".w64 "}, {"riff."}},
    [OGG] = {{"Ogg", VF_BY_SNDFILE, "ogg", ".ogg .oga .opus .spx ", true}, {"OggS"}},
    [AU] = {{"Sun AU", VF_BY_SNDFILE, "au", ".au "}, {".snd"}},
    {{"FLAC", VF_BY_SNDFILE, NULL, ".flac ", true}, {"fLaC"}},
    {{"AIFF", VF_BY_SNDFILE, "aiff", ".aiff .aif .aifc "}, {"FORM????AIF"}},
    {{"CAF", VF_BY_SNDFILE, "caf", ".caf "}, {"caff"}},
    {{"NIST SPHERE", VF_BY_SNDFILE, "nistsphere", ".sph .wav "}, {"NIST_1A"}},
    {{"MP4/M4A", VF_BY_FFMPEG, "mov", ".m4a .m4b .mp4 .mov .3gp "}, {"????ftyp", "????moov"}},
    {{"WebM/Matroska", VF_BY_FFMPEG, "matroska", ".webm .mkv .mka "}, {"\x1A\x45\xDF\xA3"}},
    {{"WMA", VF_BY_FFMPEG, "asf", ".wma .wmv "}, {"\x30\x26\xB2\x75"}},
    {{"AVI", VF_BY_FFMPEG, "avi", ".avi "}, {"RIFF????AVI "}},
    {{"FLV", VF_BY_FFMPEG, "flv", ".flv "}, {"FLV\1"}},
    {{"AMR", VF_BY_FFMPEG, "amr", ".amr "}, {"#!AMR"}},
    {{"AC-3", VF_BY_FFMPEG, "ac3", ".ac3 "}, {"\x0B\x77"}},
    {{"WavPack", VF_BY_FFMPEG, "wv", ".wv "}, {"wvpk"}},
    {{"Monkey's Audio", VF_BY_FFMPEG, "ape", ".ape "}, {"MAC "}},
    {{"a Git LFS pointer", VF_NOT_AUDIO}, {"version https://git-lfs"}},
    {{"a web page", VF_NOT_AUDIO}, {"<!", "<html"}},
    {{"a NumPy array", VF_NOT_AUDIO}, {"\x93NUMPY"}},
    {{"an archive", VF_NOT_AUDIO}, {"PK\3\4", "\x1F\x8B"}},
    {{"a picture", VF_NOT_AUDIO}, {"\x89PNG", "\xFF\xD8\xFF"}},
};

const vf_container *vf_container_of(int kind) {
    return &kinds[kind >= 0 && kind < VF_COUNT(kinds) ? kind : UNKNOWN].container;
}

typedef struct {
    unsigned char at[32];
} glimpse;

// Zeros past the end.
static glimpse look(vf_stream *s, int64_t offset) {
    glimpse g = {0};
    s->position = offset;
    vf_stream_read(s, g.at, sizeof g.at);
    s->position = 0;
    return g;
}

static bool begins_with(glimpse g, const char *mark) {
    for (int i = 0; mark && mark[i]; i++)
        if (mark[i] != '?' && (unsigned char)mark[i] != g.at[i])
            return false;
    return mark != NULL;
}

static int64_t little_endian(const unsigned char *bytes, int count) {
    return count ? little_endian(bytes + 1, count - 1) << 8 | *bytes : 0;
}

static int64_t big_endian(const unsigned char *bytes, int count, int bits) {
    return count ? big_endian(bytes, count - 1, bits) << bits | bytes[count - 1] : 0;
}

enum { MOST_CHUNKS = 64, MOST_PADDING_BYTES = 1 << 16 };

// Where a WAV file's chunk begins; its end if there is none.
static int64_t find_chunk(vf_stream *s, const char *name) {
    int64_t offset = 12;
    for (int i = 0; i < MOST_CHUNKS && offset < s->file.bytes; i++) {
        glimpse g = look(s, offset);
        if (begins_with(g, name))
            return offset;
        offset += 8 + vf_round_up(little_endian(g.at + 4, 4), 2);
    }
    return s->file.bytes;
}

// Past ID3 tags, and the zeros that some taggers leave after them.
static int64_t skip_tags(vf_stream *s) {
    int64_t offset = 0;
    for (int i = 0; i < MOST_CHUNKS && begins_with(look(s, offset), "ID3"); i++) {
        glimpse g = look(s, offset);
        offset += (g.at[5] & 0x10 ? 20 : 10) + big_endian(g.at + 6, 4, 7);
    }
    int zeros = 0;
    while (zeros < MOST_PADDING_BYTES && !look(s, offset + zeros).at[0])
        zeros++;
    return look(s, offset + zeros).at[0] == 0xFF && (offset || zeros > 3) ? offset + zeros : offset;
}

int vf_container_detect(vf_stream *s) {
    enum { MPEG_TAG = 0x50, LAYER_3_TAG = 0x55 };
    int64_t start = skip_tags(s);
    glimpse g = look(s, start);
    if (begins_with(g, "RIFF????WAVE")) {
        int64_t tag = little_endian(look(s, start + find_chunk(s, "fmt ")).at + 8, 2);
        return tag == MPEG_TAG || tag == LAYER_3_TAG ? MP3_IN_WAV : WAV;
    }
    for (int kind = 0; kind < VF_COUNT(kinds); kind++)
        if (begins_with(g, kinds[kind].marks[0]) || begins_with(g, kinds[kind].marks[1]))
            return kind;
    // Both begin with a run of ones. So does UTF-16 text, as if it were MPEG layer 1.
    int layer = g.at[1] >> 1 & 3;
    if (g.at[0] == 0xFF && g.at[1] >= 0xE0 && layer != 3)
        return layer ? MP3 : AAC;
    return start ? MP3 : UNKNOWN;
}

enum { PAGE_HEADER_BYTES = 27, PAGE_POSITION_AT = 6, PAGE_STREAM_AT = 14 };

// Of the Ogg page at `start`.
static int64_t end_of_page(vf_stream *s, int64_t start) {
    unsigned char sizes[255] = {0};
    int segments = look(s, start).at[PAGE_HEADER_BYTES - 1];
    int64_t end = s->position = start + PAGE_HEADER_BYTES;
    vf_stream_read(s, sizes, segments);
    s->position = 0;
    for (int i = 0; i < segments; i++)
        end += 1 + sizes[i];
    return end;
}

// 0 if none begins near the end.
static int64_t last_page(vf_stream *s) {
    enum { LONGEST_PAGE_BYTES = 1 << 16, BLOCK = 8192 };
    unsigned char block[BLOCK + 4];
    for (int64_t end = s->file.bytes; end > vf_max(0, s->file.bytes - LONGEST_PAGE_BYTES);
         end -= BLOCK) {
        int64_t start = s->position = vf_max(0, end - BLOCK),
                bytes = vf_stream_read(s, block, sizeof block);
        s->position = 0;
        for (int64_t at = bytes - 5; at >= 0; at--)
            if (block[at] == 'O' && memcmp(block + at, "OggS", 5) == 0) // and version 0
                return start + at;
    }
    return 0;
}

bool vf_container_has_several_streams(int kind, vf_stream *s) {
    if (kind != OGG)
        return false;
    glimpse first = look(s, 0), last = look(s, last_page(s));
    return memcmp(first.at + PAGE_STREAM_AT, last.at + PAGE_STREAM_AT, 4) != 0;
}

bool vf_container_peek(int kind, vf_stream *s, vf_audio_facts *facts) {
    static const int opus_rates[] = {48000, 24000, 16000, 12000, 8000};
    glimpse head = look(s, PAGE_HEADER_BYTES + 1);
    bool is_opus = begins_with(head, "OpusHead");
    if (kind != OGG || !(is_opus || begins_with(head, "\1vorbis")))
        return false;
    glimpse last = look(s, last_page(s));
    int64_t samples = little_endian(last.at + PAGE_POSITION_AT, 7),
            rate = little_endian(head.at + 12, 4);
    if (is_opus) { // whose positions count at 48 kHz, and which is decoded at the next rate up
        int chosen = 0;
        while (chosen + 1 < VF_COUNT(opus_rates) && opus_rates[chosen + 1] >= rate)
            chosen++;
        rate = opus_rates[chosen];
        samples = (samples - little_endian(head.at + 10, 2)) / (opus_rates[0] / rate);
    }
    // A stream that was cut out of a longer one does not count from 0, and then seems too long.
    const int64_t least_bytes_a_second = 500;
    int channels = head.at[is_opus ? 9 : 11];
    if (last.at[PAGE_POSITION_AT + 7] || samples <= 0 || rate < VF_LOWEST_RATE ||
        rate > VF_HIGHEST_RATE || !channels || channels > VF_MOST_CHANNELS ||
        samples / rate > s->file.bytes / least_bytes_a_second)
        return false;
    *facts =
        (vf_audio_facts){samples, (int32_t)rate, .channels = (uint8_t)channels, .container = OGG};
    return true;
}

bool vf_container_is_cut_short(int kind, vf_stream *s) {
    // A size near 2^31 or 2^32 only marks a file that was written to a pipe.
    const int64_t streamed = 0x7F000000;
    glimpse g = look(s, 0);
    int64_t start = 0, bytes = 0;
    if (kind == OGG)
        return end_of_page(s, last_page(s)) > s->file.bytes;
    if (kind == RF64 || kind == W64) {
        const unsigned char *size = g.at + (kind == RF64 ? 20 : 16);
        return !size[7] && little_endian(size, 7) > s->file.bytes + 8;
    }
    if (kind == AU) {
        start = big_endian(g.at + 4, 4, 8);
        bytes = big_endian(g.at + 8, 4, 8);
    } else if (begins_with(g, "RIFF????WAVE") && find_chunk(s, "data") < s->file.bytes) {
        start = find_chunk(s, "data") + 8;
        bytes = little_endian(look(s, start - 4).at, 4);
    } else if (begins_with(g, "FORM") || begins_with(g, "RIFX")) {
        bytes = big_endian(g.at + 4, 4, 8);
    }
    return bytes < streamed && start + bytes - 1 > s->file.bytes; // a byte of padding may be absent
}

bool vf_container_suits_name(int kind, const char *path) {
    const char *ending = vf_path_ending(path), *endings = vf_container_of(kind)->endings;
    char word[8] = "";
    size_t length = strlen(ending);
    if (!endings || length < 2 || length + 1 >= sizeof word)
        return false;
    for (size_t i = 0; i < length; i++)
        word[i] = (char)tolower((unsigned char)ending[i]);
    word[length] = ' ';
    return strstr(endings, word) != NULL;
}

bool vf_is_audio_name(const char *path) {
    for (int kind = 0; kind < VF_COUNT(kinds); kind++)
        if (vf_container_suits_name(kind, path))
            return true;
    return false;
}
