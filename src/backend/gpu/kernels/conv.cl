// Convolutions as implicit matrix products. A group of threads owns a tile of the result and walks
// the sum DEPTH terms at a time: it gathers both operands into local memory, with neighbouring
// threads reading neighbouring channels, and each thread then adds up a square of the tile in
// registers. Padding, strides and the leaky ReLU are applied while gathering.

#define DEPTH 16
#define SQUARE 4
// Keeps the rows of a local array aligned, and staggers their banks.
#define PITCH(side) ((side) + 4)

// `left` is [DEPTH][rows] and `right` [DEPTH][columns].
FUNCTION void multiply_tile(float sums[SQUARE][SQUARE], LOCAL const float *left, int rows,
                            LOCAL const float *right, int columns) {
    left += THREAD / (columns / SQUARE) * SQUARE;
    right += THREAD % (columns / SQUARE) * SQUARE;
    BARRIER();
    UNROLLED
    for (int k = 0; k < DEPTH; k++) {
        UNROLLED
        for (int i = 0; i < SQUARE; i++) {
            UNROLLED
            for (int j = 0; j < SQUARE; j++)
                sums[i][j] += left[k * PITCH(rows) + i] * right[k * PITCH(columns) + j];
        }
    }
    BARRIER();
}

// A row of the tile, or of the sum: where its clip and lane start in the input, and its position.
typedef struct {
    int first_row, position;
} origin;

// A position so far outside any clip that no tap reaches in.
#define NOWHERE (-0x40000000)

// Of row `row`, counted through clips of `clip_rows` each.
FUNCTION origin origin_of(const vf_arguments a, int row, int clip_rows, int input_rows,
                          int stride) {
    origin o = {0, NOWHERE};
    if (row < a.clips * clip_rows) {
        o.first_row = row / clip_rows * input_rows + row % a.lanes;
        o.position = row % clip_rows / a.lanes * stride;
    }
    return o;
}

// `x` points at the channel.
FUNCTION float sample_at(const vf_arguments a, GLOBAL const float *x, int channels, int length,
                         origin o, int shift) {
    int position = o.position + shift;
    if (position < 0 || position >= length)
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
    while (taps.first < a.taps && (phase + a.padding - taps.first * a.dilation) % a.stride != 0)
        taps.first++;
    taps.count = (a.taps - taps.first + taps.step - 1) / taps.step;
    return taps;
}

// Groups of threads are tiles of rows, by tiles of every group's channels, by phases.
FUNCTION void convolve(const vf_arguments a, const bool forward, const int columns,
                       GLOBAL const float *x, GLOBAL const float *weights, GLOBAL const float *bias,
                       GLOBAL const float *gate, GLOBAL const float *addend, GLOBAL float *y,
                       LOCAL float *left, LOCAL float *right, LOCAL origin *origins) {
    const int rows = VF_TILE_AREA / columns, phase = GROUP_Z, phases = forward ? 1 : a.stride;
    const int ins = forward ? a.wides : a.narrows, outs = forward ? a.narrows : a.wides;
    const int in_rows = forward ? a.wide_rows : a.narrow_rows;
    const int out_rows = forward ? a.narrow_rows : a.wide_rows;
    const int phase_rows = (out_rows / a.lanes + phases - 1) / phases * a.lanes;
    const int across = (outs + columns - 1) / columns;
    const int group = GROUP_Y / across, first_column = GROUP_Y % across * columns;
    tap_run taps = {0, 1, a.taps};
    if (!forward)
        taps = taps_of_phase(a, phase);
    if (THREAD < rows)
        origins[THREAD] =
            origin_of(a, GROUP_X * rows + THREAD, phase_rows, in_rows, forward ? a.stride : 1);
    BARRIER();

    float sums[SQUARE][SQUARE] = {{0}};
    const int terms = taps.count * ins, length = in_rows / a.lanes;
    for (int first = 0; first < terms; first += DEPTH) {
        int k = THREAD % DEPTH, term = first + k;
        int reach = (taps.first + term / ins * taps.step) * a.dilation - a.padding;
        int shift = forward ? reach : (phase - reach) / a.stride;
        for (int row = THREAD / DEPTH; row < rows; row += VF_GROUP_THREADS / DEPTH)
            left[k * PITCH(rows) + row] =
                term < terms ? sample_at(a, x + group * ins + term % ins, ins * a.groups, length,
                                         origins[row], shift)
                             : 0;

        // The kernel's rows run along the sum one way, and across it the other.
        for (int i = THREAD; i < DEPTH * columns; i += VF_GROUP_THREADS) {
            int column = forward ? i / DEPTH : i % columns, out = first_column + column;
            k = forward ? i % DEPTH : i / columns;
            term = first + k;
            vf_index narrow = forward ? group * outs + out : group * ins + term % ins;
            int along = forward ? term : (taps.first + term / ins * taps.step) * outs + out;
            vf_index at = narrow * a.taps * a.wides + along;
            right[k * PITCH(columns) + column] = term < terms && out < outs ? weights[at] : 0;
        }
        multiply_tile(sums, left, rows, right, columns);
    }

    UNROLLED
    for (int i = 0; i < SQUARE; i++) {
        int row = GROUP_X * rows + THREAD / (columns / SQUARE) * SQUARE + i;
        int clip = row / phase_rows;
        int out_row = (row % phase_rows / a.lanes * phases + phase) * a.lanes + row % a.lanes;
        UNROLLED
        for (int j = 0; j < SQUARE; j++) {
            int out = first_column + THREAD % (columns / SQUARE) * SQUARE + j,
                channel = group * outs + out;
            vf_index at = ((vf_index)clip * out_rows + out_row) * (outs * a.groups) + channel;
            if (clip < a.clips && out_row < out_rows && out < outs)
                y[at] = epilogue(a, sums[i][j], bias, gate, addend, at, channel);
        }
    }
}

