// The English cleaners: the originals' reading, and the corrected one.
#include "unit/text/reading.h"

static void check_rows(void (*check)(const char *text, const char *cleaned, const char *numbers,
                                     bool is_wrong)) {
    char *rest = strchr(read_file(test_file("reference/english-text.tsv"), NULL), '\n');
    CHECK(rest);
    int rows = 0;
    for (rest++; rest && *rest; rows++) {
        const char *cells[4];
        for (int i = 0; i < VF_COUNT(cells); i++) {
            cells[i] = strsep(&rest, "\t\n");
            CHECK(cells[i]);
        }
        check(cells[0], cells[1], cells[2], *cells[3] != '-');
    }
    assert_int_equal(rows, 66);
}

static void check_original(const char *text, const char *cleaned, const char *numbers,
                           bool is_wrong) {
    CHECK_READS(text, cleaned);
    assert_string_equal(ids(text), numbers);
    if (is_wrong != (spelling.mistake != NULL))
        FAIL("%s: the mistake is %s", text, is_wrong ? "missed" : spelling.mistake);
}

TEST(the_original_reading_gives_the_originals_ids_and_names_their_mistakes) {
    use(original);
    assert_int_equal(vf_symbol_count(front_end), VF_ORIGINAL_SYMBOLS);
    check_rows(check_original);
}

static void check_corrected(const char *text, const char *cleaned, const char *numbers,
                            bool is_wrong) {
    assert_int_equal(strcmp(shown(text), cleaned) != 0, is_wrong);
    assert_int_equal(strcmp(ids(text), numbers) != 0, is_wrong);
    assert_null(spelling.mistake);
}

TEST(the_corrected_reading_differs_only_where_the_original_is_wrong) {
    use(corrected);
    check_rows(check_corrected);
}

TEST(what_crashes_the_original_is_read) {
    use(original);
    CHECK_READS("$,5", "five dollars");
    CHECK_HAS(shown(format("12%035d", 0)), "one two zero zero");
    CHECK_READS(format("1%035d", 0), "one hundred decillion");
}

TEST(counts_are_told_from_years) {
    use(corrected);
    CHECK_READS("1,984", "one thousand, nine hundred eighty-four");
    CHECK_READS("He told 1001 stories.", "he told one thousand one stories.");
    CHECK_READS("We saw 1847 sheep.", "we saw one thousand, eight hundred forty-seven sheep.");
    CHECK_READS("1203 old books", "one thousand, two hundred three old books");
    CHECK_READS("In 1984 prices rose.", "in nineteen eighty-four prices rose.");
    CHECK_READS("the 2012 games", "the twenty twelve games");
    CHECK_READS("1492 was long ago", "fourteen ninety-two was long ago");
    CHECK_READS("1980s, '80s, 70's, 1900s",
                "nineteen eighties, eighties, seventies, nineteen hundreds");
}

TEST(digits_are_not_lost_or_fused) {
    use(corrected);
    CHECK_READS("007", "zero zero seven");
    CHECK_READS("4,5,6 or 10,20,300", "four, five, six or ten, twenty, three hundred");
    CHECK_READS("4stars, 2nd, B2B", "four stars, second, b two b");
    CHECK_READS("2.718, 0.05, .5", "two point seven one eight, zero point zero five, point five");
    CHECK_READS("v2.10.3.", "v two point ten point three.");
    CHECK_READS("555-0142", "five five five, zero one four two");
}

TEST(money_is_read_with_its_units_in_place) {
    use(corrected);
    CHECK_READS("$7.5", "seven dollars, fifty cents");
    CHECK_READS("$1.2 billion, £5m", "one point two billion dollars, five million pounds");
    CHECK_READS("£1, £0.01, £2.50", "one pound, one penny, two pounds, fifty pence");
    CHECK_READS("€1.05, 15 €, ¥300", "one euro, five cents, fifteen euros, three hundred yen");
    CHECK_READS("$1984", "one thousand, nine hundred eighty-four dollars");
    CHECK_READS("$5-10", "five to ten dollars");
}

