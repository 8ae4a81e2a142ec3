// The threads that keep a GPU busy, on cores that would otherwise be idle. They change no result.
#pragma once

#include "session/session.h"

typedef struct {
    int loaders;
    bool has_planner;
} vf_host_threads;

// For a session that is fitted with one loader's thread: as many as --threads and the host's spare
// memory allow. What they hold is added to its figures, but not to its minimum.
vf_host_threads vf_add_host_threads(vf_session *s, const vf_dataset *dataset);
