// The language model of Tortoise (Betker, 2023) and XTTS. A GPT-2 reads a prefix that stands for
// the voice, the text's tokens and the audio's codes, and predicts the next of each.
#pragma once

#include "nn/conditioning_encoder.h"
#include "nn/gpt2.h"

// The text's tokens, or the audio's codes.
typedef struct {
    int size, start, stop;
    int positions;
    float loss_weight;
} vf_token_spec;

typedef struct {
    int layers, width, heads;
    vf_token_spec text, audio;
    vf_lora_spec lora;
} vf_speech_gpt_spec;

typedef struct {
    int start;                // an id
    int embedding, positions; // in vf_params
    vf_linear_layer head;
} vf_token_stream;

typedef struct {
    vf_conditioning_encoder conditioning;
    vf_token_stream text, audio;
    vf_gpt2 transformer;
    vf_norm_layer final_norm;
} vf_speech_gpt;

// With the originals' names, order and starting values.
void vf_speech_gpt_declare(vf_speech_gpt *gpt, vf_speech_gpt_spec spec, const vf_scope *scope);
// The same without the conditioning encoder, which comes first.
void vf_speech_gpt_declare_decoder(vf_speech_gpt *gpt, vf_speech_gpt_spec spec,
                                   const vf_scope *scope);

// Each clip's `ids`, then `padding` up to its length in `like`.
vf_tensor vf_pad_ids(vf_graph *graph, vf_tensor ids, int padding, vf_shape like);
vf_tensor vf_stream_embed(vf_graph *graph, const vf_token_stream *stream, vf_tensor ids,
                          vf_tensor positions);
// The rows that predict `targets`: the start, then each target but the last.
vf_tensor vf_stream_embed_before(vf_graph *graph, const vf_token_stream *stream, vf_tensor targets);

// What the heads read.
typedef struct {
    vf_tensor all;   // of the prefix, the text and the codes
    vf_tensor audio; // the last of those, one for each code
} vf_speech_rows;

// Reads the prefix, which is as long in every clip, and the rows that predict `tokens` and `codes`.
vf_speech_rows vf_speech_gpt_apply(vf_graph *graph, const vf_speech_gpt *gpt, vf_tensor prefix,
                                   vf_tensor tokens, vf_tensor codes);

// In a graph of one clip: fills the KV cache from those rows, up to the first code's.
void vf_speech_gpt_prefill(vf_graph *graph, const vf_speech_gpt *gpt, vf_tensor prefix,
                           vf_tensor tokens);

// Each clip's count of rows, as a number in the graph.
vf_tensor vf_row_counts(vf_graph *graph, vf_shape shape);
// Of a batch that is cut into `chunks`: the mean of each chunk's mean cross-entropy. `counts` gives
// each clip the number of targets in its chunk. A target below 0 is masked.
vf_tensor vf_chunked_cross_entropy(vf_graph *graph, vf_tensor logits, vf_tensor targets,
                                   vf_tensor counts, int chunks);
