// Cutting long recordings: at pauses alone, against a transcript, and by subtitles.
#include "base/random.h"
#include "os/worker.h"
#include "prepare/split/tokens.h"
#include "support/prompts.h"
#include "support/testing.h"
#include "text/espeak.h"

#include <sndfile.h>

#define RECORDING "joined.wav"
#define MARGIN 0.1
#define NO_LANGUAGE "no-such-language" // so that any use of eSpeak NG fails

enum { RATE = PROMPT_RATE, PCM = SF_FORMAT_WAV | SF_FORMAT_PCM_16 };

typedef struct {
    vf_split_request request;
    vf_cut_pieces pieces;
    vf_error error;
    int64_t heap_bytes;
    int sounds_left_out; // frames of the envelope
} splitting;

static void run_split(void *context) {
    splitting *s = context;
    vf_envelope envelope = {0};
    vf_recording *recording = vf_recording_open(RECORDING, RATE, &s->error);
    int64_t mark = vf_heap_mark();
    if (recording && vf_envelope_measure(&envelope, recording, &s->error))
        vf_split(recording, &envelope, s->request, &s->pieces, &s->error);
    s->heap_bytes = vf_heap_rise(mark);
    for (int t = 0, p = 0; t < envelope.frames; t++) {
        double time = fmin((t + 0.5) / VF_ENVELOPE_RATE, envelope.seconds);
        while (p < s->pieces.count && s->pieces.items[p].span.end < time)
            p++;
        s->sounds_left_out += envelope.power[t] >= envelope.quiet &&
                              (p == s->pieces.count || s->pieces.items[p].span.start > time);
    }
    vf_envelope_free(&envelope);
    vf_recording_close(recording);
}

static int past_spaces(const char *text, int byte) {
    return byte + (int)strspn(text + byte, " ");
}

// What holds whatever the input.
static void check_promises(const splitting *s) {
    const char *text = s->request.text;
    double time = 0;
    int byte = 0;
    for (int i = 0; i < s->pieces.count; i++) {
        vf_cut_piece piece = s->pieces.items[i];
        CHECK(piece.span.start >= time && piece.span.end > piece.span.start);
        CHECK(piece.span.end - piece.span.start <= s->request.max_seconds);
        time = piece.span.end;
        if (piece.words.first == piece.words.end) {
            CHECK(piece.doubt || !*text);
            continue;
        }
        CHECK(piece.words.first == past_spaces(text, byte) && piece.words.end > piece.words.first);
        CHECK(text[piece.words.end - 1] != ' ' && (text[piece.words.end] & 0xC0) != 0x80);
        byte = piece.words.end;
    }
    CHECK(text[past_spaces(text, byte)] == 0);
}

static splitting split(vf_split_request request) {
    request.margin_seconds = MARGIN;
    splitting s = {request};
    run_split(&s);
    CHECK_OK(s.error.status == VF_OK, s.error);
    check_promises(&s);
    vf_cut_piece *kept = scratch_alloc(s.pieces.count, sizeof *kept);
    for (int i = 0; i < s.pieces.count; i++)
        kept[i] = s.pieces.items[i];
    vf_free(s.pieces.items);
    s.pieces.items = kept;
    return s;
}

static splitting split_text(const char *text, const char *language, double max_seconds) {
    return split((vf_split_request){text, .language = language, .max_seconds = max_seconds});
}

static vf_error refusal(vf_split_request request) {
    splitting s = {request};
    run_split(&s);
    vf_free(s.pieces.items);
    return s.error;
}

typedef struct {
    int cuts, right, doubted;
} score;

// Counts the cuts after `from` seconds, where the text is `shift` bytes ahead of the truth's.
static void add_score(score *sum, const splitting *s, const joined_prompts *truth, double from,
                      int shift) {
    for (int i = 1; i < s->pieces.count; i++) {
        const vf_cut_piece *piece = &s->pieces.items[i];
        if (piece->span.start < from)
            continue;
        sum->cuts++;
        sum->right += piece->words.first >= shift &&
                      is_cut_at_join(truth, piece[-1].span.end, piece->span.start,
                                     piece->words.first - shift);
        sum->doubted += piece->doubt != NULL;
    }
}

