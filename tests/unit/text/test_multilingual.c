// XTTS's text: its cleaner in each language, and its tokenizer. `make bench-xtts-text` compares
// both with the original's on far more.
#include "base/random.h"
#include "support/testing.h"
#include "text/characters.h"
#include "text/front_end.h"
#include "text/languages/codes.h"
#include "text/multilingual.h"

// It has a gap among its ids, a merge that is listed twice, and a tag that is only an added token.
#define VOCABULARY                                                                                          \
    "{\"added_tokens\": [{\"id\": 0, \"content\": \"[STOP]\"}, {\"id\": 3, \"content\": "                   \
    "\"[en]\"}, {\"id\": 20, \"content\": \"[ru]\"}, {\"id\": 21, \"content\": \"[hi]\"}, "                 \
    "{\"id\": 22, \"content\": \"cab\"}], \"pre_tokenizer\": {\"type\": \"Whitespace\"}, "                  \
    "\"model\": {\"unk_token\": \"[UNK]\", \"vocab\": {\"[STOP]\": 0, \"[UNK]\": 1, "                       \
    "\"[SPACE]\": 2, \"[en]\": 3, \"[START]\": 4, \"a\": 5, \"b\": 6, \"c\": 7, \"ab\": 8, "                \
    "\"bc\": 9, \"!\": 10, \"a!\": 11, \"क\": 12, \"ि\": 13, \"कि\": 14, \"²\": 15, \"a²\": 16, " \
    "\"д\": 17}, \"merges\": [\"a b\", \"b c\", \"a !\", \"क ि\", \"a ²\", \"a b\"]}}"
#define TINY "--config tiny --set tokenizer=vocab.json"

static const char *const codes[] = {"ar", "cs", "de", "en", "es", "fr", "hi",
                                    "hu", "it", "nl", "pl", "pt", "ru", "tr"};

static const char *cleaned(const char *code, bool as_original, const char *text,
                           const char **mistake) {
    vf_error error = {0};
    vf_cleaning c = {.keeps_mistakes = as_original};
    const vf_language *language = vf_language_named(code, &error);
    CHECK_OK(language && vf_clean_multilingual(&c, language, text, &error), error);
    const char *words = format("%s", vf_buffer_text(&c.text));
    if (mistake)
        *mistake = c.mistake;
    vf_cleaning_free(&c);
    return words;
}

