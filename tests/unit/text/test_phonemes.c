// eSpeak NG's phonemes, and the marks that transcripts have besides words.
#include "text/espeak.h"
#include "unit/text/reading.h"

TEST(espeak_gives_a_symbol_for_each_ipa_character_and_keeps_punctuation) {
    use((vf_text_settings){.language = "es", .learns = true});
    assert_int_equal(vf_symbol_count(front_end), 12);
    CHECK_READS("¿Casa, mesa 2?", "¿{k ˈ a s a}, {m ˈ e s a} {ð ˈ o s}?");
    assert_string_equal(vf_symbol_name(front_end, 13), "@k");
    const char *spaced = ids("{k ˈ a}");
    assert_string_equal(ids("{kˈa}"), spaced);
    const char *plain = format("[[%s]]", shown("mesa"));
    CHECK_READS("[[mesa]]", plain);
}

TEST(espeak_forgets_what_it_read_before) {
    use((vf_text_settings){.language = "fr", .learns = true});
    const char *first = ids("Neuf grands arbres.");
    assert_null(strchr(shown("le football"), '(')); // which it reads in English
    assert_string_equal(ids("Neuf grands arbres."), first);
    vf_error error = {0};
    CHECK_OK(vf_espeak_check("de", &error), error);
    assert_string_equal(ids("Neuf grands arbres."), first);
}

TEST(a_number_takes_no_digits_from_an_earlier_text) {
    use((vf_text_settings){.language = "de", .learns = true});
    const char *first = ids("2.557");
    for (int shift = 0; shift < 8; shift++) {
        shown(format("%.*s 111.222.333.444", shift, "aaaaaaaa"));
        assert_string_equal(ids("2.557"), first);
    }
}

TEST(letters_of_a_script_that_the_language_lacks_are_lost_and_not_named_aloud) {
    use((vf_text_settings){.language = "es", .learns = true});
    CHECK_READS("casa 你Ꭿ\xFF mesa", "{k ˈ a s a} {m ˈ e s a}");
    assert_int_equal(spelling.lost_letters, 3);
    use((vf_text_settings){.language = "ru", .learns = true});
    CHECK_READS("да", "{d ˈ ɑ}");
}

static const char *transcribed(vf_transcript_style style, const char *text) {
    vf_error error = {0};
    CHECK_OK(vf_encode_transcript(front_end, text, style, &spelling, &error), error);
    return vf_buffer_text(&spelling.shown);
}

#define CHECK_TRAINS(text, words) \
    assert_string_equal(transcribed((vf_transcript_style){0}, text), words)

static void use_language(const char *language) {
    use((vf_text_settings){.language = language, .learns = true});
}

static void check_alike(const char *text, const char *plain) {
    const char *wanted = format("%s", shown(plain));
    CHECK_READS(text, wanted);
    assert_int_equal(spelling.lost_letters, 0);
}

TEST(tags_are_left_out_and_words_in_brackets_are_not) {
    use(corrected);
    CHECK_READS("[DE]Bolt the door.[DE]", "bolt the door.");
    assert_string_equal(spelling.unspoken.text, "[DE]");
    CHECK_READS("Well [laughs], <i>fine</i> (sighs deeply) *coughs* then.", "well, fine then.");
    CHECK_READS(">> <|en|>One<unk>two {breath} ♪ <break time=\"1s\"/> [00:12] [spk_2]", "one two");
    CHECK_READS("Speaker 2: Go. [Ann]: no", "go. [ann]: no");
    const char *const spoken[] = {"it (the music box) fell", "[t]he [old] mill",
                                  "*truly* a < b or c > d"};
    for (int i = 0; i < VF_COUNT(spoken); i++) {
        CHECK_READS(spoken[i], spoken[i]);
        assert_string_equal(spelling.unspoken.text, "");
    }
    use(original);
    CHECK_READS("[DE]Go", "[de]go");
    CHECK_HAS(spelling.mistake, "a tag");
}

TEST(a_dataset_shows_whether_brackets_and_names_are_labels) {
    use(corrected);
    CHECK_TRAINS("OLD MAN: Who is it? GIRL: Only me.", "who is it? only me.");
    CHECK_TRAINS("CHAPTER TWO: The Mill", "chapter two: the mill");
    CHECK_TRAINS("PILOT (on the radio): Turn back. BOY:Why?", "turn back. why?");
    CHECK_TRAINS("(gate creaks) Who is it? (DOG BARKING)", "who is it?");
    const char *const spoken[] = {"(iii) the mill", "it (the old mill) fell.", "(or so) he said."};
    for (int i = 0; i < VF_COUNT(spoken); i++)
        CHECK_TRAINS(spoken[i], spoken[i]);
    CHECK_TRAINS("Go. (He never did.) So", "go. (he never did.) so");
    CHECK(vf_transcript_style_of("- Ann: Hush.\n>> Tom (softly): Why?\n").names_are_labels);
    CHECK_READS("OLD MAN: Who?", "old man: who?");
    vf_transcript_style play = vf_transcript_style_of("Ann: Hush [thud].\nTom Lee: Why?\nSo.\n");
    assert_string_equal(transcribed(play, "Tom Lee: Mind [floor creaks] it."), "mind it.");
    assert_string_equal(transcribed(play, "She said: mind it."), "she said: mind it.");
    const char *lines = "Remember: he [Tom] left.\n";
    for (int i = 0; i < 120; i++)
        lines = format("%sIt rained.\n", lines);
    assert_string_equal(transcribed(vf_transcript_style_of(lines), "Remember: he [Tom] left."),
                        "remember: he [tom] left.");
    use((vf_text_settings){.learns = true});
    assert_string_equal(transcribed((vf_transcript_style){.is_phonemes = true}, "A: [N] a"),
                        "A: [N] a");
}

