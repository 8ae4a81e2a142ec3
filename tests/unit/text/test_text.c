// The table of symbols, sentences, and what holds for any text.
#include "base/random.h"
#include "base/unicode.h"
#include "text/sentence.h"
#include "unit/text/reading.h"

#include <time.h>

TEST(new_characters_join_the_table_in_order) {
    use(characters);
    CHECK_READS("N\u0303 ΟΣ  7。it’s… ¿a，b–c", "ñ ος 7。it's... ¿a,b-c");
    const char *joined[] = {"ñ", "ο", "ς", "7", "。", "¿"};
    assert_int_equal(vf_symbol_count(front_end), VF_ORIGINAL_SYMBOLS + VF_COUNT(joined));
    for (int i = 0; i < VF_COUNT(joined); i++)
        assert_string_equal(vf_symbol_name(front_end, VF_ORIGINAL_SYMBOLS + i), joined[i]);
    use((vf_text_settings){VF_BASIC_CLEANER, .keeps_mistakes = true, .learns = true});
    assert_string_equal(ids("a’"), "38");
}

TEST(a_given_table_is_kept_as_it_is) {
    const char *names[] = {"_", "ə", "A", "@tʃ"};
    use((vf_text_settings){VF_NO_CLEANER, .symbols = names, .symbol_count = VF_COUNT(names)});
    assert_string_equal(ids("Aəñ_{tʃ}"), "2 1 3");
    CHECK(spelling.lost_letters == 1 && spelling.lost_marks == 1);
}

TEST(a_full_table_stops_growing) {
    enum { FIRST_HAN = 0x20000 };
    char *text = scratch_alloc(VF_MAX_SYMBOLS + 1, 4), *end = text;
    for (int i = 0; i < VF_MAX_SYMBOLS; i++)
        end += vf_utf8_encode(end, FIRST_HAN + i);
    use(characters);
    shown(text);
    assert_int_equal(vf_symbol_count(front_end), VF_MAX_SYMBOLS);
    assert_int_equal(spelling.lost_letters, VF_ORIGINAL_SYMBOLS);
}

static const char *pieces(const char *text, int most_bytes) {
    const char *all = "";
    for (int bytes = 0; *text; text += bytes) {
        bytes = vf_sentence_bytes(text, most_bytes);
        CHECK(bytes >= 1 && bytes <= most_bytes && bytes <= (int)strlen(text));
        all = format("%s%.*s|", all, bytes, text);
    }
    return all;
}

TEST(text_is_cut_at_the_ends_of_sentences) {
    assert_string_equal(pieces("Mr. J. Li paid 3.14, e.g. Cash. \"Why?\" So did I. {A. B} Go", 99),
                        "Mr. J. Li paid 3.14, e.g. Cash. |\"Why?\" |So did I. |{A. B} Go|");
    assert_string_equal(pieces("你好。「好！」لماذا؟ ठीक। a", 99),
                        "你好。|「好！」|لماذا؟ |ठीक। |a|");
    assert_string_equal(pieces("den 2. juni. Am 4. Mai. Es sind 4. Gut", 99),
                        "den 2. juni. |Am 4. Mai. |Es sind 4. |Gut|");
    assert_string_equal(pieces("One\r\nline\r\n\r\nTwo", 99), "One\r\nline\r\n\r\n|Two|");
}

TEST(a_long_sentence_is_cut_at_the_best_place_that_fits) {
    assert_string_equal(pieces("one, two three four", 16), "one, |two three four|");
    assert_string_equal(pieces("ab {K AE1 T} c", 10), "ab |{K AE1 T} |c|");
    assert_string_equal(pieces("see Dr. Finch", 10), "see |Dr. Finch|");
    assert_string_equal(pieces("ééééé", 5), "éé|éé|é|");
}

static char *random_text(uint64_t key, bool is_valid) {
    static const char *const parts[] = {"1",  "20", "1984", ",",   ".", " ",   " ", "$", "£",
                                        "/",  ":",  "-",    "St.", "s", "big", "é", "Ж", "你",
                                        "\"", "'",  "…",    "{B}", "½", "°",   "%", "th"};
    char *text = scratch_alloc(256, 1), *end = text;
    for (int i = 1; i < vf_random_below(key, 0, 40); i++) {
        int choice = (int)vf_random_below(key, i, VF_COUNT(parts) + (is_valid ? 0 : 12));
        if (choice < VF_COUNT(parts))
            end = stpcpy(end, parts[choice]);
        else
            *end++ = (char)(1 + vf_random_below(key, i + 100, 255));
    }
    return text;
}

