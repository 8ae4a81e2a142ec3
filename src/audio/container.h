// What kind of file some audio is in, judged by its bytes.
#ifndef VF_AUDIO_CONTAINER_H
#define VF_AUDIO_CONTAINER_H

#include "audio/decoder.h"
#include "base/file.h"

// A file read through a buffer, since decoders ask for a few bytes at a time.
typedef struct {
    vf_file file;
    int64_t position;
    int64_t buffered_from, buffered_to;
    unsigned char buffer[32768];
} vf_stream;

// Returns how many bytes there were.
int64_t vf_stream_read(vf_stream *stream, void *data, int64_t bytes);
// As lseek.
int64_t vf_stream_seek(vf_stream *stream, int64_t offset, int whence);

typedef enum { VF_BY_SNDFILE, VF_BY_MPG123, VF_BY_FFMPEG, VF_NOT_AUDIO } vf_decoder_kind;

typedef struct {
    const char *name;
    vf_decoder_kind decoder;
    const char *demuxer; // ffmpeg's name for it; null if ffmpeg is not to be tried
    const char *endings; // that its files have, each followed by a space
    bool holds_tags;     // its decoder does, in memory
} vf_container;

// A small number that stands for a kind. The stream is left at its start.
int vf_container_detect(vf_stream *stream);
const vf_container *vf_container_of(int kind);

// For the kinds whose decoder would quietly take what there is.
bool vf_container_is_cut_short(int kind, vf_stream *stream);

// As Ogg files that were joined have. libsndfile would read only the first.
bool vf_container_has_several_streams(int kind, vf_stream *stream);

// For the kinds whose decoder is slow to start: the facts, straight from the header.
bool vf_container_peek(int kind, vf_stream *stream, vf_audio_facts *facts);

bool vf_container_suits_name(int kind, const char *path);
bool vf_is_audio_name(const char *path);

#endif