TEST(times_and_fractions_are_read_as_such) {
    use(corrected);
    CHECK_READS("7:08, 10:00, 14:00", "seven oh eight, ten o'clock, fourteen hundred");
    CHECK_READS("10:00 am or 9:30PM.", "ten a.m. or nine thirty p.m.");
    CHECK_READS("1/2, 3/4, 2/3, 5/8", "one half, three quarters, two thirds, five eighths");
    CHECK_READS("½, 2 1/2, 1¾", "one half, two and a half, one and three quarters");
    CHECK_READS("24/7 since 9/11", "twenty-four seven since nine eleven");
}

TEST(signs_are_spoken) {
    use(corrected);
    CHECK_READS("8% of R&D", "eight percent of r and d");
    CHECK_READS("2+2=4, me@home, #1", "two plus two equals four, me at home, number one");
    CHECK_READS("-5, 3-4, B-2, 5 - 3 = 2",
                "minus five, three-four, b-two, five minus three equals two");
    CHECK_READS("−3°C, 1 °F, 90°",
                "minus three degrees celsius, one degree fahrenheit, ninety degrees");
}

TEST(abbreviations_take_their_meaning_from_their_neighbours) {
    use(corrected);
    CHECK_READS("St. Paul is on Main St. in St. Louis.",
                "saint paul is on main street in saint louis.");
    CHECK_READS("Visit St. Ives.", "visit saint ives.");
    CHECK_READS("It is on Oak St. Bob knows.", "it is on oak street. bob knows.");
    CHECK_READS("Ask Dr. Li at 12 Oak Dr.", "ask doctor li at twelve oak drive.");
    CHECK_READS("1 ft. or 9 ft. from Ft. Worth", "one foot or nine feet from fort worth");
    CHECK_READS("He left Birch Co.", "he left birch company.");
}

TEST(greek_and_cyrillic_are_romanised_and_other_scripts_are_counted_lost) {
    use((vf_text_settings){VF_TRANSLITERATION_CLEANER, .learns = true});
    CHECK_READS("İzmir Þing", "izmir thing");
    CHECK(!spelling.is_romanised);
    CHECK_READS("Щука, ёж, ψυχή", "shchuka, iozh, psukhe");
    CHECK(spelling.is_romanised && !spelling.lost_letters);
    assert_string_equal(ids("a你好{XX}★"), "38");
    CHECK(spelling.lost_letters == 3 && spelling.lost_marks == 1);
    assert_string_equal(spelling.lost.items, "\"你\", \"好\", {XX}, \"★\"");
    assert_int_equal(vf_symbol_count(front_end), VF_ORIGINAL_SYMBOLS);
}

TEST(a_dropped_sign_is_lost_speech_unless_the_original_drops_it) {
    use(characters);
    shown("\"a\" % [b]_");
    CHECK(spelling.lost_letters == 1 && spelling.lost_marks == 5 && !spelling.mistake);
    use((vf_text_settings){VF_TRANSLITERATION_CLEANER, .keeps_mistakes = true});
    shown("5%");
    CHECK(!spelling.lost_letters && spelling.lost_marks == 2 && spelling.mistake);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_original_reading_gives_the_originals_ids_and_names_their_mistakes),
        LIST(the_corrected_reading_differs_only_where_the_original_is_wrong),
        LIST(what_crashes_the_original_is_read),
        LIST(counts_are_told_from_years),
        LIST(digits_are_not_lost_or_fused),
        LIST(money_is_read_with_its_units_in_place),
        LIST(times_and_fractions_are_read_as_such),
        LIST(signs_are_spoken),
        LIST(abbreviations_take_their_meaning_from_their_neighbours),
        LIST(greek_and_cyrillic_are_romanised_and_other_scripts_are_counted_lost),
        LIST(a_dropped_sign_is_lost_speech_unless_the_original_drops_it),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
