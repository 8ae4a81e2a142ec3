#include "text/languages/codes.h"

#include "base/numbers.h"
#include "text/language_id.h"

enum { LANGUAGES = 14 };

static const vf_language *const languages[LANGUAGES] = {
    &vf_arabic,    &vf_czech,   &vf_german, &vf_english, &vf_spanish,    &vf_french,  &vf_hindi,
    &vf_hungarian, &vf_italian, &vf_dutch,  &vf_polish,  &vf_portuguese, &vf_russian, &vf_turkish};

static const struct {
    const char *code, *name, *script;
} romanised[] = {
    {"zh", "Chinese", "pinyin"}, {"ja", "Japanese", "romaji"}, {"ko", "Korean", "Latin letters"}};

const vf_language *vf_language_named(const char *code, vf_error *error) {
    char list[4 * LANGUAGES + 1] = "", *end = list;
    for (int i = 0; i < LANGUAGES; i++) {
        if (vf_same_language(code, languages[i]->code))
            return languages[i];
        end += snprintf(end, 5, "%s%.2s", i ? ", " : "", languages[i]->code);
    }
    for (int i = 0; i < VF_COUNT(romanised); i++)
        if (vf_same_language(code, romanised[i].code))
            vf_error_set(error, VF_BAD_INPUT,
                         "XTTS reads %s (%.20s) as %s, which takes a dictionary that voicefit "
                         "lacks. Give text in one of %s.",
                         romanised[i].name, code, romanised[i].script, list);
    vf_error_set(error, VF_BAD_INPUT, "XTTS has no language \"%.40s\". Give one of %s.", code,
                 list);
    return NULL;
}
