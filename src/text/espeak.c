#include "text/espeak.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "formats/lines.h"
#include "os/file.h"
#include "os/module.h"
#include "os/path.h"
#include "os/thread.h"
#include "text/characters.h"

#include <espeak-ng/espeak_ng.h>
#include <limits.h>
#include <locale.h>
#include <uchar.h>
#include <utf8proc.h>

#define LIBRARY VF_LINUX_OR_WINDOWS("libespeak-ng.so.1", "libespeak-ng.dll")
#define REMEDY                                                                       \
    VF_LINUX_OR_WINDOWS(                                                             \
        "Install it: on Debian, the packages are libespeak-ng1 and espeak-ng-data.", \
        "It comes with voicefit, so install that again.")

// Version 1.51 asks the sound server for a device even when it will play nothing.
#define NO_DEVICE "voicefit-plays-nothing"

// Flutter, roughness and the gain control that loud sounds set off each run on from one utterance
// to the next, and nothing resets them. A roughness past the end of its table turns it off.
#define STEADY_VOICE "flutter 0\nroughness 8\n"
enum { QUIET_VOLUME = 25 };

// Saying this overwrites what the last utterance left in the synthesiser.
#define PRIMER U"a, a."

// eSpeak NG reads a little past the end of a clause's phonemes, where a longer clause left its own.
// Translating a clause that fills the list overwrites them.
#define TEN_TIMES(text) text text text text text text text text text text
#define LONGEST_CLAUSE TEN_TIMES(TEN_TIMES(U"x 77 "))

#define FUNCTIONS(X)              \
    X(espeak_ng_InitializePath)   \
    X(espeak_ng_Initialize)       \
    X(espeak_ng_InitializeOutput) \
    X(espeak_ng_GetSampleRate)    \
    X(espeak_ng_SetVoiceByFile)   \
    X(espeak_ng_SetParameter)     \
    X(espeak_ng_Synthesize)       \
    X(espeak_SetSynthCallback)    \
    X(espeak_TextToPhonemes)      \
    X(espeak_ListVoices)          \
    X(espeak_Info)

static vf_mutex turn; // guards `library`

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
    const char *version, *data_folder;
    const espeak_VOICE **voices; // null until it has started
    const espeak_VOICE *voice;   // the one in use
} library;

typedef struct {
    char32_t *characters;
    int *bytes; // where each character came from
    int length;
    bool keeps_layout; // line ends and brackets, which mean nothing more unless it is synthesised
    vf_speech *speech;
    vf_error *error;
} utterance;

static bool keep_sound(utterance *u, const short *samples, int count) {
    vf_speech *speech = u->speech;
    if (!VF_RESERVE(speech->samples, speech->samples.count + count, u->error))
        return false;
    memcpy(speech->samples.items + speech->samples.count, samples, (size_t)count * sizeof *samples);
    speech->samples.count += count;
    return true;
}

static bool keep_marks(utterance *u, const espeak_EVENT *event) {
    for (; event->type != espeakEVENT_LIST_TERMINATED; event++) {
        int character = event->text_position - 1;
        if (event->type == espeakEVENT_WORD && event->length > 0 && character >= 0 &&
            character < u->length &&
            !VF_PUSH(u->speech->marks, u->error,
                     (vf_word_mark){u->bytes[character], event->sample}))
            return false;
    }
    return true;
}

// Returns whether to stop.
static int receive(short *samples, int count, espeak_EVENT *events) {
    utterance *u = events->user_data;
    return u && !(keep_marks(u, events) && (count == 0 || keep_sound(u, samples, count)));
}

// It changes the whole process's locale, and has no use for that.
static bool initialize(void) {
    char before[VF_MAX_NAME_BYTES + 1];
    snprintf(before, sizeof before, "%s", setlocale(LC_CTYPE, NULL));
    bool ok = library.espeak_ng_Initialize(NULL) == ENS_OK;
    setlocale(LC_CTYPE, before);
    return ok;
}

