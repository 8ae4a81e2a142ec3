// The voicefit program: turns a command line into calls of the public interface.
#include "base/strings.h"
#include "cli/display.h"
#include "cli/usage.h"
#include "job/job.h"
#include "os/signals.h"
#include "os/terminal.h"

#include <ctype.h>

typedef struct {
    vf_command command;
    const char *operands[2];
    int operand_count;
    const char *out;
    bool json, list, test;
    voicefit_job *job;
    display display;
    vf_log log;
} invocation;

// Of several ranks, only the first shows what all of them know.
static bool speaks_for_all(const invocation *call) {
    return voicefit_job_rank(call->job) == 0;
}

static bool on_progress(void *context, const voicefit_progress *progress) {
    invocation *call = context;
    if (call->command == VF_REPLAY_COMMAND && progress->event != VOICEFIT_DOWNLOAD) {
        puts(progress->json);
        fflush(stdout);
    } else if (speaks_for_all(call)) {
        display_progress(&call->display, progress);
    }
    return !vf_stop_requested();
}

static void on_plan(void *context, const voicefit_report *report) {
    const invocation *call = context;
    if (call->json)
        puts(report->json);
    else
        display_plan(report);
    fflush(stdout);
}

static bool streams_audio(const invocation *call) {
    return (call->command == VF_SPEAK_COMMAND || call->command == VF_VOCODE_COMMAND) &&
           strcmp(call->out, "-") == 0;
}

static bool write_output(void *unused, const void *bytes, int64_t count) {
    (void)unused;
    return fwrite(bytes, (size_t)count, 1, stdout) == 1 && fflush(stdout) == 0;
}

// Standard output may have audio, or replay's metrics, which scripts read.
static void on_profile(void *context, const voicefit_timing *timings, int count) {
    invocation *call = context;
    display_close(&call->display);
    if (speaks_for_all(call))
        display_profile(call->command == VF_REPLAY_COMMAND || streams_audio(call) ? stderr : stdout,
                        timings, count);
}

static void on_audit(void *context, const voicefit_audit *audit) {
    invocation *call = context;
    display_close(&call->display);
    if (call->json)
        puts(audit->json);
    else if (!call->list)
        fputs(audit->text, stdout);
    else if (audit->skipped)
        vf_logf(&call->log, "%d skipped; without --list, the report says why.", audit->skipped);
    fflush(stdout);
}

// A line at a time, so that one can be spoken before the next has been written.
static int64_t read_input(void *unused, char *bytes, int64_t capacity) {
    (void)unused;
    int64_t count = 0;
    for (int byte = 0; count < capacity && byte != '\n' && (byte = vf_read_input_byte()) != EOF;)
        bytes[count++] = (char)byte;
    return ferror(stdin) ? -1 : count;
}

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool find_command(invocation *call, const char *name) {
    const char *near = NULL;
    for (vf_command id = 0; id < VF_COMMAND_COUNT; id++) {
        call->command = id;
        if (strcmp(name, commands[id].name) == 0)
            return true;
        near = vf_is_typo_of(name, commands[id].name) ? commands[id].name : near;
    }
    if (near)
        vf_logf(&call->log, "there is no command \"%s\". Did you mean \"%s\"?", name, near);
    else
        vf_logf(
            &call->log,
            "there is no command \"%s\". The command comes first; `voicefit --help` lists them.",
            name);
    return false;
}

// What other trainers' habits lead to.
static const char *advice_instead_of(const char *name) {
    static const struct {
        const char *name, *advice;
    } habits[] = {
        {"epochs", "Give --steps N or --minutes M, or change the config's epochs with --set."},
        {"resume",
         "The same command again resumes, and --continue takes an original's checkpoint."},
        {"checkpoint", "--init takes a checkpoint's weights, and --continue goes on with its run."},
        {"lr", "The learning rate is a key of the config, for --set."},
    };
    for (int i = 0; i < VF_COUNT(habits); i++)
        if (vf_starts_with(name, habits[i].name))
            return habits[i].advice;
    return NULL;
}

