#include "prepare/split/heard.h"

#include "audio/mel_extractor.h"

enum {
    HEARD_RATE = 8000,
    ENVELOPE_STRIDE = VF_ENVELOPE_RATE / VF_FRAME_RATE,
    BLOCK_FRAMES = 256,
    KEPT_OF_PAUSE = 4, // frames at each end
};

// How many frames in a row are hushed, from `place` on in one direction, up to a whole kept pause.
static int hush_from(const vf_gaps *gaps, int place, int direction) {
    int count = 0;
    while (count < 2 * KEPT_OF_PAUSE &&
           vf_is_hushed(gaps, place + direction * count * ENVELOPE_STRIDE))
        count++;
    return count;
}

static bool hear(vf_mel_extractor *extractor, vf_recording *recording, const vf_gaps *gaps,
                 int first, int end, vf_frames *heard, vf_error *error) {
    vf_cosines cosines = vf_cosines_make();
    float mels[BLOCK_FRAMES][VF_FRAME_BANDS];
    for (int t = first; t < end; t++) {
        int row = (t - first) % BLOCK_FRAMES, place = t * ENVELOPE_STRIDE;
        if (row == 0 &&
            !vf_extract_mels(extractor, recording, t, vf_min(BLOCK_FRAMES, end - t), *mels, error))
            return false;
        int before = hush_from(gaps, place, -1), after = hush_from(gaps, place, 1);
        if (vf_min(before, after) > KEPT_OF_PAUSE)
            continue;
        vf_frame frame = vf_frame_of(&cosines, mels[row]);
        frame.place = place;
        frame.hushed = vf_is_hushed(gaps, place);
        frame.paused = before + after > 2 * KEPT_OF_PAUSE;
        if (!VF_PUSH(*heard, error, frame))
            return false;
    }
    return true;
}

bool vf_frames_hear(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                    vf_frames *heard, vf_error *error) {
    vf_span span = {vf_gap_span(stretch.from).end, vf_gap_span(stretch.to).start};
    double amplitude = sqrt(vf_envelope_loudness(gaps->envelope, span));
    vf_recording_set_rate(recording, HEARD_RATE);
    vf_mel_extractor extractor;
    bool ok = vf_mel_extractor_open(&extractor, vf_frame_settings(HEARD_RATE, amplitude), error);
    int first = (int)vf_max(0, stretch.from->end / ENVELOPE_STRIDE - KEPT_OF_PAUSE);
    int end = (int)vf_min(vf_mel_extractor_frames(&extractor, recording),
                          stretch.to->first / ENVELOPE_STRIDE + KEPT_OF_PAUSE);
    ok = ok && VF_RESERVE(*heard, end - first, error) &&
         hear(&extractor, recording, gaps, first, end, heard, error);
    vf_mel_extractor_close(&extractor);
    vf_frames_finish(heard);
    return ok;
}
