#include "prepare/split/split.h"

#include "prepare/split/align.h"
#include "prepare/split/choose.h"
#include "prepare/split/cues.h"

#define SMALLEST_MAX_SECONDS (2.0 * VF_GAP_SPACING / VF_ENVELOPE_RATE)

static bool split_words(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                        const vf_split_request *request, vf_cut_pieces *pieces, vf_error *error) {
    if (vf_fits_piece(stretch.from, stretch.to, request))
        return vf_add_piece(gaps, stretch, stretch.from->doubt, request, pieces, error);
    vf_tokens tokens = {0};
    bool ok = vf_tokens_find(request->text, stretch.words, &tokens, error) &&
              vf_align_words(recording, gaps, stretch, request, &tokens, error) &&
              vf_choose_pieces(gaps, stretch, &tokens, request, pieces, error);
    vf_free(tokens.items);
    return ok;
}

// What subtitles leave without words is music or uncaptioned speech.
static void drop_wordless(vf_cut_pieces *pieces) {
    int kept = 0;
    for (int i = 0; i < pieces->count; i++)
        if (pieces->items[i].words.first < pieces->items[i].words.end)
            pieces->items[kept++] = pieces->items[i];
    pieces->count = kept;
}

static bool cues_outlast(const vf_split_request *request, const vf_envelope *envelope) {
    vf_span last = request->anchors[request->anchor_count - 1].span;
    return (last.start + last.end) / 2 > envelope->seconds;
}

static bool split_cues(vf_recording *recording, vf_gaps *gaps, const vf_split_request *request,
                       vf_cut_pieces *pieces, vf_error *error) {
    vf_stretches stretches = {0};
    bool ok = vf_cues_place(gaps, request, &stretches, error);
    for (int i = 0; ok && i < stretches.count; i++)
        ok = split_words(recording, gaps, stretches.items[i], request, pieces, error);
    vf_free(stretches.items);
    drop_wordless(pieces);
    if (pieces->count > 0 && cues_outlast(request, gaps->envelope))
        pieces->items[pieces->count - 1].doubt = "the subtitles go on after the recording ends";
    return ok;
}

static bool split(vf_recording *recording, vf_gaps *gaps, const vf_split_request *request,
                  vf_cut_pieces *pieces, vf_error *error) {
    vf_stretch whole = {gaps->all.items, gaps->all.items + gaps->all.count - 1,
                        vf_words_trimmed(request->text, 0, (int)strlen(request->text))};
    if (whole.words.first == whole.words.end)
        return vf_choose_pieces(gaps, whole, &(vf_tokens){0}, request, pieces, error);
    if (whole.from == whole.to)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "the recording is silent, but it has a transcript. Replace it or remove it.");
    if (request->anchor_count > 0)
        return split_cues(recording, gaps, request, pieces, error);
    return split_words(recording, gaps, whole, request, pieces, error);
}

bool vf_split(vf_recording *recording, const vf_envelope *envelope, vf_split_request request,
              vf_cut_pieces *pieces, vf_error *error) {
    if (!(request.max_seconds >= SMALLEST_MAX_SECONDS))
        return VF_FAIL(error, VF_FAILED,
                       "cannot cut pieces as short as %g s. Give --max-seconds %g or more.",
                       request.max_seconds, SMALLEST_MAX_SECONDS);
    // With no text to say what was spoken, even a steady sound might matter.
    vf_level noise = *request.text ? VF_LEVEL_SILENCE : VF_LEVEL_HUSH;
    vf_gaps gaps;
    bool ok = vf_gaps_find(&gaps, envelope, noise, error) &&
              split(recording, &gaps, &request, pieces, error);
    vf_gaps_free(&gaps);
    return ok;
}
