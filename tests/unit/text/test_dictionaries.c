// CMUdict and lexicons.
#include "unit/text/reading.h"

static void use_lexicon(vf_cleaner cleaner, const char *lines) {
    write_text("lexicon.txt", lines);
    use((vf_text_settings){cleaner, .lexicon = "lexicon.txt", .learns = true});
}

static const char *refusal(vf_text_settings settings) {
    vf_error error = {0};
    CHECK(!vf_front_end_open(settings, &(vf_log){0}, &error) && error.status == VF_BAD_INPUT);
    return format("%s", error.message);
}

TEST(glow_tts_looks_up_bare_words_after_the_last_group) {
    write_text("cmudict", CMUDICT);
    use((vf_text_settings){VF_ENGLISH_CLEANER, true, .cmudict = "cmudict"});
    CHECK_HAS(said.text, "cmudict: left out 2 lines, the first at line 2.");
    assert_string_equal(ids("Hello, big world."),
                        "45 42 49 49 52 6 11 88 109 105 11 60 52 55 49 41 7");
    assert_int_equal(spelling.unlisted_words, 2);
    CHECK_READS("big {B} hello odd 2", "big {B} {HH AH0 L OW1} odd {T UW1}");
    assert_string_equal(ids("a {XX}"), "38");
}

TEST(the_corrected_reading_looks_up_every_word) {
    write_text("cmudict", CMUDICT);
    use((vf_text_settings){VF_ENGLISH_CLEANER, .cmudict = "cmudict"});
    CHECK_READS("'Big' {B} (hello-world), déjà 'em world's.",
                "'{B IH1 G}' {B} ({HH AH0 L OW1}-{W ER1 L D}), {D EY2 JH AA1} {AH0 M} world's.");
    assert_int_equal(spelling.unlisted_words, 1);
}

TEST(cmudict_is_read_in_its_lower_case_form) {
    write_text("cmudict.dict", "in IH0 N\nin(2) IH1 N\nin. IH1 N CH # abbrev\na.m. EY2 EH1 M\n");
    use((vf_text_settings){VF_ENGLISH_CLEANER, .cmudict = "cmudict.dict"});
    CHECK_READS("A.M. in.", "{EY2 EH1 M}. {IH0 N}.");
    assert_string_equal(said.text, "");
}

TEST(a_lexicon_is_read_in_its_usual_forms) {
    use_lexicon(VF_BASIC_CLEANER, "\xEF\xBB\xBF;;; comment\r\nONE  W AH1 N\r\nONE(2)  X\r\n\r\n"
                                  "two\t0.99\t0.1\t1.0\t1\tt uː\tremark\r\nvin\t/vɛ̃/, /x/\r\n"
                                  "new york\tn j\r\nalone\r\nbad,b a d\r\n");
    CHECK_HAS(said.text, "lexicon.txt: left out 2 lines, the first at line 8.");
    assert_string_equal(vf_symbol_name(front_end, VF_ORIGINAL_SYMBOLS), "@X");
    CHECK_READS("One, two; vin? New York, new.", "{W AH1 N}, {t uː}; {v ɛ̃}? {n j}, new.");
    CHECK(spelling.unlisted_words == 1 && !spelling.lost_letters);
}

TEST(a_lexicon_finds_words_of_any_script_case_and_form) {
    use_lexicon(VF_NO_CLEANER, "Cafe\u0301 k e\nМИР m i r\nl' l\neau o\n你 n\n你好 n h\n");
    CHECK_READS("CAFÉ «мир» l’eau 你好你。", "{k e} «{m i r}» {l}{o} {n h}{n}。");
    use_lexicon(VF_TRANSLITERATION_CLEANER, "Мир m i r\n你好 n h\n");
    CHECK_READS("мир, 你好", "{m i r}, {n h}");
}

TEST(the_lexicon_comes_before_cmudict_and_espeak) {
    write_text("cmudict", CMUDICT);
    write_text("mine", "big B IY1 G\nno nɔ\n");
    use((vf_text_settings){VF_ENGLISH_CLEANER, .cmudict = "cmudict", .lexicon = "mine"});
    CHECK_READS("big world, no", "{B IY1 G} {W ER1 L D}, {nɔ}");
    assert_int_equal(spelling.lost_letters, 1);
    use((vf_text_settings){.lexicon = "mine", .language = "es", .learns = true});
    CHECK_READS("No, casa no", "{n ɔ}, {k ˈ a s a} {n ɔ}");
}

TEST(bad_settings_are_refused_with_a_remedy) {
    CHECK_HAS(refusal((vf_text_settings){.lexicon = "gone"}),
              "gone: there is no such file. Correct --lexicon");
    write_text("ipa", "word w ɜ d\n");
    const char *message = refusal((vf_text_settings){.cmudict = "ipa", .section = "data."});
    CHECK_HAS(message, "ipa has no usable line");
    CHECK_HAS(message, "data.cmudict_path");
    CHECK_HAS(refusal((vf_text_settings){.language = "elvish"}), "no language \"elvish\"");
    CHECK_HAS(refusal((vf_text_settings){.cmudict = "ipa", .language = "es"}), "Remove one");
    const char *names[] = {"_", "a", "a", ""};
    CHECK_HAS(refusal((vf_text_settings){.symbols = names, .symbol_count = 3}),
              "symbols has \"a\" twice");
    CHECK_HAS(refusal((vf_text_settings){.symbols = names + 2, .symbol_count = 2}),
              "symbols: symbol 1 is empty");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(glow_tts_looks_up_bare_words_after_the_last_group),
        LIST(the_corrected_reading_looks_up_every_word),
        LIST(cmudict_is_read_in_its_lower_case_form),
        LIST(a_lexicon_is_read_in_its_usual_forms),
        LIST(a_lexicon_finds_words_of_any_script_case_and_form),
        LIST(the_lexicon_comes_before_cmudict_and_espeak),
        LIST(bad_settings_are_refused_with_a_remedy),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
