// Whisper learnt from subtitles, and writes more than was said.
#ifndef VF_DATA_SPOKEN_H
#define VF_DATA_SPOKEN_H

#include <stddef.h>

// Leaves only the spoken words, as UTF-8 with single spaces, or "" if there are none. Drops what is
// in brackets or between asterisks, musical notes, ">>", and bytes that are not UTF-8. `text` holds
// `bytes` of any value, and then a zero.
void vf_keep_spoken_words(char *text, size_t bytes);

#endif
