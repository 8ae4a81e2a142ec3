// What voicefit.h promises to the program that the library runs in. This one is linked with the
// shared library, as a user's is.
#include "base/memory.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"
#include "support/xtts_files.h"
#include "voicefit.h"

#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_DONE(job, call)                               \
    do {                                                    \
        if ((call) != VOICEFIT_OK)                          \
            FAIL("%s: %s", #call, voicefit_job_error(job)); \
    } while (0)

#define SMALL NARROW_GLOWTTS "--memory 200M --threads 1 --steps 2 --validation none "

// Each flag must have a value.
static voicefit_job *job_with(const char *flags) {
    voicefit_job *job = voicefit_job_new();
    char *rest = format("%s", flags);
    for (char *name = NULL; (name = strtok_r(rest, " ", &rest));)
        CHECK_DONE(job, voicefit_job_set(job, name + 2, strtok_r(rest, " ", &rest)));
    return job;
}

TEST(the_versions_number_and_text_agree) {
    int number = voicefit_version_number();
    CHECK(number == VOICEFIT_VERSION_NUMBER);
    assert_string_equal(voicefit_version(),
                        format("%d.%d.%d", number / 10000, number / 100 % 100, number % 100));
}

static void call_with(voicefit_job *job, const char *absent, voicefit_status want) {
    const voicefit_status statuses[] = {
        voicefit_job_set(job, absent, "1"),
        voicefit_job_set(job, "steps", absent),
        voicefit_clone(job, "d", absent),
        voicefit_check(job, absent),
        voicefit_prepare(job, "d", absent),
        voicefit_plan(job, absent, "d"),
        voicefit_train(job, "hifigan", "d", absent),
        voicefit_speak(job, absent, "Hello.", "out"),
        voicefit_speak(job, "voice", NULL, "out"),
        voicefit_speak_from(job, "voice", NULL, NULL, "out"),
        voicefit_text(job, "glowtts", NULL),
        voicefit_vocode(job, "voice", absent, "out"),
        voicefit_mels(job, "voice", absent, "out"),
        voicefit_export(job, absent, "out"),
        voicefit_replay(job, "hifigan", absent, NULL),
        voicefit_voice_open(job, absent, &(voicefit_voice *){0}),
        voicefit_voice_speak(job, NULL, "Hello.", &(voicefit_audio *){0}),
        voicefit_voice_stream(job, NULL, "Hello.", NULL, NULL),
        voicefit_voice_continue(job, NULL, NULL, NULL, NULL)};
    for (int i = 0; i < VF_COUNT(statuses); i++)
        if (statuses[i] != want)
            FAIL("call %d has status %d", i, statuses[i]);
    CHECK(*voicefit_job_error(job) && voicefit_job_rank(job) == 0);
}

TEST(null_and_empty_arguments_are_refused) {
    voicefit_job *job = voicefit_job_new();
    call_with(job, NULL, VOICEFIT_BAD_INPUT);
    call_with(job, "", VOICEFIT_BAD_INPUT);
    CHECK_DONE(job, voicefit_text(job, "glowtts", "No callback is needed."));
    assert_string_equal(voicefit_job_error(job), "");
    voicefit_job_free(job);

    voicefit_job_on_message(NULL, note_message, NULL);
    call_with(NULL, "x", VOICEFIT_NO_FIT);
    voicefit_job_free(NULL);
}

typedef struct {
    int64_t peak, most_held;
} memory_seen;

static void see_report(void *context, const voicefit_report *report) {
    ((memory_seen *)context)->peak = report->peak;
}

static bool see_progress(void *context, const voicefit_progress *progress) {
    memory_seen *seen = context;
    seen->most_held = vf_max(seen->most_held, progress->held);
    return true;
}

// Stands for a large program's code.
__attribute__((used)) static const char ballast[8 * VF_MIB] = {1};

TEST(a_budget_leaves_out_the_callers_code_and_data) {
    write_spoken_clips(4, 0.5, 0);
    json_t *plan =
        parse_json(voicefit_ok("plan glowtts list.txt --json --language en-us " SMALL).out);
    vf_error error = {0};
    void *data = vf_pages_take(256 * VF_MIB, &error);
    CHECK_OK(data, error);
    memory_seen seen = {0};
    voicefit_job *job = job_with("--language en-us " SMALL);
    voicefit_job_on_report(job, see_report, &seen);
    voicefit_job_on_progress(job, see_progress, &seen);
    CHECK_DONE(job, voicefit_train(job, "glowtts", "list.txt", "run"));
    CHECK_NEAR(seen.peak, number_at(plan, "peak"), VF_MIB);
    CHECK(seen.most_held > VF_MIB && (SANITIZED || seen.most_held <= seen.peak));
    voicefit_job_free(job);
    vf_pages_release(data, 256 * VF_MIB);
}

// It writes 1,5 for a number, and its capital of i is not I.
static void choose_turkish(void) {
    char *words[] = {"localedef", "-i", "tr_TR", "-f", "ISO-8859-9", "./tr_TR", NULL};
    pid_t process = 0;
    int status = 0;
    CHECK(posix_spawnp(&process, words[0], NULL, NULL, words, environ) == 0 &&
          waitpid(process, &status, 0) == process && status == 0);
    CHECK(setenv("LOCPATH", ".", true) == 0 && setlocale(LC_ALL, "tr_TR"));
}

// All that a library could change behind its caller's back.
static char *settings_now(void) {
    transcript *all = scratch_alloc(1, sizeof *all);
    note_message(all, format("%s %.1f, rounding %d, traps %d, flags %d", setlocale(LC_ALL, NULL),
                             1.5, fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT)));
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        if (action.sa_handler != SIG_DFL)
            note_message(all,
                         format("signal %d: %jx", number, (uintmax_t)(uintptr_t)action.sa_handler));
    }
    uintmax_t addresses = 0; // their values are no business of a log
    for (char **variable = environ; *variable; variable++)
        addresses += (uintptr_t)*variable;
    note_message(all, format("environment: %jx", addresses));
    return all->text;
}

