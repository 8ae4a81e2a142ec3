// One run of whisper-cli serves all the files of a call, and leaves a text file for each. It exits
// with 0 after many failures, so only those files show what it did.
#include "prepare/transcribe/transcriber.h"

#include "audio/decoder.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "os/file.h"
#include "os/module.h"
#include "os/program.h"
#include "os/system.h"
#include "prepare/transcribe/choice.h"
#include "prepare/transcribe/hub_model.h"
#include "prepare/transcribe/language.h"
#include "prepare/transcribe/spoken.h"

#include <assert.h>

#define PROGRAM "whisper-cli"
#define PROGRAM_VARIABLE "VOICEFIT_WHISPER"
#define OWN_MODEL "whisper-model.bin"
#define LARGEST_OUTPUT_BYTES VF_MIB

// whisper.cpp hears nothing in less, and reads past the end of much less.
#define MIN_SECONDS 0.1

// whisper-cli.exe reads its arguments in the system's code page, and so can open no path beyond
// ASCII. It is therefore run in our folder, on copies that have plain names.
#define WORKS_ON_COPIES VF_LINUX_OR_WINDOWS(false, true)

// Where the words of one file go.
typedef struct {
    char *stem; // whisper-cli adds the ending
    char *path;
    char *copy; // of the recording
} output;

struct vf_transcriber {
    char *program, *folder, *model;
    char *original; // unless null, what is copied to `model`
    vf_phrase language, threads;
    const char *alignment; // null if it cannot time words
    int64_t bytes;
    vf_ggml_model unconverted; // until it is written to `model`
    bool made_model;
    output outputs[VF_MAX_TRANSCRIBED_FILES], json;
};

static char *find_program(vf_error *error) {
    const char *chosen = vf_env(PROGRAM_VARIABLE);
    if (chosen && *chosen) {
        if (vf_path_kind_of(chosen) == VF_PATH_FILE)
            return vf_format(error, "%s", chosen);
        vf_error_set(error, VF_BAD_INPUT,
                     "$" PROGRAM_VARIABLE
                     " is %s, which is not a file. Set it to the path of " PROGRAM ", or unset it.",
                     chosen);
        return NULL;
    }
    char *path = vf_path_join(vf_own_folder().text,
                              "whisper/bin/" PROGRAM VF_LINUX_OR_WINDOWS("", ".exe"), error);
    if (!path || vf_path_kind_of(path) == VF_PATH_FILE)
        return path;
    vf_free(path);
    path = vf_program_find(PROGRAM, error);
    if (!path)
        vf_error_set(
            error, VF_BAD_INPUT,
            "transcribing needs whisper.cpp, which is not installed. %s and put its " PROGRAM
            " on $PATH or in $" PROGRAM_VARIABLE ".",
            VF_LINUX_OR_WINDOWS("Run `make whisper` in voicefit's source folder, or install "
                                "conda-forge's whisper.cpp",
                                "The Windows build lacks it, so download one of its releases"));
    return path;
}

bool vf_transcriber_is_installed(vf_error *error) {
    char *program = find_program(error);
    bool is = program != NULL;
    vf_free(program);
    return is;
}

static bool open_model(vf_transcriber *t, vf_transcriber_settings settings, vf_error *error) {
    vf_path_kind kind = vf_path_kind_of(settings.model);
    if (kind == VF_PATH_ABSENT)
        return VF_FAIL(error, VF_BAD_INPUT, "there is no model at %s. " VF_WHERE_MODELS_ARE,
                       settings.model);
    vf_ggml_header header;
    int64_t file_bytes = vf_stamp_of(settings.model).bytes;
    if (kind == VF_PATH_FOLDER || vf_ends_with(settings.model, ".safetensors")) {
        if (vf_hub_model_read(&t->unconverted, settings.model, error))
            t->model = vf_path_join(settings.folder, OWN_MODEL, error);
        header = t->unconverted.header;
        file_bytes = vf_ggml_bytes(&t->unconverted);
    } else if (vf_ggml_read_header(settings.model, &header, error)) {
        t->model = vf_format(error, "%s", settings.model);
        if (WORKS_ON_COPIES && t->model) {
            t->original = t->model;
            t->model = vf_path_join(settings.folder, OWN_MODEL, error);
        }
    }
    const char *language =
        t->model ? vf_whisper_language(settings.language, settings.model, header.tokens, error)
                 : NULL;
    if (!language)
        return false;
    vf_transcriber_set_language(t, language);
    t->alignment = vf_whisper_alignment(&header);
    t->bytes = vf_whisper_bytes(&header, file_bytes);
    return true;
}

static bool name_output(output *o, const char *folder, int number, const char *ending,
                        vf_error *error) {
    o->stem = vf_format(error, "%s" VF_SEPARATOR "whisper-%d", folder, number);
    o->path = o->stem ? vf_format(error, "%s.%s", o->stem, ending) : NULL;
    o->copy = o->path ? vf_format(error, "%s.wav", o->stem) : NULL;
    return o->copy != NULL;
}

