#include "formats/html.h"

#include "base/numbers.h"
#include "base/unicode.h"

static void write_plainly(vf_writer *page, const char *text) {
    vf_write(page, text, (int64_t)strlen(text));
}

static void write_number(vf_writer *page, const char *before, int64_t number, const char *after) {
    char text[32];
    vf_write(page, text, snprintf(text, sizeof text, "%s%" PRId64 "%s", before, number, after));
}

static void write_text(vf_writer *page, const char *text) {
    char start[VF_MESSAGE_BYTES + sizeof "1234"];
    const char *end = text;
    while (*end && end - text < VF_MESSAGE_BYTES)
        vf_utf8_next(&end);
    snprintf(start, sizeof start, "%.*s", (int)(end - text), text);
    vf_buffer valid = {0};
    bool ok = vf_add_escaped(&valid, start, page->error);
    for (int i = 0; ok && i < valid.count; i++) {
        if (strchr("<>&\"'", valid.items[i]))
            write_number(page, "&#", valid.items[i], ";");
        else
            vf_write(page, valid.items + i, 1);
    }
    write_plainly(page, *end ? "&hellip;" : "");
    vf_free(valid.items);
}

void vf_html(vf_writer *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark = NULL; (mark = strchr(format, '%')); format = mark + 1) {
        vf_write(page, format, mark - format);
        size_t longs = strspn(++mark, "l");
        mark += longs;
        if (*mark == 's')
            write_text(page, va_arg(arguments, const char *));
        else if (*mark == 'd')
            write_number(page, "", longs ? va_arg(arguments, int64_t) : va_arg(arguments, int), "");
        else
            vf_write(page, mark, 1);
    }
    va_end(arguments);
    write_plainly(page, format);
}

static void write_base64(void *page, const void *data, int64_t bytes) {
    static const char digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    enum { PADDING = 64 };
    char line[1024];
    int length = 0;
    for (const unsigned char *in = data; bytes > 0; in += 3, bytes -= 3) {
        int bits = in[0] << 16 | (bytes > 1 ? in[1] << 8 : 0) | (bytes > 2 ? in[2] : 0);
        for (int i = 0; i < 4; i++)
            line[length++] = digits[i <= bytes ? bits >> (18 - 6 * i) & 63 : PADDING];
        if (length == VF_COUNT(line) || bytes <= 3) {
            vf_write(page, line, length);
            length = 0;
        }
    }
}

void vf_html_file(vf_writer *page, const char *type, const vf_file *file) {
    vf_html(page, "data:%s;base64,", type);
    vf_read_blocks(file, write_base64, page, page->error);
}
