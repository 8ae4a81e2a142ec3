// Turns one source clip into the WAV files of its pieces.
#pragma once

#include "prepare/journal.h"
#include "prepare/options.h"

typedef struct {
    const vf_prepare_recipe *recipe; // with its defaults filled in
    const char *encoding;            // of subtitles
    const char *folder;              // for the files
    const vf_row *row;
    const char *id, *key;
    // Takes each piece's finished draft, and fills in its version and checksum.
    bool (*place)(void *context, vf_file *draft, vf_prepared_piece *piece, vf_error *error);
    void *context;
} vf_conversion;

// The subtitles that lie beside a row's recording, for vf_free; null if there are none.
char *vf_subtitles_beside(const vf_row *row, vf_error *error);

// Tells of the cues of a row's subtitles that vf_convert leaves out, since its audio ends first.
bool vf_skip_late_cues(const vf_row *row, double seconds, const char *encoding,
                       vf_findings *findings, vf_error *error);

// Whether a piece with this doubt has other speech than words, so that it gets no file and no row.
bool vf_is_left_out(const vf_prepare_recipe *recipe, const char *doubt);

// Fills an empty result. VF_BAD_INPUT means that the source is at fault. Any number of threads may
// call it at once.
bool vf_convert(vf_conversion conversion, vf_source_result *result, vf_error *error);
