// Any bytes as subtitles.
#include "formats/subtitles.h"
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    vf_error error = {0};
    vf_subtitles s = {0};
    vf_lines lines;
    put_file("talk.srt", data, size);
    bool ok =
        vf_lines_open(&lines, "talk.srt", "UTF-8", &error) && vf_subtitles_read(&s, &lines, &error);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    double reached = 0;
    for (int i = 0; ok && i < s.cues.count; i++) {
        const vf_cue *cue = &s.cues.items[i];
        must_be_one_line(s.strings.items + cue->text);
        must_be_one_line(s.strings.items + cue->speaker);
        if (!cue->fault) {
            MUST(s.strings.items[cue->text] && cue->start >= reached && cue->end > cue->start);
            reached = cue->end;
        }
    }
    vf_subtitles_free(&s);
    vf_lines_close(&lines);
    return 0;
}
