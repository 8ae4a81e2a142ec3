#include "formats/signature.h"

#include "base/numbers.h"
#include "base/strings.h"

#include <assert.h>
#include <zlib.h>

enum { HEAD_BYTES = 512, DIGITS = sizeof VF_UNSIGNED - 1, BITS = 32 };

static const struct {
    const char *signature;
    const char *old_mark; // that tells the files of release 1.0, which have no signature
} formats[VF_FORMAT_COUNT] = {
    [VF_FORMAT_WAV] = {VF_WAV_SIGNATURE},
    [VF_FORMAT_SAFETENSORS] = {VF_SAFETENSORS_SIGNATURE},
    // Python's pickler never gives that small number four bytes.
    [VF_FORMAT_TORCH] = {VF_TORCH_SIGNATURE, "protocol_versionJ"},
    [VF_FORMAT_NPY] = {VF_NPY_SIGNATURE, "} # voicefit mel 1: "},
    [VF_FORMAT_HTML] = {VF_HTML_SIGNATURE, "<!-- voicefit check -->"},
    [VF_FORMAT_ONNX] = {VF_ONNX_SIGNATURE},
};

bool vf_crc32_add(uint32_t *sum, const vf_file *file, int64_t from, int64_t end, vf_error *error) {
    unsigned char block[1 << 16];
    for (int64_t at = from; at < end; at += VF_COUNT(block)) {
        int64_t bytes = vf_min(VF_COUNT(block), end - at);
        if (!vf_file_read(file, at, block, bytes, error))
            return false;
        *sum = (uint32_t)crc32(*sum, block, (unsigned)bytes);
    }
    return true;
}

bool vf_crc32_unsigned(uint32_t *sum, const vf_file *file, int64_t digits_at, int64_t end,
                       vf_error *error) {
    *sum = 0;
    if (!vf_crc32_add(sum, file, 0, digits_at, error))
        return false;
    *sum = (uint32_t)crc32(*sum, (const unsigned char *)VF_UNSIGNED, DIGITS);
    return vf_crc32_add(sum, file, digits_at + DIGITS, end, error);
}

// The offset just after `words`; 0 if the start of the file lacks them.
static int64_t find_in_head(const vf_file *file, const char *words, vf_error *error) {
    char head[HEAD_BYTES];
    int64_t bytes = vf_min(file->bytes, HEAD_BYTES);
    if (!words || !vf_file_read(file, 0, head, bytes, error))
        return 0;
    const char *found = vf_memmem(head, (size_t)bytes, words, strlen(words));
    return found ? found - head + (int64_t)strlen(words) : 0;
}

// What a file should hold, and where.
typedef struct {
    int64_t offset;
    char text[BITS + sizeof "\n"];
} signature;

static bool compute_digits(const vf_file *file, signature *s, vf_error *error) {
    uint32_t sum = 0;
    bool ok = vf_crc32_unsigned(&sum, file, s->offset, file->bytes, error);
    snprintf(s->text, sizeof s->text, "%08x", sum);
    return ok;
}

// Of all that comes before it, with a space for each 0 and a tab for each 1.
static bool compute_blank_line(const vf_file *file, signature *s, vf_error *error) {
    uint32_t sum = 0;
    bool ok = vf_crc32_add(&sum, file, 0, s->offset, error);
    for (int bit = 0; bit < BITS; bit++)
        s->text[bit] = sum >> bit & 1 ? '\t' : ' ';
    s->text[BITS] = '\n';
    return ok;
}

bool vf_sign(vf_file *draft, vf_file_format format, vf_error *error) {
    vf_file_measure(draft);
    signature s = {draft->bytes};
    if (format == VF_FORMAT_JSON)
        return compute_blank_line(draft, &s, error) && vf_file_append(draft, s.text, error);
    s.offset = find_in_head(draft, formats[format].signature, error);
    assert(s.offset || error->status != VF_OK);
    return s.offset && compute_digits(draft, &s, error) &&
           vf_file_write(draft, s.offset, s.text, DIGITS, error);
}

static bool bears(const vf_file *file, const signature *s, vf_error *error) {
    char found[sizeof s->text] = "";
    return vf_file_read(file, s->offset, found, (int64_t)strlen(s->text), error) &&
           strcmp(found, s->text) == 0;
}

static vf_provenance judge(const vf_file *file, vf_file_format format, vf_error *error) {
    if (format == VF_FORMAT_JSON) {
        signature s = {vf_max(file->bytes - BITS - 1, 0)};
        return compute_blank_line(file, &s, error) && bears(file, &s, error) ? VF_OURS : VF_FOREIGN;
    }
    signature s = {find_in_head(file, formats[format].signature, error)};
    if (!s.offset)
        return find_in_head(file, formats[format].old_mark, error) ? VF_OURS : VF_FOREIGN;
    return compute_digits(file, &s, error) && bears(file, &s, error) ? VF_OURS : VF_EDITED;
}

vf_provenance vf_provenance_of(const char *path, vf_file_format format) {
    vf_error ignored = {0};
    vf_file file;
    vf_provenance provenance =
        vf_file_open(&file, path, &ignored) ? judge(&file, format, &ignored) : VF_FOREIGN;
    vf_file_close(&file);
    return provenance;
}