static void check_mostly_right(score sum, int least_cuts) {
    if (sum.cuts < least_cuts || sum.right < 0.95 * sum.cuts || sum.doubted > 0.2 * sum.cuts)
        FAIL("of %d cuts, %d are right and %d doubted", sum.cuts, sum.right, sum.doubted);
}

static joined_prompts join(const char *language, double seconds, int seed) {
    return join_prompts(RECORDING, (prompt_recipe){language, seconds, seed, 0.2, 0.7});
}

// Sound and silence by turns, for so many seconds each.
static void write_bursts(const double *seconds, int count) {
    double total = 0;
    for (int i = 0; i < count; i++)
        total += seconds[i];
    int64_t length = (int64_t)(total * RATE), at = 0;
    float *samples = scratch_alloc(length, sizeof *samples);
    for (int i = 0; i < count; i++)
        for (int64_t end = vf_min(at + (int64_t)(seconds[i] * RATE), length); at < end; at++)
            samples[at] = i % 2 ? 0 : 0.3F * vf_random_signed(1, at);
    write_audio(RECORDING, samples, length, RATE, 1, PCM);
}

TEST(without_a_text_cuts_fall_in_pauses_and_no_sound_is_left_out) {
    joined_prompts truth = join("en", 120, 1);
    splitting s = split_text("", NO_LANGUAGE, 8);
    CHECK(s.sounds_left_out == 0 && s.pieces.count >= 15);
    for (int i = 1; i < s.pieces.count; i++) {
        const vf_cut_piece *piece = &s.pieces.items[i];
        bool at_join = false;
        for (int p = 1; p < truth.count; p++)
            at_join |= is_cut_at_join(&truth, piece[-1].span.end, piece->span.start,
                                      truth.prompts[p].words.first);
        CHECK(at_join && !piece->doubt);
    }
}

TEST(long_silences_belong_to_no_piece_beyond_the_margins) {
    write_bursts((double[]){0, 3, 2, 40, 2, 4, 3, 5}, 8);
    splitting s = split_text("", NO_LANGUAGE, 30);
    const vf_span sounds[] = {{3, 5}, {45, 47}, {51, 54}};
    CHECK(s.pieces.count == VF_COUNT(sounds));
    for (int i = 0; i < VF_COUNT(sounds); i++) {
        CHECK_NEAR(s.pieces.items[i].span.start, sounds[i].start - MARGIN, 0.03);
        CHECK_NEAR(s.pieces.items[i].span.end, sounds[i].end + MARGIN, 0.03);
    }
}

TEST(sound_with_no_pause_is_still_cut_and_every_cut_is_doubted) {
    write_bursts((double[]){20}, 1);
    splitting s = split_text("", NO_LANGUAGE, 3);
    CHECK(s.sounds_left_out == 0 && s.pieces.count >= 7);
    for (int i = 1; i < s.pieces.count; i++)
        CHECK(s.pieces.items[i].doubt);
}

TEST(silence_has_no_pieces_and_cannot_have_words) {
    write_bursts((double[]){0, 12}, 2);
    CHECK(split_text("", NO_LANGUAGE, 5).pieces.count == 0);
    vf_split_request request = {"Hello.", .language = "en", .max_seconds = 5};
    CHECK(refusal(request).status == VF_BAD_INPUT);
}

static void check_language(const char *language) {
    const prompt_recipe recipes[] = {{language, 120, 1, 0.3, 0.3},
                                     {language, 120, 2, 0.1, 2},
                                     {language, 120, 3, 0.2, 0.6, .noise = 0.01},
                                     {language, 120, 4, 0.2, 1.5, .gap_noise = 0.03}};
    score sum = {0};
    for (int r = 0; r < VF_COUNT(recipes); r++) {
        joined_prompts truth = join_prompts(RECORDING, recipes[r]);
        splitting s = split_text(truth.text, language, 10);
        add_score(&sum, &s, &truth, 0, 0);
    }
    check_mostly_right(sum, 55);
}

TEST(english_prompts_are_cut_at_the_right_word) {
    check_language("en");
}

