// A map from phonemes to ids, as in a Piper voice: a JSON object with a list of ids for each.
#pragma once

#include "formats/json.h"

// Each returns a new reference, or null. The first has only the ids below `id_count`.
json_t *vf_piper_id_map(int id_count, vf_error *error);
json_t *vf_original_vits_id_map(vf_error *error);

// These give the next ids, from `*next_id` on, to one symbol or to each character of a text. A
// symbol that the map already has takes the new id, as in the trainers' dictionaries.
bool vf_number_symbol(json_t *map, const char *symbol, int *next_id, vf_error *error);
bool vf_number_characters(json_t *map, const char *characters, int *next_id, vf_error *error);
