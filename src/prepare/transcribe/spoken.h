// Whisper learnt from subtitles, and writes more than was said.
#pragma once

#include "base/common.h"

// Leaves only the spoken words, as UTF-8 with single spaces, or "" if there are none. Drops what is
// in brackets or between asterisks, musical notes, ">>", and bytes that are not UTF-8. `text` holds
// `bytes` of any value, and then a zero.
void vf_keep_spoken_words(char *text, size_t bytes);
