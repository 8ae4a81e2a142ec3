#include "data/mels/comparer.h"

#include <assert.h>

bool vf_comparer_open(vf_comparer *c, vf_mel_settings settings, vf_error *error) {
    assert(settings.bands <= VF_MAX_COMPARED_BANDS);
    int64_t bands = settings.bands;
    *c = (vf_comparer){.stored = vf_alloc(VF_PROBE_FRAMES * bands, sizeof(float), error),
                       .heard = vf_alloc(VF_MAX_HEARD_FRAMES * bands, sizeof(float), error)};
    return c->stored && c->heard && vf_mel_extractor_open(&c->extractor, settings, error);
}

void vf_comparer_close(vf_comparer *c) {
    vf_mel_extractor_close(&c->extractor);
    vf_free(c->stored);
    vf_free(c->heard);
    *c = (vf_comparer){0};
}

bool vf_comparer_load(vf_comparer *c, vf_frame_range stored, vf_frame_range heard,
                      vf_error *error) {
    int64_t stored_frames = stored.end - stored.first, heard_frames = heard.end - heard.first;
    assert(stored_frames <= VF_PROBE_FRAMES && heard_frames <= VF_MAX_HEARD_FRAMES);
    return vf_paired_mel_read(c->mel, stored.first, stored_frames, c->stored, error) &&
           vf_extract_mels(&c->extractor, c->recording, heard.first, heard_frames, c->heard, error);
}

vf_frame_range vf_probe_of(int64_t frames) {
    int64_t count = vf_min(frames, VF_PROBE_FRAMES), first = (frames - count) / 2;
    return (vf_frame_range){first, first + count};
}
