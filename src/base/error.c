#include "base/error.h"

void vf_error_set(vf_error *error, vf_status status, const char *format, ...) {
    if (error->status != VF_OK)
        return;
    error->status = status;
    error->system_cause = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void vf_logf(const vf_log *log, const char *format, ...) {
    if (!log->write)
        return;
    char message[VF_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log->write(log->context, message);
}
