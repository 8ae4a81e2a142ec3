#include "cli/usage.h"

#include <string.h>

#define DATA_HELP                                                                                \
    "DATA is a folder, a list of clips or one recording, laid out as LJSpeech, VCTK, LibriTTS, " \
    "Common Voice, Kaldi, NeMo and others are; or just audio, with or without transcripts or "   \
    "subtitles. "
#define MODEL_HELP                                                                         \
    "MODEL is glowtts, tacotron2, deepvoice3 or tortoise, which read text, or hifigan, a " \
    "vocoder. "
#define VOICE_HELP "VOICE is a run folder, a checkpoint or an export. "

const command commands[COMMAND_COUNT] = {
    [CHECK] =
        {"check", "DATA", 1, NULL, "audit a dataset",
         DATA_HELP
         "Decodes every clip, and reports what there is, what is repaired while reading, what is "
         "suspect and what is skipped. Writes nothing but the page of --html. Exits with status 2 "
         "if no clip is usable.",
         "voicefit check LJSpeech-1.1 --model hifigan"},
    [PREPARE] = {"prepare", "DATA", 1, "DIR",
                 "write a clean copy of a dataset; the same command resumes",
                 DATA_HELP "DIR gets wavs/, metadata.csv and sources.tsv. Clips become mono 16-bit "
                           "at one rate, with their silent ends trimmed. Long ones are split at "
                           "pauses, and each piece keeps its own words.",
                 "voicefit prepare audiobook --out clips --max-seconds 10 --language de"},
    [PLAN] = {"plan", "MODEL DATA", 2, NULL, "show where the memory would go",
              MODEL_HELP DATA_HELP
              "Takes the flags of `train`, times a few of its ops and writes nothing. "
              "Exits with status 3 if the run would not fit.",
              "voicefit plan glowtts LJSpeech-1.1 --memory 2G"},
    [TRAIN] =
        {"train", "MODEL DATA", 2, "RUN", "train within a memory budget; the same command resumes",
         MODEL_HELP DATA_HELP
         "The folder RUN gets config.json, metrics.jsonl and checkpoints/, and RUN/report.html "
         "shows how it is going. Ctrl-C saves after the current step and stops.",
         "voicefit train glowtts LJSpeech-1.1 --out runs/voice --memory 2G"},
    [SPEAK] = {"speak", "VOICE TEXT", 2, "X.wav", "turn text into speech",
               VOICE_HELP "A TEXT of - reads standard input. Any length fits, since it is spoken a "
                          "sentence at a time.",
               "voicefit speak runs/voice \"Hello, world.\" --out hello.wav"},
    [TEXT] = {"text", "MODEL TEXT", 2, NULL, "show what a model would read",
              "MODEL is glowtts, tacotron2, deepvoice3, tortoise or a voice. Prints the text as it "
              "is read, with phonemes in braces, and then its symbols' ids.",
              "voicefit text glowtts \"It costs $2.50.\" --language en-us"},
    [VOCODE] = {"vocode", "VOICE INPUT", 2, "X.wav",
                "turn a mel spectrogram, or a recording's, into audio",
                VOICE_HELP "INPUT is a .npy file of shape [80, frames], or a recording. Any length "
                           "fits, since the work is done in overlapping pieces.",
                "voicefit vocode runs/vocoder speech.wav --out again.wav"},
    [MELS] = {"mels", "VOICE DATA", 2, "DIR", "write teacher-forced mels for fine-tuning a vocoder",
              VOICE_HELP DATA_HELP
              "DIR gets NAME.npy for each clip: what the voice predicts in "
              "step with the recording. `train hifigan --mels DIR` takes them.",
              "voicefit mels runs/voice LJSpeech-1.1 --out mels"},
    [EXPORT] = {"export", "VOICE", 1, "PATH", "write a voice for other programs",
                VOICE_HELP
                "A PATH that ends in .safetensors gets the weights, under the original trainer's "
                "names, and the config. Any other gets the checkpoint that the original loads, "
                "with its optimizer's state and its config beside it.",
                "voicefit export runs/voice --out voice.safetensors"},
    [REPLAY] =
        {"replay", "MODEL BATCH.safetensors", 2, NULL, "take steps on one stored batch",
         MODEL_HELP
         "Starts from fresh weights unless --init is given, and prints each step's metrics. "
         "--out gets the losses, the first step's outputs and gradients, and the last weights.",
         "voicefit replay hifigan batch.safetensors --config v3 --steps 3"},
    [DEVICES] = {"devices", "", 0, NULL, "list the devices and their free memory",
                 "With --test, every op on each device is compared with plain C on the CPU. A "
                 "short form of that runs by itself when a device or its driver is first used.",
                 "voicefit devices --test"},
};

enum {
    RUNS = 1 << PLAN | 1 << TRAIN,
    STEPS = RUNS | 1 << REPLAY,
    COMPUTES = STEPS | 1 << VOCODE | 1 << SPEAK | 1 << MELS,
    SPELLS = RUNS | 1 << CHECK | 1 << SPEAK | 1 << TEXT | 1 << MELS,
    CONFIGURES = COMPUTES | 1 << EXPORT,
    READS = RUNS | 1 << CHECK | 1 << PREPARE | 1 << MELS,
};

