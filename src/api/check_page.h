// What `check` found, as a page with clips to listen to.
#pragma once

#include "api/check_report.h"

typedef struct {
    vf_warning kind;
    vf_span span;
    char *path, *text, *reason;
} vf_suspect;

// The first of each kind. A zeroed one is empty, and vf_suspects_free is due.
typedef struct {
    VF_LIST(vf_suspect) clips;
    int counts[VF_WARNING_COUNT];
} vf_suspects;

bool vf_suspects_add(vf_suspects *suspects, vf_warning kind, const vf_row *row, const char *reason,
                     vf_error *error);
void vf_suspects_free(vf_suspects *suspects);

bool vf_check_page_write(const char *path, const vf_check_report *report,
                         const vf_suspects *suspects, vf_error *error);