TEST(spanish_prompts_are_cut_at_the_right_word) {
    check_language("es");
}

TEST(a_long_recording_stays_aligned_in_little_memory) {
    joined_prompts truth = join("en", 600, 4);
    splitting s = split_text(truth.text, "en", 8);
    score sum = {0};
    add_score(&sum, &s, &truth, 0, 0);
    check_mostly_right(sum, 75);
    CHECK(s.heap_bytes < 16 * VF_MIB);
}

TEST(cuts_recover_after_speech_that_the_transcript_lacks) {
    joined_prompts truth = join("en", 150, 5);
    joined_prompt first = truth.prompts[truth.count / 4];
    splitting s = split_text(truth.text + first.words.first, "en", 10);
    score sum = {0};
    add_score(&sum, &s, &truth, first.sound.end, -first.words.first);
    sum.doubted = 0; // those near the opening may be
    check_mostly_right(sum, 10);
    CHECK(s.pieces.items[0].doubt);
}

TEST(cuts_recover_after_words_that_the_recording_lacks) {
    const char *unspoken = join("es", 30, 6).text;
    joined_prompts truth = join("es", 120, 7);
    splitting s = split_text(format("%s %s", unspoken, truth.text), "es", 10);
    score sum = {0};
    add_score(&sum, &s, &truth, 10, (int)strlen(unspoken) + 1);
    check_mostly_right(sum, 10);
    CHECK(s.pieces.items[0].doubt);
}

TEST(an_unrelated_transcript_is_all_placed_and_its_cuts_are_doubted) {
    const char *texts[] = {join("es", 20, 8).text, join("es", 60, 9).text,
                           join("es", 200, 10).text};
    join("en", 60, 11);
    for (int t = 0; t < VF_COUNT(texts); t++) {
        splitting s = split_text(texts[t], "en", 10);
        for (int i = 1; i < s.pieces.count; i++)
            CHECK(s.pieces.items[i].doubt);
    }
}

TEST(odd_texts_lose_no_word_and_make_no_piece_too_long) {
    const char *texts[] = {
        "one",
        "... ?! --",
        "<speak> a <break time=\"900s\"/> [[h@l'oU]] \001500S b \x7f \xee\x80\x80 c",
        "not \xff UTF-8 \xe2\x82 at all",
        format("a %01500d b", 7),
        "今天天气很好，我们去公园散步。然后回家吃饭。"};
    join("en", 12, 12);
    for (int t = 0; t < VF_COUNT(texts); t++) {
        split_text(texts[t], "en", 3);
        split_text(texts[t], "en", 0.4);
    }
}

static char *tokens_of(const char *text) {
    vf_error error = {0};
    vf_tokens tokens = {0};
    CHECK_OK(vf_tokens_find(text, (vf_words){0, (int)strlen(text)}, &tokens, &error), error);
    char *shown = "";
    for (int i = 0; i < tokens.count; i++) {
        vf_words words = tokens.items[i].words;
        shown =
            format("%s%s%.*s", shown, i ? "|" : "", words.end - words.first, text + words.first);
    }
    vf_free(tokens.items);
    return shown;
}

TEST(punctuation_stays_with_the_word_that_it_belongs_to) {
    assert_string_equal(tokens_of("Il dit : « Quoi ? » Et puis — rien ."),
                        "Il|dit :|« Quoi ? »|Et|puis —|rien .");
    assert_string_equal(tokens_of("- ¿ Sí ? - No, \" jamás \" dijo. ... y ya ..."),
                        "- ¿ Sí ?|- No,|\" jamás \"|dijo.|... y|ya ...");
    assert_string_equal(tokens_of("他说：「好。」OK吗？"), "他|说：|「好。」|OK|吗？");
}

static vf_speech say(const char *language, const char *text) {
    vf_error error = {0};
    vf_speech speech = {0};
    CHECK_OK(vf_espeak_say(language, text, (int)strlen(text), &speech, &error), error);
    return speech;
}

