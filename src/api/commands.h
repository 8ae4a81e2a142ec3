// The commands that the public functions call.
#pragma once

#include "job/job.h"

// Each sets the job's error when it fails.
void vf_clone(voicefit_job *job, const char *recordings, const char *folder);
void vf_check(voicefit_job *job, const char *data);
void vf_prepare(voicefit_job *job, const char *data, const char *out);
// The first part of that, with the same options, which must name a Whisper. Returns its code for
// the language of the recordings without text, such as "en" or "zh"; "" if no voice is heard in
// any. The copy remembers it, and vf_prepare goes on from here, with any Whisper and any language.
vf_phrase vf_prepare_until_language(voicefit_job *job, const char *data, const char *out);
void vf_dry_run(voicefit_job *job, const char *model, const char *data);
void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder);
void vf_replay_steps(voicefit_job *job, const char *model, const char *batch, const char *out);
void vf_replay_synthesis(voicefit_job *job, const char *model, const char *batch, const char *out);
void vf_vocode(voicefit_job *job, const char *voice, const char *input, const char *out);
void vf_speak(voicefit_job *job, const char *voice, voicefit_text_source *read, void *context,
              const char *out);
void vf_show_text(voicefit_job *job, const char *model, const char *text);
void vf_write_mels(voicefit_job *job, const char *voice, const char *data, const char *out);
void vf_export(voicefit_job *job, const char *voice, const char *out);
void vf_list_devices(voicefit_job *job, bool test);

// The loaded voice. The first is null after a failure.
voicefit_voice *vf_load_voice(voicefit_job *job, const char *name);
void vf_continue_with(voicefit_job *job, voicefit_voice *voice, voicefit_utterance *utterance,
                      voicefit_audio_callback *write, void *context);
void vf_stream_with(voicefit_job *job, voicefit_voice *voice, const char *text,
                    voicefit_audio_callback *write, void *context);
voicefit_audio *vf_record_with(voicefit_job *job, voicefit_voice *voice, const char *text);
