// Symbolic links.
#pragma once

#include "os/path.h"

// Replaces whatever file or link is at `path`. False where the disk has no links, among others.
bool vf_make_link(const char *target, const char *path);
