// Convolutions as implicit matrix products, on the tiles of tile.cl. Padding, strides and the leaky
// ReLU are applied while gathering. A tile's rows run on from one clip into the next.

// The last clip that starts at or before `row`.
FUNCTION int clip_at(const int *starts, int clips, int row) {
    int clip = 0;
    UNROLLED
    for (int step = VF_LAUNCH_CLIPS / 2; step > 0; step /= 2)
        if (clip + step < clips && starts[clip + step] <= row)
            clip += step;
    return clip;
}

// A row of the tile, or of the sum: where its clip and lane start in the input, its position there,
// and how many positions there are. A row past the last clip has none.
typedef struct {
    int first_row, position, length;
} origin;

// Of a row of clips that begin at `starts`, and at `inputs` in the input.
FUNCTION origin origin_of(const int *starts, const int *inputs, int clips, int row, int lanes,
                          int stride) {
    int clip = clip_at(starts, clips, row), own = row - starts[clip];
    origin o = {inputs[clip] + own % lanes, own / lanes * stride,
                row < starts[clips] ? rows_of(inputs, clip) / lanes : 0};
    return o;
}

// Where the result of a row of the tile goes in the output, or -1.
FUNCTION int target_of(const int *starts, const int *outputs, int clips, int row, int lanes,
                       int phase, int phases) {
    int clip = clip_at(starts, clips, row), own = row - starts[clip];
    int target = (own / lanes * phases + phase) * lanes + own % lanes;
    return target < rows_of(outputs, clip) ? outputs[clip] + target : -1;
}

// `x` points at the channel.
FUNCTION float sample_at(const vf_arguments a, GLOBAL const float *x, int channels, origin o,
                         int shift) {
    int position = o.position + shift;
    if (position < 0 || position >= o.length)
        return 0;
    return leaky(x[(vf_index)(o.first_row + position * a.lanes) * channels], a.slope);
}

// The taps that reach one phase of a transposed convolution's output are evenly spaced.
typedef struct {
    int first, step, count;
} tap_run;

FUNCTION tap_run taps_of_phase(const vf_arguments a, int phase) {
    tap_run taps = {0, 1, 0};
    while (taps.step * a.dilation % a.stride != 0)
        taps.step++;
    while (taps.first < a.kernel_size &&
           (phase + a.padding - taps.first * a.dilation) % a.stride != 0)
        taps.first++;
    taps.count = (a.kernel_size - taps.first + taps.step - 1) / taps.step;
    return taps;
}

// What a convolution does to its sum: `at` is the element, `channel` its column.
FUNCTION float epilogue(const vf_arguments a, float sum, GLOBAL const float *bias,
                        GLOBAL const float *gate, GLOBAL const float *addend, vf_index at,
                        int channel) {
    if (HAS(2))
        sum += bias[channel];
    if (HAS(3) && !(gate[at] > 0))
        sum *= a.gate_slope;
    return HAS(4) ? sum + addend[at] : sum;
}

// Groups of threads are tiles of rows, by tiles of every group's channels, by phases.
FUNCTION void convolve(const vf_arguments a, const vf_clips *clips, const bool forward,
                       const int columns, GLOBAL const float *x, GLOBAL const float *weights,
                       GLOBAL const float *bias, GLOBAL const float *gate,
                       GLOBAL const float *addend, GLOBAL float *y, LOCAL float *left,
                       LOCAL float *right, LOCAL origin *origins, LOCAL int *targets) {
    const int rows = VF_TILE_AREA / columns, phase = GROUP_Z, phases = forward ? 1 : a.stride;
    const int ins = forward ? a.wides : a.narrows, outs = forward ? a.narrows : a.wides;
    const int *starts = forward ? clips->narrow : clips->phase;
    const int across = (outs + columns - 1) / columns;
    const int group = GROUP_Y / across, first_column = GROUP_Y % across * columns;
    tap_run taps = {0, 1, a.kernel_size};
    if (!forward)
        taps = taps_of_phase(a, phase);
    if (THREAD < rows) {
        int row = GROUP_X * rows + THREAD;
        origins[THREAD] = origin_of(starts, forward ? clips->wide : clips->narrow, clips->count,
                                    row, a.lanes, forward ? a.stride : 1);
        targets[THREAD] = target_of(starts, forward ? clips->narrow : clips->wide, clips->count,
                                    row, a.lanes, phase, phases);
    }
    BARRIER();

    float sums[SQUARE][SQUARE] = {{0}};
    const int terms = taps.count * ins;
    for (int first = 0; first < terms; first += DEPTH) {
        int k = THREAD % DEPTH, term = first + k;
        int reach = (taps.first + term / ins * taps.step) * a.dilation - a.padding;
        int shift = forward ? reach : (phase - reach) / a.stride;
        for (int row = THREAD / DEPTH; row < rows; row += VF_GROUP_THREADS / DEPTH)
            left[k * PITCH(rows) + row] = term < terms
                                              ? sample_at(a, x + group * ins + term % ins,
                                                          ins * a.groups, origins[row], shift)
                                              : 0;

        // The weight's rows run along the sum one way, and across it the other.
        for (int i = THREAD; i < DEPTH * columns; i += VF_GROUP_THREADS) {
            int column = forward ? i / DEPTH : i % columns, out = first_column + column;
            k = forward ? i % DEPTH : i / columns;
            term = first + k;
            vf_index narrow = forward ? group * outs + out : group * ins + term % ins;
            int along = forward ? term : (taps.first + term / ins * taps.step) * outs + out;
            vf_index at = narrow * a.kernel_size * a.wides + along;
            right[k * PITCH(columns) + column] = term < terms && out < outs ? weights[at] : 0;
        }
        multiply_tile(sums, left, rows, right, columns);
    }

    UNROLLED
    for (int i = 0; i < SQUARE; i++) {
        int row = targets[THREAD / (columns / SQUARE) * SQUARE + i];
        UNROLLED
        for (int j = 0; j < SQUARE; j++) {
            int out = first_column + THREAD % (columns / SQUARE) * SQUARE + j,
                channel = group * outs + out;
            vf_index at = (vf_index)row * (outs * a.groups) + channel;
            if (row >= 0 && out < outs)
                y[at] = epilogue(a, sums[i][j], bias, gate, addend, at, channel);
        }
    }
}

