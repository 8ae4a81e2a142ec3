// Voicefit trains text-to-speech voices in a stated amount of memory.
//
//     voicefit_job *job = voicefit_job_new();
//     voicefit_status status = voicefit_job_set(job, "memory", "2G");
//     if (status == VOICEFIT_OK)
//         status = voicefit_train(job, "hifigan", "LJSpeech-1.1", "runs/first");
//     if (status != VOICEFIT_OK)
//         fprintf(stderr, "%s\n", voicefit_job_error(job));
//     voicefit_job_free(job);
//
// The library never exits or prints, and leaves the caller's signal handlers, environment, locale
// and floating-point state as they were. A budget covers its code, the libraries that it needs and
// all that it allocates. The calling program's own code and data come on top.
//
// Texts are UTF-8, paths are the file system's bytes, and sizes are in bytes.
//
// Later versions may add functions, options, events, and fields at the end of any structure that is
// not marked as fixed. Only the library makes structures, so that breaks no caller.
#ifndef VOICEFIT_H
#define VOICEFIT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

// ---- Version

// Of this header. The number is 10000 * major + 100 * minor + patch.
#define VOICEFIT_VERSION "1.1.0"
#define VOICEFIT_VERSION_NUMBER 10100

// The same of the library that is running. A lower number means that it may lack fields.
const char *voicefit_version(void);
int voicefit_version_number(void);

// ---- Jobs

// Also the program's exit statuses.
typedef enum {
    VOICEFIT_OK = 0,
    VOICEFIT_FAILED = 1,    // a failure while running
    VOICEFIT_BAD_INPUT = 2, // an argument, an option or a file is wrong
    VOICEFIT_NO_FIT = 3     // the work does not fit the budget, or the budget the machine
} voicefit_status;

// Options and callbacks, for any number of commands. One thread at a time may use a job, and other
// threads may use others.
typedef struct voicefit_job voicefit_job;

// Null if memory runs out. Every function accepts that null, and a status is then VOICEFIT_NO_FIT.
voicefit_job *voicefit_job_new(void);
void voicefit_job_free(voicefit_job *job);

// Sets an option by the name of its command-line flag, without the dashes. `value` is copied, and
// is null for a flag that takes none. One that the program lets be repeated, such as "set", adds
// up; any other replaces its old value. An option stays until the job is freed.
voicefit_status voicefit_job_set(voicefit_job *job, const char *option, const char *value);

// The file, cause and remedy of the last failure, or "" after a success. Never null. It lasts until
// the job's next command or option.
const char *voicefit_job_error(const voicefit_job *job);

// Under mpirun or srun, voicefit_train and voicefit_plan work with the other processes, unless the
// option "alone" is set. This is the process's number among them, in the command in progress or the
// last one; otherwise 0. Only rank 0 is given reports. Every rank is given progress and may ask to
// stop, and all end with the same status and error.
int voicefit_job_rank(const voicefit_job *job);

// ---- Commands
//
// These are the program's. Each returns when it is done, and gives its results to callbacks. A file
// appears whole or not at all. A null argument, or an empty name or path, is VOICEFIT_BAD_INPUT.
//
// An output replaces only what the same command wrote and nobody has changed, unless the option
// "force" is set. An `out` of "-" stands for the stream callback, and only audio can go there.
//
// A `model` is "hifigan", "glowtts", "tacotron2", "deepvoice3" or "tortoise". `data` is a folder or
// a list of clips. A `voice` is a run folder, a safetensors file or an original's checkpoint.
// One named piper:NAME or hf:OWNER/REPO[/PATH] is downloaded, unless it is in the cache.

// Makes a Piper voice of one speaker's `recordings`, which may be any `data`, with or without text.
// Prepares them, fine-tunes the voice that the option "init" names or else one from Piper's
// catalogue, and leaves voice.onnx and voice.onnx.json in the folder `run`. It may download that
// voice and a Whisper model, and first says so in messages. The same call goes on with any stage.
voicefit_status voicefit_clone(voicefit_job *job, const char *recordings, const char *run);

// Decodes a whole dataset, and gives each usable clip and then an audit, also when it fails because
// no clip is usable. The option "model" names what the clips are for. Writes nothing, but for the
// page that the option "html" names.
voicefit_status voicefit_check(voicefit_job *job, const char *data);

// Writes a clean copy of a dataset in the folder `out`, or finishes one.
voicefit_status voicefit_prepare(voicefit_job *job, const char *data, const char *out);

// Gives a report of where the memory would go, also when it does not fit. Writes nothing. The
// option "out" names a run that it would resume.
voicefit_status voicefit_plan(voicefit_job *job, const char *model, const char *data);

