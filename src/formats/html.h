// Writes HTML in constant memory. Markup comes only from formats, so no string can become any.
#pragma once

#include "formats/writer.h"

// Takes only %d, PRId64's, %% and %s. A string may hold any bytes. It stays text,
// in an element or between double quotes, with \xNN for what is invalid or a control character, and
// is cut short after VF_MESSAGE_BYTES.
void vf_html(vf_writer *page, const char *format, ...) VF_PRINTF(2, 3);

// Writes a data: address, of a media type.
void vf_html_file(vf_writer *page, const char *type, const vf_file *file);
