#include "formats/checksum.h"

#include "base/numbers.h"
#include "formats/signature.h"

#include <zlib.h>

#define KEY "crc32"
#define LEAD VF_SAFETENSORS_SIGNATURE

enum {
    LEAD_AT = sizeof(uint64_t),
    DIGITS_AT = LEAD_AT + sizeof LEAD - 1,
    DIGITS = sizeof VF_UNSIGNED - 1
};

bool vf_checksum_reserve(vf_tensor_file *s, vf_error *error) {
    return vf_safetensors_add_note(s, KEY, VF_UNSIGNED, error);
}

// Reads only the header, and what was not summed as it was written.
static bool compute(const vf_tensor_file *s, char digits[sizeof VF_UNSIGNED], vf_error *error) {
    uint32_t header = 0, data = s->data_sum;
    if (!vf_crc32_unsigned(&header, &s->file, DIGITS_AT, s->data_start, error) ||
        !vf_crc32_add(&data, &s->file, s->data_start + s->summed_bytes,
                      s->data_start + s->data_bytes, error))
        return false;
    snprintf(digits, sizeof VF_UNSIGNED, "%08x",
             (unsigned)crc32_combine(header, data, s->data_bytes));
    return true;
}

bool vf_checksum_commit(vf_tensor_file *s, vf_error *error) {
    char digits[sizeof VF_UNSIGNED];
    return compute(s, digits, error) && vf_file_write(&s->file, DIGITS_AT, digits, DIGITS, error) &&
           vf_file_commit(&s->file, error);
}

bool vf_checksum_verify(const vf_tensor_file *s, vf_error *error) {
    char lead[sizeof LEAD] = "", digits[sizeof VF_UNSIGNED];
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
