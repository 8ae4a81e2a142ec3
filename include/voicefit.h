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
// The library never exits or prints. A job is for one thread at a time, and its callbacks run on
// the calling thread. What a callback is given belongs to the library and lasts until it returns.
// Structures may gain fields at their ends. Sizes are in bytes.
//
// A budget covers the code of the whole process and all that the library allocates. Memory that the
// calling program allocates for itself comes on top.
#ifndef VOICEFIT_H
#define VOICEFIT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VOICEFIT_VERSION "0.1.0"

// Also the program's exit statuses.
typedef enum {
    VOICEFIT_OK = 0,
    VOICEFIT_FAILED = 1,    // a failure while running
    VOICEFIT_BAD_INPUT = 2, // an option or a file is wrong
    VOICEFIT_NO_FIT = 3,    // the work does not fit the budget, or the budget the machine
} voicefit_status;

// Options and callbacks, for any number of calls.
typedef struct voicefit_job voicefit_job;

voicefit_job *voicefit_job_new(void);      // null if memory runs out
void voicefit_job_free(voicefit_job *job); // accepts null

// Sets an option by the name of its command-line flag, without the dashes. `value` is copied, and
// is null for a flag that takes none. "set" adds up; any other option replaces its old value.
voicefit_status voicefit_job_set(voicefit_job *job, const char *option, const char *value);

// The file, cause and remedy of the last call's failure; "" after a success.
const char *voicefit_job_error(const voicefit_job *job);

typedef struct {
    const char *name;
    int64_t bytes;
    const char *about;
} voicefit_item;

typedef struct {
    const char *path;
    double start, seconds;
    int64_t frames, symbols;
} voicefit_costly_clip;

typedef struct {
    bool fits;
    int64_t budget;
    int64_t peak;    // a bound on what is held; the least plan's if the budget is too small
    int64_t minimum; // the least budget that works
    int clips;       // usable ones, validation's included
    int batch_size, micro_batch;
    // Estimated extra time, as shares of a step with unlimited memory.
    double micro_batch_cost, recompute_cost;
    const voicefit_item *ledger; // adds up to `peak`
    int ledger_count;
    const voicefit_item *savings; // flags, each with the lower minimum that it would give
    int saving_count;             // 0 except from voicefit_plan
    const char *json;             // all of this, as `voicefit plan --json` prints it
    // On the CPU the figures above are of the resident size. On any other device they are of its
    // own memory, and the resident size is bounded by `host_peak`.
    const char *device;
    int64_t host_peak;
    // The clips that set `minimum`, for a model with text. The batch's figures above are then of
    // the heaviest batch that the data can give.
    const voicefit_costly_clip *costliest;
    int costliest_count;
    int segment_frames; // between the checkpoints of a recurrent model's state; otherwise 0
    bool keeps_gates;   // whether it also keeps the gates of every frame

    // A budget below `unspilled_minimum` spills. Where it does not, only voicefit_plan looks for a
    // lower `minimum` than that, and the fields after it are zero.
    int64_t unspilled_minimum;
    const char *spill_folder;
    int64_t disk_bytes, spilled_to_host_bytes;
    int64_t moved_bytes;               // in a step, out of the budget's memory and back
    int64_t read_bytes, written_bytes; // the disk's part of that
    double spill_cost;                 // like `recompute_cost`, were none of it overlapped
    const voicefit_item *escapes; // flags that avoid spilling, each with its `unspilled_minimum`
    int escape_count;             // 0 except from voicefit_plan

    double flops; // of a step with unlimited memory
    // Of a usual step on the CPU, from a short timing, and so not the same on every call. 0 except
    // from voicefit_plan.
    double step_seconds;
    int64_t arena_bytes, idle_bytes; // the second: gaps, when the step has the most in use
} voicefit_report;

typedef struct {
    const char *name;
    double value;
} voicefit_loss;

typedef enum {
    VOICEFIT_STEP,       // a step is done
    VOICEFIT_VALIDATION, // a validation is done
    VOICEFIT_VALIDATING, // a piece of one is done
    VOICEFIT_PIECE,      // a piece of synthesis is done
    VOICEFIT_CLIP,       // some clips are checked, prepared, or given their mels
    VOICEFIT_TRANSCRIPT, // some are transcribed
    VOICEFIT_SENTENCE,   // one more is spoken; the total is not known, and so 0
} voicefit_event;

typedef struct {
    voicefit_event event;
    int64_t done, total; // steps, frames of synthesis, or clips
    double seconds_left;
    int64_t resident, budget;    // the budget is 0 for work that has none
    const voicefit_loss *losses; // for VOICEFIT_VALIDATION, the one validation error
    int loss_count;
    const char *json; // the line of metrics.jsonl; null for the events that have none
    int64_t held;     // of the memory that the budget is for; as planned where a driver cannot tell
} voicefit_progress;

