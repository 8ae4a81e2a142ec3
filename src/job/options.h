// The one table of options. Parsing, help, the manual page, completions and what a run remembers
// all come from it.
#pragma once

#include "job/risks.h"
#include "prepare/prepare.h"

#include <jansson.h>

typedef enum {
    VF_CLONE_COMMAND,
    VF_CHECK_COMMAND,
    VF_PREPARE_COMMAND,
    VF_PLAN_COMMAND,
    VF_TRAIN_COMMAND,
    VF_SPEAK_COMMAND,
    VF_TEXT_COMMAND,
    VF_VOCODE_COMMAND,
    VF_MELS_COMMAND,
    VF_EXPORT_COMMAND,
    VF_REPLAY_COMMAND,
    VF_DEVICES_COMMAND,
    VF_COMMAND_COUNT
} vf_command;

enum { VF_KEEP_ALL = INT32_MAX };

// Zero or null means not given.
typedef struct {
    json_t *flags;          // as they were given, in the form of train/run_flags.h
    json_t *config_changes; // by key: what a resumed run has changed since its checkpoint
    int64_t memory, host_memory;
    int64_t threads, steps, batch_size, validate_every, save_every, keep;
    int64_t seed;

    double minutes;
    const char *config, *init, *validation, *device;
    const char *continued; // an original's checkpoint
    const char *precision;
    int64_t optimizer_bits, lora_rank;
    const char *out; // the run folder that a plan is for

    vf_risks allowed;
    bool force; // replaces files that voicefit did not write
    bool no_spill;
    const char *spill_dir;
    bool no_dropout, profiles;
    bool no_length_groups;
    bool alone;        // though started as one of several ranks
    const char *model; // that a check is for
    const char *html;  // and the page that it writes
    const char *lexicon, *reading;
    const char *vocoder, *speaker;
    const char *models, *preset;
    double speed, variation;

    const char *mels;
    double mel_scale, mel_offset;
    vf_layout_hints hints;
    vf_prepare_recipe recipe;
} vf_options;

// What a run does with an option. It remembers one that has any of these.
enum {
    VF_REMEMBERED = 1,
    VF_IS_PATH = 2,      // unless it is a preset or "none"
    VF_MAKES_CONFIG = 4, // or the first weights, which a checkpoint then holds
    VF_NAMES_WEIGHTS = 8,
    VF_PER_MACHINE = 16, // ranks may differ in it
};

typedef struct vf_option vf_option;
typedef bool vf_option_parser(const vf_option *option, const char *text, void *member,
                              vf_error *error);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the table reads best in this order
struct vf_option {
    const char *name;
    const char *value; // its form, in help; null for a switch
    unsigned commands; // a bit for each vf_command that lists it
    const char *help;
    // Null for a flag that only the program has, and for a second help of an earlier row's option.
    vf_option_parser *parse;
    size_t member; // of vf_options
    unsigned traits;
    double low, high;
    const char *range; // those two in words, for a number with a fraction
};

extern const vf_option vf_option_table[]; // up to one without a name

static inline bool vf_takes(vf_command command, const vf_option *option) {
    return option->commands >> command & 1;
}

bool vf_is_repeatable(const vf_option *option);

bool vf_options_set(vf_options *options, const char *name, const char *value, vf_error *error);
// The copy shares the values, which a later vf_options_set of either does not change, unless the
// option may be repeated.
bool vf_options_copy(vf_options *copy, const vf_options *options, vf_error *error);
void vf_options_free(vf_options *options);

static inline bool vf_was_given(const vf_options *options, const char *name) {
    return json_object_get(options->flags, name) != NULL;
}
