// Latin, Greek and Cyrillic letters and punctuation in ASCII, spelt as the Unidecode library does.
#pragma once

#include "text/string_builder.h"

// Letters of other scripts stay as they are, and so do signs such as £ if `keeps_signs`. Other
// characters with no ASCII form go to `dropped`, if that is not null. Returns whether a Greek or
// Cyrillic letter was met.
bool vf_write_ascii(vf_string_builder out, const char *text, bool keeps_signs, vf_buffer *dropped);
