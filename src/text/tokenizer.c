#include "text/tokenizer.h"

#include "base/numbers.h"
#include "formats/json.h"
#include "os/file.h"
#include "text/characters.h"

#include <utf8proc.h>

#define SPACE_TOKEN "[SPACE]"

enum { GROWTH_WHEN_PARSED = 32 };

static bool refuse(const char *path, const char *cause, vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s is no tokenizer that this model can use: %s. Give one like the "
                   "tokenizer.json of its original.",
                   path, cause);
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool is_set(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) && !is_text(value, "");
}

static bool has_splitter(const json_t *file, const char *type) {
    return is_text(json_object_get(json_object_get(file, "pre_tokenizer"), "type"), type);
}

static bool is_plain(const json_t *file, const char *path, vf_error *error) {
    const json_t *model = json_object_get(file, "model");
    if (!json_is_object(json_object_get(model, "vocab")) ||
        !json_is_array(json_object_get(model, "merges")))
        return refuse(path, "it lacks model.vocab or model.merges", error);
    if (is_set(file, "pre_tokenizer") && !has_splitter(file, "Whitespace") &&
        !has_splitter(file, "WhitespaceSplit"))
        return refuse(path, "its pre_tokenizer is not Whitespace, WhitespaceSplit or null", error);
    return !(is_set(file, "normalizer") || is_set(model, "continuing_subword_prefix") ||
             is_set(model, "end_of_word_suffix")) ||
           refuse(path, "it has a normalizer, or marks the parts of words", error);
}

// A token that the vocabulary lacks joins it.
static bool read_added(vf_tokenizer *t, const json_t *added, json_t *vocabulary, const char *path,
                       vf_error *error) {
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        const char *name = json_string_value(json_object_get(token, "content"));
        json_t *id = json_object_get(token, "id");
        if (!name || !json_is_integer(id))
            return refuse(path, "one of its added_tokens lacks its content or its id", error);
        if (!json_object_get(vocabulary, name) &&
            !vf_json_put(vocabulary, name, json_incref(id), error))
            return false;
        if (!VF_PUSH(t->added, error, (int)json_integer_value(json_object_get(vocabulary, name))))
            return false;
    }
    return true;
}

// The largest id + 1, or 0 if one is out of range.
static int count_ids(json_t *vocabulary) {
    const char *name = NULL;
    json_t *value = NULL;
    int count = 0;
    json_object_foreach(vocabulary, name, value) {
        json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || id >= VF_MAX_SYMBOLS)
            return 0;
        count = (int)vf_max(count, id + 1);
    }
    return count;
}

static bool read_vocabulary(json_t *vocabulary, const char *path, vf_symbols *symbols,
                            vf_error *error) {
    int count = count_ids(vocabulary);
    const char **names = vf_alloc(count, sizeof *names, error), *name = NULL;
    vf_phrase *gaps = vf_alloc(count, sizeof *gaps, error);
    bool ok = names && gaps && count >= 2;
    json_t *value = NULL;
    json_object_foreach(vocabulary, name, value) {
        ok = ok && *name && !names[json_integer_value(value)];
        if (ok)
            names[json_integer_value(value)] = name;
    }
    for (int id = 0; ok && id < count; id++) {
        snprintf(gaps[id].text, sizeof gaps[id].text, "[GAP %d]", id);
        names[id] = names[id] ? names[id] : gaps[id].text;
    }
    ok = ok ? vf_symbols_take(symbols, &(vf_text_settings){.symbols = names, .symbol_count = count},
                              error)
            : refuse(path, "its ids are not all different and from 0 to 29,999", error);
    VF_FREE_ALL(names, gaps);
    return ok;
}

static int id_in(const json_t *vocabulary, const char *name, size_t bytes) {
    const json_t *id = json_object_getn(vocabulary, name, bytes);
    return id ? (int)json_integer_value(id) : VF_NO_SYMBOL;
}

