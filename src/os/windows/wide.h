// Voicefit's text is UTF-8, and Windows' is UTF-16. This needs nothing else of
// voicefit's, so eSpeak NG's library can use it too.
#pragma once

#include "os/path_limits.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// Text that does not fit comes out empty.
typedef struct {
    wchar_t text[VF_MAX_PATH_BYTES + sizeof "\\\\?\\UNC"];
} vf_wide_text;

vf_wide_text vf_wide(const char *text);
vf_path vf_narrow(const wchar_t *text);
char *vf_narrow_copy(const wchar_t *text); // of any length, for free; null if memory runs out

// Absolute, and in the form \\?\C:\..., which may be longer than 260 characters.
vf_wide_text vf_wide_path(const char *path);
// The reverse, with forward slashes.
vf_path vf_narrow_path(const wchar_t *path);
// For a program or a library, which may not expect that form: without it, unless it is needed.
vf_wide_text vf_loader_path(const char *path);
