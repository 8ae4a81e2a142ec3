#include "text/clause_ending.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"
#include "text/characters.h"

// The marks at which eSpeak NG ends a clause. Piper keeps only those that need a space after them.
static const struct {
    const char *marks;
    vf_clause_ending ending;
} kinds[] = {
    {".\u06D4\u0701\u0704።᙮᠃᠉꓿꘎꛳︒﹒｡", {".", true}},
    {"?\u037E\u061F\u0709፧᥅⁇꘏꛷︖﹖", {"?", true}},
    {"!\u0703\u07F9᥄‼︕﹗", {"!", true}},
    {",՝\u060C\u0702\u07F8༔፣᠂᠈꓾꘍꛵︐︑﹐﹑､", {", "}},
    {":\u0706\u0707፥፦᠄꛴︓﹕", {": "}},
    {";\u0387\u061B\u0708፤–—⁏⸺⸻꛶︔︱︲﹔", {"; "}},
    {"¡¿᠁…、︙，：；", {""}},
    {"։\u0700।॥෴།༎჻፨\u2029。！．？", {"", true}},
};

static const vf_clause_ending *ending_for(int mark) {
    for (int i = 0; i < VF_COUNT(kinds); i++)
        if (vf_is_among(mark, kinds[i].marks))
            return &kinds[i].ending;
    return NULL;
}

bool vf_may_end_clause(int letter) {
    return ending_for(letter) != NULL;
}

vf_clause_ending vf_ending_of_clause(const char *from, const char *to) {
    const char *run = NULL; // the first of the marks at the end so far, if a word came before
    int line_ends = 0;
    bool is_spaced = false, has_word = false;
    for (const char *at = from, *next = from; at < to; at = next) {
        int letter = vf_utf8_next(&next);
        bool is_mark = vf_may_end_clause(letter);
        if (!is_mark && vf_is_white_space(letter)) {
            line_ends += letter == '\n';
            is_spaced = true;
            continue;
        }
        has_word |= vf_is_letter_or_digit(letter);
        run = !is_mark || !has_word ? NULL : run && !is_spaced ? run : at;
        line_ends = 0;
        is_spaced = false;
    }
    if (line_ends > 1)
        return (vf_clause_ending){"", true};
    if (!run || (to - run >= 3 && vf_starts_with(run, "...")))
        return (vf_clause_ending){""};
    return *ending_for(vf_utf8_at(run));
}
