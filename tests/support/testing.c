#include "support/testing.h"

#include "base/random.h"
#include "os/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <sndfile.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[4096];
static VF_LIST(void *) blocks;
static json_t *documents;

static const char *setting(const char *name, const char *usual) {
    const char *value = getenv(name);
    return value && *value ? value : usual;
}

const char *device_under_test(void) {
    return setting("VOICEFIT_DEVICE", "cpu");
}

char *test_file(const char *name) {
    return format("%s/%s", setting("VOICEFIT_TESTS_FOLDER", TESTS_FOLDER), name);
}

// Before any test: the modules are beside the program, not beside the test.
__attribute__((constructor)) static void prepare_environment(void) {
    setenv("VOICEFIT_DEVICE", "cpu", false);
    setenv("VOICEFIT_MODULES", BUILD_FOLDER, false);
}

static bool is_selected(const char *name, int argc, char **argv) {
    bool has_patterns = false, matches = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--skip") != 0 || i + 1 == argc) {
            has_patterns = true;
            matches |= fnmatch(argv[i], name, 0) == 0;
        } else if (fnmatch(argv[++i], name, 0) == 0) {
            return false;
        }
    }
    return matches || !has_patterns;
}

int run_selected(int argc, char **argv, const struct CMUnitTest *tests, int count) {
    struct CMUnitTest *selected = calloc((size_t)count, sizeof *selected);
    size_t chosen = 0;
    for (int i = 0; selected && i < count; i++)
        if (is_selected(tests[i].name, argc, argv))
            selected[chosen++] = tests[i];
    if (!chosen)
        fprintf(stderr, "No test is selected. Usage: %s [PATTERN]... [--skip PATTERN]...\n", *argv);
    bool passed = chosen && _cmocka_run_group_tests("tests", selected, chosen, NULL, NULL) == 0;
    free(selected);
    return !passed;
}

