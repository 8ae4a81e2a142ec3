#include "job/options.h"

#include "base/strings.h"
#include "formats/json.h"
#include "runtime/budget.h"

#include <float.h>

#define MAX_STEPS 1e12

static bool parse_switch(const vf_option *o, const char *text, void *member, vf_error *error) {
    *(bool *)member |= !text;
    return !text || VF_FAIL(error, VF_BAD_INPUT, "--%s takes no value. Give it alone.", o->name);
}

// The text belongs to `flags`.
static bool parse_string(const vf_option *o, const char *text, void *member, vf_error *error) {
    (void)o, (void)error;
    *(const char **)member = text;
    return true;
}

static bool is_among(const char *text, const char *choices) {
    for (size_t length = 0; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (strlen(text) == length && strncmp(text, choices, length) == 0)
            return true;
    }
    return false;
}

static bool check_choice(const vf_option *o, const char *text, vf_error *error) {
    if (is_among(text, o->value))
        return true;
    vf_buffer choices = {0};
    for (const char *c = o->value; *c; c++)
        vf_buffer_format(&choices, error,
                         *c != '|'            ? "%c"
                         : strchr(c + 1, '|') ? ", "
                                              : " or ",
                         *c);
    vf_error_set(error, VF_BAD_INPUT, "--%s %s: write %s.", o->name, text,
                 vf_buffer_text(&choices));
    vf_free(choices.items);
    return false;
}

static bool parse_choice(const vf_option *o, const char *text, void *member, vf_error *error) {
    return check_choice(o, text, error) && parse_string(o, text, member, error);
}

static bool parse_integer(const vf_option *o, const char *text, void *member, vf_error *error) {
    int64_t number = 0, low = (int64_t)o->low, high = isinf(o->high) ? INT64_MAX : (int64_t)o->high;
    if (!vf_parse_integer(text, &number) || number < low || number > high)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "--%s %s: give a whole number from %" PRId64 " to %" PRId64 ".", o->name,
                       text, low, high);
    *(int64_t *)member = number;
    return true;
}

static bool parse_number(const vf_option *o, const char *text, void *member, vf_error *error) {
    double number = 0;
    bool is_negative = *text == '-' && o->low < 0;
    const char *rest = vf_parse_decimal(text + is_negative, &number);
    number = is_negative ? -number : number;
    if (!rest || *rest || number < o->low || number > o->high)
        return VF_FAIL(error, VF_BAD_INPUT, "--%s %s: give a number %s.", o->name, text, o->range);
    *(double *)member = number;
    return true;
}

static bool parse_memory(const vf_option *o, const char *text, void *member, vf_error *error) {
    if (vf_strcasecmp(text, "min") == 0) {
        *(int64_t *)member = VF_MIN_BUDGET;
        return true;
    }
    const char *rest = vf_parse_decimal(text, &(double){0});
    return vf_parse_size(text, member) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--%s %s: %s. Write a size such as 4G, 1.5G or 512M, or \"min\" for the least "
                   "that works.",
                   o->name, text, rest && !*rest ? "the number has no unit" : "that is not a size");
}

static bool parse_kept(const vf_option *o, const char *text, void *member, vf_error *error) {
    if (strcmp(text, "all") != 0)
        return parse_integer(o, text, member, error);
    *(int64_t *)member = VF_KEEP_ALL;
    return true;
}

static bool parse_bits(const vf_option *o, const char *text, void *member, vf_error *error) {
    return check_choice(o, text, error) && parse_integer(o, text, member, error);
}

static bool parse_levelling(const vf_option *o, const char *text, void *member, vf_error *error) {
    static const char *const names[] = {
        [VF_KEEP_LEVEL] = "none", [VF_SAME_PEAK] = "peak", [VF_SAME_LOUDNESS] = "loudness"};
    for (int i = 0; i < VF_COUNT(names); i++)
        if (vf_strcasecmp(text, names[i]) == 0) {
            *(vf_levelling *)member = i;
            return true;
        }
    return VF_FAIL(error, VF_BAD_INPUT, "--%s %s: write peak, loudness or none.", o->name, text);
}

static bool parse_layout(const vf_option *o, const char *text, void *member, vf_error *error) {
    (void)o;
    return vf_layout_named(text, member, error);
}

static bool parse_risk(const vf_option *o, const char *text, void *member, vf_error *error) {
    (void)o;
    return vf_risks_add(member, text, error);
}

// It also tells a list's text from a translation.
static bool parse_language(const vf_option *o, const char *text, void *member, vf_error *error) {
    vf_options *options = (vf_options *)(void *)((char *)member - o->member);
    options->hints.language = text;
    return parse_string(o, text, member, error);
}

