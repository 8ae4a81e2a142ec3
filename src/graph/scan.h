// A recurrence over frames, whose graph does not grow with their number.
//
// The calls between vf_scan_begin and vf_scan_end make a body, which runs once for each segment of
// a few frames. What does not depend on the last frame can be done for a whole segment at once.
// Only the states between segments are kept, and the gradient is a second scan, which goes back
// through the segments and computes each again, but for what vf_scan_keep has saved.
//
//     vf_scan scan = vf_scan_begin(graph, vf_shape_of(graph, x));
//     vf_scan_state total = vf_scan_add_state(&scan, one_row);
//     vf_tensor terms = vf_scan_read(&scan, x), totals = VF_NONE;
//     for (int frame = 0; frame < scan.frames; frame++) {
//         total.value = vf_add(graph, total.value, vf_scan_frame(&scan, terms, frame));
//         vf_scan_set_frame(&scan, &totals, frame, total.value);
//     }
//     vf_scan_carry(&scan, total);
//     vf_tensor running_totals = vf_scan_write(&scan, totals);
//     vf_scan_end(&scan);
//
// Past a clip's end, the body reads zeros and what it writes is lost. Scans do not nest.
#pragma once

#include "graph/ops.h"

typedef struct {
    vf_graph *graph;
    vf_shape sequence;
    int frames; // in a segment
} vf_scan;

typedef struct {
    vf_tensor checkpoints;
    vf_tensor value; // zeros before the first frame
} vf_scan_state;

vf_scan vf_scan_begin(vf_graph *graph, vf_shape sequence);
// After this, of the body's tensors only those from vf_scan_write can be read.
void vf_scan_end(vf_scan *scan);

vf_scan_state vf_scan_add_state(vf_scan *scan, vf_shape shape);
// Hands the state's present value on to the next segment.
void vf_scan_carry(vf_scan *scan, vf_scan_state state);

// From a whole sequence to this iteration's segment, and back. What is written may have several
// rows a frame.
vf_tensor vf_scan_read(vf_scan *scan, vf_tensor sequence);
vf_tensor vf_scan_write(vf_scan *scan, vf_tensor segment);

// From a segment to one frame, and back. A segment that is VF_NONE is made.
vf_tensor vf_scan_frame(vf_scan *scan, vf_tensor segment, int frame);
void vf_scan_set_frame(vf_scan *scan, vf_tensor *segment, int frame, vf_tensor value);

// Says that `x` is small for what it costs to compute. If the graph's scans keep such tensors, the
// gradient looks it up, and skips what led only to it. Outside a scan this does nothing.
void vf_scan_keep(vf_graph *graph, vf_tensor x);

// A linear layer without a bias, for one frame. Its weight's gradient is formed once a segment.
vf_tensor vf_recurrent_linear(vf_graph *graph, vf_tensor x, vf_tensor weight);