TEST(each_language_is_read_as_the_original_reads_it) {
    static const char *const cases[][3] = {
        {"en", "Dr. \"Lee\" paid £2.05 & $1,001 in 1984.",
         "doctor lee paid two pounds sterling, five pence and one thousand and one dollars in one "
         "thousand, nine hundred and eighty-four."},
        {"en", "111th, 3.50, 2.0, 7€, 5%",
         "one hundred and eleventh, three point five, two, seven euro, five percent"},
        {"es", "La Sra. tiene 21.521 y 231£",
         "la señora tiene veintiuno mil quinientos veintiuno y doscientas treinta y una libras"},
        {"es", "12º, 2345ª, 3,07 y 2.000.000.001",
         "décimosegundo, dosmilésimo tricentésimo quadragésimo quinto, tres punto cero siete y dos "
         "mil millones uno"},
        {"fr", "Mme. 71, 80, 281000 et 200000000",
         "madame soixante et onze, quatre-vingts, deux cent quatre-vingt-un mille et deux cents "
         "millions"},
        {"fr", "1er, 9e, 21,50€", "premier, neuvième, vingt et un euros et cinquante centimes"},
        {"de", "Dr. 101001, am 3. und 100. Tag",
         "doktor einhunderteinstausendeins, am dritte und hundertste tag"},
        {"pt", "1200, 1201, 1100 e 2,15€ ao 1001º",
         "mil e duzentos, mil duzentos e um, mil e cem e dois euros e quinze cêntimos ao milésimo "
         "primeiro"},
        {"it", "28, 123, 1123, 23000083, 26º, 1£",
         "ventotto, centoventitre, millecentoventitré, ventitre milioni e ottantatre, "
         "ventiseiesimo, una sterlina"},
        {"nl", "Dhr. 22, 1001, 8e, 3000021, 2,50€",
         "de heer tweeëntwintig, duizendéén, achtste, drie miljoen eenentwintig, twee euro, "
         "vijftig cent"},
        {"pl", "22000, 12000, 2,05, 2345º, 3$",
         "dwadzieścia dwa tysiące, dwanaście tysięcy, dwa przecinek zero pięć, dwa tysiące trzysta "
         "czterdziesty piąty, trzy dolary amerykańskie"},
        {"cs", "Ing. 2000000000, 5215, 22,01€",
         "inženýr dva miliardy, pět tisíc dvěstě patnáct, dvacet dva euro, jedna cent"},
        {"ru", "Г-н 21000, 2,01, 40-й, 42000-й, 11$",
         "господин двадцать одна тысяча, две целых одна сотая, сороковой, сорокадвухтысячный, "
         "одиннадцать долларов"},
        {"tr", "İ 1999, 4. ve 60inci, %5",
         "i bindokuzyüzdoksandokuz, dördüncü ve altmışıncı, yüzde beş"},
        {"hu", "2002000000, 1984, 3,14, 20adik",
         "kétmilliárd-kétmillió, ezerkilencszáznyolcvannégy, három egész tizennégy század, "
         "huszadik"},
        {"ar", "2000, 11345, 3000200, 21ون #",
         "ألفا, أحد عشر ألفاً و ثلاثمائة و خمسة و أربعون, ثلاثة ملايين و مئتا, إحدى و عشرون رقم"},
        {"hi", "क़िला &", "क़िला और"},
    };
    for (int i = 0; i < VF_COUNT(cases); i++) {
        const char *mistake = NULL;
        assert_string_equal(cleaned(cases[i][0], true, cases[i][1], &mistake), cases[i][2]);
        assert_string_equal(cleaned(cases[i][0], false, cases[i][1], NULL), cases[i][2]);
        CHECK(!mistake);
    }
}

TEST(the_originals_mistakes_are_corrected_or_else_kept_and_noted) {
    static const char *const cases[][4] = {
        {"en", "0,125", "one hundred and twenty-five", "zero point one two five"},
        {"en", "$1.999", "two dollars, zero cents", "one point nine nine nine dollar"},
        {"en", "cost,5$", "costzero dollars, fifty cents", "cost,five dollars"},
        {"de", "2,5 Mio.", "zwei Komma fünf mio.", "zwei komma fünf mio."},
        {"de", "im Jahr 2020.", "im jahr zweitausendzwanzigste", "im jahr zweitausendzwanzig."},
        {"de", "1,000,000", "eins,null", "eine million"},
        {"fr", "1 200 €", "un deux cents €", "mille deux cents euros"},
        {"es", "5años, 0º", "quintoños,", "cincoaños, cero"},
        {"pt", "25€", "vinte", "vinte e cinco euros"},
        {"it", "118 e\u0301", "centodicotto e\u0301", "centodiciotto é"},
        {"pl", "£5 i $2", "funt pięć i dolar dwa", "pięć funtów i dwa dolary amerykańskie"},
        {"pl", "2,0", "dwa przecinek zero zero", "dwa przecinek zero"},
        {"ru", "20001-й", "двадцатый тысяч первый", "двадцать тысяч первый"},
        {"tr", "121500 12,05", "yüzyirmibinbeşyüz oniki,beş",
         "yüzyirmibirbinbeşyüz oniki virgül sıfır beş"},
        {"hu", "102$", "százkét dollars", "százkettő dollár"},
        {"ar", "$5", "خمسة ريالات", "خمسة دولار"},
        {"ar", "١٢٫٥", "١٢٫٥", "اثنا عشر فاصلة خمسة"},
    };
    for (int i = 0; i < VF_COUNT(cases); i++) {
        const char *mistake = NULL;
        assert_string_equal(cleaned(cases[i][0], true, cases[i][1], &mistake), cases[i][2]);
        assert_string_equal(cleaned(cases[i][0], false, cases[i][1], NULL), cases[i][3]);
        CHECK(mistake);
    }
}