static bool parse_encoding(const vf_option *o, const char *text, void *member, vf_error *error) {
    if (vf_is_encoding(text))
        return parse_string(o, text, member, error);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "--encoding %s: there is no such encoding. `iconv -l` lists them, such as "
                   "windows-1252 and shift-jis.",
                   text);
}

static bool parse_device(const vf_option *o, const char *text, void *member, vf_error *error) {
    if (vf_is_device_name(text))
        return parse_string(o, text, member, error);
    return VF_FAIL(error, VF_BAD_INPUT, "--device %s: write cpu, cuda[:N] or opencl[:N].", text);
}

static const vf_option *option_named(const char *name) {
    const vf_option *o = vf_option_table;
    while (o->name && !(o->parse && strcmp(o->name, name) == 0))
        o++;
    return o;
}

// These two have no member, and are read from `flags`. Only a model can judge the first kind.
static bool parse_listed(const vf_option *o, const char *text, void *member, vf_error *error) {
    (void)o, (void)text, (void)member, (void)error;
    return true;
}

static bool parse_forgotten(const vf_option *o, const char *text, void *member, vf_error *error) {
    (void)o, (void)member;
    return option_named(text)->traits ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--forget %s: a run remembers no such flag. Give a flag's name without its "
                   "dashes, such as minutes.",
                   text);
}

#define MEMBER(name) offsetof(vf_options, name)
#define SWITCH(name) parse_switch, MEMBER(name)
#define STRING(name) parse_string, MEMBER(name)
#define CHOICE(name) parse_choice, MEMBER(name)
#define INTEGER(name) parse_integer, MEMBER(name)
#define NUMBER(name) parse_number, MEMBER(name)

enum {
    CLONE = 1 << VF_CLONE_COMMAND,
    CHECK = 1 << VF_CHECK_COMMAND,
    PREPARE = 1 << VF_PREPARE_COMMAND,
    PLAN = 1 << VF_PLAN_COMMAND,
    TRAIN = 1 << VF_TRAIN_COMMAND,
    SPEAK = 1 << VF_SPEAK_COMMAND,
    TEXT = 1 << VF_TEXT_COMMAND,
    VOCODE = 1 << VF_VOCODE_COMMAND,
    MELS = 1 << VF_MELS_COMMAND,
    EXPORT = 1 << VF_EXPORT_COMMAND,
    REPLAY = 1 << VF_REPLAY_COMMAND,
    DEVICES = 1 << VF_DEVICES_COMMAND,

    RUNS = CLONE | PLAN | TRAIN,
    STEPS = RUNS | REPLAY,
    COMPUTES = STEPS | VOCODE | SPEAK | MELS,
    SPELLS = RUNS | CHECK | SPEAK | TEXT | MELS,
    CONFIGURES = COMPUTES | EXPORT,
    READS = RUNS | CHECK | PREPARE | MELS,
};

