// Which scripts eSpeak NG reads in which language.
#ifndef VF_TEXT_ALPHABETS_H
#define VF_TEXT_ALPHABETS_H

#include <stdbool.h>

// Given such a character, eSpeak NG would say its name in place of its sound. On the way it changes
// language, and version 1.51 may then fail to change back, or crash.
bool vf_is_foreign_to(const char *language, int letter);

#endif
