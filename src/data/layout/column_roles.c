#include "data/layout/column_roles.h"

// By a name that tells it from the others, if it has one.
static bool is_told_by_name(const vf_table *t, int column) {
    return column < t->name_count && *t->names[column] &&
           vf_column_named(t, t->names[column]) == column;
}

vf_sentence vf_column_title(const vf_table *t, int column) {
    vf_sentence title;
    if (is_told_by_name(t, column))
        snprintf(title.text, sizeof title.text, "\"%s\"", t->names[column]);
    else
        snprintf(title.text, sizeof title.text, "field %d", column + 1);
    return title;
}

vf_argument vf_column_argument(const vf_table *t, int column) {
    vf_phrase number;
    snprintf(number.text, sizeof number.text, "%d", column + 1);
    return vf_shell_word(is_told_by_name(t, column) ? t->names[column] : number.text);
}

void vf_describe_columns(const vf_columns *c, const vf_table *t, char *text, size_t capacity) {
    enum { MAX_UNUSED_SHOWN = 6 };
    const struct {
        int column;
        const char *use;
    } uses[] = {
        {c->audio, "audio from"},
        {c->start, "slices from"},
        {c->end, "to"},
        {c->start != VF_NO_COLUMN && c->end == VF_NO_COLUMN ? c->duration : VF_NO_COLUMN, "for"},
        {c->speaker, "speaker from"},
        {c->language, "language from"},
        {c->text, c->text_is_phonemes ? "phonemes from" : "text from"},
        {c->spare_text, "or else"}};
    *text = 0;
    for (int i = 0; i < VF_COUNT(uses); i++)
        if (uses[i].column != VF_NO_COLUMN)
            snprintf(strchr(text, 0), capacity - strlen(text), "%s%s %s",
                     !i                            ? ""
                     : strstr(uses[i].use, "from") ? ", "
                                                   : " ",
                     uses[i].use, vf_column_title(t, uses[i].column).text);
    for (int column = 0, unused = 0; column < c->count && unused <= MAX_UNUSED_SHOWN; column++) {
        bool is_used = false;
        for (int i = 0; i < VF_COUNT(uses); i++)
            is_used |= uses[i].column == column;
        if (!is_used)
            snprintf(strchr(text, 0), capacity - strlen(text), "%s%s",
                     unused ? ", " : "; not used: ",
                     unused < MAX_UNUSED_SHOWN ? vf_column_title(t, column).text : "and more");
        unused += !is_used;
    }
}