const vf_option vf_option_table[] = {
    {"out", "PATH", (CONFIGURES & ~PLAN) | PREPARE, "where to write", STRING(out)},
    {"out", "DIR", PLAN, "a run that would be resumed"},
    {"force", NULL, CONFIGURES | PREPARE | CHECK,
     "replace files that voicefit did not write, or that were changed since", SWITCH(force)},
    {"allow", "WHAT", STEPS | CHECK | MELS | PREPARE | VOCODE | SPEAK,
     "accept one risk that a refusal names: new-data, new-config, skips, misfits, mixed-speakers, "
     "any-speaker, as-english, random-weights, little-speech or wear; may be repeated",
     parse_risk, MEMBER(allowed), VF_REMEMBERED},
    {"forget", "FLAG", RUNS, "drop a flag that the run remembers, such as minutes; may be repeated",
     parse_forgotten},
    {"memory", "SIZE", COMPUTES,
     "the most that the process may hold, on the GPU if it uses one: 4G, 1.5G, 512M (powers of "
     "1024), or min for the least that works (default: most of what is free)",
     parse_memory, MEMBER(memory), VF_PER_MACHINE},
    {"memory", "SIZE", PREPARE,
     "the most that voicefit, ffmpeg and Whisper may hold together, or min for the least that "
     "works (default: most of what is free)"},
    {"rate", "HZ", PREPARE, "the sample rate of the copy (default: 22050)", INTEGER(recipe.rate), 0,
     VF_MIN_RATE, VF_MAX_RATE},
    {"max-seconds", "S", PREPARE, "split clips that are longer than this (default: 11)",
     NUMBER(recipe.max_seconds), 0, 1, VF_MAX_AUDIO_SECONDS, "from 1 up, such as 10 or 7.5"},
    {"vocoder", "VOICE", SPEAK,
     "a vocoder with the same mel settings, for a voice that makes HiFi-GAN's kind of mel "
     "(default: Griffin-Lim)",
     STRING(vocoder)},
    {"models", "DIR", SPEAK | REPLAY,
     "a folder or an hf: name with Tortoise's other published networks, for full quality "
     "(default: a preview)",
     STRING(models)},
    {"preset", "NAME", SPEAK,
     "how long Tortoise works with --models: ultra_fast, fast, standard or high_quality (default: "
     "fast)",
     STRING(preset)},
    {"speaker", "NAME", SPEAK,
     "of a voice that has several (default: its first); for tortoise and xtts, a recording, a "
     "folder of them (default: the run's) or a stored .pth; also a stored speaker's name for xtts, "
     "and with --models, random",
     STRING(speaker), VF_REMEMBERED},
    {"speed", "X", SPEAK, "1.25 is a quarter faster, and 0.8 a quarter slower (default: 1)",
     NUMBER(speed), 0, 0.1, 10, "from 0.1 to 10, such as 1.2 for a fifth faster"},
    {"variation", "X", SPEAK,
     "the share of the model's randomness, from 0 to 2 (default: 0.333 for glowtts, otherwise 1)",
     NUMBER(variation), 0, 0, 2, "from 0 to 2, such as 0.5"},
    {"seed", "N", SPEAK, "for that randomness (default: the voice's)", INTEGER(seed),
     VF_MAKES_CONFIG, 0, INFINITY},
    {"model", "MODEL", CHECK, "judge the clips for this model, and show what they cost it",
     STRING(model)},
    {"config", "FILE|PRESET", CONFIGURES | SPELLS,
     "the original's config file, or one of the model's presets (default: the voice's own, else "
     "the first)",
     STRING(config), VF_MAKES_CONFIG | VF_IS_PATH},
    {"set", "KEY=VALUE", CONFIGURES | SPELLS,
     "override a config key, with a dot for one in a section; may be repeated", parse_listed,
     .traits = VF_MAKES_CONFIG},
    {"batch-size", "N", STEPS | CHECK,
     "clips in a step, whatever the budget; for xtts, in each of a step's batches (default: the "
     "config's)",
     INTEGER(batch_size), VF_MAKES_CONFIG, 1, 4096},
    {"steps", "N", STEPS & ~CLONE,
     "the step to stop after (default: the model's epochs; for replay, 1, and 0 replays a "
     "synthesis)",
     INTEGER(steps), VF_REMEMBERED, 0, MAX_STEPS},
    {"minutes", "M", RUNS & ~CLONE, "stop earlier, once the steps have taken this long",
     NUMBER(minutes), VF_REMEMBERED, DBL_MIN, INFINITY, "above 0, such as 90 or 2.5"},
    {"init", "VOICE", STEPS & ~CLONE, "fine-tune: take this voice's weights and start at step 0",
     STRING(init), VF_MAKES_CONFIG | VF_IS_PATH | VF_NAMES_WEIGHTS},
    {"minutes", "M", CLONE,
     "how long to train, over all restarts (default: 10, or 60 for a language that is new to the "
     "base voice)"},
    {"steps", "N", CLONE, "train for so many steps instead, which gives the same bits each time"},
    {"init", "VOICE", CLONE,
     "the base voice: a Piper .onnx or .ckpt, or piper:NAME (default: from Piper's catalogue, by "
     "language and pitch)"},
    {"language", "L", CLONE,
     "of the speech, as eSpeak NG names it: en-us, de, ru, ... (default: detected, or the base "
     "voice's)"},
    {"transcribe", "WHISPER", CLONE,
     "the Whisper model for recordings without text (default: one that suits the language and the "
     "budget)"},
    {"continue", "FILE", STEPS & ~CLONE,
     "go on from an original's checkpoint, with its optimizer's state and its step",
     STRING(continued), VF_MAKES_CONFIG | VF_IS_PATH | VF_NAMES_WEIGHTS},
    {"speaker", "NAME", RUNS, "train on this speaker's clips alone"},
    {"language", "L", SPELLS & ~CLONE,
     "read text as eSpeak NG's phonemes of en-us, de, ru, ... (default: the voice's, else none)",
     parse_language, MEMBER(recipe.language), VF_MAKES_CONFIG},
    {"lexicon", "FILE", SPELLS & ~CLONE, "words with their phonemes, of any set, one to a line",
     STRING(lexicon), VF_MAKES_CONFIG | VF_IS_PATH},
    {"reading", "corrected|compatible|original", (SPELLS & ~CLONE) | REPLAY,
     "English numbers and signs: rightly; as the original cleaners read them, unless they are "
     "wrong; or with their mistakes too (default: the voice's; compatible for weights from "
     "elsewhere; else corrected)",
     CHOICE(reading), VF_MAKES_CONFIG},
    {"language", "L", PREPARE,
     "of the speech, as eSpeak NG names it: en, de, pt-br, ... (default: en for splitting, and "
     "detected for transcribing)"},
    {"transcribe", "WHISPER", PREPARE,
     "write the missing text with whisper.cpp; WHISPER is a ggml file or a Hugging Face Whisper "
     "folder, such as hf:openai/whisper-tiny",
     STRING(recipe.whisper_model)},
    {"normalize", "peak|loudness", PREPARE,
     "bring each clip to a peak of 0.95, or its sound to -23 dB (default: levels are kept)",
     parse_levelling, MEMBER(recipe.levelling)},
    {"denoise", NULL, PREPARE,
     "remove the steady hiss, hum and room noise that a recording's pauses show",
     SWITCH(recipe.denoises)},
    {"no-trim", NULL, PREPARE, "keep the silence at the ends of clips that are not split",
     SWITCH(recipe.keeps_silence)},
    {"keep-textless", NULL, PREPARE,
     "keep the clips that lack text where others have it, for a vocoder",
     SWITCH(recipe.keeps_textless)},
    {"mels", "DIR", PLAN | TRAIN | CHECK,
     "fine-tune hifigan on these mels: a .npy file for each clip, from `voicefit mels`, Tacotron "
     "2, FastSpeech 2 or the like. Each is compared with its audio, and repaired or refused",
     STRING(mels), VF_IS_PATH},
    {"mel-scale", "X", PLAN | TRAIN | CHECK,
     "multiply their values by this, to make natural logarithms of them (default: 1)",
     NUMBER(mel_scale), VF_REMEMBERED, 1e-3, 1e3, "from 0.001 to 1000, such as 2.302585 for log10"},
    {"mel-offset", "Y", PLAN | TRAIN | CHECK, "and then add this (default: 0)", NUMBER(mel_offset),
     VF_REMEMBERED, -1e3, 1e3, "from -1000 to 1000, such as -3.45"},
    {"validation", "DATA|none", RUNS,
     "clips to validate on (default: DATA's own validation split, else 2% of it)",
     STRING(validation), VF_IS_PATH},
    {"validate-every", "N", RUNS,
     "steps between validations, besides the first and last (default: the config's, else 1000, "
     "and without --steps also every few minutes)",
     INTEGER(validate_every), VF_REMEMBERED, 1, MAX_STEPS},
    {"sample-text", "TEXT", RUNS, "a sentence to speak whenever samples are made; may be repeated",
     parse_listed, .traits = VF_REMEMBERED},
    {"save-every", "N", RUNS,
     "steps between checkpoints (default: the config's, else 5000). A run also saves every 15 "
     "minutes (2 in adaptation), at a new best validation, and when it ends",
     INTEGER(save_every), VF_REMEMBERED, 1, MAX_STEPS},
    {"keep", "N|all", RUNS,
     "how many of the newest checkpoints to keep, besides the best (default: 3)", parse_kept,
     MEMBER(keep), VF_REMEMBERED, 1, VF_KEEP_ALL},
    {"seed", "N", STEPS, "for the weights, the shuffles and the crops (default: the config's)"},
    {"no-length-groups", NULL, RUNS, "do not put clips of similar length in one batch",
     SWITCH(no_length_groups), VF_REMEMBERED},
    {"layout", "LAYOUT", READS,
     "ljspeech, filelist, vits, mellotron, hifigan, piper, ai-voice-cloning, commonvoice, coqui, "
     "audiofolder, nemo, table, kaldi, vctk-0.80, vctk-0.92, libritts, subtitles or folder "
     "(default: detected)",
     parse_layout, MEMBER(hints.layout), VF_REMEMBERED},
    {"encoding", "NAME", READS | SPEAK,
     "of text without a byte-order mark, such as windows-1252 (default: UTF-8)", parse_encoding,
     MEMBER(hints.encoding), VF_REMEMBERED},
    {"audio-dir", "DIR", READS, "where a list's audio is (default: found near the list)",
     STRING(hints.audio_folder), VF_IS_PATH},
    {"audio-column", "NAME|N", READS, "a list's column of audio, by name or counted from 1",
     STRING(hints.audio_column), VF_REMEMBERED},
    {"speaker-column", "NAME|N|none", READS,
     "a list's column of speakers, by name or counted from 1", STRING(hints.speaker_column),
     VF_REMEMBERED},
    {"text-column", "NAME|N", READS, "a list's column of text, by name or counted from 1",
     STRING(hints.text_column), VF_REMEMBERED},
    {"threads", "N", COMPUTES | READS, "threads that compute (default: one for each core)",
     INTEGER(threads), VF_PER_MACHINE, 1, 1024},
    {"device", "DEVICE", COMPUTES | CHECK | DEVICES,
     "cpu, cuda[:N] or opencl[:N] (default: $VOICEFIT_DEVICE, else a working GPU, else cpu). `plan "
     "--device cuda` needs no card",
     parse_device, MEMBER(device), VF_PER_MACHINE},
    {"host-memory", "SIZE", COMPUTES, "with a GPU, the most that the process may hold on the host",
     parse_memory, MEMBER(host_memory), VF_PER_MACHINE},
    {"alone", NULL, PLAN | TRAIN,
     "under mpirun or srun, make a run of its own and do not join the other processes",
     SWITCH(alone)},
    {"test", NULL, DEVICES, "check every op on each device"},
    {"no-spill", NULL, COMPUTES, "never use the disk as memory", SWITCH(no_spill), VF_PER_MACHINE},
    {"spill-dir", "DIR", COMPUTES,
     "where to keep what memory cannot hold (default: the run folder, else $TMPDIR or /var/tmp)",
     STRING(spill_dir), VF_PER_MACHINE | VF_IS_PATH},
    {"precision", "fp32|tf32|bf16", COMPUTES,
     "tf32 rounds products' operands, and bf16 activations too; both change the numbers",
     CHOICE(precision), VF_MAKES_CONFIG},
    {"optimizer-bits", "32|8", STEPS,
     "8 keeps Adam's moments in a quarter of the memory; it changes the numbers", parse_bits,
     MEMBER(optimizer_bits), VF_MAKES_CONFIG, 8, 32},
    {"lora", "RANK", STEPS & ~CLONE,
     "freeze the model, and train low-rank corrections to its matrices", INTEGER(lora_rank),
     VF_MAKES_CONFIG, 1, 256},
    {"profile", NULL, COMPUTES & ~PLAN,
     "at the end, print the time and the GFLOP/s of each kind of op", SWITCH(profiles)},
    {"no-dropout", NULL, REPLAY, "turn dropout off, in a model that has any", SWITCH(no_dropout)},
    {"json", NULL, PLAN | CHECK, "print JSON instead, with sizes in bytes"},
    {"list", NULL, CHECK, "print each usable clip instead: path, speaker, seconds, text"},
    {"html", "FILE", CHECK,
     "also write a page with the histogram, and the suspect clips to listen to", STRING(html)},
    {0},
};

