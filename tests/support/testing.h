// What every test needs: cmocka, a scratch folder, small files, and the program.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "formats/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
// Each test runs in an empty folder of its own.
#define LIST(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

// Runs those that the command line selects: all, or those that match a PATTERN as the shell's do,
// less those that match a --skip PATTERN. Selecting none is a failure. Returns the exit status.
int run_selected(int argc, char **argv, const struct CMUnitTest *tests, int count);

int enter_scratch(void **state);
int leave_scratch(void **state);

// Unlike cmocka's own, these tell the static analyser that a failure does not return.
#define FAIL(...)              \
    do {                       \
        fail_msg(__VA_ARGS__); \
        abort();               \
    } while (0)
#define CHECK(holds)                    \
    do {                                \
        if (!(holds))                   \
            FAIL("not so: %s", #holds); \
    } while (0)
#define CHECK_OK(holds, error)                       \
    do {                                             \
        if (!(holds))                                \
            FAIL("%s: %s", #holds, (error).message); \
    } while (0)
#define CHECK_NEAR(got, want, tolerance)                                       \
    do {                                                                       \
        if (!(fabs((double)(got) - (double)(want)) <= (tolerance)))            \
            FAIL("%s is %.9g, not %.9g", #got, (double)(got), (double)(want)); \
    } while (0)
#define CHECK_HAS(text, part)                          \
    do {                                               \
        const char *whole = text;                      \
        if (!strstr(whole, part))                      \
            FAIL("\"%s\" is not in: %s", part, whole); \
    } while (0)

// These last until the test ends.
void *scratch_alloc(int64_t count, size_t size);
char *format(const char *pattern, ...) VF_PRINTF(1, 2);
char *read_file(const char *path, int64_t *bytes); // with a zero after it; `bytes` may be null
json_t *parse_json(const char *text);
json_t *parse_json_lines(const char *text);

void write_bytes(const char *path, const void *data, size_t bytes); // makes folders as needed
void write_text(const char *path, const char *text);
bool exists(const char *path);
bool same_bytes(const char *a, const char *b);
double number_at(const json_t *object, const char *key);

// A vowel-like sound with a gliding pitch, peaking below 0.5.
float *voiced_sound(int64_t samples, int rate, int seed);
// `kind` is libsndfile's format. `samples` are interleaved.
void write_audio(const char *path, const float *samples, int64_t frames, int rate, int channels,
                 int kind);
// 16-bit clips named 0.wav, 1.wav, ... at 22,050 Hz, of different lengths.
void write_clips(const char *folder, int count, double seconds);
void write_npy(const char *path, const char *header, const void *data, size_t bytes);

// Gathers messages in one text, as a vf_log.
typedef struct {
    char text[16384];
} transcript;
void note_message(void *transcript, const char *message);

typedef struct {
    int status; // 128 + the signal, if one ended it
    const char *out, *err;
    int64_t peak_bytes;
} outcome;

// $VOICEFIT_DEVICE, or else "cpu". The program uses it unless a test gives --device.
const char *device_under_test(void);
// A file of the folder tests/, which $VOICEFIT_TESTS_FOLDER may move.
char *test_file(const char *name);

// Makes one argument of a text with spaces.
char *quoted(const char *text);

// Runs the program with arguments separated by spaces. A last one of <FILE is its standard input.
outcome voicefit(const char *pattern, ...) VF_PRINTF(1, 2);
outcome voicefit_ok(const char *pattern, ...) VF_PRINTF(1, 2);
const char *last_line(outcome result); // as much of its messages as a failure can show
pid_t voicefit_start(const char *arguments);
outcome voicefit_wait(pid_t process);
const char *program_path(void);
pid_t program_start(const char *command); // like voicefit_start, but its first word is the program
