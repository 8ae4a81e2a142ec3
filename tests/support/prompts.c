#include "support/prompts.h"

#include "base/random.h"
#include "support/testing.h"

#include <sndfile.h>

enum { MOST_PROMPTS = 1024, LINE_BYTES = 4096, MOST_SECONDS = 30 };

#define SPEECH_SHARE 0.1F  // of a prompt's peak
#define SLACK_SECONDS 0.03 // by which a cut may stray into the speech

typedef struct {
    char *path, *text;
} prompt;

// Bracketed texts describe tones, and a stop before the end parts two sentences.
static bool is_one_spoken_sentence(const char *text) {
    for (const char *stop = text; (stop = strpbrk(stop, ".?!")); stop++)
        if (stop[1] == ' ' && stop > text + 2)
            return false;
    return strlen(text) > 1 && !strpbrk(text, "[]()<>");
}

static void collapse_spaces(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!strchr(" \t\r\n", *in))
            *out++ = *in;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    out[out > text && out[-1] == ' ' ? -1 : 0] = 0;
}

static bool lasts_at_most(const char *path, double seconds) {
    SF_INFO info = {0};
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    if (file)
        sf_close(file);
    return file && info.samplerate == PROMPT_RATE && info.frames > 0 &&
           (double)info.frames <= fmin(seconds, MOST_SECONDS) * PROMPT_RATE;
}

static int list_prompts(const char *language, double longest, prompt *prompts) {
    FILE *list = popen(format("zcat /usr/share/doc/asterisk-core-sounds-%s/core-sounds-%s.txt.gz",
                              language, language),
                       "r");
    CHECK(list);
    char line[LINE_BYTES], path[2 * LINE_BYTES];
    int count = 0;
    while (fgets(line, sizeof line, list) && count < MOST_PROMPTS) {
        char *text = strchr(line, ':');
        if (!text)
            continue;
        *text++ = 0;
        collapse_spaces(text);
        snprintf(path, sizeof path, "/usr/share/asterisk/sounds/%s/%s.wav", language, line);
        if (is_one_spoken_sentence(text) && lasts_at_most(path, longest))
            prompts[count++] = (prompt){format("%s", path), format("%s", text)};
    }
    pclose(list);
    if (count == 0)
        FAIL("no prompts: install asterisk-core-sounds-%s and its -wav package", language);
    return count;
}

void write_prompt_list(const char *path, const char *language, double longest, int most) {
    prompt *prompts = scratch_alloc(MOST_PROMPTS, sizeof *prompts);
    int count = list_prompts(language, longest, prompts), stride = (int)vf_ceil_div(count, most);
    const char *list = "";
    for (int i = 0; i < count; i += stride)
        list = format("%s%s|%s\n", list, prompts[i].path, prompts[i].text);
    write_text(path, list);
}

static vf_span speech_in(const float *samples, int64_t count, double start) {
    float peak = 0;
    for (int64_t i = 0; i < count; i++)
        peak = fmaxf(peak, fabsf(samples[i]));
    int64_t first = 0, end = count;
    while (fabsf(samples[first]) < SPEECH_SHARE * peak)
        first++;
    while (fabsf(samples[end - 1]) < SPEECH_SHARE * peak)
        end--;
    return (vf_span){start + (double)first / PROMPT_RATE, start + (double)end / PROMPT_RATE};
}

static int64_t read_prompt(const char *path, float *samples) {
    SF_INFO info = {0};
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    CHECK(file && sf_readf_float(file, samples, info.frames) == info.frames);
    sf_close(file);
    return info.frames;
}

joined_prompts join_prompts(const char *path, prompt_recipe recipe) {
    prompt *prompts = scratch_alloc(MOST_PROMPTS, sizeof *prompts);
    int choices =
        list_prompts(recipe.language, recipe.longest_prompt ? recipe.longest_prompt : 5, prompts);
    // Far more than anyone says in the time.
    int64_t most_prompts = 8 * (int64_t)(recipe.seconds + MOST_SECONDS),
            most_bytes = 8 * most_prompts;
    joined_prompts joined = {scratch_alloc(most_bytes, 1),
                             scratch_alloc(most_prompts, sizeof *joined.prompts)};
    float *samples =
        scratch_alloc((int64_t)(MOST_SECONDS + recipe.most_gap + 1) * PROMPT_RATE, sizeof *samples);
    SF_INFO info = {
        .samplerate = PROMPT_RATE, .channels = 1, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    CHECK(file);
    sf_command(file, SFC_SET_CLIPPING, NULL, SF_TRUE);
    for (int bytes = 0; joined.seconds < recipe.seconds; joined.count++) {
        uint64_t key = vf_random(vf_random_key(recipe.seed, "prompts"), joined.count);
        const prompt *next = &prompts[vf_random_below(key, 0, choices)];
        double gap = recipe.least_gap +
                     (recipe.most_gap - recipe.least_gap) * fabsf(vf_random_signed(key, 1));
        int64_t count = read_prompt(next->path, samples),
                all = count + (int64_t)(gap * PROMPT_RATE);
        int first = bytes + (bytes > 0);
        bytes +=
            snprintf(joined.text + bytes, most_bytes - bytes, bytes ? " %s" : "%s", next->text);
        CHECK(bytes < most_bytes && joined.count < most_prompts);
        joined.prompts[joined.count] =
            (joined_prompt){{first, bytes},
                            {joined.seconds, joined.seconds + (double)count / PROMPT_RATE},
                            speech_in(samples, count, joined.seconds)};
        for (int64_t i = 0; i < all; i++) {
            float noise = vf_random_signed(key, 2 + i);
            samples[i] =
                (float)(recipe.noise * noise + (i < count ? samples[i] : recipe.gap_noise * noise));
        }
        CHECK(sf_writef_float(file, samples, all) == all);
        joined.seconds += (double)all / PROMPT_RATE;
    }
    CHECK(sf_close(file) == 0);
    return joined;
}

// Dots that stand alone could belong to either side.
static bool is_same_word(const char *text, int a, int b) {
    return (int)strspn(text + vf_min(a, b), " .\"") >= abs(a - b);
}

bool is_cut_at_join(const joined_prompts *joined, double end, double start, int byte) {
    for (const joined_prompt *p = joined->prompts + 1; p < joined->prompts + joined->count; p++)
        if (is_same_word(joined->text, p->words.first, byte))
            return end >= p[-1].sound.end - SLACK_SECONDS &&
                   start <= p->sound.start + SLACK_SECONDS;
    return false;
}