static void check_same_speech(vf_speech a, vf_speech b) {
    CHECK(a.samples.count == b.samples.count && a.marks.count == b.marks.count);
    assert_memory_equal(a.samples.items, b.samples.items, a.samples.count * sizeof(int16_t));
    assert_memory_equal(a.marks.items, b.marks.items, a.marks.count * sizeof(vf_word_mark));
    vf_speech_free(&a);
    vf_speech_free(&b);
}

TEST(speech_is_the_same_whatever_was_said_before) {
    const char *languages[] = {"en", "es", "ru", "lv"};
    const char *texts[] = {"Eighteenth, or 3rd?", "Please enter your password and the pound key",
                           "El perro corre, ¡rápido!", "Да. 1234567 hello"};
    for (int i = 0; i < 32; i++) {
        const char *language = languages[i % 4], *text = texts[i / 4 % 4];
        vf_speech first = say(language, text);
        vf_speech other = say(languages[vf_random_below(1, i, 4)], texts[vf_random_below(2, i, 4)]);
        vf_speech_free(&other);
        check_same_speech(first, say(language, text));
    }
}

TEST(markup_phonemes_and_commands_are_read_as_words) {
    check_same_speech(say("en", "a <break/> [[b]] \00190S c"),
                      say("en", "a  break/    b    90S c"));
}

TEST(an_unknown_language_is_not_blamed_on_the_recording) {
    vf_error error = {0};
    CHECK_OK(vf_espeak_check("en-US", &error) && vf_espeak_check("fr", &error), error);
    CHECK(!vf_espeak_check(NO_LANGUAGE, &error));
    CHECK_HAS(error.message, "--language");
    vf_split_request request = {join("en", 12, 13).text, .language = NO_LANGUAGE, .max_seconds = 5};
    CHECK(refusal(request).status == VF_FAILED);
}

TEST(threads_split_exactly_as_one_does) {
    const char *text = join("en", 30, 14).text;
    splitting alone[] = {split_text(text, "en", 4), split_text(text, "es", 4)};
    splitting together[] = {{alone[0].request}, {alone[1].request}};
    vf_worker *worker = vf_worker_start(run_split, &together[0], &together[0].error);
    CHECK_OK(worker, together[0].error);
    vf_worker_begin(worker);
    run_split(&together[1]);
    vf_worker_wait(worker);
    vf_worker_stop(worker);
    for (int i = 0; i < VF_COUNT(alone); i++) {
        CHECK(together[i].pieces.count == alone[i].pieces.count);
        assert_memory_equal(together[i].pieces.items, alone[i].pieces.items,
                            alone[i].pieces.count * sizeof(vf_cut_piece));
        vf_free(together[i].pieces.items);
    }
}

// A cue for each prompt, which starts late and ends early.
static vf_anchor *cues_of(const joined_prompts *truth) {
    vf_anchor *cues = scratch_alloc(truth->count, sizeof *cues);
    for (int i = 0; i < truth->count; i++) {
        vf_span sound = truth->prompts[i].sound;
        double third = (sound.end - sound.start) / 3;
        cues[i] = (vf_anchor){truth->prompts[i].words,
                              {sound.start + fmin(third, 0.2), sound.end - fmin(third, 0.4)}};
    }
    return cues;
}

static bool holds(vf_cut_piece piece, const joined_prompts *truth, int first, int last) {
    const joined_prompt *prompts = truth->prompts;
    return piece.span.start <= prompts[first].sound.start &&
           piece.span.end >= prompts[last].sound.end &&
           (first == 0 || piece.span.start >= prompts[first - 1].sound.end) &&
           (last == truth->count - 1 || piece.span.end <= prompts[last + 1].sound.start);
}

TEST(each_cue_is_one_piece_that_ends_at_the_true_pauses_without_espeak) {
    joined_prompts truth = join("en", 90, 15);
    splitting s =
        split((vf_split_request){truth.text, cues_of(&truth), truth.count, NO_LANGUAGE, 10});
    CHECK(s.pieces.count == truth.count);
    for (int i = 0; i < truth.count; i++)
        CHECK(holds(s.pieces.items[i], &truth, i, i) && !s.pieces.items[i].doubt);
}