TEST(marks_of_prosody_and_stress_are_not_read_as_signs) {
    use_language("zh");
    check_alike("猫#1睡了#3，狗 #2 醒了#4。", "猫睡了，狗 醒了。");
    check_alike("小猫%睡了$", "小猫睡了");
    use_language("ru");
    check_alike("+Утро на рек+е, доро+га, вода\u0301", "Утро на реке, дорога, вода");
    check_alike("2+3, б+в", "2 + 3, б + в");
    use(corrected);
    CHECK_READS("The #1 seed, a+e", "the number one seed, a plus e");
    use(characters);
    CHECK_READS("Рек+а", "рек+а");
    assert_int_equal(spelling.lost_letters, 0);
}

TEST(every_tone_has_its_own_symbols) {
    use_language("zh");
    CHECK_READS("妈 麻 马 骂", "{m ˈ ɑ 5 5} {m ˈ ɑ 3 5} {m ˈ ɑ 2 1 4} {m ˈ ɑ 5 1}");
    CHECK_READS("better 妈", "{b ˈ ɛ t ə} {m ˈ ɑ 5 5}");
    use_language("shn");
    CHECK_READS("တႆး", "{t ˈ ə i 4}");
}

TEST(capitals_are_spelt_only_among_small_letters) {
    use_language("en-us");
    check_alike("LET US DO IT, THEN.", "let us do it, then.");
    check_alike("She cried: LET US HAVE IT now", "She cried: let us have it now");
    CHECK_HAS(shown("The US IT desk"), "{j ˌ u ː ˈ ɛ s} {ˌ a ɪ t ˈ i ː}");
    CHECK_HAS(shown("SAY {K AE1 T} TO US"), "{K AE1 T}");
    use_language("tr");
    check_alike("KIRMIZI İP", "kırmızı ip");
    use((vf_text_settings){VF_BASIC_CLEANER, .has_dotless_i = true, .learns = true});
    CHECK_READS("Irk İp", "ırk ip");
}

TEST(a_point_makes_an_ordinal_where_the_language_says_so) {
    use_language("da");
    CHECK_HAS(shown("den 2. juni"), "{ˈ a n ə n} {j"); // anden, where 2 is to
    use_language("de");
    check_alike("am 4. tag", "am vierte tag");
    check_alike("Der 4. Wagen, 2. Mai", "Der vierte Wagen, zweite Mai");
    check_alike("Es sind 4. Wagen fehlen.", "Es sind vier. Wagen fehlen.");
    use_language("en-us");
    check_alike("we had 4. then more", "we had four. then more");
}

TEST(a_letter_that_espeak_would_only_name_is_lost) {
    const char *const cases[][3] = {{"en-us", "the bờ road", "\"ờ\""},
                                    {"en-us", "a φως lamp", "\"φ\", \"ω\", \"ς\""},
                                    {"ru", "лѣто", "\"ѣ\""},
                                    {"uk", "сыр", "\"ы\""},
                                    {"ja", "すゝむ", "\"ゝ\""},
                                    {"zh", "一兙", "\"兙\""},
                                    {"en-us", "a naïve β test", ""},
                                    {"vi", "một buổi", ""},
                                    {"ja", "カーテン", ""},
                                    {"el", "φως", ""}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        use_language(cases[i][0]);
        shown(cases[i][1]);
        assert_string_equal(vf_buffer_text(&spelling.lost), cases[i][2]);
        assert_int_equal(spelling.lost_letters > 0, *cases[i][2] != 0);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(espeak_gives_a_symbol_for_each_ipa_character_and_keeps_punctuation),
        LIST(espeak_forgets_what_it_read_before),
        LIST(a_number_takes_no_digits_from_an_earlier_text),
        LIST(letters_of_a_script_that_the_language_lacks_are_lost_and_not_named_aloud),
        LIST(tags_are_left_out_and_words_in_brackets_are_not),
        LIST(a_dataset_shows_whether_brackets_and_names_are_labels),
        LIST(marks_of_prosody_and_stress_are_not_read_as_signs),
        LIST(every_tone_has_its_own_symbols),
        LIST(capitals_are_spelt_only_among_small_letters),
        LIST(a_point_makes_an_ordinal_where_the_language_says_so),
        LIST(a_letter_that_espeak_would_only_name_is_lost),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
