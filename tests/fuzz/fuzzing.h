// What libFuzzer's targets share.
#pragma once

#include "base/unicode.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MUST(holds) ((holds) ? (void)0 : (fprintf(stderr, "not so: %s\n", #holds), abort()))

// In the working directory, which scripts/fuzz.sh makes for the purpose.
static inline void put_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    MUST(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static inline void must_be_one_line(const char *text) {
    MUST(vf_is_utf8(text) && !strpbrk(text, "\t\r\n\033") && !strstr(text, "  ") && *text != ' ');
}
