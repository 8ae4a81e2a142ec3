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
#include "prepare/transcribe/hub_model.h"
#include "prepare/transcribe/language.h"
#include "prepare/transcribe/spoken.h"

#include <assert.h>

#define PROGRAM "whisper-cli"
#define PROGRAM_VARIABLE "VOICEFIT_WHISPER"
#define LARGEST_OUTPUT_BYTES VF_MIB

// whisper.cpp hears nothing in less, and reads past the end of much less.
#define MIN_SECONDS 0.1

// Where the words of one file go.
typedef struct {
    char *stem; // whisper-cli adds the ending
    char *path;
} output;

struct vf_transcriber {
    char *program, *model;
    const char *language;
    vf_phrase threads;
    vf_ggml_model unconverted; // until it is written to `model`
    bool made_model;
    output outputs[VF_MAX_TRANSCRIBED_FILES];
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
    char *folder = vf_own_folder(error);
    char *path = folder ? vf_path_join(folder, "whisper/bin/" PROGRAM, error) : NULL;
    vf_free(folder);
    if (!path || vf_path_kind_of(path) == VF_PATH_FILE)
        return path;
    vf_free(path);
    path = vf_program_find(PROGRAM, error);
    if (!path)
        vf_error_set(
            error, VF_BAD_INPUT,
            "transcribing needs whisper.cpp, which is not installed. Run `make whisper` in "
            "voicefit's source folder, or install conda-forge's whisper.cpp and put its " PROGRAM
            " on $PATH or in $" PROGRAM_VARIABLE ".");
    return path;
}

static bool open_model(vf_transcriber *t, vf_transcriber_settings settings, vf_error *error) {
    vf_path_kind kind = vf_path_kind_of(settings.model);
    if (kind == VF_PATH_ABSENT)
        return VF_FAIL(error, VF_BAD_INPUT, "there is no model at %s. " VF_WHERE_MODELS_ARE,
                       settings.model);
    vf_ggml_header header;
    if (kind == VF_PATH_FOLDER || vf_ends_with(settings.model, ".safetensors")) {
        if (vf_hub_model_read(&t->unconverted, settings.model, error))
            t->model = vf_path_join(settings.folder, "whisper-model.bin", error);
        header = t->unconverted.header;
    } else if (vf_ggml_read_header(settings.model, &header, error)) {
        t->model = vf_format(error, "%s", settings.model);
    }
    if (t->model)
        t->language = vf_whisper_language(settings.language, settings.model, header.tokens, error);
    return t->language;
}

static bool name_outputs(vf_transcriber *t, const char *folder, vf_error *error) {
    for (int i = 0; i < VF_COUNT(t->outputs); i++) {
        output *o = &t->outputs[i];
        o->stem = vf_format(error, "%s" VF_SEPARATOR "whisper-%d", folder, i);
        o->path = o->stem ? vf_format(error, "%s.lrc", o->stem) : NULL;
        if (!o->path)
            return false;
    }
    return true;
}

vf_transcriber *vf_transcriber_open(vf_transcriber_settings settings, vf_error *error) {
    vf_transcriber *t = vf_alloc(1, sizeof *t, error);
    if (!t)
        return NULL;
    snprintf(t->threads.text, sizeof t->threads.text, "%d", (int)vf_max(1, settings.threads));
    t->program = find_program(error);
    if (t->program && open_model(t, settings, error) && name_outputs(t, settings.folder, error))
        return t;
    vf_transcriber_close(t);
    return NULL;
}

void vf_transcriber_close(vf_transcriber *t) {
    if (!t)
        return;
    if (t->made_model)
        vf_remove_file(t->model);
    for (int i = 0; i < VF_COUNT(t->outputs); i++) {
        vf_free(t->outputs[i].stem);
        vf_free(t->outputs[i].path);
    }
    vf_ggml_close(&t->unconverted);
    VF_FREE_ALL(t->model, t->program, t);
}

static bool convert_model(vf_transcriber *t, vf_error *error) {
    if (t->unconverted.tensors.count == 0)
        return true;
    if (!vf_ggml_write(&t->unconverted, t->model, error))
        return false;
    vf_ggml_close(&t->unconverted);
    t->made_model = true;
    return true;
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
static bool clear_outputs(const vf_transcriber *t, int count, vf_error *error) {
    for (int i = 0; i < count; i++) {
        const char *path = t->outputs[i].path;
        vf_remove_file(path);
        if (vf_path_kind_of(path) != VF_PATH_ABSENT)
            return VF_FAIL(error, VF_FAILED,
                           "cannot remove %s. Remove it, or choose another folder.", path);
    }
    return true;
}

// Every path is an option's value, which whisper-cli takes as it is, but for "-".
static bool run(const vf_transcriber *t, const char *const *paths, int count,
                vf_exit_status *outcome, vf_error *error) {
    // Unlike plain text, lyrics begin with a header, so a full disk cannot pass for silence. That
    // header and their times are in brackets, and go with the marks. Flash attention is slower on a
    // CPU.
    const char *const options[] = {t->program,        "--model",     t->model,        "--language",
                                   t->language,       "--threads",   t->threads.text, "--no-prints",
                                   "--no-flash-attn", "--output-lrc"};
    const char *arguments[VF_COUNT(options) + 4 * VF_MAX_TRANSCRIBED_FILES + 1] = {0};
    memcpy(arguments, options, sizeof options);
    const char **next = arguments + VF_COUNT(options);
    for (int i = 0; i < count; i++) {
        *next++ = "--file";
        *next++ = strcmp(paths[i], "-") == 0 ? "./-" : paths[i];
        *next++ = "--output-file";
        *next++ = t->outputs[i].stem;
    }
    if (!vf_program_run(arguments, NULL, outcome, error))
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

static char *read_words(const char *path, const char *recording, const vf_exit_status *outcome,
                        vf_error *error) {
    vf_file file = {0};
    char *text = NULL;
    if (vf_path_kind_of(path) == VF_PATH_FILE && !vf_file_open(&file, path, error))
        return NULL;
    if (file.bytes == 0 || file.bytes > LARGEST_OUTPUT_BYTES)
        vf_error_set(error, VF_FAILED,
                     "whisper.cpp wrote no transcript of %s (it ended with: %s). Check that there "
                     "is room for %s, and that whisper.cpp is version 1.8 or later.",
                     recording, outcome->last_line, path);
    else
        text = vf_alloc(file.bytes + 1, 1, error);
    if (text && vf_file_read(&file, 0, text, file.bytes, error)) {
        vf_keep_spoken_words(text, (size_t)file.bytes);
    } else {
        vf_free(text);
        text = NULL;
    }
    vf_file_close(&file);
    return text;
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

    vf_exit_status outcome;
    if (ok && sent_count)
        ok = convert_model(t, error) && clear_outputs(t, sent_count, error) &&
             run(t, sent, sent_count, &outcome, error);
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
