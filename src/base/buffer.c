#include "base/buffer.h"

bool vf_buffer_resize(vf_buffer *buffer, int64_t bytes, vf_error *error) {
    if (!VF_RESERVE(*buffer, bytes + 1, error))
        return false;
    buffer->count = (int)bytes;
    buffer->items[bytes] = 0;
    return true;
}

bool vf_buffer_add(vf_buffer *buffer, const void *data, int64_t bytes, vf_error *error) {
    if (!vf_buffer_resize(buffer, buffer->count + bytes, error))
        return false;
    if (bytes)
        memcpy(buffer->items + buffer->count - bytes, data, (size_t)bytes);
    return true;
}

bool vf_buffer_add_text(vf_buffer *buffer, const char *text, vf_error *error) {
    return vf_buffer_add(buffer, text, (int64_t)strlen(text), error);
}

bool vf_buffer_format(vf_buffer *buffer, vf_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!vf_buffer_resize(buffer, (int64_t)buffer->count + length, error))
        return false;
    va_start(arguments, format);
    vsnprintf(buffer->items + buffer->count - length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return true;
}

char *vf_buffer_set(vf_buffer *buffer, const char *text, vf_error *error) {
    buffer->count = 0;
    return vf_buffer_add_text(buffer, text, error) ? buffer->items : NULL;
}
