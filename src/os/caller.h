// The library runs inside other people's programs. For the length of a command it sets aside those
// of their settings that would change its results, and leaves their memory out of its measurements.
#pragma once

#include "base/memory.h"
#include "os/system.h"

#include <fenv.h>

typedef struct {
    void *locale;
    fenv_t arithmetic;
    vf_process_memory baseline;
    vf_heap_limit heap_limit; // of another job, whose callback has made this call
} vf_caller;

// Gives this thread the "C" locale, and floats that round to nearest and never trap. Until it is
// restored, no file can become standard input, output or error.
void vf_caller_set_aside(vf_caller *caller);
void vf_caller_restore(const vf_caller *caller);

// The part of those two that each system does in its own way.
void vf_occupy_standard_streams(void);
void vf_release_standard_streams(void);
