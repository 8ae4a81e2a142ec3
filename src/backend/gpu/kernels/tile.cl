// The tiles of matrix products, in float32, TF32 and bf16: which thread owns what, and how a stage
// of the factors lies in local memory and is multiplied. product.cl walks through the stages.
//
// A group of threads owns a tile of the result. A warp owns 32 columns of it, and each of its lanes
// two quads of those in 4 or 8 rows. A word of local memory holds one number, or for tensor cores
// two bf16 numbers.

#define WARPS (VF_GROUP_THREADS / WARP)
#define OWN_COLUMNS 8
#define MAX_OWN_ROWS 8

enum { FLOAT32, BF16, TF32 };

// The thread, and constants that the compiler folds into each kernel.
typedef struct {
    int thread, rows, columns;
    int depth; // the words of a stage
    int ahead; // how many stages are on their way from global memory
    int precision;
} tiling;

FUNCTION bool on_tensor_cores(const tiling t) {
    return HAS_TENSOR_CORES && t.precision != FLOAT32;
}

FUNCTION int numbers_in_word(const tiling t) {
    return on_tensor_cores(t) && t.precision == BF16 ? 2 : 1;
}

FUNCTION int terms_in_stage(const tiling t) {
    return t.depth * numbers_in_word(t);
}

// Who owns what.

FUNCTION int lane_of(const tiling t) {
    return t.thread % WARP;
}

typedef float tile_sums[MAX_OWN_ROWS][OWN_COLUMNS];

FUNCTION int own_rows(const tiling t) {
    return t.columns == VF_LARGE_COLUMNS ? MAX_OWN_ROWS : VF_QUAD;
}

// Clang unrolls a function's loops before it knows the tiling, so each needs a constant bound.
#define FOR_OWN_ROWS_BY(step, i, t) \
    UNROLLED                        \
    for (int i = 0; i < MAX_OWN_ROWS && i < own_rows(t); i += (step))
#define FOR_OWN_COLUMNS_BY(step, j) \
    UNROLLED                        \
    for (int j = 0; j < OWN_COLUMNS; j += (step))
#define FOR_OWN_ROWS(i, t) FOR_OWN_ROWS_BY (1, i, t)
#define FOR_OWN_COLUMNS(j) FOR_OWN_COLUMNS_BY (1, j)

// A tile that is too small for all warps is shared: each takes a slice of every stage.
FUNCTION int slices_of(const tiling t) {
    return VF_GROUP_THREADS * own_rows(t) * OWN_COLUMNS / (t.rows * t.columns);
}

FUNCTION int own_slice(const tiling t) {
    return slices_of(t) > 1 ? t.thread / WARP : 0;
}

FUNCTION int warp_row(const tiling t) {
    return slices_of(t) > 1 ? 0 : t.thread / WARP / (t.columns / WARP) * own_rows(t) * 8;
}

FUNCTION int warp_column(const tiling t) {
    return t.thread / WARP % (t.columns / WARP) * WARP;
}

// Tensor cores give a lane every eighth row. Without them, it takes rows in quads.
FUNCTION int own_row(const tiling t, int i) {
    return warp_row(t) + (on_tensor_cores(t)
                              ? 8 * i + lane_of(t) / 4
                              : (i / VF_QUAD * 8 + lane_of(t) / 4) * VF_QUAD + i % VF_QUAD);
}

// As join_pairs leaves them. Four lanes have 16 columns in a row, which is whole sectors of memory.
FUNCTION int own_column(const tiling t, int j) {
    return warp_column(t) + j / VF_QUAD * 16 + lane_of(t) % 2 * 8 + lane_of(t) / 2 % 2 * VF_QUAD +
           j % VF_QUAD;
}

// A stage in local memory.

// One side of a product. Its sum runs across the channels, or down the rows.
typedef struct {
    numbers x;
    int side; // its places along the tile
    bool runs_down;
    float slope; // of a leaky ReLU, which comes before the rounding
} factor;

// Without tensor cores, a factor is [term][place]. The pitch keeps quads aligned, and staggers
// their banks.
#define PITCH(side) ((side) + VF_QUAD)
#define STAGE_FLOATS(rows, columns, depth) ((depth) * (PITCH(rows) + PITCH(columns)))

