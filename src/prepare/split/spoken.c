#include "prepare/split/spoken.h"

#include "text/espeak.h"

enum {
    SPOKEN_RATE = VF_ESPEAK_RATE / 2,
    SPOKEN_AMPLITUDE = 600, // about what eSpeak NG has
    SPOKEN_HUSH = 20,
    KEPT_OF_PAUSE = 3,   // frames
    LEANING_FRAMES = 11, // a shorter word is unstressed, so a pause seldom follows it
    PHRASE_BYTES = 150,  // then any punctuation ends what is said in one go
    MAX_PHRASE_BYTES = 400,
};

typedef struct {
    const char *language, *text;
    const vf_tokens *tokens;
    vf_mel_settings settings;
    vf_mel *mel;
    vf_cosines cosines;
    vf_speech speech;
    VF_LIST(float) samples; // of the speech, at SPOKEN_RATE
} speaker;

static bool halve_rate(speaker *s, vf_error *error) {
    int count = (int)vf_max(0, s->speech.samples.count / 2 - 1);
    s->samples.count = count + 2 * VF_FRAME_FFT_SIZE; // silence, for the last frames to cover
    if (!VF_RESERVE(s->samples, s->samples.count, error))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const int16_t *in = s->speech.samples.items + 2 * i;
        s->samples.items[i] = (float)(in[0] + 3 * (in[1] + in[2]) + in[3]) / 8;
    }
    for (int i = count; i < s->samples.count; i++)
        s->samples.items[i] = 0;
    return true;
}

// Where a word of the phrase begins. eSpeak NG marks only the first word of a set phrase, so
// unmarked words share the time between marks by their lengths.
static int64_t first_sample(const vf_speech *speech, vf_words word, int phrase_bytes) {
    vf_word_mark before = {0, 0}, after = {phrase_bytes, speech->samples.count};
    int i = 0;
    for (; i < speech->marks.count && speech->marks.items[i].byte < word.first; i++)
        before = speech->marks.items[i];
    if (i < speech->marks.count)
        after = speech->marks.items[i];
    if (after.byte < word.end)
        return after.sample;
    return before.sample + (int64_t)(after.sample - before.sample) * (word.first - before.byte) /
                               (after.byte - before.byte);
}

static bool is_hushed(const speaker *s, int64_t frame) {
    const float *samples = s->samples.items + frame * s->settings.hop;
    float squares = 0;
    for (int i = 0; i < s->settings.hop; i++)
        squares += samples[i] * samples[i];
    return squares < (float)s->settings.hop * SPOKEN_HUSH * SPOKEN_HUSH;
}

// Adds the frames `first` to `end - 1` of the speech, with its pauses shortened.
static bool add_token(speaker *s, int token, int64_t first, int64_t end, vf_frames *spoken,
                      vf_error *error) {
    vf_excerpt all = {s->samples.items, 0, s->samples.count};
    vf_break after = s->tokens->items[token].after;
    int hush = 0;
    while (end > first + 1 && is_hushed(s, end - 1) && is_hushed(s, end - 2))
        end--;
    for (int64_t t = first; t < vf_max(end, first + 1); t++) {
        hush = is_hushed(s, t) ? hush + 1 : 0;
        if (hush > KEPT_OF_PAUSE)
            continue;
        float mels[VF_FRAME_BANDS];
        vf_mel_frames(s->mel, all, t, 1, mels);
        vf_frame frame = vf_frame_of(&s->cosines, mels);
        frame.place = token + 1;
        frame.hushed = hush > 0;
        if (!VF_PUSH(*spoken, error, frame))
            return false;
    }
    bool leans = after == VF_BREAK_SPACE && end - first < LEANING_FRAMES;
    spoken->items[spoken->count - 1].after = leans ? VF_BREAK_WEAK : after;
    return true;
}

static bool speak_phrase(speaker *s, int first, int end, vf_frames *spoken, vf_error *error) {
    const vf_token *tokens = s->tokens->items;
    int origin = tokens[first].words.first;
    int bytes = (int)vf_min(tokens[end - 1].words.end - origin, MAX_PHRASE_BYTES);
    if (!vf_espeak_say(s->language, s->text + origin, bytes, &s->speech, error) ||
        !halve_rate(s, error))
        return false;
    int64_t frame = 0, samples_per_frame = 2 * (int64_t)s->settings.hop;
    for (int token = first; token < end; token++) {
        int64_t next = s->speech.samples.count;
        if (token + 1 < end) {
            vf_words word = tokens[token + 1].words;
            next =
                first_sample(&s->speech, (vf_words){word.first - origin, word.end - origin}, bytes);
        }
        next = vf_max(frame, vf_min(next, s->speech.samples.count) / samples_per_frame);
        if (!add_token(s, token, frame, next, spoken, error))
            return false;
        frame = next;
    }
    return true;
}

static int end_of_phrase(const vf_tokens *list, int first) {
    const vf_token *tokens = list->items;
    int end = first + 1, origin = tokens[first].words.first;
    while (end < list->count && tokens[end].words.end - origin <= MAX_PHRASE_BYTES &&
           (tokens[end].words.first - origin < PHRASE_BYTES ||
            tokens[end - 1].after < VF_BREAK_CLAUSE))
        end++;
    return end;
}

bool vf_frames_speak(const char *language, const char *text, const vf_tokens *tokens,
                     vf_frames *spoken, vf_error *error) {
    vf_mel_settings settings = vf_frame_settings(SPOKEN_RATE, SPOKEN_AMPLITUDE);
    speaker s = {language, text, tokens, settings, vf_mel_open(settings, error), vf_cosines_make()};
    bool ok =
        s.mel && VF_PUSH(*spoken, error, (vf_frame){.hushed = true, .after = VF_BREAK_SENTENCE});
    for (int first = 0, end = 0; ok && first < tokens->count; first = end) {
        end = end_of_phrase(tokens, first);
        ok = speak_phrase(&s, first, end, spoken, error);
    }
    vf_mel_close(s.mel);
    vf_speech_free(&s.speech);
    vf_free(s.samples.items);
    vf_frames_finish(spoken);
    return ok;
}
