// Requests to stop. Only the program may call these: the library leaves its caller's signals alone.
#pragma once

#include "base/common.h"

// First thing in main. It makes a file over its size limit an error like any other, and has the
// process end, when it exits, by the signal that asked it to stop.
void vf_signals_init(void);

// From now on Ctrl-C, a hang-up or a scheduler's warning only asks to stop. A second request, over
// a second later, ends the process at once. So does Windows, five seconds after its console is
// closed.
void vf_catch_stop_signals(void);
bool vf_stop_requested(void);

// From now on, writing to a pipe whose reader has gone only fails.
void vf_ignore_broken_pipes(void);