TEST(what_crashes_the_original_is_read) {
    static const char *const cases[][3] = {
        {"cs", "21. května", "dvacátý první května"},
        {"hi", "1,23,456.5", "एक लाख तेईस हज़ार चार सौ छप्पन दशमलव पाँच"},
        {"hi", "2nd, $99", "दूसरा, निन्यानवे डॉलर"},
        {"hu", "1,2345", "egy egész kettő három négy öt"},
        {"pl", "0º", "zerowy"}};
    for (int i = 0; i < 2 * VF_COUNT(cases); i++)
        assert_string_equal(cleaned(cases[i / 2][0], i % 2, cases[i / 2][1], NULL),
                            cases[i / 2][2]);
    CHECK_HAS(cleaned("ru", true, format("7%034d", 2), NULL), "семь ноль ноль ноль");
    CHECK_HAS(cleaned("en", true, format("7%0400dnd", 2), NULL), "zero zero second");
}

static const char *random_text(uint64_t seed) {
    static const char *const parts[] = {
        "0", "1",  "2",  "7",    "000",      "999999999999", "101001", ".",   ",",      " ",
        "$", "£",  "€",  "%",    "º",        "th",           "e",      "-й",  "ث",      "٣",
        "İ", "\"", "\n", "\xFF", "\xE2\x82", "\xA3",         "dr.",    "г-н", "\u00A0", "\u0301"};
    const char *text = "";
    for (uint64_t i = 1; i <= 1 + vf_random(seed, 0) % 24; i++)
        text = format("%s%s", text, parts[vf_random(seed, i) % VF_COUNT(parts)]);
    return text;
}

// A rule that named no set would stop the program, and one that was cut short would show.
TEST(any_bytes_become_words_without_digits_or_notation) {
    for (int i = 0; i < 400 * VF_COUNT(codes); i++) {
        const char *code = codes[i / 400], *text = random_text((uint64_t)i);
        const char *words = cleaned(code, i % 2, text, NULL);
        if (!vf_is_utf8(words) || strpbrk(words, VF_DIGITS "{}[]()|!';:=$%") || strstr(words, "  "))
            FAIL("%s in %s became %s", text, code, words);
        if (i % 2 == 0)
            CHECK(!strstr(words, "€") && (*words || !strpbrk(text, VF_DIGITS)));
    }
}

static vf_front_end *open_tagged(bool as_original) {
    vf_error error = {0};
    write_text("vocab.json", VOCABULARY);
    vf_text_settings settings = {
        .keeps_mistakes = as_original, .tokenizer = "vocab.json", .tagged_language = "en"};
    vf_front_end *front_end = vf_front_end_open(settings, &(vf_log){0}, &error);
    CHECK_OK(front_end, error);
    return front_end;
}

static void check_ids(vf_front_end *front_end, const char *code, const char *text,
                      const char *wanted) {
    vf_error error = {0};
    vf_encoded_text encoded = {0};
    CHECK_OK(vf_choose_language(front_end, code, &error), error);
    CHECK_OK(vf_encode_text(front_end, text, &encoded, &error), error);
    const char *ids = "";
    for (int i = 0; i < encoded.ids.count; i++)
        ids = format("%s%s%d", ids, i ? " " : "", encoded.ids.items[i]);
    vf_encoded_text_free(&encoded);
    assert_string_equal(ids, wanted);
}

TEST(a_text_has_its_tag_and_the_originals_tokens) {
    vf_front_end *front_end = open_tagged(false);
    CHECK(vf_symbol_count(front_end) == 23);
    check_ids(front_end, "en", " Ab  abc ", "3 8 2 5 9"); // the last place of "a b" counts
    check_ids(front_end, "en", "a! a²", "3 5 10 2 5 15");
    check_ids(front_end, "en", "acabc", "3 5 22 7");
    check_ids(front_end, "hi", "कि", "21 14");
    check_ids(front_end, "RU_ru", "Д", "20 17");
    CHECK(strcmp(vf_tagged_language(front_end), "ru") == 0);
    CHECK(vf_character_limit(front_end) == 182);
    check_ids(front_end, "en-US", "a*b", "3 5 6");
    check_ids(front_end, "en", "\" *\"", "");
    vf_front_end_close(front_end);
}

