// YAML, through libyaml, as the values that JSON has. Plain scalars mean what they do in YAML 1.1,
// but for 1e-5, which is a number here without a tag too.
#pragma once

#include "formats/json.h"

// One document that is a map. The caller releases it with json_decref.
json_t *vf_yaml_parse(const vf_buffer *text, const char *path, vf_error *error);

// A number, a truth value, a null or a list, as it would be written after a key. Null for any other
// text.
json_t *vf_yaml_value(const char *text);
