#include "formats/npy.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "formats/signature.h"

#include <ctype.h>

#define MAGIC "\x93NUMPY"
#define BEFORE_NOTE "} # "

enum { MAGIC_BYTES = sizeof MAGIC - 1, LARGEST_HEADER_BYTES = 4095 };

bool vf_is_npy(const char *path) {
    vf_error ignored = {0};
    vf_file file;
    char magic[MAGIC_BYTES];
    bool is = vf_file_open(&file, path, &ignored) &&
              vf_file_read(&file, 0, magic, sizeof magic, &ignored) &&
              memcmp(magic, MAGIC, sizeof magic) == 0;
    vf_file_close(&file);
    return is;
}

static bool refuse(const vf_npy *npy, const char *cause, vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s %s. Save a float32 matrix with numpy.save, or copy the file again.",
                   npy->file.path, cause);
}

// The header is a Python dictionary. Returns the text of a key's value, or "".
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_shape(vf_npy *npy, const char *text) {
    if (*text++ != '(')
        return false;
    int rank = 0;
    for (npy->rows = npy->columns = 1; isdigit((unsigned char)*text); rank++) {
        if (npy->rows != 1)
            return false;
        char *end = NULL;
        npy->rows = npy->columns;
        npy->columns = strtoll(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    npy->rank = rank;
    return *text == ')' && rank >= 2;
}

static void parse_note(vf_npy *npy, const char *header) {
    const char *note = value_of(header, BEFORE_NOTE);
    int length = (int)strcspn(note, ";\n");
    while (length && note[length - 1] == ' ')
        length--;
    snprintf(npy->note.text, sizeof npy->note.text, "%.*s", length, note);
}

static bool parse_header(vf_npy *npy, const char *header, vf_error *error) {
    const char *type = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    npy->type = vf_starts_with(type, "<f4")   ? VF_FILE_F32
                : vf_starts_with(type, "<f8") ? VF_FILE_F64
                : vf_starts_with(type, "<f2") ? VF_FILE_F16
                                              : VF_FILE_OTHER;
    parse_note(npy, header);
    if (vf_starts_with(type, "|O"))
        return refuse(npy, "holds pickled objects, not floating-point numbers", error);
    if (npy->type == VF_FILE_OTHER)
        return refuse(npy, "does not hold little-endian floating-point numbers", error);
    npy->by_column = vf_starts_with(order, "True");
    if (!npy->by_column && !vf_starts_with(order, "False"))
        return refuse(npy, "has a malformed header", error);
    if (!parse_shape(npy, value_of(header, "shape")))
        return refuse(npy, "does not hold one matrix", error);
    if (npy->rows == 0 || npy->columns == 0)
        return refuse(npy, "is empty", error);
    int64_t numbers = (npy->file.bytes - npy->data_start) / vf_file_type_bytes(npy->type);
    return npy->rows <= numbers / npy->columns || refuse(npy, "is cut short", error);
}

bool vf_npy_open(vf_npy *npy, const char *path, vf_error *error) {
    *npy = (vf_npy){0};
    unsigned char start[MAGIC_BYTES + 6];
    if (!vf_file_open(&npy->file, path, error) ||
        !vf_file_read(&npy->file, 0, start, sizeof start, error))
        return false;
    size_t length_bytes = start[MAGIC_BYTES] == 1 ? 2 : 4; // by the format's version
    uint32_t bytes = 0;
    memcpy(&bytes, start + MAGIC_BYTES + 2, length_bytes);
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0 || bytes > LARGEST_HEADER_BYTES)
        return refuse(npy, "has a malformed header", error);
    char header[LARGEST_HEADER_BYTES + 1] = "";
    npy->data_start = MAGIC_BYTES + 2 + (int64_t)length_bytes + bytes;
    return vf_file_read(&npy->file, npy->data_start - bytes, header, bytes, error) &&
           parse_header(npy, header, error);
}

bool vf_npy_read(const vf_npy *npy, int64_t first, int64_t count, float *values, vf_error *error) {
    return vf_floats_read(&npy->file, npy->data_start + first * vf_file_type_bytes(npy->type),
                          npy->type, count, values, error);
}

bool vf_npy_compute_stats(const vf_npy *npy, vf_npy_stats *stats, vf_error *error) {
    enum { BLOCK = 4096 };
    float values[BLOCK];
    vf_npy_stats s = {INFINITY, -INFINITY};
    for (int64_t done = 0, all = npy->rows * npy->columns; done < all; done += BLOCK) {
        int64_t count = vf_min(BLOCK, all - done);
        if (!vf_npy_read(npy, done, count, values, error))
            return false;
        if (!vf_all_finite(values, count))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s holds NaN or infinity. Check the program that made it.",
                           npy->file.path);
        for (int64_t i = 0; i < count; i++) {
            uint32_t bits = 0;
            memcpy(&bits, &values[i], sizeof bits);
            s.checksum += bits;
            s.min = values[i] < s.min ? values[i] : s.min;
            s.max = values[i] > s.max ? values[i] : s.max;
        }
    }
    *stats = s;
    return true;
}

bool vf_npy_create(vf_npy *npy, const char *path, int64_t rows, int64_t columns, vf_npy_note note,
                   vf_error *error) {
    enum { START_BYTES = MAGIC_BYTES + 4, ALIGNMENT = 64 };
    char header[sizeof note.text + 256] = MAGIC "\x01";
    int end =
        START_BYTES + snprintf(header + START_BYTES, sizeof header - START_BYTES,
                               "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64
                               ", %" PRId64 "), " BEFORE_NOTE "%s" VF_NPY_SIGNATURE VF_UNSIGNED,
                               rows, columns, note.text);
    *npy = (vf_npy){
        .type = VF_FILE_F32, rows, columns, false, vf_round_up(end + 1, ALIGNMENT), 2, note};
    memset(header + end, ' ', (size_t)(npy->data_start - end));
    header[npy->data_start - 1] = '\n';
    memcpy(header + MAGIC_BYTES + 2, &(uint16_t){npy->data_start - START_BYTES}, sizeof(uint16_t));
    return vf_file_create(&npy->file, path, error) &&
           vf_file_write(&npy->file, 0, header, npy->data_start, error);
}

bool vf_npy_write(vf_npy *npy, int64_t first, int64_t count, const float *values, vf_error *error) {
    int64_t size = sizeof *values;
    return vf_file_write(&npy->file, npy->data_start + first * size, values, count * size, error);
}

bool vf_npy_commit(vf_npy *npy, vf_error *error) {
    return vf_sign(&npy->file, VF_FORMAT_NPY, error) && vf_file_commit(&npy->file, error);
}