FUNCTION LOCAL float *right_of(const tiling t, LOCAL float *stage) {
    return stage + t.depth * PITCH(t.rows);
}

// A position in a factor's stage. Its kernel knows the further places and terms when it is
// compiled, which have no bits in common with the thread's own, and are multiples of 8 or of a quad
// of words.
typedef struct {
    int place, term, further_places, further_terms;
} position;

#if HAS_TENSOR_CORES
// For tensor cores, a factor keeps the order that it has in global memory. Each row's quads of
// words are swizzled, so that those of eight rows lie in different banks.
FUNCTION LOCAL float *swizzled(const tiling t, const factor f, LOCAL float *words,
                               const position p) {
    const unsigned in_word = numbers_in_word(t), width = f.runs_down ? f.side / in_word : t.depth;
    const unsigned row = f.runs_down ? p.term : p.place, column = f.runs_down ? p.place : p.term;
    const unsigned further_rows = f.runs_down ? p.further_terms : p.further_places,
                   further_words = (f.runs_down ? p.further_places : p.further_terms) / in_word;
    const unsigned reversed = row % 2 * 4 + (row & 2) + row / 4 % 2;
    const unsigned own = row * width + (column / in_word ^ reversed * VF_QUAD % width);
    return words + (own ^ further_words % WARP) +
           (further_rows * width + further_words / WARP * WARP);
}
#endif

// Rounds a quad of neighbouring channels, and stores it.
FUNCTION void stage_quad(const tiling t, const factor f, LOCAL float *words, const position p,
                         quad q) {
#if HAS_TENSOR_CORES
    if (t.precision == BF16) {
        *(LOCAL word_pair *)swizzled(t, f, words, p) = narrowed(q);
        return;
    }
    if (t.precision == TF32) {
        FOR_QUAD (k)
            q.at[k] = tf32_word(q.at[k]);
        *(LOCAL quad *)swizzled(t, f, words, p) = q;
        return;
    }
#endif
    const int place = p.place + p.further_places, term = p.term + p.further_terms;
    q = t.precision == BF16 ? rounded_quad(q) : q;
    if (f.runs_down)
        *(LOCAL quad *)(words + term * PITCH(f.side) + place) = q;
    else
        FOR_QUAD (k)
            words[(term + k) * PITCH(f.side) + place] = q.at[k];
}

// From local memory to the sums.

FUNCTION quad quad_at(LOCAL const float *words, int side, int term, int place) {
    return *(LOCAL const quad *)(words + term * PITCH(side) + place);
}

// One term of the sum, with a thread's own arithmetic.
FUNCTION void multiply_term(const tiling t, tile_sums sums, LOCAL float *stage, int term) {
    quad rows[MAX_OWN_ROWS / VF_QUAD], columns[OWN_COLUMNS / VF_QUAD];
    FOR_OWN_ROWS_BY (VF_QUAD, i, t)
        rows[i / VF_QUAD] = quad_at(stage, t.rows, term, own_row(t, i));
    FOR_OWN_COLUMNS_BY (VF_QUAD, j)
        columns[j / VF_QUAD] = quad_at(right_of(t, stage), t.columns, term, own_column(t, j));
    FOR_OWN_ROWS (i, t)
        FOR_OWN_COLUMNS (j)
            sums[i][j] += rows[i / VF_QUAD].at[i % VF_QUAD] * columns[j / VF_QUAD].at[j % VF_QUAD];
}

#if HAS_TENSOR_CORES
#define MMA_WORDS 8
#define MMA_PLACES 16