bool vf_is_repeatable(const vf_option *row) {
    const vf_option *o = option_named(row->name);
    return o->parse == parse_listed || o->parse == parse_risk || o->parse == parse_forgotten;
}

bool vf_options_set(vf_options *options, const char *name, const char *value, vf_error *error) {
    const vf_option *o = option_named(name);
    if (!o->name)
        return VF_FAIL(error, VF_BAD_INPUT, "there is no option --%s. See --help.", name);
    if (o->value && !(value && *value))
        return VF_FAIL(error, VF_BAD_INPUT, "--%s needs a value. See --help.", name);

    // The options change only once all has gone well.
    vf_options changed = *options;
    json_t *given = value ? json_string_nocheck(value) : json_true();
    if (!given)
        return vf_json_out_of_memory(error);
    if (!o->parse(o, json_string_value(given), (char *)&changed + o->member, error)) {
        json_decref(given);
        return false;
    }
    changed.flags = options->flags = options->flags ? options->flags : json_object();
    if (vf_is_repeatable(o) && !vf_was_given(options, name))
        json_object_set_new(options->flags, name, json_array());
    if (vf_is_repeatable(o) ? json_array_append_new(json_object_get(options->flags, name), given)
                            : json_object_set_new(options->flags, name, given))
        return vf_json_out_of_memory(error);
    *options = changed;
    return true;
}

bool vf_options_copy(vf_options *copy, const vf_options *options, vf_error *error) {
    *copy = *options;
    copy->config_changes = json_incref(options->config_changes);
    copy->flags = json_copy(options->flags);
    return copy->flags || !options->flags || vf_json_out_of_memory(error);
}

void vf_options_free(vf_options *o) {
    json_decref(o->flags);
    json_decref(o->config_changes);
    *o = (vf_options){0};
}