// First, since libraries make their changes when they start.
TEST(the_callers_settings_neither_change_a_voice_nor_are_changed) {
    write_spoken_clips(4, 0.5, 0);
    voicefit_ok("train glowtts list.txt --out alone --language en-us " SMALL);
    voicefit_ok("speak alone Red --out alone.wav --threads 1");

    choose_turkish();
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
    const char *before = settings_now();
    transcript said = {0};
    voicefit_job *job = job_with("--language en-us " SMALL);
    voicefit_job_on_message(job, note_message, &said);
    CHECK_DONE(job, voicefit_job_set(job, "host-memory", "MIN"));
    CHECK_DONE(job, voicefit_train(job, "glowtts", "list.txt", "guest"));
    CHECK_DONE(job, voicefit_speak(job, "guest", "Red", "guest.wav"));
    voicefit_job_free(job);
    const char *after = settings_now();
    fesetenv(FE_DFL_ENV);
    CHECK(setlocale(LC_ALL, "C") && unsetenv("LOCPATH") == 0);

    CHECK_HAS(before, "tr_TR 1,5");
    assert_string_equal(after, before);
    CHECK_HAS(said.text, "guest.wav: 0.");
    check_same_tensors(checkpoint("guest", 2), checkpoint("alone", 2), "", 0);
    CHECK(same_bytes("guest.wav", "alone.wav"));
}

typedef struct {
    voicefit_job *job;
    const char *run;
    voicefit_status status;
} training;

static void *train(void *argument) {
    training *t = argument;
    t->status = voicefit_train(t->job, "glowtts", "list.txt", t->run);
    return NULL;
}