#define CONVOLUTION(name, forward, columns)                                                    \
    KERNEL(name) {                                                                             \
        LOCAL_ARRAY float left[DEPTH * PITCH(VF_TILE_AREA / (columns))];                       \
        LOCAL_ARRAY float right[DEPTH * PITCH(columns)];                                       \
        LOCAL_ARRAY origin origins[VF_TILE_AREA / (columns)];                                  \
        LOCAL_ARRAY int targets[VF_TILE_AREA / (columns)];                                     \
        convolve(a, &a.clips, forward, columns, IN(0), IN(1), IN(2), IN(3), IN(4), OUT0, left, \
                 right, origins, targets);                                                     \
    }

CONVOLUTION(conv, true, VF_TILE_SIDE)
CONVOLUTION(conv_few_channels, true, VF_FEW_CHANNELS_SIDE)
CONVOLUTION(conv_transpose, false, VF_TILE_SIDE)
CONVOLUTION(conv_transpose_few_channels, false, VF_FEW_CHANNELS_SIDE)

// The tile is narrow channels by [tap][wide channel], and the sum runs over the narrow rows. Groups
// of threads are tiles of columns, by tiles of every group's rows, by parts of the sum. A single
// part adds to the gradient itself; several go to the workspace.
FUNCTION void correlate(const vf_arguments a, const vf_clips *clips, const int rows,
                        GLOBAL const float *wide, GLOBAL const float *narrow,
                        GLOBAL float *gradient, GLOBAL float *parts, LOCAL float *left,
                        LOCAL float *right, LOCAL origin *origins) {
    const int columns = VF_TILE_AREA / rows, width = a.kernel_size * a.wides;
    const int down = (a.narrows + rows - 1) / rows;
    const int group = GROUP_Y / down, first_row = GROUP_Y % down * rows,
              first_column = GROUP_X * columns;
    // A thread gathers the same row and the same column of the tile throughout.
    const int own_row = first_row + THREAD % rows, own_column = first_column + THREAD % columns;
    const int shift = own_column / a.wides * a.dilation - a.padding;
    wide += group * a.wides + own_column % a.wides;
    narrow += group * a.narrows + own_row;

    float sums[SQUARE][SQUARE] = {{0}};
    const int terms = clips->narrow[clips->count];
    for (int first = GROUP_Z * DEPTH; first < terms; first += a.parts * DEPTH) {
        if (THREAD < DEPTH)
            origins[THREAD] = origin_of(clips->narrow, clips->wide, clips->count, first + THREAD,
                                        a.lanes, a.stride);
        BARRIER();
        for (int k = THREAD / rows; k < DEPTH; k += VF_GROUP_THREADS / rows)
            left[k * PITCH(rows) + THREAD % rows] =
                first + k < terms && own_row < a.narrows
                    ? leaky(narrow[(vf_index)(first + k) * (a.narrows * a.groups)], a.gate_slope)
                    : 0;
        for (int k = THREAD / columns; k < DEPTH; k += VF_GROUP_THREADS / columns)
            right[k * PITCH(columns) + THREAD % columns] =
                own_column < width ? sample_at(a, wide, a.wides * a.groups, origins[k], shift) : 0;
        multiply_tile(sums, left, rows, right, columns);
    }

    UNROLLED
    for (int i = 0; i < SQUARE; i++) {
        int row = first_row + THREAD / (columns / SQUARE) * SQUARE + i;
        UNROLLED
        for (int j = 0; j < SQUARE; j++) {
            int column = first_column + THREAD % (columns / SQUARE) * SQUARE + j;
            vf_index at = (vf_index)(group * a.narrows + row) * width + column;
            if (row < a.narrows && column < width && a.parts == 1)
                gradient[at] += sums[i][j];
            else if (row < a.narrows && column < width)
                parts[GROUP_Z * a.count + at] = sums[i][j];
        }
    }
}

#define CORRELATION(name, rows)                                                            \
    KERNEL(name) {                                                                         \
        LOCAL_ARRAY float left[DEPTH * PITCH(rows)];                                       \
        LOCAL_ARRAY float right[DEPTH * PITCH(VF_TILE_AREA / (rows))];                     \
        LOCAL_ARRAY origin origins[DEPTH];                                                 \
        correlate(a, &a.clips, rows, IN(0), IN(1), OUT0, WORKSPACE, left, right, origins); \
    }

CORRELATION(conv_wgrad, VF_TILE_SIDE)
CORRELATION(conv_wgrad_few_channels, VF_FEW_CHANNELS_SIDE)
