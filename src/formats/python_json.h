// JSON as Python writes it, where a setting without a limit is Infinity or an integer of 31 digits.
#pragma once

#include "formats/json.h"

// As vf_json_parse, after overwriting such values in `text` with null.
json_t *vf_python_json_parse(vf_buffer *text, const char *path, vf_error *error);
