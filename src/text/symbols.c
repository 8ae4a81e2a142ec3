#include "text/symbols.h"

#include "base/unicode.h"
#include "text/characters.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define CHARACTERS "_-!'(),.:;? " LETTERS
#define ARPABET                                                                                    \
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V " \
    "W Y Z ZH "
#define REMEDY "Restore the voice's own table, or remove the key to start a new one."

// Where the name is, or belongs, among the sorted ids.
static int rank_of(const vf_symbols *s, const char *name) {
    int low = 0, high = s->sorted.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (strcmp(s->names.items[s->sorted.items[middle]], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int vf_symbol_named(const vf_symbols *s, const char *name) {
    int rank = rank_of(s, name);
    bool is_there =
        rank < s->sorted.count && strcmp(s->names.items[s->sorted.items[rank]], name) == 0;
    return is_there ? s->sorted.items[rank] : VF_NO_SYMBOL;
}

static int id_of(vf_symbols *s, const char *name, bool may_join, vf_error *error) {
    int known = vf_symbol_named(s, name), id = s->names.count;
    if (known != VF_NO_SYMBOL)
        return known;
    if (!may_join || id == VF_MAX_SYMBOLS || !VF_RESERVE(s->names, id + 1, error) ||
        !VF_RESERVE(s->sorted, id + 1, error))
        return VF_NO_SYMBOL;
    s->names.items[id] = vf_format(error, "%s", name);
    if (!s->names.items[id])
        return VF_NO_SYMBOL;
    int rank = rank_of(s, name);
    int *place = s->sorted.items + rank;
    memmove(place + 1, place, (size_t)(id - rank) * sizeof *place);
    s->names.count = s->sorted.count = id + 1;
    return *place = id;
}

int vf_character_id(vf_symbols *symbols, int letter, bool may_join, vf_error *error) {
    char name[5] = {0};
    vf_utf8_encode(name, letter);
    return id_of(symbols, name, may_join, error);
}

bool vf_may_name_phoneme(const char *from, const char *to) {
    for (const char *at = from; at < to;) {
        int letter = vf_utf8_next(&at);
        if (at - from > VF_MAX_PHONEME_BYTES || vf_is_control(letter) ||
            vf_is_among(letter, "{}\uFFFD"))
            return false;
    }
    return true;
}

int vf_phoneme_id(vf_symbols *symbols, const char *from, const char *to, bool may_join,
                  vf_error *error) {
    char name[VF_MAX_PHONEME_BYTES + 2] = "@";
    if (!vf_may_name_phoneme(from, to))
        return VF_NO_SYMBOL;
    memcpy(name + 1, from, (size_t)(to - from));
    return id_of(symbols, name, may_join, error);
}

static bool take_original(vf_symbols *s, const char *characters, bool is_whole, vf_error *error) {
    for (const char *c = characters; *c; c++)
        vf_character_id(s, *c, is_whole || !vf_is_ascii_letter(*c), error);
    for (const char *phone = ARPABET; *phone && is_whole;) {
        const char *end = strchr(phone, ' ');
        vf_phoneme_id(s, phone, end, true, error);
        for (char stress = '0'; strchr("AEIOU", *phone) && stress <= '2'; stress++)
            id_of(s, (char[]){'@', phone[0], phone[1], stress, 0}, true, error);
        phone = end + 1;
    }
    return error->status == VF_OK;
}

bool vf_symbols_take(vf_symbols *s, const vf_text_settings *settings, vf_error *error) {
    const char *const *names = settings->symbols, *section = settings->section;
    int count = settings->symbol_count;
    if (!names)
        return take_original(s, settings->characters ? settings->characters : CHARACTERS,
                             !settings->language, error);
    if (count < 1 || count > VF_MAX_SYMBOLS)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%ssymbols has %d symbols, and must have from 1 to %d. " REMEDY, section,
                       count, VF_MAX_SYMBOLS);
    for (int i = 0; i < count; i++) {
        if (!*names[i])
            return VF_FAIL(error, VF_BAD_INPUT, "%ssymbols: symbol %d is empty. " REMEDY, section,
                           i);
        int id = id_of(s, names[i], true, error);
        if (id != i) // unless memory ran out, which is then the error that sticks
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%ssymbols has \"%s\" twice, as symbols %d and %d. " REMEDY, section,
                           names[i], id, i);
    }
    return true;
}

int64_t vf_symbols_bytes(const vf_symbols *s, int more) {
    enum { NAME_BYTES = 96, ENTRY_BYTES = 32 }; // the latter while the lists move
    int64_t bytes = (int64_t)(s->names.count + more) * ENTRY_BYTES + (int64_t)more * NAME_BYTES;
    for (int i = 0; i < s->names.count; i++)
        bytes += vf_bytes_of(s->names.items[i]);
    return bytes;
}

void vf_symbols_keep(vf_symbols *s, int count) {
    int kept = 0;
    for (int i = 0; i < s->sorted.count; i++)
        if (s->sorted.items[i] < count)
            s->sorted.items[kept++] = s->sorted.items[i];
    s->sorted.count = kept;
    while (s->names.count > count)
        vf_free(s->names.items[--s->names.count]);
}

void vf_symbols_free(vf_symbols *s) {
    vf_symbols_keep(s, 0);
    vf_free(s->names.items);
    vf_free(s->sorted.items);
    *s = (vf_symbols){0};
}
