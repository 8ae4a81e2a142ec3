// Writes a mono 16-bit WAV file piece by piece. It appears under its name only when whole.
// Or it is a stream, which is passed on as it is made.
#pragma once

#include "audio/recording.h"
#include "os/file.h"

#include <sndfile.h>

typedef struct {
    bool (*write)(void *context, const void *bytes, int64_t count);
    void *context;
} vf_byte_sink;

// A zeroed one is closed, and an open one must not move. vf_wav_close is due even after a failure.
typedef struct {
    vf_file file;
    SNDFILE *encoder;
    int64_t position;
    int system_cause; // errno, once a write has failed
    bool is_signed;
    struct {
        vf_byte_sink sink; // zeroed for a file
        int rate;
        int64_t samples;
        bool has_begun;
    } stream;
    // Either may be set once it is created.
    bool rounds;       // to the nearest step, not toward zero as the original trainers do
    bool is_unsynced;  // see vf_file_commit_unsynced
    int64_t saturated; // samples so far
} vf_wav;

// `samples` is how many will follow: past 4 GiB, the file must be RF64.
bool vf_wav_create(vf_wav *wav, const char *path, int rate, int64_t samples, vf_error *error);
// Has the file signed when it is committed. Before any samples.
bool vf_wav_sign(vf_wav *wav, vf_error *error);
// `samples` is 0 if that is not known. Nothing is passed on before the first of them.
void vf_wav_stream(vf_wav *wav, vf_byte_sink sink, int rate, int64_t samples);
// Scales by 32768, saturating instead of wrapping round.
bool vf_wav_append(vf_wav *wav, const float *samples, int64_t count, vf_error *error);
// The same for a stretch of a recording. VF_BAD_INPUT means that the recording is at fault.
bool vf_wav_append_recording(vf_wav *wav, vf_recording *recording, int64_t first, int64_t count,
                             vf_error *error);
// Leaves the file a whole draft, for a caller that may not commit it.
bool vf_wav_finish(vf_wav *wav, vf_error *error);
bool vf_wav_commit(vf_wav *wav, vf_error *error);
void vf_wav_close(vf_wav *wav);
