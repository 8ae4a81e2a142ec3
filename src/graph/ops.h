// The calls that models are written in. Each adds nodes to the graph and returns their result.
#pragma once

#include "graph/graph.h"

// Ports are numbered in the order they are made. Zeroed axes stand for [clips, rows, channels].
vf_tensor vf_input(vf_graph *graph, const char *name, vf_shape shape, vf_axes axes);
void vf_output(vf_graph *graph, vf_tensor x, vf_axes axes, const char *format, ...) VF_PRINTF(4, 5);
// An output only of a traced graph: for comparing a step with the original trainer's.
#define vf_trace(graph, ...) ((graph)->traced ? vf_output(graph, __VA_ARGS__) : (void)0)

vf_tensor vf_fill(vf_graph *graph, vf_shape shape, float value);

// For each row of `like`, its number within its clip.
vf_tensor vf_arange(vf_graph *graph, vf_shape like);

// An accumulator for a sum over the batch, such as a weight's gradient. It is the only way for one
// clip to affect another or a weight.
vf_tensor vf_batch_sum(vf_graph *graph, vf_shape shape);
// Zeros, of a shared or a batched shape. A `lasting` one is made once, before the open scan.
vf_tensor vf_new_accumulator(vf_graph *graph, vf_shape shape, bool lasting);

// The same numbers, but no gradient passes.
vf_tensor vf_detach(vf_graph *graph, vf_tensor x);
// The same numbers in the same order, with `channels` to a row.
vf_tensor vf_reshape(vf_graph *graph, vf_tensor x, int channels);
vf_tensor vf_channels_of(vf_graph *graph, vf_tensor x, int first, int count);
vf_tensor vf_concat_channels(vf_graph *graph, vf_tensor left, vf_tensor right);
// Each clip's rows from `first` on, as many as it has in `like`, with zeros where it has none. This
// pads, trims and delays.
vf_tensor vf_slice_rows(vf_graph *graph, vf_tensor x, int first, vf_shape like);
// To the length of the longest clip.
vf_tensor vf_pad(vf_graph *graph, vf_tensor x);
// These two take shared tensors.
vf_tensor vf_rows_of(vf_graph *graph, vf_tensor x, int first, int count);
vf_tensor vf_concat_rows(vf_graph *graph, vf_tensor top, vf_tensor bottom);

// For each whole number in `index`, that row of a shared `x`, or of its own clip; zeros if there is
// no such row.
vf_tensor vf_gather(vf_graph *graph, vf_tensor x, vf_tensor index);
// One row, shared or each clip's own, for every row of `like`.
vf_tensor vf_repeat(vf_graph *graph, vf_tensor row, vf_shape like);
// The sum of all elements of each clip, or of a shared tensor.
vf_tensor vf_sum_elements(vf_graph *graph, vf_tensor x);
vf_tensor vf_sum_of_squares(vf_graph *graph, vf_tensor x);

// Either operand may be VF_NONE, so that a running total can start from nothing.
vf_tensor vf_add(vf_graph *graph, vf_tensor a, vf_tensor b);
vf_tensor vf_subtract(vf_graph *graph, vf_tensor a, vf_tensor b);
// `scale`, `shift` and `factor` are like x, or one shared row for all rows of its clips.
vf_tensor vf_affine(vf_graph *graph, vf_tensor x, vf_tensor scale, vf_tensor shift);
vf_tensor vf_multiply(vf_graph *graph, vf_tensor x, vf_tensor factor);
vf_tensor vf_add_scalar(vf_graph *graph, vf_tensor x, float constant);
vf_tensor vf_scale(vf_graph *graph, vf_tensor x, float factor);
vf_tensor vf_abs(vf_graph *graph, vf_tensor x);
// Of max(x, floor), which must be above 0.
vf_tensor vf_pow(vf_graph *graph, vf_tensor x, float exponent, float floor);
vf_tensor vf_exp(vf_graph *graph, vf_tensor x);
vf_tensor vf_sigmoid(vf_graph *graph, vf_tensor x);
vf_tensor vf_softplus(vf_graph *graph, vf_tensor x);
vf_tensor vf_softsign(vf_graph *graph, vf_tensor x);
vf_tensor vf_sine(vf_graph *graph, vf_tensor x);
// The first in its form with tanh, and the second with erf.
vf_tensor vf_gelu(vf_graph *graph, vf_tensor x);
vf_tensor vf_exact_gelu(vf_graph *graph, vf_tensor x);
vf_tensor vf_silu(vf_graph *graph, vf_tensor x);
vf_tensor vf_leaky_relu(vf_graph *graph, vf_tensor x, float slope);
vf_tensor vf_tanh(vf_graph *graph, vf_tensor x);
// ln(max(x, floor)); no gradient passes below the floor.
vf_tensor vf_log_clamped(vf_graph *graph, vf_tensor x, float floor);

