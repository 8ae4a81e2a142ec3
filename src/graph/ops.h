// The calls that models are written in. Each adds nodes to the graph and returns their result.
#ifndef VF_GRAPH_OPS_H
#define VF_GRAPH_OPS_H

#include "graph/graph.h"

// Ports are numbered in the order they are made. Zeroed axes stand for [clips, rows, channels].
vf_tensor vf_input(vf_graph *graph, const char *name, vf_shape shape, vf_axes axes);
void vf_output(vf_graph *graph, vf_tensor x, vf_axes axes, const char *format, ...) VF_PRINTF(4, 5);
// An output only of a traced graph: for comparing a step with the original trainer's.
#define vf_trace(graph, ...) ((graph)->traced ? vf_output(graph, __VA_ARGS__) : (void)0)

vf_tensor vf_fill(vf_graph *graph, vf_shape shape, float value);

// An empty sum over the batch. It is the only way for one clip to affect another or a weight.
vf_tensor vf_batch_sum(vf_graph *graph, vf_shape shape);

// Either operand may be VF_NONE, so that a running total can start from nothing.
vf_tensor vf_add(vf_graph *graph, vf_tensor a, vf_tensor b);
vf_tensor vf_scale(vf_graph *graph, vf_tensor x, float factor);
vf_tensor vf_leaky(vf_graph *graph, vf_tensor x, float slope);
vf_tensor vf_tanh(vf_graph *graph, vf_tensor x);
// ln(max(x, floor)); no gradient passes below the floor.
vf_tensor vf_log_above(vf_graph *graph, vf_tensor x, float floor);

// Zero-padded at each clip's own ends. `bias` may be VF_NONE. In `geometry`, a zero stride,
// dilation, groups or lanes means 1.
vf_tensor vf_conv(vf_graph *graph, vf_tensor x, vf_tensor kernel, vf_tensor bias,
                  vf_geometry geometry);
vf_tensor vf_deconv(vf_graph *graph, vf_tensor x, vf_tensor kernel, vf_tensor bias,
                    vf_geometry geometry);

// Of a one-channel signal with `reflected` samples mirrored at each end: a row a frame.
vf_tensor vf_frames(vf_graph *graph, vf_tensor signal, int width, int hop, int reflected);
// Mirrors each clip's end until its length is a multiple of `multiple`.
vf_tensor vf_reflect_to_multiple(vf_graph *graph, vf_tensor signal, int multiple);
vf_tensor vf_magnitude(vf_graph *graph, vf_tensor complex, float epsilon);

// These add a weighted mean over all elements of the whole batch to the scalar sum `loss`.
void vf_add_mean_absolute_error(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a,
                                vf_tensor b);
void vf_add_mean_squared_error(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a,
                               float target);

// Asking again for the same v and g gives the same tensor.
vf_tensor vf_weight_norm(vf_graph *graph, vf_tensor v, vf_tensor g);
// Advances the vectors in two slots by one power iteration, then divides by u . matrix v.
vf_tensor vf_spectral_norm(vf_graph *graph, vf_tensor matrix, int u_slot, int v_slot);

// Updates a weight's slot and its two moments' slots in place.
void vf_adamw(vf_graph *graph, int slot, vf_tensor gradient, vf_tensor rates,
              vf_adam_settings settings);

#endif
