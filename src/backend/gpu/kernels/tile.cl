// Matrix products on tiles. A group of threads owns a tile of the result and walks the sum DEPTH
// terms at a time: it gathers both operands into local memory, with neighbouring threads reading
// neighbouring channels, and each thread then adds up a square of the tile in registers.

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

// Both gather an operand of a square tile from a matrix whose rows are `stride` apart, with zeros
// beyond `rows` and `channels`. Here the sum runs across the channels.
FUNCTION void gather_across(LOCAL float *tile, GLOBAL const float *x, vf_index stride, int rows,
                            int channels) {
    const int k = THREAD % DEPTH;
    for (int row = THREAD / DEPTH; row < VF_TILE_SIDE; row += VF_GROUP_THREADS / DEPTH)
        tile[k * PITCH(VF_TILE_SIDE) + row] = row < rows && k < channels ? x[row * stride + k] : 0;
}

// Here it runs down the rows.
FUNCTION void gather_down(LOCAL float *tile, GLOBAL const float *x, vf_index stride, int rows,
                          int channels) {
    const int channel = THREAD % VF_TILE_SIDE;
    for (int k = THREAD / VF_TILE_SIDE; k < DEPTH; k += VF_GROUP_THREADS / VF_TILE_SIDE)
        tile[k * PITCH(VF_TILE_SIDE) + channel] =
            k < rows && channel < channels ? x[k * stride + channel] : 0;
}