// A new site of dropout. Its rate is 0 in a graph that drops nothing.
vf_dropout_settings vf_dropout_site(vf_graph *graph, float rate);
// Nothing, unless the graph `drops`.
vf_tensor vf_dropout(vf_graph *graph, vf_tensor x, float rate);
// tanh of the first half of the channels, times the sigmoid of the second.
vf_tensor vf_gate(vf_graph *graph, vf_tensor x);
// Layer norm without its gain and bias: gives each row a mean of 0 and a variance of nearly 1.
vf_tensor vf_plain_layer_norm(vf_graph *graph, vf_tensor x, float epsilon);
// The same for each of so many groups of adjacent channels, over all rows of a clip.
vf_tensor vf_plain_group_norm(vf_graph *graph, vf_tensor x, int groups, float epsilon);
// Divides each row by its root mean square, or by `floor` if that is more. Passes no gradient.
vf_tensor vf_plain_rms_norm(vf_graph *graph, vf_tensor x, float floor);

// An LSTM's next state, concat(h, c), for one frame of the open scan's segment, or for the only
// one.
vf_tensor vf_lstm_cell(vf_graph *graph, vf_tensor gates, vf_tensor last,
                       vf_dropout_settings dropout, int frame);

// A batched matrix product, of each clip's own operands, or the product of two shared matrices.
// Rows that meet channels must be as many in every clip.
vf_tensor vf_bmm(vf_graph *graph, vf_bmm_form form, vf_tensor a, vf_tensor b);
// Down each column of each clip.
vf_tensor vf_softmax(vf_graph *graph, vf_tensor x);

// Within each clip; see vf_attention_settings. The relative `keys` and `values` may be VF_NONE.
enum { VF_ANY_REACH = 1 << 30 };
vf_tensor vf_attention(vf_graph *graph, vf_tensor qkv, vf_tensor keys, vf_tensor values, int heads,
                       int reach, float dropout_rate);
// Each row looks at itself and those before it. The channels are [q, k, v][head][depth].
vf_tensor vf_causal_attention(vf_graph *graph, vf_tensor qkv, int heads, float dropout_rate);
// Every row looks at all, and the channels are [head][q, k, v][depth]. The shared `bias` may be
// VF_NONE, and takes no gradient.
vf_tensor vf_attention_by_head(vf_graph *graph, vf_tensor qkv, vf_tensor bias, int heads);
// With P `frequencies`, turns channels m and P + m of each head by frequency m times the row's
// number, as a float. Passes no gradient.
vf_tensor vf_rotary(vf_graph *graph, vf_tensor x, vf_tensor frequencies, int depth);
// Each row of `query` is a token, which attends to positions 0 to its own in a shared KV cache,
// whose rows are a key and then a value, each [head][depth]. The token's row of `table` says which
// row holds each position; with VF_NONE they lie in order. No others are read. Passes no gradient.
vf_tensor vf_decode_attention(vf_graph *graph, vf_tensor query, vf_tensor kv_cache,
                              vf_tensor position, vf_tensor table, int heads);

typedef struct {
    vf_tensor path;      // each frame's symbol
    vf_tensor durations; // each symbol's count of frames
} vf_alignment;

// Passes no gradient. `log_deviations` may be VF_NONE, for zeros.
vf_alignment vf_align(vf_graph *graph, vf_tensor frames, vf_tensor means, vf_tensor log_deviations);

// Zero-padded at each clip's own ends. `bias` may be VF_NONE. In `geometry`, a zero stride,
// dilation, groups or lanes means 1.
vf_tensor vf_conv(vf_graph *graph, vf_tensor x, vf_tensor weight, vf_tensor bias,
                  vf_geometry geometry);
vf_tensor vf_conv_transpose(vf_graph *graph, vf_tensor x, vf_tensor weight, vf_tensor bias,
                            vf_geometry geometry);

