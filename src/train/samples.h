// What a model generates for a few validation clips and for the user's texts, for the monitor to
// show. It changes no state.
#pragma once

#include "infer/synthesizer.h"
#include "monitor/monitor.h"
#include "train/corpus.h"
#include "train/evaluate.h"

// An untrained model may ask for any length, so a sample is cut off. A longer --sample-text raises
// this.
#define VF_SAMPLE_LIMIT ((vf_speech_limit){6, 200})

// A zeroed one is closed. vf_sample_writer_close is due even after a failure.
typedef struct {
    vf_evaluator *evaluator; // lends what it reads clips with
    vf_synthesizer synthesizer;
    int64_t max_frames;
    int example_field; // that holds the spectrogram which the model predicts; otherwise -1
    vf_mel_extractor mel_extractor; // for the pictures of waveforms, where that is -1
    vf_mel *speech_mel;             // the same at the rate of a waveform that the model makes
    float *recording, *speech, *speaker;
    float *recorded, *predicted, *attention;
} vf_sample_writer;

bool vf_sample_writer_open(vf_sample_writer *w, vf_evaluator *evaluator);
void vf_sample_writer_close(vf_sample_writer *w);
// With the loader paused. A closed one writes nothing.
bool vf_write_samples(vf_sample_writer *w, const vf_validation *validation,
                      const vf_sample_texts *texts, int64_t step, vf_monitor *monitor);
