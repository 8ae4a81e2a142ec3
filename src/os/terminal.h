// What a standard stream is connected to.
#pragma once

#include "base/common.h"

bool vf_is_terminal(FILE *stream);
bool vf_terminal_can_redraw(FILE *stream); // whether it is one that obeys escape sequences
int vf_terminal_columns(FILE *stream);     // 80 if it does not tell