// A lane's words of the four matrices of ptx.cl that make up 16 places by 8 words: one left operand
// of an MMA, or two right ones.
FUNCTION quad load_fragment(const tiling t, const factor f, LOCAL float *words, position p,
                            bool is_right) {
    const int place_bit = is_right ? 2 : 1, term_bit = 3 - place_bit;
    const int half_terms = MMA_WORDS / 2 * numbers_in_word(t);
    quad q;
    if (f.runs_down && t.precision == TF32) { // which no instruction transposes
        FOR_QUAD (m) {
            const position own = {p.place + lane_of(t) / 4,
                                  p.term + lane_of(t) % 4 + (m & term_bit ? half_terms : 0),
                                  p.further_places + (m & place_bit ? 8 : 0), p.further_terms};
            q.at[m] = *swizzled(t, f, words, own);
        }
        return q;
    }
    p.place += lane_of(t) / 8 / place_bit % 2 * 8 + (f.runs_down ? 0 : lane_of(t) % 8);
    p.term += lane_of(t) / 8 / term_bit % 2 * half_terms + (f.runs_down ? lane_of(t) % 8 : 0);
    if (f.runs_down)
        load_transposed_matrices(q.at, swizzled(t, f, words, p));
    else
        load_matrices(q.at, swizzled(t, f, words, p));
    return q;
}

// Eight words of the sum. A lane's columns are pairs here, one of every eight.
FUNCTION void multiply_words(const tiling t, tile_sums sums, LOCAL float *stage, const factor left,
                             const factor right, int first, int term) {
    quad columns[WARP / MMA_PLACES];
    UNROLLED
    for (int n = 0; n < WARP / MMA_PLACES; n++) {
        const position p = {warp_column(t), first, n * MMA_PLACES, term};
        columns[n] = load_fragment(t, right, right_of(t, stage), p, true);
    }
    FOR_OWN_ROWS_BY (2, i, t) {
        const position p = {warp_row(t), first, 8 * i, term};
        const quad rows = load_fragment(t, left, stage, p, false);
        FOR_OWN_COLUMNS_BY (2, j) {
            const float *pair = columns[j / VF_QUAD].at + j % VF_QUAD;
            if (t.precision == BF16)
                mma_bf16(sums[i] + j, sums[i + 1] + j, rows.at, pair);
            else
                mma_tf32(sums[i] + j, sums[i + 1] + j, rows.at, pair);
        }
    }
}

// Neighbouring lanes trade pairs of columns, which leaves each with quads.
FUNCTION void join_pairs(const tiling t, tile_sums sums) {
    const bool is_odd = lane_of(t) % 2;
    FOR_OWN_ROWS (i, t)
        FOR_OWN_COLUMNS (j)
            if (j % VF_QUAD < 2) {
                const float traded = shuffled(is_odd ? sums[i][j] : sums[i][j + 2], 1);
                sums[i][j] = is_odd ? traded : sums[i][j];
                sums[i][j + 2] = is_odd ? sums[i][j + 2] : traded;
            }
}
#endif

FUNCTION void multiply_stage(const tiling t, tile_sums sums, LOCAL float *stage, const factor left,
                             const factor right) {
    const int terms = terms_in_stage(t) / slices_of(t), first = own_slice(t) * terms;
#if HAS_TENSOR_CORES
    if (on_tensor_cores(t)) {
        UNROLLED
        for (int term = 0; term < terms; term += MMA_WORDS * numbers_in_word(t))
            multiply_words(t, sums, stage, left, right, first, term);
        return;
    }
#endif
    UNROLLED
    for (int term = 0; term < terms; term++)
        multiply_term(t, sums, stage, first + term);
}

// Where warps took slices, warp i gets the whole sums of each lane's row i.
FUNCTION void add_slices(const tiling t, tile_sums sums, LOCAL float *stages) {
    FOR_QUAD (i) {
        BARRIER();
        FOR_OWN_COLUMNS (j)
            stages[j * VF_GROUP_THREADS + t.thread] = sums[i][j];
        BARRIER();
        for (int slice = 0; own_slice(t) == i && slice < WARPS; slice++)
            FOR_OWN_COLUMNS (j)
                sums[i][j] = (slice ? sums[i][j] : 0) +
                             stages[j * VF_GROUP_THREADS + slice * WARP + lane_of(t)];
    }
}

// After the last stage, this gives each thread the sums that it owns, in the rows that it holds.
FUNCTION void collect_sums(const tiling t, tile_sums sums, LOCAL float *stages) {
#if HAS_TENSOR_CORES
    if (on_tensor_cores(t))
        join_pairs(t, sums);
#endif
    if (slices_of(t) > 1)
        add_slices(t, sums, stages);
}

FUNCTION bool holds_row(const tiling t, int i) {
    return slices_of(t) == 1 || own_slice(t) == i;
}