const flag flags[] = {
    {"out", "PATH", (CONFIGURES & ~(1 << PLAN)) | 1 << PREPARE, "where to write"},
    {"out", "DIR", 1 << PLAN, "a run that would be resumed"},
    {"force", NULL, CONFIGURES | 1 << PREPARE | 1 << CHECK,
     "replace files that voicefit did not write, or that were changed since"},
    {"allow", "WHAT", STEPS | 1 << CHECK | 1 << MELS | 1 << PREPARE | 1 << VOCODE | 1 << SPEAK,
     "accept one risk that a refusal names: new-data, new-config, skips, misfits, mixed-speakers, "
     "any-speaker, as-english, random-weights or wear; may be repeated"},
    {"forget", "FLAG", RUNS,
     "drop a flag that the run remembers, such as minutes; may be repeated"},
    {"memory", "SIZE", COMPUTES,
     "the most that the process may hold, on the GPU if it uses one: 4G, 1.5G, 512M (powers of "
     "1024), or min for the least that works (default: most of what is free)"},
    {"rate", "HZ", 1 << PREPARE, "the sample rate of the copy (default: 22050)"},
    {"max-seconds", "S", 1 << PREPARE, "split clips that are longer than this (default: 11)"},
    {"vocoder", "VOICE", 1 << SPEAK,
     "a hifigan voice with the same mel settings (default: Griffin-Lim); deepvoice3 and tortoise "
     "take none"},
    {"speaker", "NAME", 1 << SPEAK,
     "of a voice that has several (default: its first); for tortoise, a recording or a folder of "
     "them (default: the run's)"},
    {"speed", "X", 1 << SPEAK, "1.25 is a quarter faster, and 0.8 a quarter slower (default: 1)"},
    {"variation", "X", 1 << SPEAK,
     "the share of the model's randomness, from 0 to 2 (default: 0.333 for glowtts, otherwise 1)"},
    {"seed", "N", 1 << SPEAK, "for that randomness (default: the voice's)"},
    {"model", "MODEL", 1 << CHECK, "judge the clips for this model, and show what they cost it"},
    {"config", "FILE|PRESET", CONFIGURES | SPELLS,
     "the original's config file, or a preset: v1, v2, v3 or tiny for hifigan; base, base_blank or "
     "tiny for glowtts; default, tiny or NAME=VALUE,... for tacotron2; ljspeech, vctk or tiny for "
     "deepvoice3; default or tiny for tortoise (default: the voice's own, else the first)"},
    {"set", "KEY=VALUE", CONFIGURES | SPELLS,
     "override a config key, with a dot for one in a section; may be repeated"},
    {"batch-size", "N", STEPS | 1 << CHECK,
     "clips in a step, whatever the budget (default: the config's)"},
    {"steps", "N", STEPS, "the step to stop after (default: the model's epochs; for replay, 1)"},
    {"minutes", "M", RUNS, "stop earlier, once the steps have taken this long"},
    {"init", "VOICE", STEPS, "fine-tune: take this voice's weights and start at step 0"},
    {"continue", "FILE", STEPS,
     "go on from an original's checkpoint, with its optimizer's state and its step"},
    {"speaker", "NAME", RUNS, "train on this speaker's clips alone"},
    {"language", "L", SPELLS,
     "read text as eSpeak NG's phonemes of en-us, de, ru, ... (default: the voice's, else none)"},
    {"lexicon", "FILE", SPELLS, "words with their phonemes, of any set, one to a line"},
    {"reading", "corrected|compatible|original", SPELLS | 1 << REPLAY,
     "English numbers and signs: rightly; as the original cleaners read them, unless they are "
     "wrong; or with their mistakes too (default: the voice's; compatible for weights from "
     "elsewhere; else corrected)"},
    {"language", "L", 1 << PREPARE,
     "of the speech, as eSpeak NG names it: en, de, pt-br, ... (default: en for splitting, and "
     "detected for transcribing)"},
    {"transcribe", "WHISPER", 1 << PREPARE,
     "write the missing text with whisper.cpp; WHISPER is a ggml file or a Hugging Face Whisper "
     "folder"},
    {"normalize", "peak|loudness", 1 << PREPARE,
     "bring each clip to a peak of 0.95, or its sound to -23 dB (default: levels are kept)"},
    {"no-trim", NULL, 1 << PREPARE, "keep the silence at the ends of clips that are not split"},
    {"keep-textless", NULL, 1 << PREPARE,
     "keep the clips that lack text where others have it, for a vocoder"},
    {"mels", "DIR", RUNS | 1 << CHECK,
     "fine-tune hifigan on these mels: a .npy file for each clip, from `voicefit mels`, Tacotron "
     "2, FastSpeech 2 or the like. Each is compared with its audio, and repaired or refused"},
    {"mel-scale", "X", RUNS | 1 << CHECK,
     "multiply their values by this, to make natural logarithms of them (default: 1)"},
    {"mel-offset", "Y", RUNS | 1 << CHECK, "and then add this (default: 0)"},
    {"validation", "DATA|none", RUNS,
     "clips to validate on (default: DATA's own validation split, else 2% of it)"},
    {"validate-every", "N", RUNS,
     "steps between validations, besides the first and last (default: the config's, else 1000)"},
    {"save-every", "N", RUNS,
     "steps between checkpoints (default: the config's, else 5000). A run also saves every 15 "
     "minutes, at a new best validation, and when it ends"},
    {"keep", "N|all", RUNS,
     "how many of the newest checkpoints to keep, besides the best (default: 3)"},
    {"seed", "N", STEPS, "for the weights, the shuffles and the crops (default: the config's)"},
    {"no-length-groups", NULL, RUNS, "do not put clips of similar length in one batch"},
    {"layout", "LAYOUT", READS,
     "ljspeech, filelist, vits, mellotron, hifigan, piper, ai-voice-cloning, commonvoice, coqui, "
     "audiofolder, nemo, table, kaldi, vctk-0.80, vctk-0.92, libritts, subtitles or folder "
     "(default: detected)"},
    {"encoding", "NAME", READS, "of text that is not Unicode, such as windows-1252"},
    {"audio-dir", "DIR", READS, "where a list's audio is (default: found near the list)"},
    {"text-column", "NAME|N", READS, "a list's column of text, by name or counted from 1"},
    {"threads", "N", COMPUTES | READS, "threads that compute (default: one for each core)"},
    {"device", "DEVICE", COMPUTES | 1 << CHECK | 1 << DEVICES,
     "cpu, cuda[:N] or opencl[:N] (default: $VOICEFIT_DEVICE, else a working GPU, else cpu). `plan "
     "--device cuda` needs no card"},
    {"host-memory", "SIZE", COMPUTES, "with a GPU, the most that the process may hold on the host"},
    {"alone", NULL, RUNS,
     "under mpirun or srun, make a run of its own and do not join the other processes"},
    {"test", NULL, 1 << DEVICES, "check every op on each device"},
    {"no-spill", NULL, COMPUTES, "never use the disk as memory"},
    {"spill-dir", "DIR", STEPS,
     "where to keep what memory cannot hold (default: the run folder, else $TMPDIR or /var/tmp)"},
    {"precision", "fp32|bf16", COMPUTES,
     "bf16 rounds products' operands and activations; it changes the numbers"},
    {"optimizer-bits", "32|8", STEPS,
     "8 keeps Adam's moments in a quarter of the memory; it changes the numbers"},
    {"lora", "RANK", STEPS, "freeze tortoise, and train low-rank corrections to its matrices"},
    {"profile", NULL, COMPUTES & ~(1 << PLAN),
     "at the end, print the time and the GFLOP/s of each kind of op"},
    {"no-dropout", NULL, 1 << REPLAY, "turn dropout off, in a model that has any"},
    {"json", NULL, 1 << PLAN | 1 << CHECK, "print JSON instead, with sizes in bytes"},
    {"list", NULL, 1 << CHECK, "print each usable clip instead: path, speaker, seconds, text"},
    {"html", "FILE", 1 << CHECK,
     "also write a page with the histogram, and the suspect clips to listen to"},
    {0},
};