TEST(any_bytes_give_valid_ids_and_one_valid_line) {
    write_text("cmudict", CMUDICT);
    const vf_text_settings ways[] = {original,
                                     corrected,
                                     characters,
                                     {VF_ENGLISH_CLEANER, true, .cmudict = "cmudict"},
                                     {VF_NO_CLEANER, .cmudict = "cmudict"},
                                     {.language = "en-us", .learns = true}};
    for (int way = 0; way < VF_COUNT(ways); way++) {
        use(ways[way]);
        for (int i = 0; i < 400; i++) {
            const char *text = random_text(vf_random(way, i), false), *line = shown(text);
            CHECK(vf_is_utf8(line) && !strpbrk(line, "\n\r\x1B"));
            for (int at = 0; at < spelling.ids.count; at++)
                assert_in_range(spelling.ids.items[at], 1, vf_symbol_count(front_end) - 1);
            pieces(text, 4 + i % 40);
        }
    }
}

TEST(what_is_shown_reads_back_to_the_same_ids) {
    const vf_text_settings ways[] = {characters, {.language = "en-us", .learns = true}};
    for (int way = 0; way < VF_COUNT(ways); way++) {
        use(ways[way]);
        for (int i = 0; i < 400; i++) {
            const char *text = random_text(vf_random(way, i), true), *first = ids(text);
            const char *line = format("%s", spelling.shown.items);
            if (strcmp(ids(line), first) != 0)
                FAIL("%s was shown as %s, and then as %s", text, line, spelling.shown.items);
        }
    }
}

static char *repeated(const char *part, int64_t bytes) {
    char *text = scratch_alloc(bytes + 1, 1);
    for (char *end = text; end + strlen(part) <= text + bytes;)
        end = stpcpy(end, part);
    return text;
}

static double seconds_to_read(const char *text) {
    clock_t start = clock();
    shown(text);
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

TEST(time_grows_in_step_with_length) {
    const char *parts[] = {"7", "{", "1,", "1234a", "$.", "\u0301\u0323", "<a", "[", "A. "};
    use(original); // which reads each text both ways
    for (int i = 0; i < VF_COUNT(parts); i++) {
        double brief = seconds_to_read(repeated(parts[i], 8 * VF_KIB));
        CHECK(seconds_to_read(repeated(parts[i], 128 * VF_KIB)) < 64 * brief + 0.05);
    }
}

TEST(memory_stays_within_its_bound) {
    vf_error error = {0};
    vf_buffer lines = {0};
    for (int i = 0; i < 20000; i++)
        CHECK_OK(vf_buffer_format(&lines, &error, "word%d W ER1 D\n", i), error);
    write_text("cmudict", lines.items);
    vf_free(lines.items);
    const char *text = repeated("777,777,777,777,777,777,777,777,777,777,777,777 ", 4 * VF_KIB);
    const vf_text_settings ways[] = {
        corrected, {VF_ENGLISH_CLEANER, .cmudict = "cmudict"}, {.language = "es", .learns = true}};
    for (int way = 0; way < VF_COUNT(ways); way++) {
        vf_front_end_close(front_end);
        front_end = NULL;
        vf_encoded_text_free(&spelling);
        int64_t mark = vf_heap_mark();
        use(ways[way]);
        shown(text);
        CHECK(vf_heap_rise(mark) <= vf_front_end_heap_bound(front_end));
        CHECK(vf_front_end_heap_bound(front_end) < 8 * VF_MIB);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(new_characters_join_the_table_in_order),
        LIST(a_given_table_is_kept_as_it_is),
        LIST(a_full_table_stops_growing),
        LIST(text_is_cut_at_the_ends_of_sentences),
        LIST(a_long_sentence_is_cut_at_the_best_place_that_fits),
        LIST(any_bytes_give_valid_ids_and_one_valid_line),
        LIST(what_is_shown_reads_back_to_the_same_ids),
        LIST(time_grows_in_step_with_length),
        LIST(memory_stays_within_its_bound),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