int enter_scratch(void **state) {
    (void)state;

    snprintf(scratch, sizeof scratch, "%s/voicefit-test-XXXXXX", setting("TMPDIR", "/tmp"));
    documents = json_array();
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *where) {
    (void)facts, (void)kind, (void)where;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    while (blocks.count)
        free(blocks.items[--blocks.count]);
    json_decref(documents);
    return chdir("/") || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void *scratch_alloc(int64_t count, size_t size) {
    vf_error error = {0};
    void *block = calloc((size_t)count + 1, size);
    CHECK(block && VF_PUSH(blocks, &error, block));
    return block;
}

enum { LONGEST_TEXT = 4096 };

#define FORMAT_INTO(text, pattern)                                      \
    do {                                                                \
        va_list arguments;                                              \
        va_start(arguments, pattern);                                   \
        int length = vsnprintf(text, LONGEST_TEXT, pattern, arguments); \
        va_end(arguments);                                              \
        CHECK(length < LONGEST_TEXT);                                   \
    } while (0)

char *format(const char *pattern, ...) {
    char *text = scratch_alloc(LONGEST_TEXT, 1);
    FORMAT_INTO(text, pattern);
    return text;
}

char *read_file(const char *path, int64_t *bytes) {
    vf_error error = {0};
    vf_file file;
    CHECK_OK(vf_file_open(&file, path, &error), error);
    char *data = scratch_alloc(file.bytes, 1);
    CHECK_OK(vf_file_read(&file, 0, data, file.bytes, &error), error);
    if (bytes)
        *bytes = file.bytes;
    vf_file_close(&file);
    return data;
}

static json_t *parse_some(const char *text, size_t bytes) {
    json_t *value = json_loadb(text, bytes, 0, NULL);
    if (!value)
        FAIL("not JSON: %s", text);
    json_array_append_new(documents, value);
    return value;
}

json_t *parse_json(const char *text) {
    return parse_some(text, strlen(text));
}

json_t *parse_json_lines(const char *text) {
    json_t *lines = parse_json("[]");
    for (; *text; text += strcspn(text, "\n") + 1) {
        CHECK(strchr(text, '\n'));
        json_array_append(lines, parse_some(text, strcspn(text, "\n")));
    }
    return lines;
}

double number_at(const json_t *object, const char *key) {
    if (!json_is_number(json_object_get(object, key)))
        FAIL("there is no number \"%s\"", key);
    return json_number_value(json_object_get(object, key));
}

static void make_parent(const char *path) {
    vf_error error = {0};
    char *parent = vf_path_parent(path, &error);
    CHECK_OK(parent && vf_make_folders(parent, &error), error);
    vf_free(parent);
}

void write_bytes(const char *path, const void *data, size_t bytes) {
    make_parent(path);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

bool exists(const char *path) {
    return vf_path_kind_of(path) != VF_PATH_ABSENT;
}

// In blocks, since a child process starts with its parent's peak resident size.
bool same_bytes(const char *a, const char *b) {
    FILE *first = fopen(a, "rb"), *second = fopen(b, "rb");
    CHECK(first && second);
    char x[4096], y[4096];
    bool same = true;
    for (size_t got = 1; same && got;) {
        got = fread(x, 1, sizeof x, first);
        same = fread(y, 1, sizeof y, second) == got && memcmp(x, y, got) == 0;
    }
    fclose(first);
    fclose(second);
    return same;
}

float *voiced_sound(int64_t samples, int rate, int seed) {
    float *sound = scratch_alloc(samples, sizeof *sound);
    double phase = 0;
    for (int64_t i = 0; i < samples; i++) {
        double t = (double)i / rate, sum = 0;
        phase += 2 * VF_PI * (140 + 7 * (seed % 9) + 30 * sin(3 * t + seed)) / rate;
        for (int harmonic = 1; harmonic <= 8; harmonic++)
            sum += sin(harmonic * phase) / harmonic;
        sound[i] = (float)(0.2 * sum * (0.6 + 0.4 * sin(9 * t + seed)));
    }
    return sound;
}

void write_audio(const char *path, const float *samples, int64_t frames, int rate, int channels,
                 int kind) {
    make_parent(path);
    SF_INFO info = {.samplerate = rate, .channels = channels, .format = kind};
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    CHECK(file && sf_writef_float(file, samples, frames) == frames && sf_close(file) == 0);
}

void write_clips(const char *folder, int count, double seconds) {
    for (int i = 0; i < count; i++) {
        int64_t samples = (int64_t)(22050 * seconds) + 441 * (int64_t)i;
        write_audio(format("%s/%d.wav", folder, i), voiced_sound(samples, 22050, i), samples, 22050,
                    1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    }
}

void write_npy(const char *path, const char *header, const void *data, size_t bytes) {
    enum { HEADER_BYTES = 128 };
    char *all = scratch_alloc(HEADER_BYTES + (int64_t)bytes, 1);
    snprintf(all, HEADER_BYTES + 1, "\x93NUMPY\1%c%c%c%-117s\n", 0, HEADER_BYTES - 10, 0, header);
    memcpy(all + HEADER_BYTES, data, bytes);
    write_bytes(path, all, HEADER_BYTES + bytes);
}

void note_message(void *context, const char *message) {
    transcript *t = context;
    size_t length = strlen(t->text);
    snprintf(t->text + length, sizeof t->text - length, "%s\n", message);
}

static bool redirect(int descriptor, const char *suffix) {
    char path[64];
    snprintf(path, sizeof path, ".%d.%s", (int)getpid(), suffix);
    return dup2(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), descriptor) == descriptor;
}

#define QUOTED_SPACE '\1'

static char *replace_all(char *text, char old, char new) {
    for (char *at = text; (at = strchr(at, old));)
        *at = new;
    return text;
}

char *quoted(const char *text) {
    return replace_all(format("%s", text), ' ', QUOTED_SPACE);
}

const char *program_path(void) {
    return setting("VOICEFIT_PROGRAM", BUILD_FOLDER "/voicefit");
}

pid_t program_start(const char *command) {
    char *words[128], *rest = format("%s", command);
    int count = 0;
    for (; (words[count] = strtok_r(rest, " ", &rest)); count++) {
        CHECK(count + 1 < VF_COUNT(words));
        replace_all(words[count], QUOTED_SPACE, ' ');
    }
    CHECK(count > 0);
    const char *input = *words[count - 1] == '<' ? words[count - 1] + 1 : NULL;
    words[count - (input != NULL)] = NULL;
    pid_t process = fork();
    CHECK(process >= 0);
    if (process == 0) {
        if (words[0] && (!input || freopen(input, "r", stdin)) && redirect(STDOUT_FILENO, "out") &&
            redirect(STDERR_FILENO, "err"))
            execvp(words[0], words);
        _exit(127);
    }
    return process;
}

pid_t voicefit_start(const char *arguments) {
    return program_start(format("%s %s", quoted(program_path()), arguments));
}

// One that is killed at once has not yet made its files.
static const char *output_of(pid_t process, int status, const char *ending) {
    const char *path = format(".%d.%s", (int)process, ending);
    return WIFSIGNALED(status) && !exists(path) ? "" : read_file(path, NULL);
}

outcome voicefit_wait(pid_t process) {
    int status = 0;
    struct rusage usage;
    CHECK(wait4(process, &status, 0, &usage) == process);
    outcome result = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                      output_of(process, status, "out"), output_of(process, status, "err"),
                      usage.ru_maxrss * VF_KIB};
    if (strstr(result.err, "Sanitizer") || strstr(result.err, "runtime error"))
        FAIL("%s", result.err);
    return result;
}

outcome voicefit(const char *pattern, ...) {
    char line[LONGEST_TEXT];
    FORMAT_INTO(line, pattern);
    return voicefit_wait(voicefit_start(line));
}

const char *last_line(outcome result) {
    return result.err + vf_max((int64_t)strlen(result.err) - 500, 0);
}

outcome voicefit_ok(const char *pattern, ...) {
    char line[LONGEST_TEXT];
    FORMAT_INTO(line, pattern);
    outcome result = voicefit("%s", line);
    if (result.status != 0)
        FAIL("voicefit %s: status %d\n%s", line, result.status, last_line(result));
    return result;
}
