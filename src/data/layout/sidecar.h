// The files that give a recording its words: a transcript of its own, or subtitles.
#pragma once

#include "data/layout/reader.h"

// Takes `row` with the text of the file `transcript`. One that has no words to give leaves the row
// without text, and one in an unknown encoding is refused.
bool vf_take_with_transcript(vf_reader *r, vf_row row, const char *transcript);

// Takes a row for each cue, or else the whole recording, as the listing asks.
bool vf_take_with_subtitles(vf_reader *r, vf_row row, const char *subtitles);