TEST(speech_outside_the_cues_belongs_to_no_piece) {
    joined_prompts truth = join("en", 40, 16);
    const vf_anchor *all = cues_of(&truth);
    const vf_anchor cues[] = {{{0, 3}, all[3].span}, {{4, 7}, all[9].span}};
    splitting s = split((vf_split_request){"one two", cues, 2, NO_LANGUAGE, 30});
    CHECK(s.pieces.count == 2);
    CHECK(holds(s.pieces.items[0], &truth, 3, 3) && holds(s.pieces.items[1], &truth, 9, 9));
}

TEST(a_click_between_cues_belongs_to_neither) {
    write_bursts((double[]){2, 8, 0.1, 9, 2}, 5);
    const vf_anchor cues[] = {{{0, 1}, {0, 1.7}}, {{2, 3}, {19.2, 21}}};
    splitting s = split((vf_split_request){"a b", cues, VF_COUNT(cues), NO_LANGUAGE, 5});
    CHECK(s.pieces.count == 2);
    CHECK_NEAR(s.pieces.items[0].span.end, 2 + MARGIN, 0.03);
    CHECK_NEAR(s.pieces.items[1].span.start, 19.1 - MARGIN, 0.03);
}

TEST(cues_with_no_pause_between_them_are_joined_unless_the_speaker_changes) {
    write_bursts((double[]){0, 1, 6, 1}, 4);
    vf_anchor cues[] = {{{0, 1}, {1, 3}}, {{2, 3}, {3, 5}}, {{4, 5}, {5, 7}}};
    vf_split_request request = {"a b c", cues, VF_COUNT(cues), NO_LANGUAGE, 10};
    CHECK(split(request).pieces.count == 1);
    cues[2].new_speaker = true;
    splitting s = split(request);
    CHECK(s.pieces.count == 2 && s.pieces.items[1].words.first == 4 && s.pieces.items[1].doubt);
    CHECK_NEAR(s.pieces.items[1].span.start, 5, 0.25);
}

TEST(cues_that_are_too_long_and_words_between_cues_are_split_by_warping) {
    joined_prompts truth = join("es", 200, 17);
    vf_anchor *cues = cues_of(&truth);
    int count = 0;
    for (int first = 0; first + 10 < truth.count; first += count % 2 ? 10 : 15) {
        vf_anchor a = cues[first], b = cues[first + 9];
        cues[count++] = (vf_anchor){{a.words.first, b.words.end}, {a.span.start, b.span.end}};
    }
    splitting s = split((vf_split_request){truth.text, cues, count, "es", 8});
    score sum = {0};
    add_score(&sum, &s, &truth, 0, 0);
    check_mostly_right(sum, 25);
}

TEST(cues_past_the_end_or_in_silence_are_doubted_or_refused) {
    write_bursts((double[]){2, 1, 2, 9}, 4);
    vf_anchor cues[] = {{{0, 1}, {0, 2}}, {{2, 3}, {3, 5}}, {{4, 5}, {9, 11}}};
    vf_split_request request = {"a b c", cues, VF_COUNT(cues), NO_LANGUAGE, 10};
    for (int past_end = 0; past_end < 2; past_end++) {
        cues[2].span = past_end ? (vf_span){90, 92} : cues[2].span;
        splitting s = split(request);
        CHECK(s.pieces.count == 2 && !s.pieces.items[0].doubt && s.pieces.items[1].doubt);
    }
    cues[1].span = (vf_span){80, 82};
    CHECK(refusal(request).status == VF_BAD_INPUT);
}

TEST(cues_at_any_times_lose_no_word_and_make_no_piece_too_long) {
    joined_prompts truth = join("en", 15, 18);
    for (uint64_t key = 0; key < 30; key++) {
        vf_anchor *cues = cues_of(&truth);
        double time = 0, pace = truth.seconds / truth.count / 100;
        for (int i = 0; i < truth.count; i++) {
            uint64_t cue_key = vf_random(key, i);
            cues[i].span.start = time +=
                pace * (double)vf_max(0, vf_random_below(cue_key, 0, 200) - 80);
            cues[i].span.end = time +=
                pace * (double)vf_max(0, vf_random_below(cue_key, 1, 150) - 20);
            cues[i].new_speaker = vf_random_below(cue_key, 2, 3) == 0;
        }
        split((vf_split_request){truth.text, cues, truth.count, "en", 3});
    }
}

