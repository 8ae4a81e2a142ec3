// The names of files on the hub. Whatever becomes part of a path in the cache is checked here.
#pragma once

#include "os/path.h"

#define VF_HF_PREFIX "hf:"
#define VF_PIPER_PREFIX "piper:"

enum { VF_SHA1_DIGITS = 40, VF_SHA256_DIGITS = 64, VF_HUB_PATH_BYTES = 1024 };

typedef struct {
    char text[VF_HUB_PATH_BYTES];
} vf_hub_path;

typedef struct {
    char repo[200];   // OWNER/REPO
    vf_hub_path path; // of a file or a folder; "" for the whole repository
} vf_hub_name;

// Of hf:OWNER/REPO[/PATH].
bool vf_hub_name_parse(vf_hub_name *name, const char *text, vf_error *error);

// Whether a path stays inside the folder that it is joined to, on any system. It also leaves room
// for the name of a file beside it.
bool vf_is_safe_hub_path(const char *path);
bool vf_is_hex(const char *text, size_t digits); // in lower case

vf_hub_path vf_hub_path_join(const char *folder, const char *name); // `folder` may be ""
vf_hub_path vf_hub_path_parent(const char *path);