static bool start(vf_error *error) {
    // A package that needs nothing else has its own beside it, with the data.
    const vf_path folder = vf_own_folder(), bundled = vf_path_in(folder.text, LIBRARY);
    bool is_bundled = vf_has_entry(folder.text, "espeak-ng-data", VF_PATH_FOLDER);
#define FIND(name) &&vf_library_function(is_bundled ? bundled.text : LIBRARY, #name, &library.name)
    if (!(true FUNCTIONS(FIND)))
        return VF_FAIL(error, VF_FAILED, "cannot load eSpeak NG (" LIBRARY "). " REMEDY);
    // Unlike espeak_Initialize, these neither print nor exit.
    library.espeak_ng_InitializePath(is_bundled ? folder.text : NULL);
    library.version = library.espeak_Info(&library.data_folder);
    if (!initialize() ||
        library.espeak_ng_InitializeOutput(ENOUTPUT_MODE_SYNCHRONOUS, 0, NO_DEVICE) != ENS_OK ||
        library.espeak_ng_GetSampleRate() != VF_ESPEAK_RATE ||
        !(library.voices = library.espeak_ListVoices(NULL)))
        return VF_FAIL(error, VF_FAILED, "eSpeak NG cannot use its data in %s. " REMEDY,
                       library.data_folder);
    library.espeak_SetSynthCallback(receive);
    return true;
}

// The lower the better. A voice lists its languages, each after a byte that gives its rank.
static int rank_of(const espeak_VOICE *voice, const char *language) {
    if (vf_strcasecmp(vf_path_name(voice->identifier), language) == 0)
        return 0;
    for (const char *entry = voice->languages; *entry; entry += strlen(entry) + 1)
        if (vf_strcasecmp(entry + 1, language) == 0)
            return *entry;
    return INT_MAX;
}

static const espeak_VOICE *voice_for(const char *language) {
    const espeak_VOICE *best = NULL;
    for (const espeak_VOICE **voice = library.voices; *voice; voice++)
        if (rank_of(*voice, language) < (best ? rank_of(best, language) : INT_MAX))
            best = *voice;
    return best;
}

// Breath is random, and dict_min only prints a warning.
static bool copy_settings(const char *path, vf_file *copy) {
    vf_error unread = {0}; // a damaged installation is not bad input
    vf_lines lines;
    bool ok = vf_lines_open(&lines, path, NULL, &unread);
    for (const char *line = NULL; ok && (line = vf_lines_next(&lines, &unread));)
        if (!vf_starts_with(line, "breath") && !vf_starts_with(line, "dict_min"))
            ok = vf_file_append(copy, line, &unread) && vf_file_append(copy, "\n", &unread);
    vf_lines_close(&lines);
    return unread.status == VF_OK;
}

// Loads a copy of the voice's file, changed so that it always sounds the same.
static bool load_voice(const espeak_VOICE *voice, vf_error *error) {
    vf_file copy;
    if (!vf_file_open_in_memory(&copy, error))
        return false;
    vf_path path = vf_path_in(library.data_folder, "lang/%s", voice->identifier);
    bool ok = copy_settings(path.text, &copy) && vf_file_append(&copy, STEADY_VOICE, error) &&
              library.espeak_ng_SetVoiceByFile(copy.path) == ENS_OK &&
              library.espeak_ng_SetParameter(espeakVOLUME, QUIET_VOLUME, false) == ENS_OK;
    vf_file_close(&copy);
    library.voice = ok ? voice : NULL;
    return ok || VF_FAIL(error, VF_FAILED, "eSpeak NG cannot load its voice %s from %s. " REMEDY,
                         voice->identifier, library.data_folder);
}

static bool choose_language(const char *language, vf_status if_unknown, vf_error *error) {
    if (!library.voices && !start(error))
        return false;
    const espeak_VOICE *voice = voice_for(language);
    if (!voice)
        return VF_FAIL(error, if_unknown,
                       "eSpeak NG has no language \"%s\". Give --language a name such as en-us or "
                       "es; `espeak-ng --voices` lists them all.",
                       language);
    return voice == library.voice || load_voice(voice, error);
}