TEST(anchors_move_to_a_transcript_whose_case_and_punctuation_differ) {
    const char *subtitles = "the gate was open 2 dogs ran out über the hill thanks for watching";
    const char *written =
        "Chapter One. \"The gate was, um, open!\" Two dogs ran out: Über the hill.";
    vf_anchor cues[] = {
        {{0, 17}, {0, 1}}, {{18, 32}, {1, 2}}, {{33, 47}, {2, 3}}, {{48, 67}, {3, 4}}};
    vf_error error = {0};
    CHECK_OK(vf_anchors_transfer(subtitles, cues, VF_COUNT(cues), written, &error) == 2, error);
    const char *wanted[] = {"\"The gate was, um, open!\"", "Über the hill."};
    for (int i = 0; i < 2; i++) {
        vf_words words = cues[i].words;
        assert_string_equal(format("%.*s", words.end - words.first, written + words.first),
                            wanted[i]);
        CHECK(cues[i].span.start == 2 * i);
    }
}

TEST(anchors_find_their_words_after_a_long_passage_that_only_one_text_has) {
    const char *passage = join("es", 100, 19).text;
    joined_prompts truth = join("en", 100, 20);
    vf_error error = {0};
    vf_anchor *cues = cues_of(&truth);
    const char *longer = format("%s %s", passage, truth.text);
    int kept = vf_anchors_transfer(truth.text, cues, truth.count, longer, &error);
    CHECK_OK(kept >= truth.count - 3, error);
    CHECK(cues[kept - 1].words.end == (int)strlen(longer));

    int half = truth.count / 2, start = truth.prompts[half].words.first;
    cues = cues_of(&truth);
    kept = vf_anchors_transfer(truth.text, cues, truth.count, truth.text + start, &error);
    CHECK_OK(kept == truth.count - half, error);
    for (int i = 0; i < kept; i++)
        CHECK(cues[i].words.first + start == truth.prompts[half + i].words.first);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(without_a_text_cuts_fall_in_pauses_and_no_sound_is_left_out),
        LIST(long_silences_belong_to_no_piece_beyond_the_margins),
        LIST(sound_with_no_pause_is_still_cut_and_every_cut_is_doubted),
        LIST(silence_has_no_pieces_and_cannot_have_words),
        LIST(english_prompts_are_cut_at_the_right_word),
        LIST(spanish_prompts_are_cut_at_the_right_word),
        LIST(a_long_recording_stays_aligned_in_little_memory),
        LIST(cuts_recover_after_speech_that_the_transcript_lacks),
        LIST(cuts_recover_after_words_that_the_recording_lacks),
        LIST(an_unrelated_transcript_is_all_placed_and_its_cuts_are_doubted),
        LIST(odd_texts_lose_no_word_and_make_no_piece_too_long),
        LIST(punctuation_stays_with_the_word_that_it_belongs_to),
        LIST(speech_is_the_same_whatever_was_said_before),
        LIST(markup_phonemes_and_commands_are_read_as_words),
        LIST(an_unknown_language_is_not_blamed_on_the_recording),
        LIST(threads_split_exactly_as_one_does),
        LIST(each_cue_is_one_piece_that_ends_at_the_true_pauses_without_espeak),
        LIST(speech_outside_the_cues_belongs_to_no_piece),
        LIST(a_click_between_cues_belongs_to_neither),
        LIST(cues_with_no_pause_between_them_are_joined_unless_the_speaker_changes),
        LIST(cues_that_are_too_long_and_words_between_cues_are_split_by_warping),
        LIST(cues_past_the_end_or_in_silence_are_doubted_or_refused),
        LIST(cues_at_any_times_lose_no_word_and_make_no_piece_too_long),
        LIST(anchors_move_to_a_transcript_whose_case_and_punctuation_differ),
        LIST(anchors_find_their_words_after_a_long_passage_that_only_one_text_has),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
