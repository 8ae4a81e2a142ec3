// The public interface.
#include "api/commands.h"
#include "base/strings.h"
#include "infer/text_input.h"
#include "os/thread.h"

_Static_assert((int)VOICEFIT_FAILED == VF_FAILED && (int)VOICEFIT_BAD_INPUT == VF_BAD_INPUT &&
                   (int)VOICEFIT_NO_FIT == VF_NO_FIT,
               "statuses pass through unchanged");

const char *voicefit_version(void) {
    return VOICEFIT_VERSION;
}

int voicefit_version_number(void) {
    return VOICEFIT_VERSION_NUMBER;
}

voicefit_job *voicefit_job_new(void) {
    vf_error ignored = {0};
    return vf_alloc(1, sizeof(voicefit_job), &ignored);
}

void voicefit_job_free(voicefit_job *job) {
    if (job)
        vf_options_free(&job->options);
    vf_free(job);
}

const char *voicefit_job_error(const voicefit_job *job) {
    return job ? job->error.message : "there was no memory for the job";
}

int voicefit_job_rank(const voicefit_job *job) {
    return job ? job->rank : 0;
}

void voicefit_job_on_message(voicefit_job *job, voicefit_message_callback *callback,
                             void *context) {
    if (job)
        job->log = (vf_log){callback, context};
}

void voicefit_job_on_report(voicefit_job *job, voicefit_report_callback *callback, void *context) {
    if (job) {
        job->on_report = callback;
        job->report_context = context;
    }
}

void voicefit_job_on_progress(voicefit_job *job, voicefit_progress_callback *callback,
                              void *context) {
    if (job) {
        job->on_progress = callback;
        job->progress_context = context;
    }
}

void voicefit_job_on_device(voicefit_job *job, voicefit_device_callback *callback, void *context) {
    if (job) {
        job->on_device = callback;
        job->device_context = context;
    }
}

void voicefit_job_on_clip(voicefit_job *job, voicefit_clip_callback *callback, void *context) {
    if (job) {
        job->on_clip = callback;
        job->clip_context = context;
    }
}

void voicefit_job_on_audit(voicefit_job *job, voicefit_audit_callback *callback, void *context) {
    if (job) {
        job->on_audit = callback;
        job->audit_context = context;
    }
}

void voicefit_job_on_text(voicefit_job *job, voicefit_text_callback *callback, void *context) {
    if (job) {
        job->on_text = callback;
        job->text_context = context;
    }
}

void voicefit_job_on_profile(voicefit_job *job, voicefit_profile_callback *callback,
                             void *context) {
    if (job) {
        job->on_profile = callback;
        job->profile_context = context;
    }
}

void voicefit_job_on_stream(voicefit_job *job, voicefit_stream_callback *callback, void *context) {
    if (job) {
        job->on_stream = callback;
        job->stream_context = context;
    }
}

static bool is_given(const char *text) {
    return text && *text;
}

// Each is followed by `finish`, whatever it returns.
static bool begin(voicefit_job *job, bool complete) {
    if (!job || ++job->calls > 1)
        return false;
    vf_caller_set_aside(&job->caller);
    job->error = (vf_error){0};
    job->rank = 0;
    if (!vf_has_enough_stack(&job->error))
        return false;
    if (!complete)
        return VF_FAIL(&job->error, VF_BAD_INPUT,
                       "a name or a path is empty. Check the arguments of the command.");
    return !job->options.profiles ||
           (job->profile = vf_alloc(1, sizeof *job->profile, &job->error));
}

static bool has_zero_steps(const voicefit_job *job) {
    return vf_was_given(&job->options, "steps") && !job->options.steps;
}

static bool has_steps(voicefit_job *job) {
    return !has_zero_steps(job) ||
           VF_FAIL(&job->error, VF_BAD_INPUT, "--steps 0 is only for `replay`. Give 1 or more.");
}

static void give_profile(voicefit_job *job) {
    voicefit_timing timings[VF_PROFILE_ENTRIES];
    vf_profile_sort(job->profile);
    for (int i = 0; i < job->profile->count; i++) {
        const vf_profile_entry *e = &job->profile->entries[i];
        timings[i] = (voicefit_timing){e->name, e->calls, e->seconds, e->flops, e->bytes};
    }
    job->on_profile(job->profile_context, timings, job->profile->count);
}

static voicefit_status finish(voicefit_job *job) {
    if (!job)
        return VOICEFIT_NO_FIT;
    if (job->calls > 1) {
        job->calls--;
        return VOICEFIT_BAD_INPUT;
    }
    if (job->profile && job->profile->count && job->on_profile)
        give_profile(job);
    vf_free(job->profile);
    job->profile = NULL;
    vf_caller_restore(&job->caller);
    job->calls = 0;
    return (voicefit_status)job->error.status;
}

