#include "audio/ffmpeg.h"

#include "base/strings.h"
#include "os/program.h"

static vf_phrase microseconds(double seconds) {
    vf_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRId64 "us", (int64_t)(1e6 * seconds + 0.5));
    return phrase;
}

// The format is ours to name and only files may be opened, so a playlist in disguise leads nowhere.
static bool run(const char *program, const char *input, const char *demuxer, vf_span span,
                const vf_file *output, vf_exit_status *outcome, vf_error *error) {
    const double beyond_limit = VF_MAX_AUDIO_SECONDS + 1;
    vf_phrase start = microseconds(fmin(span.start, beyond_limit));
    vf_phrase length = microseconds(fmin(span.end - span.start, beyond_limit));
    // Seeking even to 0 would lose the encoder's note of its delay, so then -t is given twice.
    const char *seek = span.start > 0 ? "-ss" : "-t",
               *place = span.start > 0 ? start.text : length.text;
    // clang-format off
    const char *const arguments[] = {
        program, "-nostdin", "-loglevel", "error", "-xerror", "-threads", "1",
        "-protocol_whitelist", "file", "-f", demuxer, seek, place, "-t", length.text, "-i", input,
        "-map", "0:a:0", "-map_metadata", "-1", "-codec:a", "pcm_f32be", "-f", "au", "pipe:1", NULL};
    // clang-format on
    return vf_program_run((vf_program){arguments, output}, outcome, error);
}

// ffmpeg blames the disk for some damaged files too.
static bool is_readable(const char *path, vf_error *error) {
    char block[32768];
    vf_file file;
    bool ok = vf_file_open(&file, path, error);
    for (int64_t at = 0; ok && at < file.bytes; at += (int64_t)sizeof block)
        ok = vf_file_read(&file, at, block, vf_min(sizeof block, file.bytes - at), error);
    vf_file_close(&file);
    return ok;
}

static bool judge(const char *path, const vf_container *container, const vf_exit_status *outcome,
                  vf_error *error) {
    if (outcome->was_killed || strstr(outcome->last_line, "No space left"))
        return VF_FAIL(error, VF_FAILED,
                       "ffmpeg stopped while decoding %s (%s). Free some memory, or set TMPDIR to "
                       "a disk with room.",
                       path, outcome->last_line);
    if (strstr(outcome->last_line, "Input/output error") && !is_readable(path, error))
        return false;
    return (outcome->succeeded && !strstr(outcome->last_line, "ended prematurely")) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "cannot read %s as audio: it is %s, and ffmpeg says \"%s\". Copy or convert it "
                   "again, or remove it.",
                   path, container->name, outcome->last_line);
}

bool vf_ffmpeg_decode(const char *path, const vf_container *container, vf_span span,
                      vf_file *decoded, vf_error *error) {
    *decoded = (vf_file){0};
    char *program = vf_program_find("ffmpeg", error);
    if (!program)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot read %s as audio: it is %s, %s needs ffmpeg. Install ffmpeg, or "
                       "convert the file to WAV or FLAC.",
                       path, container->name,
                       container->decoder == VF_BY_FFMPEG ? "which"
                                                          : "but damaged, or in a form that");
    char *input = vf_format(error, "file:%s", path);
    vf_exit_status outcome;
    bool ok = input && vf_file_open_scratch(decoded, error) &&
              run(program, input, container->demuxer, span, decoded, &outcome, error) &&
              judge(path, container, &outcome, error);
    if (ok)
        vf_file_measure(decoded);
    vf_free(input);
    vf_free(program);
    return ok;
}