static void free_output(output *o) {
    VF_FREE_ALL(o->stem, o->path, o->copy);
}

static bool name_outputs(vf_transcriber *t, const char *folder, vf_error *error) {
    for (int i = 0; i < VF_COUNT(t->outputs); i++)
        if (!name_output(&t->outputs[i], folder, i, "lrc", error))
            return false;
    return name_output(&t->json, folder, 0, "json", error);
}

vf_transcriber *vf_transcriber_open(vf_transcriber_settings settings, vf_error *error) {
    vf_transcriber *t = vf_alloc(1, sizeof *t, error);
    if (!t)
        return NULL;
    snprintf(t->threads.text, sizeof t->threads.text, "%d", (int)vf_max(1, settings.threads));
    t->program = find_program(error);
    t->folder = t->program ? vf_format(error, "%s", settings.folder) : NULL;
    if (t->folder && open_model(t, settings, error) && name_outputs(t, settings.folder, error))
        return t;
    vf_transcriber_close(t);
    return NULL;
}

void vf_transcriber_close(vf_transcriber *t) {
    if (!t)
        return;
    if (t->made_model)
        vf_remove_file(t->model);
    for (int i = 0; i < VF_COUNT(t->outputs); i++)
        free_output(&t->outputs[i]);
    free_output(&t->json);
    vf_ggml_close(&t->unconverted);
    VF_FREE_ALL(t->model, t->original, t->folder, t->program, t);
}

int64_t vf_transcriber_bytes(const vf_transcriber *t) {
    return t->bytes;
}

const char *vf_transcriber_language(const vf_transcriber *t) {
    return strcmp(t->language.text, "auto") == 0 ? NULL : t->language.text;
}

void vf_transcriber_set_language(vf_transcriber *t, const char *code) {
    snprintf(t->language.text, sizeof t->language.text, "%s", code);
}

bool vf_transcriber_times_words(const vf_transcriber *t) {
    return t->alignment != NULL;
}

static bool make_model(vf_transcriber *t, vf_error *error) {
    if (t->made_model || !(t->original || t->unconverted.tensors.count))
        return true;
    t->made_model = t->original ? vf_copy_file(t->original, t->model, error)
                                : vf_ggml_write(&t->unconverted, t->model, error);
    if (t->made_model)
        vf_ggml_close(&t->unconverted);
    return t->made_model;
}

// Also keeps a missing file from whisper-cli, which would give its output's name to the next one.
static bool measure(const char *path, double *seconds, vf_error *error) {
    vf_decoder *decoder = vf_decoder_open(path, VF_WHOLE, error);
    if (decoder)
        *seconds = (double)vf_decoder_facts(decoder)->samples / vf_decoder_facts(decoder)->rate;
    vf_decoder_close(decoder);
    return decoder != NULL;
}

// An output that a killed run left must not pass for a new one.
static bool clear_outputs(const output *outputs, int count, vf_error *error) {
    for (int i = 0; i < count; i++) {
        const char *path = outputs[i].path;
        vf_remove_file(path);
        if (vf_path_kind_of(path) != VF_PATH_ABSENT)
            return VF_FAIL(error, VF_FAILED,
                           "cannot remove %s. Remove it, or choose another folder.", path);
    }
    return true;
}

// What one run is to do.
typedef struct {
    const char *const *paths;
    const output *outputs;
    int count;
    const char *options[4]; // up to null
} task;

// Every path is an option's value, which whisper-cli takes as it is, but for "-".
static const char *as_argument(const char *path) {
    return WORKS_ON_COPIES ? vf_path_name(path) : strcmp(path, "-") == 0 ? "./-" : path;
}

static bool start_and_wait(const vf_transcriber *t, task asked, vf_exit_status *outcome,
                           vf_error *error) {
    // Flash attention is slower on a CPU, and gives no times. More decoders take more memory and
    // time, for much the same words.
    // clang-format off
    const char *const options[] = {
        t->program, "--model", as_argument(t->model), "--language", t->language.text,
        "--threads", t->threads.text, "--no-prints", "--no-flash-attn", "--beam-size", "1", "--best-of", "1"};
    // clang-format on
    const char *arguments[VF_COUNT(options) + VF_COUNT(asked.options) +
                          4 * VF_MAX_TRANSCRIBED_FILES + 1] = {0};
    memcpy(arguments, options, sizeof options);
    const char **next = arguments + VF_COUNT(options);
    for (int i = 0; i < VF_COUNT(asked.options) && asked.options[i]; i++)
        *next++ = asked.options[i];
    for (int i = 0; i < asked.count; i++) {
        *next++ = "--file";
        *next++ = as_argument(WORKS_ON_COPIES ? asked.outputs[i].copy : asked.paths[i]);
        *next++ = "--output-file";
        *next++ = as_argument(asked.outputs[i].stem);
    }
    vf_program program = {arguments, .folder = WORKS_ON_COPIES ? t->folder : NULL};
    return vf_program_run(program, outcome, error);
}