voicefit_status voicefit_job_set(voicefit_job *job, const char *option, const char *value) {
    if (begin(job, is_given(option)))
        vf_options_set(&job->options, option, value, &job->error);
    return finish(job);
}

voicefit_status voicefit_clone(voicefit_job *job, const char *recordings, const char *run) {
    if (begin(job, is_given(recordings) && is_given(run)) && has_steps(job))
        vf_clone(job, recordings, run);
    return finish(job);
}

voicefit_status voicefit_check(voicefit_job *job, const char *data) {
    if (begin(job, is_given(data)))
        vf_check(job, data);
    return finish(job);
}

voicefit_status voicefit_prepare(voicefit_job *job, const char *data, const char *out) {
    if (begin(job, is_given(data) && is_given(out)))
        vf_prepare(job, data, out);
    return finish(job);
}

voicefit_status voicefit_plan(voicefit_job *job, const char *model, const char *data) {
    if (begin(job, is_given(model) && is_given(data)) && has_steps(job))
        vf_dry_run(job, model, data);
    return finish(job);
}

voicefit_status voicefit_train(voicefit_job *job, const char *model, const char *data,
                               const char *run) {
    if (begin(job, is_given(model) && is_given(data) && is_given(run)) && has_steps(job))
        vf_train(job, model, data, run);
    return finish(job);
}

voicefit_status voicefit_replay(voicefit_job *job, const char *model, const char *batch,
                                const char *out) {
    if (begin(job, is_given(model) && is_given(batch) && (!out || *out)))
        (has_zero_steps(job) ? vf_replay_synthesis : vf_replay_steps)(job, model, batch, out);
    return finish(job);
}

voicefit_status voicefit_vocode(voicefit_job *job, const char *voice, const char *input,
                                const char *out) {
    if (begin(job, is_given(voice) && is_given(input) && is_given(out)))
        vf_vocode(job, voice, input, out);
    return finish(job);
}

voicefit_status voicefit_speak(voicefit_job *job, const char *voice, const char *text,
                               const char *out) {
    return voicefit_speak_from(job, voice, text ? vf_read_string : NULL, &text, out);
}

voicefit_status voicefit_speak_from(voicefit_job *job, const char *voice,
                                    voicefit_text_source *source, void *context, const char *out) {
    if (begin(job, is_given(voice) && source && is_given(out)))
        vf_speak(job, voice, source, context, out);
    return finish(job);
}

voicefit_status voicefit_text(voicefit_job *job, const char *model, const char *text) {
    if (begin(job, is_given(model) && text))
        vf_show_text(job, model, text);
    return finish(job);
}

voicefit_status voicefit_mels(voicefit_job *job, const char *voice, const char *data,
                              const char *out) {
    if (begin(job, is_given(voice) && is_given(data) && is_given(out)))
        vf_write_mels(job, voice, data, out);
    return finish(job);
}

voicefit_status voicefit_export(voicefit_job *job, const char *voice, const char *out) {
    if (begin(job, is_given(voice) && is_given(out)))
        vf_export(job, voice, out);
    return finish(job);
}

voicefit_status voicefit_devices(voicefit_job *job, bool test) {
    if (begin(job, true))
        vf_list_devices(job, test);
    return finish(job);
}

voicefit_status voicefit_voice_open(voicefit_job *job, const char *name, voicefit_voice **voice) {
    if (voice)
        *voice = NULL;
    if (begin(job, is_given(name) && voice))
        *voice = vf_load_voice(job, name);
    return finish(job);
}

voicefit_status voicefit_voice_speak(voicefit_job *job, voicefit_voice *voice, const char *text,
                                     voicefit_audio **audio) {
    if (audio)
        *audio = NULL;
    if (begin(job, voice && text && audio))
        *audio = vf_record_with(job, voice, text);
    return finish(job);
}

voicefit_status voicefit_voice_stream(voicefit_job *job, voicefit_voice *voice, const char *text,
                                      voicefit_audio_callback *callback, void *context) {
    if (begin(job, voice && text && callback))
        vf_stream_with(job, voice, text, callback, context);
    return finish(job);
}

voicefit_status voicefit_voice_continue(voicefit_job *job, voicefit_voice *voice,
                                        voicefit_utterance *utterance,
                                        voicefit_audio_callback *callback, void *context) {
    if (begin(job, voice && utterance && callback))
        vf_continue_with(job, voice, utterance, callback, context);
    return finish(job);
}
