// The manual page, in roff.
#include "describe.h"

#include "base/numbers.h"
#include "cli/usage.h"
#include "voicefit.h"

#include <string.h>

typedef struct {
    const char *term, *meaning;
} entry;

static const entry statuses[] = {
    {"0", "done"},
    {"1", "a failure while running"},
    {"2", "bad usage or bad input"},
    {"3", "the work does not fit the budget, or the budget the machine"},
};

static const entry variables[] = {
    {"VOICEFIT_DEVICE", "the device, where --device is not given"},
    {"VOICEFIT_GPU_LIBRARIES", "none, or those of cublas, cudnn and clblast that may be used"},
    {"VOICEFIT_ISA",
     "amx, avx512, avx2 or baseline keeps the CPU's kernels from using later instructions"},
    {"VOICEFIT_MODULES",
     "the folder of the modules, in place of the one that they were installed in"},
    {"VOICEFIT_WHISPER", "the path of whisper-cli for --transcribe, if it is not on $PATH"},
    {"HF_HOME", "where piper:NAME and hf:OWNER/REPO are kept, in place of ~/.cache/huggingface"},
    {"HF_HUB_OFFLINE", "1 forbids downloads; downloads.md lists the hub's other variables"},
    {"HF_TOKEN", "a token for private and gated repositories"},
    {"TMPDIR", "where temporary files go, in place of /var/tmp"},
    {"XDG_CACHE_HOME", "where a GPU's kernels and its check are remembered, in place of ~/.cache"},
};

// For those that roff would obey, or set as something that cannot be pasted into a shell.
static const char *escape_of(char character) {
    static const char special[] = "-\\'\"~^";
    static const char *const escapes[] = {"\\-", "\\e", "\\(aq", "\\(dq", "\\(ti", "\\(ha"};
    const char *found = strchr(special, character);
    return found ? escapes[found - special] : NULL;
}

// What stands in backquotes is set in bold.
static void print_text(const char *text) {
    for (bool is_quoted = false; *text; text++) {
        if (*text == '`')
            fputs((is_quoted = !is_quoted) ? "\\fB" : "\\fR", stdout);
        else if (escape_of(*text))
            fputs(escape_of(*text), stdout);
        else
            putchar(*text);
    }
}

// The empty glyph keeps a first full stop from being read as a request.
static void print_line(const char *text) {
    fputs("\\&", stdout);
    print_text(text);
    putchar('\n');
}

static void print_entries(const char *title, const entry *entries, int count) {
    printf(".SH %s\n", title);
    for (int i = 0; i < count; i++) {
        printf(".TP\n.B %s\n", entries[i].term);
        print_line(entries[i].meaning);
    }
}

static void print_command(vf_command id) {
    const command *c = &commands[id];
    printf(".SS voicefit %s %s%s%s\nTo ", c->name, c->operands, c->out ? " \\-\\-out " : "",
           c->out ? c->out : "");
    print_text(c->summary);
    puts(".");
    print_line(c->details);
    puts(".PP\n.RS\n.EX");
    print_line(c->example);
    puts(".EE\n.RE");
}

static void print_flag(const vf_option *f) {
    fputs(".TP\n\\fB\\-\\-", stdout);
    print_text(f->name);
    printf("\\fR \\fI%s\\fR\n", f->value ? f->value : "");
    print_line(f->help);
    const char *before = ".br\nFor:";
    for (vf_command id = 0; id < VF_COMMAND_COUNT; id++) {
        if (vf_takes(id, f)) {
            printf("%s %s", before, commands[id].name);
            before = ",";
        }
    }
    putchar('\n');
}

void print_manual(void) {
    puts(".TH VOICEFIT 1 \"\" \"voicefit " VOICEFIT_VERSION "\" \"User Commands\"\n"
         ".nr HY 0\n.nh\n.ad l\n"
         ".SH NAME\nvoicefit \\- train text-to-speech voices in the memory you have\n"
         ".SH SYNOPSIS\n.B voicefit\n.I COMMAND\n[\\fIOPERAND\\fR...] [\\fIFLAG\\fR...]\n"
         ".SH DESCRIPTION");
    print_line("Voicefit trains VITS, HiFi-GAN, Glow-TTS, Tacotron 2, Deep Voice 3, Tortoise and "
               "XTTS within "
               "the budget of `--memory`. It plans every byte before step 1, and makes the same "
               "steps as the original trainer at any budget. Results go to standard output, and "
               "progress and messages to standard error.");
    puts(".PP");
    print_line("`voicefit COMMAND --help` lists one command's flags, and `voicefit --version` "
               "prints the version.");
    puts(".SH COMMANDS");
    for (vf_command id = 0; id < VF_COMMAND_COUNT; id++)
        print_command(id);
    puts(".SH FLAGS");
    for (const vf_option *f = vf_option_table; f->name; f++)
        print_flag(f);
    print_entries("EXIT STATUS", statuses, VF_COUNT(statuses));
    print_entries("ENVIRONMENT", variables, VF_COUNT(variables));
    puts(".SH SEE ALSO");
    print_line("The whole manual begins at share/doc/voicefit/README.md, under the prefix that "
               "voicefit is installed in. <voicefit.h> describes the library.");
}