// Trains in the folder `run`, from its newest checkpoint if it has one.
voicefit_status voicefit_train(voicefit_job *job, const char *model, const char *data,
                               const char *run);

// Speaks a text of any length into a WAV file, through the option "vocoder" or else by Griffin-Lim.
voicefit_status voicefit_speak(voicefit_job *job, const char *voice, const char *text,
                               const char *out);

// Writes up to `capacity` more bytes of text, and returns how many: 0 at the end, -1 on failure.
typedef int64_t voicefit_text_source(void *context, char *bytes, int64_t capacity);

// As voicefit_speak, for a text that comes in pieces. They may end anywhere.
voicefit_status voicefit_speak_from(voicefit_job *job, const char *voice,
                                    voicefit_text_source *source, void *context, const char *out);

// Gives the text as a model would read it. `model` may also be a voice.
voicefit_status voicefit_text(voicefit_job *job, const char *model, const char *text);

// Turns a mel .npy file, or the mel of a recording, into a WAV file.
voicefit_status voicefit_vocode(voicefit_job *job, const char *voice, const char *input,
                                const char *out);

// Writes a voice's teacher-forced mel of each clip to the folder `out`, for the option "mels" of
// voicefit_train. After a failure or a stop, the files that were finished remain.
voicefit_status voicefit_mels(voicefit_job *job, const char *voice, const char *data,
                              const char *out);

// Writes a voice's weights and config as safetensors, if `out` ends so, and a Piper voice if it
// ends in .onnx. A name that is of no other format gets the original trainer's checkpoint. The last
// two come with the files that go beside them.
voicefit_status voicefit_export(voicefit_job *job, const char *voice, const char *out);

// Steps on one stored batch. Writes losses, outputs, gradients and weights to `out`, which may be
// null.
voicefit_status voicefit_replay(voicefit_job *job, const char *model, const char *batch,
                                const char *out);

// Gives each device, or only the one that the option "device" names. With `test`, checks every op
// on each against the reference code, and fails if a device's own kernels do.
voicefit_status voicefit_devices(voicefit_job *job, bool test);

// ---- Loaded voices
//
//     voicefit_voice *voice;
//     voicefit_audio *audio;
//     if (voicefit_voice_open(job, "piper:en_US-ljspeech-medium", &voice) == VOICEFIT_OK &&
//         voicefit_voice_speak(job, voice, "Good morning.", &audio) == VOICEFIT_OK) {
//         play(audio->samples, audio->count, audio->rate);
//         voicefit_audio_free(audio);
//     }
//     voicefit_voice_close(voice);
//
// A voice holds its memory from opening to closing, and gives the audio that voicefit_speak would,
// before that is rounded to 16 bits. Any thread may use it, but a call while another is in progress
// is VOICEFIT_BAD_INPUT. Separate voices work at once in separate threads.
typedef struct voicefit_voice voicefit_voice;

// Takes the options of voicefit_speak, and keeps a copy of them, so the job may then be freed.
// `*voice` is null after a failure.
voicefit_status voicefit_voice_open(voicefit_job *job, const char *name, voicefit_voice **voice);
void voicefit_voice_close(voicefit_voice *voice);     // accepts null; no call may be in progress
int voicefit_voice_rate(const voicefit_voice *voice); // in Hz; 0 for null

// The calls that speak take any job, for its callbacks and its error. Its options "speaker",
// "speed", "variation", "seed" and "allow" apply to that call, and its others are ignored. A
// failure or a stop leaves the voice usable.

// Mono, with full scale at 1. It is the caller's memory, so the budget does not cover it.
typedef struct {
    float *samples;
    int64_t count;
    int rate;
} voicefit_audio;

// `*audio` is null after a failure.
voicefit_status voicefit_voice_speak(voicefit_job *job, voicefit_voice *voice, const char *text,
                                     voicefit_audio **audio);
void voicefit_audio_free(voicefit_audio *audio); // accepts null

// Takes the next samples, and returns whether to go on. If not, the call is VOICEFIT_FAILED.
typedef bool voicefit_audio_callback(void *context, const float *samples, int64_t count);

// Gives the audio as it is made, so a text of any length fits the budget.
voicefit_status voicefit_voice_stream(voicefit_job *job, voicefit_voice *voice, const char *text,
                                      voicefit_audio_callback *callback, void *context);

// A copy of a text, and how far it has been spoken. With these the caller sets the pace, and may
// have one voice speak several texts in turns.
typedef struct voicefit_utterance voicefit_utterance;

voicefit_utterance *voicefit_utterance_new(const char *text); // null for null, or without memory
void voicefit_utterance_free(voicefit_utterance *utterance);  // accepts null
// True once a call has failed or has found nothing left to speak, and for null.
bool voicefit_utterance_is_over(const voicefit_utterance *utterance);