typedef struct {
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

typedef struct {
    const char *path, *speaker, *text; // the last two may be ""
    double start, seconds;             // a clip may be a slice of its file
} voicefit_clip;

typedef struct {
    const char *layout;
    int clips, speakers, skipped;
    double seconds;
    const char *text, *json; // the whole report, as `voicefit check` prints it
} voicefit_audit;

typedef struct {
    const char *text; // as it is read, with phonemes in braces
    const int *ids;
    int id_count;
} voicefit_spelling;

// A kind of op, over a whole call of the library.
typedef struct {
    const char *name;
    int64_t calls;
    double seconds;
    double flops, bytes; // of its multiply-adds, and of its operands
} voicefit_timing;

// Writes up to `capacity` more bytes of UTF-8, and returns how many: 0 at the end, -1 on failure.
typedef int64_t voicefit_text_source(void *context, char *bytes, int64_t capacity);

// Each callback may be null. When `progress` returns false, voicefit_train saves and succeeds;
// voicefit_prepare fails, and can go on later; the others fail and write nothing.
typedef void voicefit_message_callback(void *context, const char *message);
typedef void voicefit_report_callback(void *context, const voicefit_report *report);
typedef bool voicefit_progress_callback(void *context, const voicefit_progress *progress);
typedef void voicefit_device_callback(void *context, const voicefit_device *device);
typedef void voicefit_clip_callback(void *context, const voicefit_clip *clip);
typedef void voicefit_audit_callback(void *context, const voicefit_audit *audit);
typedef void voicefit_text_callback(void *context, const voicefit_spelling *spelling);
// With the option "profile", after a call that has computed. The longest comes first.
typedef void voicefit_profile_callback(void *context, const voicefit_timing *timings, int count);

void voicefit_job_on_profile(voicefit_job *job, voicefit_profile_callback *callback, void *context);
void voicefit_job_on_text(voicefit_job *job, voicefit_text_callback *callback, void *context);
void voicefit_job_on_audit(voicefit_job *job, voicefit_audit_callback *callback, void *context);
void voicefit_job_on_clip(voicefit_job *job, voicefit_clip_callback *callback, void *context);
void voicefit_job_on_device(voicefit_job *job, voicefit_device_callback *callback, void *context);
void voicefit_job_on_message(voicefit_job *job, voicefit_message_callback *callback, void *context);
void voicefit_job_on_report(voicefit_job *job, voicefit_report_callback *callback, void *context);
void voicefit_job_on_progress(voicefit_job *job, voicefit_progress_callback *callback,
                              void *context);

// The program's commands. A file appears whole or not at all, so a failure leaves nothing partial.

// Decodes a whole dataset, and gives each usable clip and then an audit, also when it fails because
// no clip is usable. The option "model" names what the clips are for. Writes nothing.
voicefit_status voicefit_check(voicefit_job *job, const char *data);

// Writes a clean copy of a dataset in the folder `out`, or finishes one.
voicefit_status voicefit_prepare(voicefit_job *job, const char *data, const char *out);

// Reports where the memory would go, also when it does not fit. Writes nothing. The option "out"
// names a run that it would resume.
voicefit_status voicefit_plan(voicefit_job *job, const char *model, const char *data);

// Trains in the folder `run`, from its newest checkpoint if it has one.
voicefit_status voicefit_train(voicefit_job *job, const char *model, const char *data,
                               const char *run);

// Steps on one stored batch. Writes losses, outputs, gradients and weights to `out` unless null.
voicefit_status voicefit_replay(voicefit_job *job, const char *model, const char *batch,
                                const char *out);

// Turns a mel .npy file, or the mel of a recording, into a WAV file. `voice` is a run folder, a
// safetensors file or an original's checkpoint.
voicefit_status voicefit_vocode(voicefit_job *job, const char *voice, const char *input,
                                const char *out);

// Speaks a text of any length into a WAV file, through the option "vocoder" or else by Griffin-Lim.
voicefit_status voicefit_speak(voicefit_job *job, const char *voice, const char *text,
                               const char *out);
voicefit_status voicefit_speak_from(voicefit_job *job, const char *voice,
                                    voicefit_text_source *read, void *context, const char *out);

// Writes a voice's teacher-forced mel of each clip to the folder `out`, for the option "mels" of
// voicefit_train. After a failure or a stop, the files that were finished remain.
voicefit_status voicefit_mels(voicefit_job *job, const char *voice, const char *data,
                              const char *out);

// Gives the text as a model would read it. `model` may also be a voice.
voicefit_status voicefit_text(voicefit_job *job, const char *model, const char *text);

// Writes a voice's weights and config as safetensors, if `out` ends so. Any other name gets the
// original trainer's checkpoint, with the files that go beside it.
voicefit_status voicefit_export(voicefit_job *job, const char *voice, const char *out);

// Reports each device, or only the one that the job names. With `test`, checks every op on each
// against the reference code, and fails if a device's own kernels do.
voicefit_status voicefit_devices(voicefit_job *job, bool test);

#ifdef __cplusplus
}
#endif

#endif