// Older files write a pair as "a b", and newer ones as ["a", "b"].
static vf_merge merge_of(const json_t *pair, const json_t *vocabulary, vf_error *error) {
    const char *left = json_string_value(json_is_array(pair) ? json_array_get(pair, 0) : pair);
    const char *space = left && json_is_string(pair) ? strchr(left, ' ') : NULL;
    const char *right = space ? space + 1 : json_string_value(json_array_get(pair, 1));
    if (!left || !right)
        return (vf_merge){.joined = VF_NO_SYMBOL};
    size_t left_bytes = space ? (size_t)(space - left) : strlen(left);
    char *joined = vf_format(error, "%.*s%s", (int)left_bytes, left, right);
    vf_merge merge = {id_in(vocabulary, left, left_bytes), id_in(vocabulary, right, strlen(right)),
                      joined ? id_in(vocabulary, joined, strlen(joined)) : VF_NO_SYMBOL};
    vf_free(joined);
    return merge;
}

static int by_ids(const void *first, const void *second) {
    const vf_merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

static int by_ids_and_rank(const void *first, const void *second) {
    const vf_merge *a = first, *b = second;
    return by_ids(a, b) ? by_ids(a, b) : a->rank - b->rank;
}

// Of a pair that is listed several times, the last place counts.
static void sort_merges(vf_tokenizer *t) {
    vf_merge *merges = t->merges.items;
    int kept = 0;
    if (t->merges.count)
        qsort(merges, (size_t)t->merges.count, sizeof *merges, by_ids_and_rank);
    for (int i = 0; i < t->merges.count; i++)
        if (i + 1 == t->merges.count || by_ids(merges + i, merges + i + 1))
            merges[kept++] = merges[i];
    t->merges.count = kept;
}

static bool read_merges(vf_tokenizer *t, const json_t *pairs, const json_t *vocabulary,
                        const char *path, vf_error *error) {
    for (int rank = 0; rank < (int)json_array_size(pairs); rank++) {
        vf_merge merge = merge_of(json_array_get(pairs, (size_t)rank), vocabulary, error);
        merge.rank = rank;
        if (merge.left < 0 || merge.right < 0 || merge.joined < 0)
            return refuse(path, "a merge is of tokens that its vocab lacks", error);
        if (!VF_PUSH(t->merges, error, merge))
            return false;
    }
    sort_merges(t);
    t->space = id_in(vocabulary, SPACE_TOKEN, strlen(SPACE_TOKEN));
    return t->space >= 0 || refuse(path, "it has no token " SPACE_TOKEN, error);
}

bool vf_tokenizer_read(vf_tokenizer *t, const char *path, bool takes_added, vf_symbols *symbols,
                       vf_error *error) {
    *t = (vf_tokenizer){.reading_bytes = GROWTH_WHEN_PARSED * vf_stamp_of(path).bytes};
    json_t *file = vf_json_read(path, error), *model = json_object_get(file, "model");
    json_t *vocabulary = json_object_get(model, "vocab");
    const json_t *added = takes_added ? json_object_get(file, "added_tokens") : NULL;
    t->splits_at_marks = has_splitter(file, "Whitespace");
    bool ok = file && is_plain(file, path, error) &&
              read_added(t, added, vocabulary, path, error) &&
              read_vocabulary(vocabulary, path, symbols, error) &&
              read_merges(t, json_object_get(model, "merges"), vocabulary, path, error);
    const char *unknown = json_string_value(json_object_get(model, "unk_token"));
    t->unknown = ok && unknown ? id_in(vocabulary, unknown, strlen(unknown)) : VF_NO_SYMBOL;
    json_decref(file);
    return ok;
}

void vf_tokenizer_free(vf_tokenizer *t) {
    VF_FREE_ALL(t->merges.items, t->added.items);
    *t = (vf_tokenizer){0};
}

// Joins the pair that ranks first, and the leftmost of equals, until none is left.
static void join_from(const vf_tokenizer *t, vf_encoded_text *encoded, int first) {
    int *ids = encoded->ids.items;
    while (t->merges.count) {
        const vf_merge *best = NULL;
        int place = 0;
        for (int i = first; i + 1 < encoded->ids.count; i++) {
            const vf_merge *merge = bsearch(&(vf_merge){ids[i], ids[i + 1]}, t->merges.items,
                                            (size_t)t->merges.count, sizeof *merge, by_ids);
            if (merge && (!best || merge->rank < best->rank)) {
                best = merge;
                place = i;
            }
        }
        if (!best)
            return;
        ids[place] = best->joined;
        encoded->ids.count--;
        memmove(ids + place + 1, ids + place + 2,
                (size_t)(encoded->ids.count - place - 1) * sizeof *ids);
    }
}

// Unicode's \w, which is not Python's.
static bool is_word_character(int letter) {
    enum { NON_JOINER = 0x200C, JOINER };
    utf8proc_category_t category = utf8proc_category(letter);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || letter == NON_JOINER || letter == JOINER;
}

// The longest that begins the text, or VF_NO_SYMBOL.
static int added_token_at(const vf_tokenizer *t, const vf_symbols *symbols, const char *text) {
    int found = VF_NO_SYMBOL;
    size_t longest = 0;
    for (int i = 0; i < t->added.count; i++) {
        const char *name = symbols->names.items[t->added.items[i]];
        if (*name == *text && strlen(name) > longest && vf_starts_with(text, name) &&
            !strchr(name, ' ')) {
            found = t->added.items[i];
            longest = strlen(name);
        }
    }
    return found;
}

// Adds the token that is no part of a word, if one begins the text. Returns its end, or null.
static const char *add_whole_token(const vf_tokenizer *t, const vf_symbol_encoder *encoder,
                                   const char *text, int *run) {
    bool is_space = vf_is_white_space(vf_utf8_at(text));
    int id = is_space ? t->space : added_token_at(t, encoder->symbols, text);
    if (id < (is_space ? 0 : encoder->reserved))
        return NULL;
    const char *name = is_space ? " " : encoder->symbols->names.items[id];
    join_from(t, encoder->encoded, *run);
    vf_put_string((vf_string_builder){&encoder->encoded->shown, encoder->error}, name);
    VF_PUSH(encoder->encoded->ids, encoder->error, id);
    *run = encoder->encoded->ids.count;
    if (is_space)
        vf_utf8_next(&text);
    return is_space ? text : text + strlen(name);
}

void vf_tokenize(const vf_tokenizer *t, const vf_symbol_encoder *encoder, const char *text,
                 bool marks_unknown) {
    // Joining takes quadratic time, and no text that a model admits has a word so long.
    enum { LONGEST_RUN = 1024 };
    vf_encoded_text *encoded = encoder->encoded;
    int run = encoded->ids.count;
    bool was_word = false;
    for (const char *end = NULL; *text; text = end) {
        if ((end = add_whole_token(t, encoder, text, &run)))
            continue;
        end = text;
        int letter = vf_utf8_next(&end);
        bool is_word = !t->splits_at_marks || is_word_character(letter);
        bool is_known =
            vf_character_id(encoder->symbols, letter, false, encoder->error) != VF_NO_SYMBOL;
        if (is_word != was_word || !is_known || encoded->ids.count - run >= LONGEST_RUN) {
            join_from(t, encoded, run);
            run = encoded->ids.count;
        }
        was_word = is_word;
        vf_encode_characters(encoder, text, end);
        if (!is_known && marks_unknown && t->unknown != VF_NO_SYMBOL)
            VF_PUSH(encoded->ids, encoder->error, t->unknown);
        run = is_known ? run : encoded->ids.count;
    }
    join_from(t, encoded, run);
}

static int plainer(int letter) {
    return vf_is_among(letter, "{[")   ? '('
           : vf_is_among(letter, "}]") ? ')'
           : vf_is_among(letter, "`ʼ") ? '\''
           : vf_is_among(letter, "—")  ? '-'
                                       : letter;
}

void vf_write_plain_marks(vf_string_builder out, const char *text) {
    for (int letter = 0; (letter = vf_utf8_next(&text));)
        if (letter != '"')
            vf_put_char(out, plainer(letter));
}