#define CONVOLUTION(name, forward, columns)                                                 \
    KERNEL(name) {                                                                          \
        LOCAL_ARRAY float left[DEPTH * PITCH(VF_TILE_AREA / (columns))];                    \
        LOCAL_ARRAY float right[DEPTH * PITCH(columns)];                                    \
        LOCAL_ARRAY origin origins[VF_TILE_AREA / (columns)];                               \
        convolve(a, forward, columns, IN(0), IN(1), IN(2), IN(3), IN(4), OUT0, left, right, \
                 origins);                                                                  \
    }

CONVOLUTION(conv, true, VF_TILE_SIDE)
CONVOLUTION(conv_thin, true, VF_THIN_SIDE)
CONVOLUTION(deconv, false, VF_TILE_SIDE)
CONVOLUTION(deconv_thin, false, VF_THIN_SIDE)

// The tile is narrow channels by [tap][wide channel], and the sum runs over the narrow rows. Groups
// of threads are tiles of columns, by tiles of every group's rows, by parts of the sum. A single
// part adds to the gradient itself; several go to the workspace.
FUNCTION void correlate(const vf_arguments a, const int rows, GLOBAL const float *wide,
                        GLOBAL const float *narrow, GLOBAL float *gradient, GLOBAL float *parts,
                        LOCAL float *left, LOCAL float *right, LOCAL origin *origins) {
    const int columns = VF_TILE_AREA / rows, width = a.taps * a.wides;
    const int down = (a.narrows + rows - 1) / rows;
    const int group = GROUP_Y / down, first_row = GROUP_Y % down * rows,
              first_column = GROUP_X * columns;
    // A thread gathers the same row and the same column of the tile throughout.
    const int own_row = first_row + THREAD % rows, own_column = first_column + THREAD % columns;
    const int shift = own_column / a.wides * a.dilation - a.padding, length = a.wide_rows / a.lanes;
    wide += group * a.wides + own_column % a.wides;
    narrow += group * a.narrows + own_row;

    float sums[SQUARE][SQUARE] = {{0}};
    const int terms = a.clips * a.narrow_rows;
    for (int first = GROUP_Z * DEPTH; first < terms; first += a.parts * DEPTH) {
        if (THREAD < DEPTH)
            origins[THREAD] = origin_of(a, first + THREAD, a.narrow_rows, a.wide_rows, a.stride);
        BARRIER();
        for (int k = THREAD / rows; k < DEPTH; k += VF_GROUP_THREADS / rows)
            left[k * PITCH(rows) + THREAD % rows] =
                first + k < terms && own_row < a.narrows
                    ? leaky(narrow[(vf_index)(first + k) * (a.narrows * a.groups)], a.gate_slope)
                    : 0;
        for (int k = THREAD / columns; k < DEPTH; k += VF_GROUP_THREADS / columns)
            right[k * PITCH(columns) + THREAD % columns] =
                own_column < width
                    ? sample_at(a, wide, a.wides * a.groups, length, origins[k], shift)
                    : 0;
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

#define CORRELATION(name, rows)                                                  \
    KERNEL(name) {                                                               \
        LOCAL_ARRAY float left[DEPTH * PITCH(rows)];                             \
        LOCAL_ARRAY float right[DEPTH * PITCH(VF_TILE_AREA / (rows))];           \
        LOCAL_ARRAY origin origins[DEPTH];                                       \
        correlate(a, rows, IN(0), IN(1), OUT0, WORKSPACE, left, right, origins); \
    }

CORRELATION(kernel_grad, VF_TILE_SIDE)
CORRELATION(kernel_grad_thin, VF_THIN_SIDE)
