// Walks both texts while their words agree, and after a difference takes the nearest few words that
// agree again. A phrase that each text has exactly once overrules that, however far away it is.
#include "prepare/split/split.h"

#include "base/random.h"
#include "base/unicode.h"
#include "prepare/split/tokens.h"

#include <utf8proc.h>

enum {
    NEARBY_WORDS = 40,  // of the transcript, that may be passed over
    SLIP_WORDS = 2,     // up to this many, one word that agrees is enough
    AGREEING_WORDS = 3, // otherwise
    PHRASE_WORDS = 4,
    NONE = -1,
};

typedef struct {
    vf_words bytes;
    uint64_t hash; // of its letters and digits, in lower case
    int twin;      // the word that begins the same unique phrase in the other text
    int match;     // the same word in the other text
} word;

typedef VF_LIST(word) word_list;

static uint64_t hash_of(const char *text, vf_words bytes) {
    uint64_t hash = 0;
    for (const char *at = text + bytes.first; at < text + bytes.end;) {
        int character = vf_utf8_next(&at);
        if (vf_is_letter_or_digit(character))
            hash = vf_random(hash, (uint64_t)utf8proc_tolower(utf8proc_toupper(character)));
    }
    return hash;
}

static bool add_words(word_list *words, const char *text, vf_words bytes, vf_error *error) {
    vf_tokens tokens = {0};
    bool ok = vf_tokens_find(text, bytes, &tokens, error);
    for (int i = 0; ok && i < tokens.count; i++) {
        vf_words token = tokens.items[i].words;
        ok = VF_PUSH(*words, error, (word){token, hash_of(text, token), NONE, NONE});
    }
    vf_free(tokens.items);
    return ok;
}

typedef struct {
    uint64_t hash;
    int first; // counting the subtitles' words, then the transcript's
} phrase;

static int compare_phrases(const void *left, const void *right) {
    const phrase *a = left, *b = right;
    return a->hash != b->hash ? (a->hash > b->hash ? 1 : -1) : a->first - b->first;
}

static void list_phrases(const word_list *words, int first, phrase *phrases) {
    for (int i = 0; i < words->count; i++) {
        phrases[first + i].first = first + i;
        for (int k = i; k < vf_min(i + PHRASE_WORDS, words->count); k++)
            phrases[first + i].hash = vf_random(phrases[first + i].hash, words->items[k].hash);
    }
}

static bool find_twins(word_list *cued, const word_list *written, vf_error *error) {
    int count = cued->count + written->count;
    phrase *phrases = vf_alloc(count, sizeof *phrases, error);
    if (!phrases)
        return false;
    list_phrases(cued, 0, phrases);
    list_phrases(written, cued->count, phrases);
    qsort(phrases, (size_t)count, sizeof *phrases, compare_phrases);
    for (int i = 0, end = 0; i < count; i = end) {
        while (end < count && phrases[end].hash == phrases[i].hash)
            end++;
        if (end - i == 2 && phrases[i].first < cued->count && phrases[i + 1].first >= cued->count)
            cued->items[phrases[i].first].twin = phrases[i + 1].first - cued->count;
    }
    vf_free(phrases);
    return true;
}

static bool agree(const word_list *cued, int i, const word_list *written, int j, int count) {
    if (i + count > cued->count || j + count > written->count)
        return false;
    for (int k = 0; k < count; k++)
        if (cued->items[i + k].hash != written->items[j + k].hash)
            return false;
    return true;
}

// Matches a word with the first that agrees from word `j` on, if one is near.
static void match_nearby(word_list *cued, int i, const word_list *written, int j) {
    for (int passed = 0; passed <= NEARBY_WORDS; passed++, j++)
        if (agree(cued, i, written, j, passed <= SLIP_WORDS ? 1 : AGREEING_WORDS)) {
            cued->items[i].match = j;
            return;
        }
}

// Also corrects the words that lead up to the phrase.
static void match_twin(word_list *cued, int i, const word_list *written) {
    for (int j = cued->items[i].twin;
         i >= 0 && j >= 0 && cued->items[i].match != j && agree(cued, i, written, j, 1); i--, j--)
        cued->items[i].match = j;
}

static void match_words(word_list *cued, const word_list *written) {
    for (int i = 0, j = 0; i < cued->count; i++) {
        if (cued->items[i].twin != NONE)
            match_twin(cued, i, written);
        else
            match_nearby(cued, i, written, j);
        if (cued->items[i].match != NONE)
            j = cued->items[i].match + 1;
    }
}

// A cue is kept if both its ends and most of the rest are matched.
static bool is_matched(const word *first, const word *last) {
    if (first->match == NONE || last->match < first->match)
        return false;
    int matched = 0;
    for (const word *w = first; w <= last; w++)
        matched += w->match != NONE;
    return 3LL * matched >= 2 * vf_max(last - first + 1, last->match - first->match + 1);
}

static int rewrite(vf_anchor *anchors, int count, const word_list *cued, const word_list *written) {
    int kept = 0;
    for (int a = 0, first = 0, end = 0; a < count; a++, first = end) {
        while (end < cued->count && cued->items[end].bytes.end <= anchors[a].words.end)
            end++;
        if (first == end || !is_matched(&cued->items[first], &cued->items[end - 1]))
            continue;
        vf_anchor moved = anchors[a];
        moved.words = (vf_words){written->items[cued->items[first].match].bytes.first,
                                 written->items[cued->items[end - 1].match].bytes.end};
        while (kept > 0 && anchors[kept - 1].words.end > moved.words.first)
            kept--;
        anchors[kept++] = moved;
    }
    return kept;
}

int vf_anchors_transfer(const char *subtitle_text, vf_anchor *anchors, int count,
                        const char *transcript, vf_error *error) {
    word_list cued = {0}, written = {0};
    bool ok = add_words(&written, transcript, (vf_words){0, (int)strlen(transcript)}, error);
    for (int a = 0; ok && a < count; a++)
        ok = add_words(&cued, subtitle_text, anchors[a].words, error);
    int kept = 0;
    if (ok && cued.count > 0 && written.count > 0) {
        ok = find_twins(&cued, &written, error);
        match_words(&cued, &written);
        kept = rewrite(anchors, count, &cued, &written);
    }
    vf_free(cued.items);
    vf_free(written.items);
    return ok ? kept : -1;
}
