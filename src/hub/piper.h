// The voices of rhasspy/piper-voices, and their catalogue.
#pragma once

#include "hub/name.h"

#define VF_PIPER_REPO "rhasspy/piper-voices"
#define VF_PIPER_CATALOGUE "voices.json"

// Where a voice such as en_US-ljspeech-medium would lie. False if the name has another form.
bool vf_piper_voice_name(vf_hub_name *name, const char *voice);

// Sets the error, with the nearest names, unless the catalogue lists the voice or cannot be read.
void vf_piper_check_listed(const char *catalogue, const char *voice, vf_error *error);
