// A text of any length, and how far it has been spoken. Between two of its sentences the voice is
// free for other utterances.
#pragma once

#include "infer/sentences.h"
#include "infer/text_input.h"
#include "infer/voice.h"

// It must not move once open.
typedef struct {
    vf_text_input input;
    vf_sentences sentences;
    vf_encoded_text encoded; // of the sentence in hand
    int64_t spoken;          // sentences
    int warnings;
    bool has_begun, is_over;
} vf_utterance;

void vf_utterance_open(vf_utterance *u, voicefit_text_source *read, void *context,
                       const char *encoding);
void vf_utterance_close(vf_utterance *u);

// Gives `write` the next sentence, after any pause that is due. If there is none, or on failure,
// the utterance is over. `write` may set the job's error; otherwise its false is a request to stop.
bool vf_speak_sentence(vf_voice *voice, vf_utterance *u, voicefit_audio_callback *write,
                       void *context);
// The same, until it is over.
bool vf_speak_utterance(vf_voice *voice, vf_utterance *u, voicefit_audio_callback *write,
                        void *context);
