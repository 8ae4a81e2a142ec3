#include "formats/lines.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"

enum { END = -1, MAX_UTF8_BYTES_FOR_A_BYTE = 4 };

#define MARK "\xEF\xBB\xBF"

static int next_byte(vf_lines *l, vf_error *error) {
    int64_t offset = l->place.offset;
    if (offset < l->buffered_from || offset >= l->buffered_to) {
        int64_t bytes = vf_min(sizeof l->buffer, l->file.bytes - offset);
        if (bytes <= 0 || !vf_file_read(&l->file, offset, l->buffer, bytes, error))
            return END;
        l->buffered_from = offset;
        l->buffered_to = offset + bytes;
    }
    return l->buffer[l->place.offset++ - l->buffered_from];
}

static int next_unit(vf_lines *l, vf_error *error) {
    int first = next_byte(l, error), second = l->is_utf16 ? next_byte(l, error) : 0;
    if (first == END || second == END)
        return END;
    return l->big_endian ? first << 8 | second : second << 8 | first;
}

// Takes the next unit only if its bits under `mask` are `wanted`.
static int next_unit_if(vf_lines *l, int mask, int wanted, vf_error *error) {
    int64_t offset = l->place.offset;
    int unit = next_unit(l, error);
    if (unit != END && (unit & mask) == wanted)
        return unit;
    l->place.offset = offset;
    return END;
}

static bool append(vf_lines *l, int unit, vf_error *error) {
    if (!l->is_utf16)
        return VF_PUSH(l->raw, error, (char)unit);
    int low = (unit & 0xFC00) == 0xD800 ? next_unit_if(l, 0xFC00, 0xDC00, error) : END;
    char bytes[4];
    int letter = low == END ? unit : 0x10000 + ((unit & 0x3FF) << 10) + (low & 0x3FF);
    return vf_buffer_add(&l->raw, bytes, vf_utf8_encode(bytes, letter), error);
}

// Takes the rest of the line that is in the buffer, all at once.
static bool append_run(vf_lines *l, vf_error *error) {
    const unsigned char *start = l->buffer + (l->place.offset - l->buffered_from), *end = start;
    while (end < l->buffer + (l->buffered_to - l->buffered_from) && *end > '\r')
        end++;
    l->place.offset += end - start;
    return vf_buffer_add(&l->raw, start, end - start, error);
}

static bool read_raw(vf_lines *l, vf_error *error) {
    int unit = next_unit(l, error);
    if (unit == END)
        return false;
    l->place.number++;
    for (l->raw.count = 0; unit != END && unit != '\n' && unit != '\r';
         unit = next_unit(l, error)) {
        if (unit && !(append(l, unit, error) && (l->is_utf16 || append_run(l, error))))
            return false;
        if (unit == 0 || l->raw.count > VF_MAX_LINE_BYTES)
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s, line %" PRId64 ": %s, so this is not a text file that voicefit "
                           "can read. Check the path, or %s.",
                           l->file.path, l->place.number,
                           unit ? "the line is over the limit of 1 MiB" : "a zero byte",
                           unit ? "break the line" : "save the file as UTF-8");
    }
    if (unit == '\r') {
        l->has_returns = true;
        // Windows turns a CRLF that is written as text into CR CR LF.
        int64_t offset = l->place.offset;
        next_unit_if(l, 0xFFFF, '\r', error);
        if (next_unit_if(l, 0xFFFF, '\n', error) == END)
            l->place.offset = offset;
    }
    return error->status == VF_OK && vf_buffer_resize(&l->raw, l->raw.count, error);
}

static char *convert(vf_lines *l, vf_error *error) {
    size_t left = (size_t)l->raw.count, capacity = MAX_UTF8_BYTES_FOR_A_BYTE * left;
    if (!vf_buffer_resize(&l->converted, (int64_t)capacity, error))
        return NULL;
    char *from = l->raw.items, *to = l->converted.items;
    // Some converters hold a last letter back, in case an accent follows.
    bool ok = iconv(l->converter, &from, &left, &to, &capacity) != (size_t)-1 &&
              iconv(l->converter, NULL, NULL, &to, &capacity) != (size_t)-1;
    *to = 0;
    return ok ? l->converted.items : NULL;
}