static const vf_option *find_flag(const invocation *call, const char *name) {
    const vf_option *near = NULL;
    for (const vf_option *f = vf_option_table; f->name; f++) {
        if (!vf_takes(call->command, f))
            continue;
        if (strcmp(name, f->name) == 0)
            return f;
        near = vf_is_typo_of(name, f->name) || vf_starts_with(name, f->name) ? f : near;
    }
    const char *command_name = commands[call->command].name;
    const char *advice = call->command == VF_TRAIN_COMMAND || call->command == VF_PLAN_COMMAND
                             ? advice_instead_of(name)
                             : NULL;
    if (advice)
        vf_logf(&call->log, "%s has no flag --%s. %s", command_name, name, advice);
    else if (near)
        vf_logf(&call->log, "%s has no flag --%s. Did you mean --%s?", command_name, name,
                near->name);
    else
        vf_logf(&call->log, "%s has no flag --%s. See `voicefit %s --help`.", command_name, name,
                command_name);
    return NULL;
}

// Takes the flag at `**words`, as --name, --name=value or --name value, and moves on to its last
// word.
static bool take_flag(invocation *call, char ***words) {
    char *name = **words + strspn(**words, "-"), *value = strchr(name, '=');
    if (value)
        *value++ = 0;
    const vf_option *f = find_flag(call, name);
    if (!f)
        return false;
    if (f->value && !value && (*words)[1] && !vf_starts_with((*words)[1], "--"))
        value = *++*words;
    if (f->value ? !value || !*value : value != NULL) {
        vf_logf(&call->log, "write --%s %s. See `voicefit %s --help`.", name,
                f->value ? f->value : "alone", commands[call->command].name);
        return false;
    }
    if (strcmp(name, "out") == 0 && call->command != VF_PLAN_COMMAND) {
        call->out = value;
    } else if (strcmp(name, "json") == 0) {
        call->json = true;
    } else if (strcmp(name, "list") == 0) {
        call->list = true;
    } else if (strcmp(name, "test") == 0) {
        call->test = true;
    } else if (voicefit_job_set(call->job, name, value) != VOICEFIT_OK) {
        vf_logf(&call->log, "%s", voicefit_job_error(call->job));
        return false;
    }
    return true;
}