static int count_open_files(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

TEST(jobs_in_turn_and_at_once_give_the_same_voice_and_leave_no_file_open) {
    write_spoken_clips(4, 0.5, 0);
    training runs[] = {{job_with(SMALL), "first"}, {job_with(SMALL), "2"}, {job_with(SMALL), "3"}};
    int open_files = count_open_files();
    train(&runs[0]);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, train, &runs[1]) == 0);
    train(&runs[2]);
    CHECK(pthread_join(other, NULL) == 0 && count_open_files() == open_files);
    for (int i = 0; i < VF_COUNT(runs); i++) {
        CHECK_DONE(runs[i].job, runs[i].status);
        check_same_tensors(checkpoint(runs[i].run, 2), checkpoint("first", 2), "", 0);
        voicefit_job_free(runs[i].job);
    }
}

typedef struct {
    voicefit_job *own, *other;
    voicefit_status on_own, on_other;
} meddling;

static bool meddle(void *context, const voicefit_progress *progress) {
    (void)progress;
    meddling *m = context;
    m->on_own = voicefit_job_set(m->own, "steps", "1");
    m->on_other = voicefit_text(m->other, "glowtts", "Hello.");
    return true;
}

TEST(a_callback_may_use_another_job_but_not_its_own) {
    write_spoken_clips(4, 0.5, 0);
    meddling m = {job_with(SMALL), voicefit_job_new(), VOICEFIT_FAILED, VOICEFIT_FAILED};
    voicefit_job_on_progress(m.own, meddle, &m);
    CHECK_DONE(m.own, voicefit_train(m.own, "glowtts", "list.txt", "run"));
    CHECK(m.on_own == VOICEFIT_BAD_INPUT && m.on_other == VOICEFIT_OK);
    CHECK(exists(checkpoint("run", 2)));
    voicefit_job_free(m.own);
    voicefit_job_free(m.other);
}

#define TEXT "A red. A blue, green."

static voicefit_voice *open_voice(const char *name, const char *flags) {
    voicefit_job *job = job_with(flags);
    voicefit_voice *voice = NULL;
    CHECK_DONE(job, voicefit_voice_open(job, name, &voice));
    voicefit_job_free(job);
    return voice;
}

static void check_spoken_as_by_command(voicefit_voice *voice, const char *flags) {
    voicefit_ok("speak run %s --out a.wav --threads 1 %s", quoted(TEXT), flags);
    waveform written = read_sound("a.wav");
    voicefit_job *job = job_with(flags);
    voicefit_audio *audio = NULL;
    CHECK_DONE(job, voicefit_voice_speak(job, voice, TEXT, &audio));
    CHECK(audio->count == written.count && audio->rate == voicefit_voice_rate(voice));
    for (int64_t i = 0; i < audio->count; i++)
        CHECK_NEAR(fmaxf(-1, fminf(1, audio->samples[i])), written.samples[i], 1.0 / 32768);
    voicefit_audio_free(audio);
    voicefit_job_free(job);
}

TEST(a_loaded_voice_speaks_as_the_command_with_each_calls_options) {
    write_spoken_clips(4, 0.5, 2);
    voicefit_ok("train glowtts list.txt --out run " SMALL);
    voicefit_voice *voice = open_voice("run", "--threads 1");
    check_spoken_as_by_command(voice, "--speaker south --speed 2 --variation 1 --seed 5");
    check_spoken_as_by_command(voice, "");
    voicefit_voice_close(voice);
}

TEST(a_loaded_voice_takes_other_recordings_of_a_speaker) {
    write_tortoise_files();
    write_spoken_clips(3, 0.6, 0);
    voicefit_ok("train tortoise list.txt --out run --steps 1 --threads 1 " NARROW_TORTOISE);
    voicefit_voice *voice = open_voice("run", "--threads 1");
    check_spoken_as_by_command(voice, "--speaker d/1.wav");
    check_spoken_as_by_command(voice, "");
    voicefit_voice_close(voice);
}

typedef struct {
    voicefit_job *job;
    voicefit_voice *voice;
    voicefit_status status;
    int64_t samples;
} listener;

static bool count_samples(void *context, const float *samples, int64_t count) {
    (void)samples;
    ((listener *)context)->samples += count;
    return true;
}