// A row of `kernels`, [input][output][tap], and one of `biases` serve each equal stretch of the
// clip's rows. Zero-padded at the clip's ends. Passes no gradient.
vf_tensor vf_variable_conv(vf_graph *graph, vf_tensor x, vf_tensor kernels, vf_tensor biases);

static inline vf_tensor vf_linear(vf_graph *graph, vf_tensor x, vf_tensor weight, vf_tensor bias) {
    return vf_conv(graph, x, weight, bias, (vf_geometry){.kernel_size = 1});
}

// Of a one-channel signal with `reflected` samples mirrored at each end: a row a frame.
vf_tensor vf_unfold(vf_graph *graph, vf_tensor signal, int width, int hop, int reflected);
// Mirrors each clip's end until its length is a multiple of `multiple`.
vf_tensor vf_reflect_to_multiple(vf_graph *graph, vf_tensor signal, int multiple);
vf_tensor vf_magnitude(vf_graph *graph, vf_tensor complex, float epsilon);

// Adds all rows of the batch, times `factor` unless that is VF_NONE, to the one row of `sum`.
void vf_add_rows(vf_graph *graph, vf_tensor sum, vf_tensor x, vf_tensor factor);
// The mean of those rows.
vf_tensor vf_mean_row(vf_graph *graph, vf_tensor x, vf_tensor factor);
// A sum over the batch that is one number.
vf_tensor vf_new_loss(vf_graph *graph);
// These add a weighted mean over all elements of the whole batch to the scalar sum `loss`.
void vf_add_l1_loss(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a, vf_tensor b);
void vf_add_mse_to_constant(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a,
                            float target);
void vf_add_mse_loss(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a, vf_tensor b);

// A loss for each row, whose target is the number of a channel. It is 0 if there is no such
// channel.
vf_tensor vf_cross_entropy(vf_graph *graph, vf_tensor logits, vf_tensor targets);
// The number of the first channel in which each row is largest. Passes no gradient.
vf_tensor vf_row_argmax(vf_graph *graph, vf_tensor x);

// Asking again for the same v and g gives the same tensor.
vf_tensor vf_weight_norm(vf_graph *graph, vf_tensor v, vf_tensor g);
// Advances the vectors in two parameters by one power iteration, then divides by u . matrix v.
vf_tensor vf_spectral_norm(vf_graph *graph, vf_tensor matrix, int u_param, int v_param);

typedef struct {
    vf_tensor log_determinant; // NaN if the determinant is negative
    vf_tensor transposed;      // passes no gradient
} vf_inverse;

vf_inverse vf_invert(vf_graph *graph, vf_tensor matrix);

// Maps each row's one number through its own `knots`; see vf_spline_settings. The first gives the
// result and the logarithm of its slope, side by side. The second passes no gradient.
vf_tensor vf_spline(vf_graph *graph, vf_tensor x, vf_tensor knots, float scale);
vf_tensor vf_inverse_spline(vf_graph *graph, vf_tensor y, vf_tensor knots, float scale);

// Gives `hyper` again, with found-inf set if the shared `x` is NaN or out of bounds. The first
// check that fails leaves its mark.
vf_tensor vf_check_finite(vf_graph *graph, vf_tensor hyper, vf_tensor x,
                          vf_check_finite_settings settings);
// What vf_adamw would make of a weight, given hyperparameters without found-inf. Changes nothing.
vf_tensor vf_adamw_preview(vf_graph *graph, int param, vf_tensor gradient, vf_tensor hyper,
                           vf_adam_settings settings);
// The optimizer's step: updates a weight and its two moments in place.
void vf_adamw(vf_graph *graph, int param, vf_tensor gradient, vf_tensor hyper,
              vf_adam_settings settings);
// Moves a parameter toward what the parameter `source` holds now, in place.
void vf_ema_update(vf_graph *graph, int param, int source, vf_tensor hyper,
                   vf_ema_settings settings);
// In a graph of one clip, writes the rows of `x` into a parameter in place, from `first_row` on.
// That is a batched number, or VF_NONE for 0. Rows that would fall outside the parameter are
// dropped.
void vf_index_copy(vf_graph *graph, int param, vf_tensor x, vf_tensor first_row);
// The same, where `rows` has a different row's number for each.
void vf_index_copy_each(vf_graph *graph, int param, vf_tensor x, vf_tensor rows);