// A text may begin with a minus or a dash.
static bool is_flag(const char *word) {
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

static bool parse(invocation *call, char **words) {
    const command *c = &commands[call->command];
    for (bool flags_ended = false; *words; words++) {
        if (!flags_ended && strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && is_flag(*words)) {
            if (!take_flag(call, &words))
                return false;
        } else if (call->operand_count < c->operand_count) {
            call->operands[call->operand_count++] = *words;
        } else {
            vf_logf(&call->log,
                    "%s takes only %s, so \"%s\" is one word too many. Quote anything that has "
                    "spaces. For example: %s",
                    c->name, c->operand_count ? c->operands : "flags", *words, c->example);
            return false;
        }
    }
    if (call->json && call->list) {
        vf_logf(&call->log, "--json and --list both print to standard output. Give one of them.");
        return false;
    }
    if (call->operand_count == c->operand_count && (call->out || !c->out))
        return true;
    vf_logf(&call->log, "%s needs %s%s%s. For example: %s", c->name,
            call->operand_count < c->operand_count ? c->operands : "a place to write:",
            c->out ? " --out " : "", c->out ? c->out : "", c->example);
    return false;
}

// Two slips of the command line, which the library cannot see.
static bool is_what_was_meant(const invocation *call) {
    const char *text = call->operands[1];
    if (streams_audio(call) && vf_is_terminal(stdout)) {
        vf_logf(&call->log, "--out - would write audio to the terminal. Pipe it to a player, as "
                            "with | aplay, or give a file's name.");
        return false;
    }
    if (call->command == VF_SPEAK_COMMAND && vf_ends_with(text, ".txt") &&
        (!strchr(text, ' ') || vf_path_kind_of(text) != VF_PATH_ABSENT)) {
        vf_logf(&call->log,
                "%s is the name of a file. To speak its text, write - < %s in its place; to speak "
                "the name, end it with a full stop.",
                text, vf_shell_word(text).text);
        return false;
    }
    return true;
}

static voicefit_status speak(const invocation *call, const char *voice, const char *text) {
    if (text && strcmp(text, "-") == 0)
        return voicefit_speak_from(call->job, voice, read_input, NULL, call->out);
    return voicefit_speak(call->job, voice, text, call->out);
}

static voicefit_status perform(invocation *call) {
    voicefit_job *job = call->job;
    const char *first = call->operands[0], *second = call->operands[1];
    voicefit_job_on_message(job, display_message, &call->display);
    voicefit_job_on_progress(job, on_progress, call);
    if (call->command == VF_DEVICES_COMMAND) {
        voicefit_job_on_device(job, display_device, NULL);
        return voicefit_devices(job, call->test);
    }
    if (call->command == VF_CHECK_COMMAND) {
        voicefit_job_on_clip(job, call->list ? display_clip : NULL, &call->display);
        voicefit_job_on_audit(job, on_audit, call);
        return voicefit_check(job, first);
    }
    if (call->command == VF_TEXT_COMMAND) {
        voicefit_job_on_text(job, display_spelling, NULL);
        return voicefit_text(job, first, second);
    }
    if (call->command == VF_PLAN_COMMAND) {
        voicefit_job_on_report(job, on_plan, call);
        return voicefit_plan(job, first, second);
    }
    voicefit_job_on_report(job, display_plan_briefly, &call->display);
    voicefit_job_on_profile(job, on_profile, call);
    voicefit_job_on_stream(job, write_output, NULL);
    vf_catch_stop_signals();
    switch (call->command) {
    case VF_CLONE_COMMAND:
        vf_ignore_broken_pipes(); // a reader of the progress may go; the run must still be saved
        return voicefit_clone(job, first, call->out);
    case VF_TRAIN_COMMAND:
        vf_ignore_broken_pipes();
        return voicefit_train(job, first, second, call->out);
    case VF_PREPARE_COMMAND:
        return voicefit_prepare(job, first, call->out);
    case VF_REPLAY_COMMAND:
        return voicefit_replay(job, first, second, call->out);
    case VF_SPEAK_COMMAND:
        return speak(call, first, second);
    case VF_MELS_COMMAND:
        return voicefit_mels(job, first, second, call->out);
    case VF_VOCODE_COMMAND:
        return voicefit_vocode(job, first, second, call->out);
    default:
        return voicefit_export(job, first, call->out);
    }
}

static void say_how_to_hear(const invocation *call) {
    vf_logf(&call->log, "to hear the voice: voicefit speak %s \"Your text here.\" --out speech.wav",
            vf_shell_word(call->out).text);
}

static int run(invocation *call, char **words) {
    bool asks_help = words[0] && (is_help(words[0]) || strcmp(words[0], "help") == 0);
    if (!words[asks_help]) {
        print_overview(asks_help ? stdout : stderr);
        return asks_help ? VOICEFIT_OK : VOICEFIT_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "version") == 0) {
        printf("voicefit %s\n", voicefit_version());
        return VOICEFIT_OK;
    }
    if (!find_command(call, words[asks_help]))
        return VOICEFIT_BAD_INPUT;
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++)
        asks_help = asks_help || is_help(*word);
    if (asks_help) {
        print_help(call->command);
        return VOICEFIT_OK;
    }
    if (!parse(call, words + 1) || !is_what_was_meant(call))
        return VOICEFIT_BAD_INPUT;
    voicefit_status status = perform(call);
    if (!speaks_for_all(call))
        return status;
    if (status == VOICEFIT_OK)
        display_peak(&call->display);
    else
        vf_logf(&call->log, "%s", voicefit_job_error(call->job));
    if (status == VOICEFIT_OK && call->command == VF_CLONE_COMMAND)
        say_how_to_hear(call);
    return status;
}

int main(int count, char **words) {
    vf_signals_init();
    words = vf_terminal_init(words);
    invocation call = {.job = voicefit_job_new(), .display = display_open()};
    call.log = (vf_log){display_message, &call.display};
    int status = run(&call, words + (count > 0));
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == VOICEFIT_OK) {
        vf_logf(&call.log, "cannot write to standard output. Check where it is redirected.");
        status = VOICEFIT_FAILED;
    }
    display_close(&call.display);
    voicefit_job_free(call.job);
    fflush(stderr);
    return status;
}
