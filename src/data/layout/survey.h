// Looks over a folder for what says where its clips are: lists, or the marks of Kaldi and VCTK.
#ifndef VF_DATA_SURVEY_H
#define VF_DATA_SURVEY_H

#include "data/layout/reader.h"

#include <limits.h>

// A list, or a folder with marks.
typedef struct {
    char *path;
    vf_layout layout; // as far as its start shows
    vf_clip_role role;
    char *speaker;             // its folder's name, unless that names a split; may be null
    char family[NAME_MAX + 1]; // a list's name, less the word for its split
    bool is_split, is_well_named;
} vf_part;

typedef VF_LIST(vf_part) vf_parts;

// Leaves `parts` empty if there is nothing of the kind. Fails where two readings fit.
// vf_parts_free is due even after a failure.
bool vf_survey(vf_reader *r, const char *folder, vf_parts *parts);
void vf_parts_free(vf_parts *parts);

// Fails with what to do about it, for vf_layout_read too.
bool vf_refuse_parquet(const char *path, vf_error *error);

#endif
