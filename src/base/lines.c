#include "base/lines.h"

#include "base/numbers.h"

#include <inttypes.h>

enum { END = -1 };

typedef enum { UTF8, UTF16_LITTLE, UTF16_BIG } encoding;

typedef struct {
    vf_file file;
    vf_error *error;
    encoding encoding;
    int64_t offset, buffered_from, buffered_to;
    unsigned char buffer[16384];
    VF_LIST(char) line;
} reader;

static int next_byte(reader *r) {
    if (r->offset >= r->buffered_to) {
        int64_t bytes = vf_min(sizeof r->buffer, r->file.bytes - r->offset);
        if (bytes <= 0 || !vf_file_read(&r->file, r->offset, r->buffer, bytes, r->error))
            return END;
        r->buffered_from = r->offset;
        r->buffered_to = r->offset + bytes;
    }
    return r->buffer[r->offset++ - r->buffered_from];
}

static int next_unit(reader *r) {
    int first = next_byte(r);
    if (r->encoding == UTF8 || first == END)
        return first;
    int second = next_byte(r);
    if (second == END)
        return END;
    return r->encoding == UTF16_LITTLE ? second << 8 | first : first << 8 | second;
}

static void read_mark(reader *r) {
    int a = next_byte(r), b = next_byte(r);
    if (a == 0xFF && b == 0xFE)
        r->encoding = UTF16_LITTLE;
    else if (a == 0xFE && b == 0xFF)
        r->encoding = UTF16_BIG;
    else if (a != 0xEF || b != 0xBB || next_byte(r) != 0xBF)
        r->offset = 0;
}

static bool append(reader *r, int unit) {
    if (r->encoding == UTF8 || unit < 0x80)
        return VF_PUSH(r->line, r->error, (char)unit);
    if (unit >= 0xD800 && unit < 0xDC00)
        unit = 0x10000 + ((unit & 0x3FF) << 10) + (next_unit(r) & 0x3FF);
    int tail = 1 + (unit >= 0x800) + (unit >= 0x10000);
    bool ok = VF_PUSH(r->line, r->error, (char)(0xFF80 >> tail | unit >> 6 * tail));
    while (ok && tail--)
        ok = VF_PUSH(r->line, r->error, (char)(0x80 | (unit >> 6 * tail & 0x3F)));
    return ok;
}

static bool visit_all(reader *r, vf_line_visitor *visit, void *context) {
    read_mark(r);
    int64_t number = 1;
    for (int unit = 0, previous = 0; unit != END; previous = unit) {
        unit = next_unit(r);
        if (unit == 0 || r->line.count > VF_LONGEST_LINE_BYTES)
            return VF_FAIL(r->error, VF_BAD_INPUT,
                           "%s, line %" PRId64 ": %s, so this is not a text file that voicefit "
                           "can read. Check the path, or save the file as UTF-8.",
                           r->file.path, number, unit ? "the line is over 1 MiB" : "a zero byte");
        if ((unit == '\n' && previous == '\r') || (unit == END && r->line.count == 0))
            continue;
        if (unit != '\n' && unit != '\r' && unit != END) {
            if (!append(r, unit))
                return false;
            continue;
        }
        if (!append(r, 0) || !visit(context, r->line.items, number++, r->error))
            return false;
        r->line.count = 0;
    }
    return r->error->status == VF_OK;
}

bool vf_lines_visit(const char *path, vf_line_visitor *visit, void *context, vf_error *error) {
    reader r = {.error = error};
    bool ok = vf_file_open(&r.file, path, error) && visit_all(&r, visit, context);
    vf_file_close(&r.file);
    vf_free(r.line.items);
    return ok;
}
