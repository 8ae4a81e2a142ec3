// Bytes that grow, with a zero after them, so that they are also a string.
#pragma once

#include "base/memory.h"

// A zeroed one is empty, and vf_free(buffer.items) ends it.
typedef VF_LIST(char) vf_buffer;

bool vf_buffer_resize(vf_buffer *buffer, int64_t bytes, vf_error *error);
bool vf_buffer_add(vf_buffer *buffer, const void *data, int64_t bytes, vf_error *error);
bool vf_buffer_add_text(vf_buffer *buffer, const char *text, vf_error *error);
bool vf_buffer_format(vf_buffer *buffer, vf_error *error, const char *format, ...) VF_PRINTF(3, 4);

// Replaces what it holds with a copy of `text`, and returns that, or null.
char *vf_buffer_set(vf_buffer *buffer, const char *text, vf_error *error);

static inline const char *vf_buffer_text(const vf_buffer *buffer) {
    return buffer->count ? buffer->items : "";
}