static void *listen_to_text(void *context) {
    listener *l = context;
    l->status = voicefit_voice_stream(l->job, l->voice, TEXT, count_samples, l);
    return NULL;
}

static bool interrupt(void *context, const float *samples, int64_t count) {
    (void)samples, (void)count;
    listen_to_text(context);
    return false;
}

TEST(a_loaded_voice_moves_between_threads_and_refuses_a_second_call) {
    write_spoken_clips(4, 0.5, 0);
    voicefit_ok("train glowtts list.txt --out run " SMALL);
    voicefit_job *job = voicefit_job_new();
    voicefit_voice *voice = open_voice("run", "--threads 2");
    listener other = {voicefit_job_new(), voice}, paced = {0};
    CHECK(voicefit_voice_stream(job, voice, TEXT, interrupt, &other) == VOICEFIT_FAILED);
    CHECK(other.status == VOICEFIT_BAD_INPUT && !other.samples);

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, listen_to_text, &other) && !pthread_join(thread, NULL));
    CHECK_DONE(other.job, other.status);
    voicefit_utterance *utterance = voicefit_utterance_new(TEXT);
    int calls = 0;
    for (; !voicefit_utterance_is_over(utterance); calls++)
        CHECK_DONE(job, voicefit_voice_continue(job, voice, utterance, count_samples, &paced));
    CHECK(calls == 3 && paced.samples > 0 && paced.samples == other.samples);
    voicefit_utterance_free(utterance);
    voicefit_voice_close(voice);
    voicefit_job_free(other.job);
    voicefit_job_free(job);
}

TEST(a_voice_that_is_stopped_within_a_sentence_speaks_the_next_text_rightly) {
    write_xtts_files();
    write_spoken_clips(3, 0.6, 0);
    voicefit_ok("train xtts list.txt --out run --steps 1 --threads 1 " NARROW_XTTS);
    voicefit_job *job = voicefit_job_new();
    voicefit_voice *voice = open_voice("run", "--threads 1");
    CHECK(voicefit_voice_stream(job, voice, TEXT, interrupt, &(listener){0}) == VOICEFIT_FAILED);
    check_spoken_as_by_command(voice, "");
    check_spoken_as_by_command(voice, "--speaker d/1.wav --speed 1.5");
    voicefit_voice_close(voice);
    voicefit_job_free(job);
}

static void take_memory(void *pages, const char *message) {
    (void)message;
    if (!*(void **)pages)
        *(void **)pages = vf_pages_take(256 * VF_MIB, &(vf_error){0});
}

// The remark on an ignored key stands for another thread, which allocates during the planning.
TEST(what_the_caller_takes_meanwhile_does_not_count_against_a_budget) {
    write_spoken_clips(4, 0.5, 0);
    void *pages = NULL;
    voicefit_job *job = job_with(SMALL "--set train.use_cuda=false");
    voicefit_job_on_message(job, take_memory, &pages);
    CHECK_DONE(job, voicefit_plan(job, "glowtts", "list.txt"));
    CHECK(pages);
    vf_pages_release(pages, 256 * VF_MIB);
    voicefit_job_free(job);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_callers_settings_neither_change_a_voice_nor_are_changed),
        LIST(the_versions_number_and_text_agree),
        LIST(null_and_empty_arguments_are_refused),
        LIST(a_budget_leaves_out_the_callers_code_and_data),
        LIST(jobs_in_turn_and_at_once_give_the_same_voice_and_leave_no_file_open),
        LIST(a_callback_may_use_another_job_but_not_its_own),
        LIST(a_loaded_voice_speaks_as_the_command_with_each_calls_options),
        LIST(a_loaded_voice_takes_other_recordings_of_a_speaker),
        LIST(a_loaded_voice_moves_between_threads_and_refuses_a_second_call),
        LIST(a_voice_that_is_stopped_within_a_sentence_speaks_the_next_text_rightly),
        LIST(what_the_caller_takes_meanwhile_does_not_count_against_a_budget),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
