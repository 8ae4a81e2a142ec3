#include "formats/checksum.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define KEY "crc32"
#define ZEROS "00000000"
#define LEAD "{\"__metadata__\":{\"" KEY "\":\""

enum {
    LEAD_AT = sizeof(uint64_t),
    DIGITS_AT = LEAD_AT + sizeof LEAD - 1,
    DIGITS = sizeof ZEROS - 1
};

bool vf_checksum_reserve(vf_tensor_file *s, vf_error *error) {
    return vf_safetensors_add_note(s, KEY, ZEROS, error);
}

static bool add_from_file(const vf_file *file, int64_t from, int64_t end, unsigned long *sum,
                          vf_error *error) {
    unsigned char block[1 << 16];
    for (int64_t at = from; at < end; at += VF_COUNT(block)) {
        int64_t bytes = vf_min(VF_COUNT(block), end - at);
        if (!vf_file_read(file, at, block, bytes, error))
            return false;
        if (at == 0)
            memset(block + DIGITS_AT, '0', DIGITS);
        *sum = crc32(*sum, block, (unsigned)bytes);
    }
    return true;
}

// Reads only the header, and what was not summed as it was written.
static bool compute(const vf_tensor_file *s, char digits[sizeof ZEROS], vf_error *error) {
    unsigned long header = 0, data = s->data_sum;
    if (!add_from_file(&s->file, 0, s->data_start, &header, error) ||
        !add_from_file(&s->file, s->data_start + s->summed_bytes, s->data_start + s->data_bytes,
                       &data, error))
        return false;
    snprintf(digits, sizeof ZEROS, "%08x", (unsigned)crc32_combine(header, data, s->data_bytes));
    return true;
}

bool vf_checksum_commit(vf_tensor_file *s, vf_error *error) {
    char digits[sizeof ZEROS];
    return compute(s, digits, error) && vf_file_write(&s->file, DIGITS_AT, digits, DIGITS, error) &&
           vf_file_commit(&s->file, error);
}

bool vf_checksum_verify(const vf_tensor_file *s, vf_error *error) {
    char lead[sizeof LEAD] = "", digits[sizeof ZEROS];
    const char *stated = vf_tensor_file_note(s, KEY);
    if (!stated ||
        !vf_file_read(&s->file, LEAD_AT, lead, vf_min(sizeof LEAD - 1, s->file.bytes - LEAD_AT),
                      error) ||
        strcmp(lead, LEAD) != 0)
        return error->status == VF_OK;
    return compute(s, digits, error) &&
           (strcmp(digits, stated) == 0 ||
            VF_FAIL(
                error, VF_BAD_INPUT,
                "%s is damaged: its checksum does not match. Use an intact copy; after changing "
                "one on purpose, remove \"" KEY "\" from its metadata.",
                s->file.path));
}
