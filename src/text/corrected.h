// English numbers, signs and abbreviations as a person reads them. Where the originals are right,
// the words are theirs.
#pragma once

#include "text/string_builder.h"

// `text` has its capitals and signs, and single spaces. It `is_continued` if a word in braces
// follows it. Returns the kind of the first mistake that the originals would make in it, or null.
const char *vf_write_corrected(vf_string_builder out, const char *text, bool is_continued);
