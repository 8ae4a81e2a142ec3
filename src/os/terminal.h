// The program's standard streams, and what they are connected to.
#pragma once

#include "base/common.h"

// First thing in main. It makes the streams carry bytes as they are, and a terminal speak UTF-8.
// Standard error is then buffered, so flush it. Returns the arguments in UTF-8.
char **vf_terminal_init(char **arguments);
int vf_read_input_byte(void); // as getchar

bool vf_is_terminal(FILE *stream);
bool vf_terminal_can_redraw(FILE *stream); // whether it is one that obeys escape sequences
int vf_terminal_columns(FILE *stream);     // 80 if it does not tell
