// Writes a mono 16-bit WAV file piece by piece. It appears under its name only when whole.
#ifndef VF_AUDIO_WAV_H
#define VF_AUDIO_WAV_H

#include "audio/recording.h"
#include "base/file.h"

#include <sndfile.h>

// A zeroed one is closed. vf_wav_close is due even after a failure.
typedef struct {
    vf_file file;
    SNDFILE *encoder;
    // Either may be set once it is created.
    bool rounds;       // to the nearest step, not toward zero as the original trainers do
    bool is_unsynced;  // see vf_file_commit_unsynced
    int64_t saturated; // samples so far
} vf_wav;

// `samples` is how many will follow: past 4 GiB, the file must be RF64.
bool vf_wav_create(vf_wav *wav, const char *path, int rate, int64_t samples, vf_error *error);
// Scales by 32768, saturating instead of wrapping round.
bool vf_wav_append(vf_wav *wav, const float *samples, int64_t count, vf_error *error);
// The same for a stretch of a recording. VF_BAD_INPUT means that the recording is at fault.
bool vf_wav_append_recording(vf_wav *wav, vf_recording *recording, int64_t first, int64_t count,
                             vf_error *error);
bool vf_wav_commit(vf_wav *wav, vf_error *error);
void vf_wav_close(vf_wav *wav);

#endif