static bool run(vf_transcriber *t, task asked, vf_exit_status *outcome, vf_error *error) {
    int copies = WORKS_ON_COPIES ? asked.count : 0;
    bool ok = make_model(t, error) && clear_outputs(asked.outputs, asked.count, error);
    for (int i = 0; ok && i < copies; i++)
        ok = vf_copy_file(asked.paths[i], asked.outputs[i].copy, error);
    ok = ok && start_and_wait(t, asked, outcome, error);
    for (int i = 0; i < copies; i++)
        vf_remove_file(asked.outputs[i].copy);
    if (!ok)
        return false;
    if (outcome->was_killed)
        return VF_FAIL(error, VF_FAILED,
                       "%s was stopped (%s). If memory ran out, give a smaller model.", t->program,
                       outcome->last_line);
    return outcome->succeeded ||
           VF_FAIL(error, VF_FAILED,
                   "%s failed (%s). Check that it runs by itself, and that the model is whole.",
                   t->program, outcome->last_line);
}

static bool read_output(const char *path, const char *recording, const vf_exit_status *outcome,
                        vf_buffer *content, vf_error *error) {
    vf_file file = {0};
    if (vf_path_kind_of(path) == VF_PATH_FILE && !vf_file_open(&file, path, error))
        return false;
    if (file.bytes == 0 || file.bytes > LARGEST_OUTPUT_BYTES)
        vf_error_set(error, VF_FAILED,
                     "whisper.cpp wrote no transcript of %s (it ended with: %s). Check that there "
                     "is room for %s, and that whisper.cpp is version 1.8 or later.",
                     recording, outcome->last_line, path);
    bool ok = error->status == VF_OK && vf_buffer_resize(content, file.bytes, error) &&
              vf_file_read(&file, 0, content->items, file.bytes, error);
    vf_file_close(&file);
    return ok;
}

static bool run_for_json(vf_transcriber *t, task asked, vf_transcript *transcript,
                         vf_error *error) {
    vf_exit_status outcome;
    vf_buffer json = {0};
    bool ok = run(t, asked, &outcome, error) &&
              read_output(t->json.path, *asked.paths, &outcome, &json, error) &&
              vf_transcript_parse(transcript, &json, t->json.path, error);
    vf_remove_file(t->json.path);
    vf_free(json.items);
    return ok;
}

bool vf_transcriber_detect_language(vf_transcriber *t, const char *path, vf_error *error) {
    vf_transcript transcript = {0};
    task detection = {&path, &t->json, 1, {"--detect-language", "--output-json"}};
    if (run_for_json(t, detection, &transcript, error)) {
        const char *code = vf_whisper_code(transcript.language.text);
        if (code)
            vf_transcriber_set_language(t, code);
        else
            vf_error_set(error, VF_BAD_INPUT,
                         "Whisper cannot tell the language of the recordings. Give --language.");
    }
    vf_transcript_free(&transcript);
    return error->status == VF_OK;
}

// With timestamps of its own, Whisper would often hear the end of the file a second time.
bool vf_transcribe_timed(vf_transcriber *t, const char *path, vf_transcript *transcript,
                         vf_error *error) {
    task timing = {
        &path, &t->json, 1, {"--no-timestamps", "--output-json-full", "--dtw", t->alignment}};
    return run_for_json(t, timing, transcript, error);
}

static char *read_words(const char *path, const char *recording, const vf_exit_status *outcome,
                        vf_error *error) {
    vf_buffer lyrics = {0};
    if (!read_output(path, recording, outcome, &lyrics, error)) {
        vf_free(lyrics.items);
        return NULL;
    }
    vf_keep_spoken_words(lyrics.items, (size_t)lyrics.count);
    return lyrics.items;
}

bool vf_transcribe(vf_transcriber *t, const char *const *paths, int count, char **texts,
                   vf_error *error) {
    assert(count >= 0 && count <= VF_MAX_TRANSCRIBED_FILES);
    const char *sent[VF_MAX_TRANSCRIBED_FILES];
    int places[VF_MAX_TRANSCRIBED_FILES], sent_count = 0;
    memset(texts, 0, (size_t)count * sizeof *texts);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        double seconds = 0;
        ok = measure(paths[i], &seconds, error);
        if (seconds >= MIN_SECONDS) {
            sent[sent_count] = paths[i];
            places[sent_count++] = i;
        } else if (ok) {
            ok = (texts[i] = vf_alloc(1, 1, error));
        }
    }

    // Unlike plain text, lyrics begin with a header, so a full disk cannot pass for silence. That
    // header and their times are in brackets, and go with the marks.
    vf_exit_status outcome;
    if (ok && sent_count)
        ok = run(t, (task){sent, t->outputs, sent_count, {"--output-lrc"}}, &outcome, error);
    for (int i = 0; i < sent_count; i++) {
        ok = ok && (texts[places[i]] = read_words(t->outputs[i].path, sent[i], &outcome, error));
        vf_remove_file(t->outputs[i].path);
    }

    for (int i = 0; !ok && i < count; i++) {
        vf_free(texts[i]);
        texts[i] = NULL;
    }
    return ok;
}