enum { WIDTH = 80, FLAG_COLUMN = 28 };

// Wraps at spaces. The cursor is at `indent` already.
static void print_wrapped(const char *text, int indent) {
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > WIDTH) {
            printf("\n%*s", indent, "");
            column = indent;
        }
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

void print_overview(FILE *stream) {
    fputs("Voicefit trains text-to-speech voices in the memory you have.\n\n"
          "Usage: voicefit COMMAND ...\n\n",
          stream);
    for (int id = 0; id < COMMAND_COUNT; id++)
        fprintf(stream, "  %-8s %s\n", commands[id].name, commands[id].summary);
    fprintf(stream,
            "\nFor example:\n  %s\n\n"
            "`voicefit COMMAND --help` lists a command's flags; --version prints the version.\n"
            "Exit status: 0 done, 1 failed while running, 2 bad input, 3 does not fit.\n",
            commands[TRAIN].example);
}

void print_help(command_id id) {
    const command *c = &commands[id];
    printf("Usage: voicefit %s%s%s%s%s [flags]\n\nTo %s.\n\n", c->name, c->operand_count ? " " : "",
           c->operands, c->out ? " --out " : "", c->out ? c->out : "", c->summary);
    print_wrapped(c->details, 0);
    putchar('\n');
    for (const flag *f = flags; f->name; f++) {
        if (!takes(id, f))
            continue;
        int used = printf("  --%s %s", f->name, f->value ? f->value : "");
        if (used >= FLAG_COLUMN)
            used = printf("\n") - 1;
        printf("%*s", FLAG_COLUMN - used, "");
        print_wrapped(f->help, FLAG_COLUMN);
    }
    printf("\nFor example:\n  %s\n", c->example);
}