bool vf_espeak_check(const char *language, vf_error *error) {
    vf_mutex_lock(&turn);
    bool ok = choose_language(language, VF_BAD_INPUT, error);
    vf_mutex_unlock(&turn);
    return ok;
}

const char *vf_espeak_version(void) {
    return library.version;
}

// Control characters begin commands, brackets markup or phonemes, and eSpeak NG has its own uses
// for private characters.
static bool is_plain(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CO &&
           category != UTF8PROC_CATEGORY_CN && !vf_is_among(character, "<>[]");
}

static void decode(utterance *u, const char *text, int bytes) {
    for (int at = 0; at < bytes; u->length++) {
        int32_t character = 0;
        int64_t size = utf8proc_iterate((const uint8_t *)text + at, bytes - at, &character);
        bool is_kept = size > 0 && (is_plain(character) ||
                                    (u->keeps_layout && vf_is_among(character, "\n<>[]")));
        u->characters[u->length] = is_kept ? (char32_t)character : U' ';
        u->bytes[u->length] = at;
        at += (int)vf_max(size, 1);
    }
}

static bool synthesize(const char32_t *text, utterance *listener, vf_error *error) {
    size_t length = 0;
    while (text[length])
        length++;
    return library.espeak_ng_Synthesize(text, (length + 1) * sizeof *text, 0, POS_CHARACTER, 0,
                                        espeakCHARS_WCHAR | espeakENDPAUSE, NULL,
                                        listener) == ENS_OK ||
           VF_FAIL(error, VF_FAILED, "eSpeak NG failed to speak. " REMEDY);
}

static bool forget_last_utterance(vf_error *error) {
    for (const void *rest = LONGEST_CLAUSE; rest;)
        library.espeak_TextToPhonemes(&rest, espeakCHARS_WCHAR, 0);
    return synthesize(PRIMER, NULL, error);
}

bool vf_espeak_say(const char *language, const char *text, int bytes, vf_speech *speech,
                   vf_error *error) {
    utterance u = {.characters = vf_alloc(bytes + 1, sizeof *u.characters, error),
                   .bytes = vf_alloc(bytes, sizeof *u.bytes, error),
                   .speech = speech,
                   .error = error};
    speech->samples.count = speech->marks.count = 0;
    bool ok = u.characters && u.bytes;
    if (ok) {
        decode(&u, text, bytes);
        vf_mutex_lock(&turn);
        ok = choose_language(language, VF_FAILED, error) && forget_last_utterance(error) &&
             synthesize(u.characters, &u, error);
        vf_mutex_unlock(&turn);
    }
    vf_free(u.characters);
    vf_free(u.bytes);
    return ok;
}

// eSpeak NG looks for a number's next thousands past the end of its copy of the clause, which is on
// the stack. Digits that an earlier clause left there would turn the German 2.557 into millions.
__attribute__((noinline, no_sanitize_address)) static void wipe_stack(void) {
    char frames[32 * VF_KIB];
    void *(*volatile clear)(void *, int, size_t) = memset; // a call that is not optimised away
    clear(frames, 0, sizeof frames);
}

static const char *next_clause(const void **rest, vf_notation notation, vf_error *error) {
    enum { SEPARATED = '\t' << 8 };
    static const int modes[] = {[VF_IPA] = espeakPHONEMES_IPA,
                                [VF_SEPARATED_IPA] = espeakPHONEMES_IPA | SEPARATED,
                                [VF_SEPARATED_MNEMONICS] = SEPARATED};
    wipe_stack();
    const char *clause = library.espeak_TextToPhonemes(rest, espeakCHARS_WCHAR, modes[notation]);
    if (!clause)
        vf_error_set(error, VF_FAILED, "eSpeak NG failed to read a text. " REMEDY);
    return clause;
}

// After a change of language, only synthesis would take it back to the voice's own phonemes.
static bool restore_language(const char *clause, vf_error *error) {
    return !strchr(clause, '(') || !library.voice || load_voice(library.voice, error);
}