char *vf_lines_next(vf_lines *l, vf_error *error) {
    if (!read_raw(l, error))
        return NULL;
    char *line = l->is_code_page ? convert(l, error) : l->raw.items;
    if (line && vf_is_utf8(line)) {
        // Not only on the first line: files that were joined keep their marks.
        bool is_marked = strncmp(line, MARK, strlen(MARK)) == 0;
        l->has_mark |= is_marked && !l->is_utf16;
        return is_marked ? line + strlen(MARK) : line;
    }
    l->is_misencoded = true;
    vf_error_set(error, VF_BAD_INPUT,
                 "%s, line %" PRId64 ": the text is not valid %s. Save the file as UTF-8%s.",
                 l->file.path, l->place.number,
                 l->is_utf16       ? "UTF-16"
                 : l->is_code_page ? l->encoding
                                   : "UTF-8",
                 l->encoding ? ", or name its encoding, as in --encoding windows-1252" : "");
    return NULL;
}

// Takes Python's spellings too, such as latin-1 and shift_jis.
static bool open_converter(iconv_t *converter, const char *name) {
    char spellings[3][64] = {0};
    if (strlen(name) >= sizeof *spellings || strchr(name, '/')) // as in //IGNORE, which loses text
        return false;
    for (int i = 0, bare = 0; name[i]; i++) {
        spellings[0][i] = name[i];
        spellings[1][i] = name[i] == '_' ? '-' : name[i];
        if (spellings[1][i] != '-')
            spellings[2][bare++] = name[i];
    }
    for (int i = 0; i < VF_COUNT(spellings) && *spellings[i]; i++) {
        *converter = iconv_open("UTF-8", spellings[i]);
        if ((intptr_t)*converter != -1)
            return true;
    }
    return false;
}

static bool names_utf(const char *encoding, const char *bits) {
    return encoding && vf_strncasecmp(encoding, "utf", 3) == 0 &&
           strncmp(encoding + 3 + strspn(encoding + 3, "-_"), bits, strlen(bits)) == 0;
}

bool vf_is_encoding(const char *name) {
    iconv_t converter = NULL;
    return names_utf(name, "8") || (open_converter(&converter, name) && !iconv_close(converter));
}

// One dataset may mix encodings, and a code page is all but never valid UTF-8 by chance.
static bool is_plainly_utf8(vf_lines *l) {
    bool valid = true, beyond_ascii = false;
    for (vf_error ignored = {0}; valid && read_raw(l, &ignored);) {
        valid = vf_is_utf8(l->raw.items);
        for (int i = 0; i < l->raw.count; i++)
            beyond_ascii |= l->raw.items[i] & 0x80;
    }
    l->place = (vf_line_place){0};
    return valid && beyond_ascii;
}

bool vf_lines_open(vf_lines *l, const char *path, const char *encoding, vf_error *error) {
    *l = (vf_lines){.encoding = encoding};
    if (!vf_file_open(&l->file, path, error))
        return false;
    int b[4];
    for (int i = 0; i < VF_COUNT(b); i++)
        b[i] = next_byte(l, error);
    l->place.offset = 0;
    // Without a mark, UTF-16 shows in the zero half of each ASCII letter.
    l->big_endian = (b[0] == 0xFE && b[1] == 0xFF) || (!b[0] && b[1] > 0 && !b[2] && b[3] > 0);
    l->is_utf16 =
        l->big_endian || (b[0] == 0xFF && b[1] == 0xFE) || (b[0] > 0 && !b[1] && b[2] > 0 && !b[3]);
    if (!l->is_utf16 && names_utf(encoding, "16")) {
        l->is_utf16 = true;
        l->big_endian = vf_strcasestr(encoding, "be") != NULL;
    }
    l->is_code_page = encoding && !l->is_utf16 && !names_utf(encoding, "8") &&
                      !is_plainly_utf8(l) && open_converter(&l->converter, encoding);
    return error->status == VF_OK;
}

void vf_lines_close(vf_lines *l) {
    if (l->is_code_page)
        iconv_close(l->converter);
    vf_file_close(&l->file);
    vf_free(l->raw.items);
    vf_free(l->converted.items);
    *l = (vf_lines){0};
}
