#include "text/context.h"

#include "base/strings.h"
#include "text/characters.h"

// Words that are neither names nor things to count.
#define SMALL_WORDS                                                                               \
    "a about across after all along also always an and are as at be because before besides "      \
    "between both but by did does during each for from had has have he her here his how however " \
    "i if in into is it its less many my near no nor not now of off on onwards or our over past " \
    "perhaps plus she since so some sometimes still than that the their then there these they "   \
    "this those thus to too towards unless until up us versus was we were what when where "       \
    "whereas which while who why will with would yes yet you your"
#define VERBS "becomes begins brings comes ends feels gives looks makes marks remains seems shows"
#define ODD_PLURALS "people men women children sheep cattle deer fish feet teeth geese mice staff"
#define MEASURES "km kg cm mm ft lb oz mph percent per"
#define MONTHS \
    "january february march april may june july august september october november december"
#define BEFORE_YEARS                                                                             \
    "in since until till during before after circa year ad early late mid spring summer autumn " \
    "winter " MONTHS
#define BEFORE_LABELS "by from room page flight route number the his her its our their my"
#define BEFORE_COUNTS                                                                             \
    "about almost approximately counted equals exactly minus nearly only over plus roughly some " \
    "than times total"

enum { LONGEST_WORD = 40 }; // so that looking around takes constant time

// A run of ASCII letters and digits; empty if the neighbour is anything else.
typedef struct {
    const char *from, *to;
} word;

static word word_before(const char *start, const char *at) {
    while (at > start && at[-1] == ' ')
        at--;
    word w = {at, at};
    while (w.from > start && w.to - w.from < LONGEST_WORD && vf_is_ascii_alphanumeric(w.from[-1]))
        w.from--;
    return w;
}

static word word_after(const char *at) {
    at += *at == ' ';
    word w = {at, at};
    while (w.to - w.from < LONGEST_WORD && vf_is_ascii_alphanumeric(*w.to))
        w.to++;
    return w;
}

static bool is_empty(word w) {
    return w.from == w.to;
}

static bool is_among(word w, const char *words) {
    return vf_is_among_words(w.from, w.to, words);
}

static bool ends_in(word w, const char *ending) {
    int length = (int)strlen(ending);
    return w.to - w.from > length && vf_strncasecmp(w.to - length, ending, (size_t)length) == 0;
}

static bool is_capitalised(word w) {
    return !is_empty(w) && vf_is_ascii_upper(*w.from);
}

static bool is_number(word w) {
    return !is_empty(w) && vf_is_digit(*w.from);
}

static bool is_ordinal(word w) {
    return is_number(w) && w.to - w.from > 2 && is_among((word){w.to - 2, w.to}, "st nd rd th");
}

static bool is_content(word w) {
    return !is_empty(w) && !is_number(w) && !is_among(w, SMALL_WORDS);
}

static bool is_name(word w) {
    return is_capitalised(w) && is_content(w);
}

static bool is_plural(word w) {
    return is_among(w, ODD_PLURALS " " MEASURES) ||
           (ends_in(w, "s") && !ends_in(w, "ss") && !ends_in(w, "us") && !ends_in(w, "is") &&
            is_content(w) && !is_among(w, VERBS));
}

bool vf_comes_after(vf_word_context piece, const char *words) {
    return is_among(word_before(piece.start, piece.from), words);
}

bool vf_comes_before(vf_word_context piece, const char *words) {
    return is_among(word_after(piece.to), words);
}

bool vf_means_count(vf_word_context s, int value) {
    word next = word_after(s.to);
    if (is_among(next, "ad bc bce ce"))
        return false;
    // Recent years are so common that only a plural right after one makes it a count.
    if (value >= 1700 && value < 2100)
        return is_plural(next) && !is_capitalised(next) &&
               !vf_comes_after(s, BEFORE_YEARS " " BEFORE_LABELS " s");
    bool is_dated = vf_comes_after(s, BEFORE_YEARS);
    if (is_plural(next))
        return !is_dated || (!is_capitalised(next) && (value < 1066 || value >= 2100));
    return !is_dated && (vf_comes_after(s, BEFORE_COUNTS) ||
                         (is_content(next) && is_plural(word_after(next.to))) ||
                         (value >= 2100 && !vf_comes_after(s, BEFORE_LABELS)));
}

static bool precedes_name(vf_word_context s) {
    word next = word_after(s.to);
    return is_name(next) || (s.is_continued && !*next.from);
}

static bool follows_road_name(vf_word_context s) {
    word last = word_before(s.start, s.from);
    if (is_ordinal(last) || !is_name(last))
        return is_ordinal(last);
    if (!precedes_name(s))
        return true;
    // A name on each side: only an address makes the second the start of a sentence.
    word lead = word_before(s.start, last.from);
    if (is_name(lead))
        lead = word_before(s.start, lead.from);
    return (is_number(lead) || is_among(lead, "on onto down along")) && !ends_in(last, "day") &&
           !is_among(last, "mount port fort lake " MONTHS);
}

bool vf_means_street(vf_word_context s) {
    if (follows_road_name(s))
        return true;
    // Without capitals to go by, a saint follows a small word and has a name.
    return !precedes_name(s) &&
           (!is_content(word_after(s.to)) || is_content(word_before(s.start, s.from)));
}

bool vf_means_drive(vf_word_context s) {
    // Any word has a capital at the start of a sentence, and Dr. Who is a doctor.
    word last = word_before(s.start, s.from);
    bool opens_sentence = is_empty(word_before(s.start, last.from));
    return follows_road_name(s) && !(opens_sentence && is_capitalised(word_after(s.to)));
}

bool vf_means_feet(vf_word_context s) {
    const char *from = s.from - (s.from > s.start && s.from[-1] == '-');
    word last = word_before(s.start, from);
    if (is_number(last))
        return !(precedes_name(s) && vf_is_ascii_upper(*s.from));
    // Without capitals to go by, a fort opens the text or follows a small word, and has a name.
    bool may_be_fort = from == s.start || is_among(last, SMALL_WORDS);
    return !precedes_name(s) && !(may_be_fort && is_content(word_after(s.to)));
}

bool vf_closes_sentence(vf_word_context s, bool may_lead) {
    const char *rest = s.to + strspn(s.to, "\"')]");
    rest += *rest == ' ';
    if (!*rest)
        return !s.is_continued;
    word next = word_after(rest + (*rest == '"'));
    return is_capitalised(next) && !(may_lead && (is_name(next) || *next.to == '.'));
}