static bool translate(const char32_t *text, vf_notation notation, vf_buffer *phonemes,
                      vf_error *error) {
    bool ok = true;
    // It goes on after a failure, since what is left unread would open the next text.
    for (const void *rest = text; rest;) {
        const char *clause = next_clause(&rest, notation, error);
        if (!clause)
            return false;
        ok = ok && vf_buffer_format(phonemes, error, "%s%s", phonemes->count ? " " : "", clause);
        ok = restore_language(clause, error) && ok;
    }
    return ok;
}

bool vf_espeak_phonemes(const char *language, const char *text, int bytes, vf_notation notation,
                        vf_buffer *phonemes, vf_error *error) {
    utterance u = {.characters = vf_alloc(bytes + 2, sizeof *u.characters, error),
                   .bytes = vf_alloc(bytes, sizeof *u.bytes, error)};
    phonemes->count = 0;
    bool ok = u.characters && u.bytes;
    if (ok) {
        decode(&u, text, bytes);
        u.characters[u.length] = U' '; // it looks one ahead, and would keep that for the next text
        vf_mutex_lock(&turn);
        ok = choose_language(language, VF_FAILED, error) &&
             translate(u.characters, notation, phonemes, error);
        vf_mutex_unlock(&turn);
    }
    vf_free(u.characters);
    vf_free(u.bytes);
    return ok;
}

void vf_write_ipa_without(vf_string_builder out, const char *ipa, const char *marks) {
    bool is_in_flag = false;
    for (int letter = 0; (letter = vf_utf8_next(&ipa));) {
        if (!is_in_flag && letter != '(' && !vf_is_among(letter, marks))
            vf_put_char(out, letter == VF_INVALID_UTF8 ? VF_REPLACEMENT_CHARACTER : letter);
        is_in_flag = letter == '(' || (is_in_flag && letter != ')');
    }
}

static void visit_clauses(const utterance *u, const char *text, vf_clause_visitor *visit,
                          void *context, vf_error *error) {
    vf_buffer ipa = {0};
    const void *rest = u->characters;
    bool goes_on = true;
    for (int64_t first = 0, end = 0; rest && goes_on; first = end) {
        const char *clause = next_clause(&rest, VF_IPA, error);
        // It has also taken the first character of the next clause, and keeps that for then.
        end = rest ? vf_clamp((const char32_t *)rest - u->characters - 1, first, u->length)
                   : u->length;
        vf_write_ipa_without(vf_build_into(&ipa, error), clause ? clause : "", "");
        goes_on = error->status == VF_OK && restore_language(clause, error) &&
                  visit(context, (vf_clause){vf_buffer_text(&ipa), text + u->bytes[first],
                                             text + u->bytes[end]});
    }
    if (rest) // that character must not open the next text
        translate(U" ", VF_IPA, &ipa, error);
    vf_free(ipa.items);
}

bool vf_espeak_clauses(const char *language, const char *from, const char *to,
                       vf_clause_visitor *visit, void *context, vf_error *error) {
    int bytes = (int)(to - from);
    utterance u = {.characters = vf_alloc(bytes + 2, sizeof *u.characters, error),
                   .bytes = vf_alloc(bytes + 1, sizeof *u.bytes, error),
                   .keeps_layout = true};
    if (u.characters && u.bytes) {
        decode(&u, from, bytes);
        u.characters[u.length] = U' ';
        u.bytes[u.length] = bytes;
        vf_mutex_lock(&turn);
        if (choose_language(language, VF_FAILED, error))
            visit_clauses(&u, from, visit, context, error);
        vf_mutex_unlock(&turn);
    }
    VF_FREE_ALL(u.characters, u.bytes);
    return error->status == VF_OK;
}

int64_t vf_espeak_library_bound(void) {
    return 8 * VF_MIB; // mostly the dictionaries of a language and of one that it borrows from
}

void vf_speech_free(vf_speech *speech) {
    vf_free(speech->samples.items);
    vf_free(speech->marks.items);
    *speech = (vf_speech){0};
}