// As voicefit_voice_stream, for only the next sentence.
voicefit_status voicefit_voice_continue(voicefit_job *job, voicefit_voice *voice,
                                        voicefit_utterance *utterance,
                                        voicefit_audio_callback *callback, void *context);

// ---- Callbacks
//
// A job has one of each kind, and null removes it. It runs on the thread that called the command,
// in the "C" locale, and must return: no exception or longjmp may pass through the library. What it
// is given belongs to the library, and lasts until it returns.
//
// It may use other jobs, but must not free its own. A command or an option for its own job is
// VOICEFIT_BAD_INPUT, and changes nothing.

// -- Remarks and warnings, from any command. Each is a line without its end, for people to read.

typedef void voicefit_message_callback(void *context, const char *message);
void voicefit_job_on_message(voicefit_job *job, voicefit_message_callback *callback, void *context);

// -- Progress, from any command that takes time. Pass over an event that you do not know.

typedef enum {
    VOICEFIT_STEP = 0,       // a step is done
    VOICEFIT_VALIDATION = 1, // a validation is done
    VOICEFIT_VALIDATING = 2, // a piece of one is done
    VOICEFIT_PIECE = 3,      // a piece of synthesis is done
    VOICEFIT_CLIP = 4,       // some clips are checked, prepared, or given their mels
    VOICEFIT_TRANSCRIPT = 5, // some are transcribed
    VOICEFIT_SENTENCE = 6,   // one more is spoken
    VOICEFIT_DOWNLOAD = 7,   // a file is on its way from the hub, or the hub is awaited
    VOICEFIT_WARM_START = 8, // fine-tuning makes what its base voice lacks; `done` is a percentage
    // Within one sentence of Tortoise's.
    VOICEFIT_CANDIDATE = 9,  // codes are sampled, and so many candidates are complete
    VOICEFIT_RANKING = 10,   // one more candidate is scored
    VOICEFIT_DIFFUSION = 11, // a step of diffusion is done
    // Within one of XTTS's.
    VOICEFIT_CODE = 12 // one more is sampled, of an unknown total
} voicefit_event;

typedef struct { // fixed, since it comes in arrays
    const char *name;
    double value;
} voicefit_loss;

typedef struct {
    voicefit_event event;
    int64_t done, total; // steps, frames, clips, sentences or bytes; a total of 0 is not known
    double seconds_left;
    int64_t resident; // the process's resident size, less what it was when the command began
    int64_t held;     // of the memory that the budget is for; as planned where a driver cannot tell
    int64_t budget;   // 0 for work that has none
    const voicefit_loss *losses; // for VOICEFIT_VALIDATION, the one validation error
    int loss_count;
    const char *json; // the line of metrics.jsonl; null for the events that have none
    // In seconds, where the option "minutes" will end the training before its steps do; else 0. The
    // share done is then 1 - seconds_left / time_limit, and `total` is only an estimate.
    double time_limit;
} voicefit_progress;

// Returns whether to go on. If not, voicefit_train saves and succeeds; voicefit_prepare and
// voicefit_mels fail, and keep what is done; the others fail and write nothing. voicefit_clone does
// as the stage that it is in, and exports what it has trained. During a download every command
// fails, and keeps what has come.
typedef bool voicefit_progress_callback(void *context, const voicefit_progress *progress);
void voicefit_job_on_progress(voicefit_job *job, voicefit_progress_callback *callback,
                              void *context);

// The line that the program shows for it, such as "[###...] step 40/80  loss 1.2  0m30s left". With
// `columns`, it has a bar and is cut to that width; with 0 it has neither. It is cut to `capacity`.
void voicefit_progress_line(const voicefit_progress *progress, int columns, char *line,
                            int capacity);

// -- The plan, from voicefit_plan, and from a command that keeps a budget before it computes.

typedef struct { // fixed, since it comes in arrays
    const char *name;
    int64_t bytes;
    const char *about;
} voicefit_item;

typedef struct { // fixed, since it comes in arrays
    const char *path;
    double start, seconds;
    int64_t frames, symbols;
} voicefit_costly_clip;

