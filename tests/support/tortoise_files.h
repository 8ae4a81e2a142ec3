// The files that a user of Tortoise supplies, made up and narrow.
#pragma once

#include "support/testing.h"

// A model that takes a step in milliseconds, on clips of up to 2 s.
#define NARROW_TORTOISE "--config narrow.yaml "

// Writes narrow.yaml, and what it names: tokenizer.json, norms.safetensors, dvae.yaml and
// dvae.safetensors.
void write_tortoise_files(void);

// With random weights, and the sizes that a config gives it.
void write_dvae(const char *path, const char *config, int seed);
