// The files that a user of XTTS supplies, made up and narrow.
#pragma once

#include "support/testing.h"

// A model that takes a step in milliseconds, on clips of up to 2 s.
#define NARROW_XTTS "--config narrow.json "

// Writes narrow.json, and what it names: vocab.json, and Tortoise's norms and DVAE.
void write_xtts_files(void);

// With tags for en, de and es, the letters, and so many more tokens after those.
void write_xtts_vocabulary(const char *path, int more_tokens);