typedef struct {
    const char *json; // all of this, as `voicefit plan --json` prints it

    // On the CPU these are of the resident size. On any other device they are of its own memory,
    // and the resident size is bounded by `host_peak`.
    const char *device;
    bool fits;
    int64_t budget;
    int64_t peak;    // a bound on what is held; the least plan's if the budget is too small
    int64_t minimum; // the least budget that works
    int64_t host_peak;
    const voicefit_item *ledger; // adds up to `peak`
    int ledger_count;
    int64_t arena_bytes; // the part of `peak` that is for tensors
    int64_t idle_bytes;  // its gaps, when the step has the most in use

    // A step. For a model with text, it is on the heaviest batch that the data can give.
    int clips; // usable ones, validation's included
    int batch_size, micro_batch;
    int segment_frames; // between the checkpoints of a recurrent model's state; otherwise 0
    bool keeps_gates;   // whether that also keeps the gates of every frame
    const voicefit_costly_clip *costliest; // the clips that set `minimum`, for a model with text
    int costliest_count;
    double flops; // with unlimited memory
    // Estimated extra time, as shares of a step with unlimited memory. The last is were none of the
    // spilling overlapped.
    double micro_batch_cost, recompute_cost, spill_cost;

    // A budget below `unspilled_minimum` spills. Where it does not, only voicefit_plan looks for a
    // lower `minimum` than that, and the rest of this group is zero.
    int64_t unspilled_minimum;
    const char *spill_folder;
    int64_t disk_bytes, spilled_to_host_bytes;
    int64_t moved_bytes;               // in a step, out of the budget's memory and back
    int64_t read_bytes, written_bytes; // the disk's part of that

    // Zero except from voicefit_plan.
    const voicefit_item *savings; // flags, each with the lower `minimum` that it would give
    int saving_count;
    const voicefit_item *escapes; // flags that avoid spilling, each with its `unspilled_minimum`
    int escape_count;
    double step_seconds; // of a usual step on the CPU, from a short timing, so it varies

    int ranks;     // that share each batch; the figures above are rank 0's
    int own_clips; // its share, of which `micro_batch` are taken at a time

    // Zero except from voicefit_plan: the steps that are left, and how long they should take. Under
    // the option "minutes", those that should fit in it. Without `step_seconds`, all steps and 0.
    int64_t run_steps;
    double run_seconds;
} voicefit_report;

typedef void voicefit_report_callback(void *context, const voicefit_report *report);
void voicefit_job_on_report(voicefit_job *job, voicefit_report_callback *callback, void *context);

// -- From voicefit_speak and voicefit_vocode with an `out` of "-": a WAV file, as it is made.

// Takes its next bytes, and returns whether it could. Where the length is not known beforehand, the
// header gives the largest there is.
typedef bool voicefit_stream_callback(void *context, const void *bytes, int64_t count);
void voicefit_job_on_stream(voicefit_job *job, voicefit_stream_callback *callback, void *context);

// -- From voicefit_check: each usable clip, and then the whole.

typedef struct {
    const char *path, *speaker, *text; // the last two may be ""
    double start, seconds;             // a clip may be a slice of its file
} voicefit_clip;

typedef void voicefit_clip_callback(void *context, const voicefit_clip *clip);
void voicefit_job_on_clip(voicefit_job *job, voicefit_clip_callback *callback, void *context);

typedef struct {
    const char *layout;
    int clips, speakers, skipped;
    double seconds;
    const char *text, *json; // the whole audit, as `voicefit check` prints it
} voicefit_audit;

typedef void voicefit_audit_callback(void *context, const voicefit_audit *audit);
void voicefit_job_on_audit(voicefit_job *job, voicefit_audit_callback *callback, void *context);

// -- From voicefit_text.

typedef struct {
    const char *text; // as it is read, with phonemes in braces
    const int *ids;
    int id_count;
} voicefit_spelling;

typedef void voicefit_text_callback(void *context, const voicefit_spelling *spelling);
void voicefit_job_on_text(voicefit_job *job, voicefit_text_callback *callback, void *context);

// -- From voicefit_devices: each device.

typedef struct { // fixed, since it comes in arrays
    const char *name;
    const char *fault; // null if it passed
} voicefit_trial;

typedef struct {
    const char *id; // for the option "device"
    const char *name, *software;
    int64_t memory, free; // `free` is -1 if the driver cannot tell
    bool is_gpu, is_default;
    const voicefit_trial *checks; // when tested
    int check_count;
} voicefit_device;

typedef void voicefit_device_callback(void *context, const voicefit_device *device);
void voicefit_job_on_device(voicefit_job *job, voicefit_device_callback *callback, void *context);

// -- With the option "profile", after a command that has computed: each kind of op, longest first.

typedef struct { // fixed, since it comes in arrays
    const char *name;
    int64_t calls;
    double seconds;
    double flops, bytes; // of its multiply-adds, and of its operands
} voicefit_timing;

typedef void voicefit_profile_callback(void *context, const voicefit_timing *timings, int count);
void voicefit_job_on_profile(voicefit_job *job, voicefit_profile_callback *callback, void *context);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
