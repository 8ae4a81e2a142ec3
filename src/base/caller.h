// The library runs inside other people's programs. For the length of a command it sets aside those
// of their settings that would change its results, and leaves their memory out of its measurements.
#ifndef VF_BASE_CALLER_H
#define VF_BASE_CALLER_H

#include "base/memory.h"
#include "base/system.h"

#include <fenv.h>
#include <locale.h>

typedef struct {
    locale_t locale;
    fenv_t arithmetic;
    vf_holdings left_out;
    vf_heap_limit heap_limit; // of another job, whose callback has made this call
} vf_caller;

// Gives this thread the "C" locale, and floats that round to nearest and never trap. Until it is
// restored, no file can become standard input, output or error.
void vf_caller_set_aside(vf_caller *caller);
void vf_caller_restore(const vf_caller *caller);

// For a new thread, which inherits its maker's arithmetic but not its locale. Returns the old one.
locale_t vf_use_c_locale(void);

#endif
