// A log-mel spectrogram inside the graph, for losses that are differentiated through it. The
// windowed DFT and the filters are two matrix products with constant tables.
#ifndef VF_NN_LOG_MEL_H
#define VF_NN_LOG_MEL_H

#include "audio/mel.h"
#include "graph/ops.h"

typedef struct {
    const vf_mel_settings *settings;
    int basis, filters; // slots
} vf_log_mel_layer;

// `settings` must outlive the store.
vf_log_mel_layer vf_log_mel_declare(vf_store *store, const vf_mel_settings *settings);
vf_tensor vf_log_mel_apply(vf_graph *graph, const vf_log_mel_layer *layer, vf_tensor signal);

#endif