TEST(only_the_original_reading_speaks_the_unknown_token_and_none_trains_on_it) {
    vf_error error = {0};
    vf_encoded_text encoded = {0};
    vf_front_end *front_end = open_tagged(true);
    check_ids(front_end, "en", "a*b", "3 5 1 6");
    CHECK_OK(vf_encode_transcript(front_end, "a*b", (vf_transcript_style){0}, &encoded, &error),
             error);
    CHECK(encoded.ids.count == 3 && encoded.lost_marks == 1);
    vf_encoded_text_free(&encoded);
    vf_front_end_close(front_end);
}

TEST(the_wordiest_texts_stay_within_the_bound_on_memory) {
    static const char *const parts[] = {"@", "7$", "777777777777777777777777777 "};
    for (int i = 0; i < VF_COUNT(codes) * VF_COUNT(parts); i++) {
        vf_error error = {0};
        vf_encoded_text encoded = {0};
        const char *part = parts[i % VF_COUNT(parts)];
        char text[4096] = "";
        for (size_t at = 0; at + 1 < sizeof text; at++)
            text[at] = part[at % strlen(part)];
        int64_t mark = vf_heap_mark();
        vf_front_end *front_end = open_tagged(true);
        CHECK_OK(vf_choose_language(front_end, codes[i / VF_COUNT(parts)], &error) &&
                     vf_encode_text(front_end, text, &encoded, &error),
                 error);
        CHECK(vf_heap_rise(mark) <= vf_front_end_heap_bound(front_end));
        vf_encoded_text_free(&encoded);
        vf_front_end_close(front_end);
    }
}

TEST(the_program_shows_the_words_and_the_ids_and_says_what_is_lost) {
    write_text("vocab.json", VOCABULARY);
    assert_string_equal(voicefit_ok("text xtts Ab! " TINY).out, "ab!\n3 8 10\n");
    outcome russian = voicefit_ok("text xtts 2 --language ru-RU " TINY);
    assert_string_equal(russian.out, "два\n20 17\n");
    CHECK_HAS(russian.err, "leaving out \"в\", \"а\"");
    CHECK_HAS(voicefit_ok("text xtts д " TINY).err, "not English");
    CHECK_HAS(voicefit_ok("text xtts a€ --reading original " TINY).err, "--reading compatible");
}

TEST(what_xtts_cannot_read_is_refused_by_name) {
    static const char *const cases[][2] = {{"--language zh-cn", "Chinese (zh-cn) as pinyin"},
                                           {"--language ja", "a dictionary"},
                                           {"--language KO", "Korean"},
                                           {"--language sv", "\"sv\". Give one of ar, cs, de"},
                                           {"--language de", "no token [de]"},
                                           {"--lexicon vocab.json", "be left out"},
                                           {"--set tokenizer=bare.json", "no token [START]"}};
    write_text("vocab.json", VOCABULARY);
    write_text("bare.json", "{\"model\": {\"vocab\": {\"a\": 0, \"[SPACE]\": 1}, \"merges\": []}}");
    for (int i = 0; i < VF_COUNT(cases); i++) {
        outcome refusal = voicefit("text xtts a " TINY " %s", cases[i][0]);
        CHECK(refusal.status == VF_BAD_INPUT);
        CHECK_HAS(refusal.err, cases[i][1]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(each_language_is_read_as_the_original_reads_it),
        LIST(the_originals_mistakes_are_corrected_or_else_kept_and_noted),
        LIST(what_crashes_the_original_is_read),
        LIST(any_bytes_become_words_without_digits_or_notation),
        LIST(a_text_has_its_tag_and_the_originals_tokens),
        LIST(only_the_original_reading_speaks_the_unknown_token_and_none_trains_on_it),
        LIST(the_wordiest_texts_stay_within_the_bound_on_memory),
        LIST(the_program_shows_the_words_and_the_ids_and_says_what_is_lost),
        LIST(what_xtts_cannot_read_is_refused_by_name),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
