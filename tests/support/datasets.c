#include "support/datasets.h"

#include "audio/recording.h"
#include "base/strings.h"

void ffmpeg(const char *pattern, ...) {
    char command[4096] = "ffmpeg -nostdin -loglevel error -y ";
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(strchr(command, 0), sizeof command - strlen(command), pattern, arguments);
    va_end(arguments);
    if (system(command) != 0)
        FAIL("%s", command);
}

void write_clip(const char *path, double seconds) {
    int64_t count = (int64_t)(16000 * seconds);
    write_audio(path, voiced_sound(count, 16000, (int)strlen(path)), count, 16000, 1,
                vf_ends_with(path, ".flac") ? FLAC : PCM);
    if (vf_ends_with(path, ".mp3")) { // libsndfile writes MP3 only from version 1.1
        CHECK(rename(path, ".source") == 0);
        ffmpeg("-i .source %s", path);
    }
}

void write_second_clips(const char *paths) {
    for (char *rest = format("%s", paths), *path = NULL; (path = strtok_r(rest, " ", &rest));)
        write_clip(path, 1);
}

waveform read_sound(const char *path) {
    vf_error error = {0};
    vf_recording *recording = vf_recording_open(path, VF_OWN_RATE, &error);
    CHECK_OK(recording, error);
    waveform s = {NULL, vf_recording_length(recording), vf_recording_rate(recording)};
    s.samples = scratch_alloc(s.count, sizeof *s.samples);
    CHECK_OK(vf_recording_read(recording, 0, s.count, s.samples, &error), error);
    vf_recording_close(recording);
    return s;
}

json_t *check_reading(const char *arguments, const char *layout, const char *rows) {
    outcome listing = voicefit_ok("check %s --list", arguments);
    char *listed = format("%s", listing.out);
    int count = 0;
    for (char *c = listed; *c; c++) {
        *c = *c == '\t' ? '|' : *c;
        count += *c == '\n';
    }
    if (strcmp(listed, rows) != 0)
        FAIL("check %s lists\n%sand not\n%s%s", arguments, listed, rows, listing.err);
    CHECK_HAS(listing.err, format(" as %s", layout));
    json_t *report = parse_json(voicefit_ok("check %s --json", arguments).out);
    assert_string_equal(json_string_value(json_object_get(report, "layout")), layout);
    CHECK(number_at(report, "clips") == count);
    return report;
}

void check_skips(const json_t *report, const char *const *expected) {
    const json_t *skips = json_object_get(report, "skipped");
    char *all = json_dumps(skips, 0);
    const char *text = format("%.4000s", all);
    free(all);
    size_t count = 0;
    for (; *expected; expected += 2, count++) {
        bool found = false;
        for (size_t i = 0; i < json_array_size(skips); i++) {
            const json_t *skip = json_array_get(skips, i);
            found |= strcmp(json_string_value(json_object_get(skip, "where")), expected[0]) == 0 &&
                     strstr(json_string_value(json_object_get(skip, "reason")), expected[1]);
        }
        if (!found)
            FAIL("no skip of %s for \"%s\" in %s", expected[0], expected[1], text);
    }
    if (json_array_size(skips) != count)
        FAIL("there are other skips: %s", text);
}

int repairs_of(const json_t *report, const char *key) {
    return (int)json_integer_value(json_object_get(json_object_get(report, "repairs"), key));
}

void check_refusal(const char *arguments, const char *cause, const char *remedy) {
    outcome run = voicefit("%s", arguments);
    if (run.status != 2 || !strstr(run.err, cause) || !strstr(run.err, remedy))
        FAIL("voicefit %s: status %d\n%s", arguments, run.status, last_line(run));
}
