// The one rule for what a command writes: it replaces only its own earlier output, as that was
// written, unless --force is given. Each check comes before the work.
#pragma once

#include "audio/wav.h"
#include "formats/signature.h"
#include "session/session.h"

// Refuses "-", for an output that cannot be a stream.
bool vf_is_named_output(const char *flag, const char *path, vf_error *error);

// Whether the rule lets a command replace what is at `path`. It holds if nothing is.
bool vf_may_replace(const voicefit_job *job, const char *flag, const char *path,
                    vf_file_format format, vf_error *error);
// The same, and whether the name suits the format and the file can be made. Not even --force
// replaces a file that the session reads or its config names, or one of a run.
bool vf_may_write(const vf_session *s, const char *flag, const char *path, vf_file_format format);

// For what a command reads besides: fails if `out` is that file. Either may be null.
bool vf_check_not_overwriting(const char *out, const char *input, vf_error *error);
// The same for a session's checkpoint, its config, and the files that this names.
bool vf_spares_voice(const char *out, const vf_session *s);

// The audio of `speak` and `vocode`: a signed file or, for an `out` of "-", the job's stream.
bool vf_may_write_audio(const vf_session *s, const char *out);
// `samples` is 0 if that is not known yet.
bool vf_audio_output_create(vf_wav *wav, const vf_session *s, const char *out, int64_t samples);
const char *vf_audio_output_name(const char *out); // for messages
