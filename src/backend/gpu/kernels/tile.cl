// Matrix products on tiles, in float32, TF32 and bf16.
//
// A group of threads owns a tile of the result, and walks the sum in stages. While it multiplies
// one stage's factors from local memory, the next stage's are on their way from global memory to
// its registers. They are rounded between the two, so no rounded copy of a tensor is ever made.
//
// In local memory a factor is [word of the sum][row or column of the tile], where a word holds one
// number, or two bf16 numbers. A warp owns 32 columns, and each of its lanes 8 of those in 4 or 8
// rows. That is how tensor cores hand out their results, given the right order of rows and columns,
// so only the innermost step differs between the precisions.

#define WARP 32
#define WARPS (VF_GROUP_THREADS / WARP)
#define OWN_COLUMNS 8
#define MAX_OWN_ROWS 8
#define MAX_QUADS 4 // that a thread fetches of one factor

// OpenCL promises only 32 KiB of local memory, which holds one stage of every tile.
#ifdef __OPENCL_VERSION__
#define BUFFERS 1
#else
#define BUFFERS 2
#endif

enum { FLOAT32, BF16, TF32 };

// Constants, which the compiler folds into each kernel.
typedef struct {
    int rows, columns, depth, precision;
    bool is_aligned; // a quad is whole or absent, and starts at a multiple of its size
} tiling;

// For each tile, the words of a stage, which are as many as fit in registers beside the sums; and
// the groups on a multiprocessor. Two hide each other's barriers, but have half the registers.
#define LARGE_DEPTH(precision) 16
#define LARGE_GROUPS 1
#define MEDIUM_DEPTH(precision) ((precision) == BF16 ? 8 : 16)
#define MEDIUM_GROUPS 2
#define NARROW_DEPTH MEDIUM_DEPTH
#define NARROW_GROUPS 2
#define SMALL_DEPTH(precision) VF_SMALL_DEPTH
#define SMALL_GROUPS 1
#define ATTENTION_DEPTH(precision) 16
#define ATTENTION_GROUPS 1

// Keeps quads aligned, and staggers their banks.
#define PITCH(side) ((side) + VF_QUAD)
#define STAGE_FLOATS(rows, columns, depth) ((depth) * (PITCH(rows) + PITCH(columns)))

#define TILED_KERNEL(name, tile) ENTRY_FOR(tile##_GROUPS) void vf_##name##_kernel(PARAMETERS)

// Begins such a kernel, with its tiling `t` and the local memory for its `stages`.
#define TILED(tile, precision, is_aligned)                                                       \
    LOCAL_ARRAY float stages[BUFFERS * STAGE_FLOATS(VF_##tile##_ROWS, VF_##tile##_COLUMNS,       \
                                                    tile##_DEPTH(precision))];                   \
    const tiling t = {VF_##tile##_ROWS, VF_##tile##_COLUMNS, tile##_DEPTH(precision), precision, \
                      is_aligned}

FUNCTION int numbers_in_word(const tiling t) {
    return t.precision == BF16 ? 2 : 1;
}

FUNCTION int terms_in_stage(const tiling t) {
    return t.depth * numbers_in_word(t);
}

// Who owns what.

FUNCTION int own_rows(const tiling t) {
    return t.columns == VF_LARGE_COLUMNS ? MAX_OWN_ROWS : VF_QUAD;
}

// A tile that is too small for all warps is shared: each takes a slice of every stage.
FUNCTION int slices_of(const tiling t) {
    return VF_GROUP_THREADS * own_rows(t) * OWN_COLUMNS / (t.rows * t.columns);
}

FUNCTION int own_slice(const tiling t) {
    return slices_of(t) > 1 ? THREAD / WARP : 0;
}

FUNCTION int own_row(const tiling t, int i) {
    const int warp = slices_of(t) > 1 ? 0 : THREAD / WARP / (t.columns / WARP);
    return (warp * own_rows(t) + i / VF_QUAD * VF_QUAD) * 8 + THREAD % WARP / 4 * VF_QUAD +
           i % VF_QUAD;
}

FUNCTION int warp_column(const tiling t) {
    return THREAD / WARP % (t.columns / WARP) * WARP;
}

FUNCTION int own_column(const tiling t) {
    return warp_column(t) + THREAD % 4 * OWN_COLUMNS;
}

// Numbers in global memory.

typedef struct ALIGNED(16) {
    float at[VF_QUAD];
} quad;

typedef struct ALIGNED(8) {
    float at[2];
} word_pair;

FUNCTION float half_of(float word, int which) {
    const unsigned bits = __float_as_uint(word);
    return __uint_as_float(which ? bits & 0xFFFF0000U : bits << 16);
}

#if !HAS_TENSOR_CORES
FUNCTION float bf16_word(float first, float second) {
    return __uint_as_float(__float_as_uint(rounded(first)) >> 16 |
                           __float_as_uint(rounded(second)));
}
#endif

typedef struct {
    GLOBAL char *bytes;
    bool is_bf16;
} numbers;

FUNCTION numbers numbers_from(const numbers x, vf_index at) {
    numbers moved = {x.bytes + at * (x.is_bf16 ? 2 : 4), x.is_bf16};
    return moved;
}

FUNCTION numbers numbers_at(GLOBAL float *buffer, vf_index at, bool is_bf16) {
    numbers whole = {(GLOBAL char *)buffer, is_bf16};
    return numbers_from(whole, at);
}

#define NUMBERS(i, may_be_bf16) numbers_at(b##i, a.at[i], (may_be_bf16) && a.halves >> (i)&1)

// The bits of `count` numbers, or of a quad at most, then zeros. Nothing here looks at them, so the
// thread does not wait until it widens them.
FUNCTION quad fetch_quad(const tiling t, const numbers x, unsigned at, int count) {
    GLOBAL const unsigned short *halves = (GLOBAL const unsigned short *)x.bytes + at;
    GLOBAL const float *floats = (GLOBAL const float *)x.bytes + at;
    quad q = {{0, 0, 0, 0}};
    if (!t.is_aligned) {
        UNROLLED
        for (int j = 0; j < VF_QUAD; j++) { // two predicated loads, and no branch
            if (j < (x.is_bf16 ? count : 0))
                q.at[j] = __uint_as_float((unsigned)halves[j]);
            if (j < (x.is_bf16 ? 0 : count))
                q.at[j] = floats[j];
        }
    } else if (count > 0 && x.is_bf16) {
        const word_pair words = *(GLOBAL const word_pair *)halves;
        q.at[0] = words.at[0];
        q.at[1] = words.at[1];
    } else if (count > 0) {
        q = *(GLOBAL const quad *)floats;
    }
    return q;
}

FUNCTION quad widened(const tiling t, const numbers x, const quad bits) {
    quad q;
    UNROLLED
    for (int j = 0; j < VF_QUAD; j++)
        q.at[j] = !x.is_bf16     ? bits.at[j]
                  : t.is_aligned ? half_of(bits.at[j / 2], j % 2)
                                 : half_of(bits.at[j], 0);
    return q;
}

FUNCTION quad load_quad(const tiling t, const numbers x, int at, int count) {
    return widened(t, x, fetch_quad(t, x, at, count));
}

FUNCTION void store_quad(const tiling t, const numbers x, int at, int count, const quad q) {
    if (!t.is_aligned) {
        UNROLLED
        for (int j = 0; j < VF_QUAD; j++)
            if (j < count)
                store_number((GLOBAL float *)x.bytes, at + j, x.is_bf16, q.at[j]);
    } else if (count > 0 && x.is_bf16) {
        const word_pair words = {{bf16_word(q.at[0], q.at[1]), bf16_word(q.at[2], q.at[3])}};
        *(GLOBAL word_pair *)((GLOBAL unsigned short *)x.bytes + at) = words;
    } else if (count > 0) {
        *(GLOBAL quad *)((GLOBAL float *)x.bytes + at) = q;
    }
}

// From global to local memory. Neighbouring threads fetch neighbouring channels, so there are two
// ways: the sum runs across the channels, or down the rows. Either way, a thread has the same terms
// of the stage in all its quads, and takes them at several places along the tile's side.

typedef struct {
    numbers x;
    int side;
    bool runs_down;
    float slope; // of a leaky ReLU, which comes before the rounding
} factor;

typedef struct {
    quad quads[MAX_QUADS];
} fetched;

// Down the rows, a word of bf16 is put together from two quads.
FUNCTION int quads_at_place(const tiling t, const factor f) {
    return f.runs_down ? numbers_in_word(t) : 1;
}

FUNCTION int threads_in_row(const tiling t, const factor f) {
    return f.runs_down ? VF_GROUP_THREADS / t.depth : terms_in_stage(t) / VF_QUAD;
}

FUNCTION int place_step(const tiling t, const factor f) {
    return f.runs_down ? threads_in_row(t, f) * VF_QUAD : VF_GROUP_THREADS / threads_in_row(t, f);
}

// Across the channels, a quad is stored down a column of local memory. A warp's stores all fall in
// different banks if it takes only eight words of each place.
FUNCTION int lanes_in_row(const tiling t) {
    return 8 * numbers_in_word(t) / VF_QUAD;
}

FUNCTION int term_of_quad(const tiling t, const factor f, int i) {
    const int quads = quads_at_place(t, f), lanes = lanes_in_row(t);
    return f.runs_down ? THREAD / threads_in_row(t, f) * quads + i % quads
                       : (THREAD / lanes / place_step(t, f) * lanes + THREAD % lanes) * VF_QUAD;
}

FUNCTION int place_of_quad(const tiling t, const factor f, int i) {
    const int first = f.runs_down ? THREAD % threads_in_row(t, f) * VF_QUAD
                                  : THREAD / lanes_in_row(t) % place_step(t, f);
    return first + i / quads_at_place(t, f) * place_step(t, f);
}

FUNCTION bool has_quad(const tiling t, const factor f, int i) {
    return i / quads_at_place(t, f) * place_step(t, f) < f.side &&
           (place_step(t, f) <= f.side || place_of_quad(t, f, 0) < f.side);
}

#define FOR_QUADS(i, t, f)              \
    UNROLLED                            \
    for (int i = 0; i < MAX_QUADS; i++) \
        if (has_quad(t, f, i))

// `second` matters only in bf16.
FUNCTION float word_of(const tiling t, float first, float second) {
#if HAS_TENSOR_CORES
    if (t.precision == TF32)
        return tf32_word(first);
#endif
    return t.precision == BF16 ? bf16_word(first, second) : first;
}

FUNCTION quad activated(const tiling t, const factor f, const quad bits) {
    quad q = widened(t, f.x, bits);
    UNROLLED
    for (int j = 0; j < VF_QUAD; j++)
        q.at[j] = leaky(q.at[j], f.slope);
    return q;
}

FUNCTION void stage_factor(const tiling t, const factor f, LOCAL float *words, const fetched own) {
    const int in_word = numbers_in_word(t), quads = quads_at_place(t, f);
    FOR_QUADS (i, t, f) {
        if (i % quads != 0)
            continue;
        LOCAL float *first =
            words + term_of_quad(t, f, i) / in_word * PITCH(f.side) + place_of_quad(t, f, i);
        const quad q = activated(t, f, own.quads[i]),
                   below = activated(t, f, own.quads[i + quads - 1]);
        quad row;
        UNROLLED
        for (int j = 0; j < VF_QUAD; j++) {
            row.at[j] = word_of(t, q.at[j], below.at[j]);
            if (!f.runs_down && j % in_word == 0)
                first[j / in_word * PITCH(f.side)] = word_of(t, q.at[j], q.at[j + in_word - 1]);
        }
        if (f.runs_down)
            *(LOCAL quad *)first = row;
    }
}

FUNCTION LOCAL float *right_of(const tiling t, LOCAL float *stage) {
    return stage + t.depth * PITCH(t.rows);
}

// The buffers take turns. A thread can fill one only after the barrier of the stage between, by
// which time all have multiplied what it held. `turn` is 0 at first, and lasts from product to
// product.
FUNCTION LOCAL float *next_buffer(const tiling t, LOCAL float *stages, int *turn) {
    if (BUFFERS == 1)
        BARRIER();
    *turn = (BUFFERS - 1) * STAGE_FLOATS(t.rows, t.columns, t.depth) - *turn;
    return stages + *turn;
}

FUNCTION LOCAL float *stage_factors(const tiling t, LOCAL float *stages, int *turn,
                                    const factor left, const fetched of_left, const factor right,
                                    const fetched of_right) {
    LOCAL float *stage = next_buffer(t, stages, turn);
    stage_factor(t, left, stage, of_left);
    stage_factor(t, right, right_of(t, stage), of_right);
    BARRIER();
    return stage;
}

// From local memory to the sums.

typedef float tile_sums[MAX_OWN_ROWS][OWN_COLUMNS];

// Clang unrolls a function's loops before it knows the tiling, so each needs a constant bound.
#define FOR_OWN_ROWS(i, t) \
    UNROLLED               \
    for (int i = 0; i < MAX_OWN_ROWS && i < own_rows(t); i++)
#define FOR_OWN_COLUMNS(j) \
    UNROLLED               \
    for (int j = 0; j < OWN_COLUMNS; j++)

FUNCTION quad quad_at(LOCAL const float *words, int side, int word, int place) {
    return *(LOCAL const quad *)(words + word * PITCH(side) + place);
}

// One word of the sum, with a thread's own arithmetic.
FUNCTION void multiply_word(const tiling t, tile_sums sums, LOCAL const float *left,
                            LOCAL const float *right, int word) {
    quad rows[MAX_OWN_ROWS / VF_QUAD], columns[OWN_COLUMNS / VF_QUAD];
    FOR_OWN_ROWS (i, t)
        if (i % VF_QUAD == 0)
            rows[i / VF_QUAD] = quad_at(left, t.rows, word, own_row(t, i));
    FOR_OWN_COLUMNS (j)
        if (j % VF_QUAD == 0)
            columns[j / VF_QUAD] = quad_at(right, t.columns, word, own_column(t) + j);
    FOR_OWN_ROWS (i, t)
        FOR_OWN_COLUMNS (j) {
            const float x = rows[i / VF_QUAD].at[i % VF_QUAD],
                        y = columns[j / VF_QUAD].at[j % VF_QUAD];
            if (t.precision == BF16)
                sums[i][j] =
                    sums[i][j] + half_of(x, 0) * half_of(y, 0) + half_of(x, 1) * half_of(y, 1);
            else
                sums[i][j] += x * y;
        }
}

#if HAS_TENSOR_CORES
#define MMA_WORDS 8

// Eight words of the sum. The instruction's rows g and g + 8 are a lane's rows i and i + 1, its
// column c is the warp's column 4c + j, and its words t and t + 4 are 2t and 2t + 1. So every
// fragment is part of a quad, and the quads of eight lanes lie in different banks.
FUNCTION void multiply_on_tensor_cores(const tiling t, tile_sums sums, LOCAL const float *left,
                                       LOCAL const float *right, int first_word) {
    const int word = first_word + THREAD % 4 * 2,
              column = warp_column(t) + THREAD % WARP / 4 * VF_QUAD;
    const quad even_columns = quad_at(right, t.columns, word, column),
               odd_columns = quad_at(right, t.columns, word + 1, column);
    UNROLLED
    for (int i = 0; i < own_rows(t); i += 2) {
        const int row = own_row(t, i / VF_QUAD * VF_QUAD), within = i % VF_QUAD;
        const quad even = quad_at(left, t.rows, word, row),
                   odd = quad_at(left, t.rows, word + 1, row);
        const float a[] = {even.at[within], even.at[within + 1], odd.at[within],
                           odd.at[within + 1]};
        UNROLLED
        for (int j = 0; j < VF_QUAD; j++) {
            const float b[] = {even_columns.at[j], odd_columns.at[j]};
            float c[] = {sums[i][j], sums[i][VF_QUAD + j], sums[i + 1][j],
                         sums[i + 1][VF_QUAD + j]};
            if (t.precision == BF16)
                mma_bf16(c, a, b);
            else
                mma_tf32(c, a, b);
            sums[i][j] = c[0];
            sums[i][VF_QUAD + j] = c[1];
            sums[i + 1][j] = c[2];
            sums[i + 1][VF_QUAD + j] = c[3];
        }
    }
}
#endif

FUNCTION void multiply_stage(const tiling t, tile_sums sums, LOCAL float *stage) {
    const int words = t.depth / slices_of(t), first = own_slice(t) * words;
#if HAS_TENSOR_CORES
    if (t.precision != FLOAT32) {
        UNROLLED
        for (int word = 0; word < words; word += MMA_WORDS)
            multiply_on_tensor_cores(t, sums, stage, right_of(t, stage), first + word);
        return;
    }
#endif
    UNROLLED
    for (int word = 0; word < words; word++)
        multiply_word(t, sums, stage, right_of(t, stage), first + word);
}

// Where warps took slices, warp i gets the whole sums of each lane's row i.
FUNCTION void add_slices(const tiling t, tile_sums sums, LOCAL float *stages) {
    if (slices_of(t) == 1)
        return;
    UNROLLED
    for (int i = 0; i < VF_QUAD; i++) {
        BARRIER();
        FOR_OWN_COLUMNS (j)
            stages[j * VF_GROUP_THREADS + THREAD] = sums[i][j];
        BARRIER();
        for (int slice = 0; own_slice(t) == i && slice < WARPS; slice++)
            FOR_OWN_COLUMNS (j)
                sums[i][j] = (slice ? sums[i][j] : 0) +
                             stages[j * VF_GROUP_THREADS + slice * WARP + THREAD % WARP];
    }
}

FUNCTION bool holds_row(const tiling t, int i) {
    return slices_of(t) == 1 || own_slice(t) == i;
}

// Plain matrices, each from the corner where the tile's part of it begins.

typedef struct {
    numbers x;
    int stride, rows, channels;
} matrix;

FUNCTION matrix matrix_from(const matrix m, int row, int channel) {
    matrix rest = {numbers_from(m.x, (vf_index)row * m.stride + channel), m.stride, m.rows - row,
                   m.channels - channel};
    return rest;
}

FUNCTION factor factor_of(const matrix m, int side, bool runs_down) {
    factor f = {m.x, side, runs_down, 1};
    return f;
}

FUNCTION fetched fetch_matrix(const tiling t, const factor f, const matrix m, int first_term) {
    fetched own;
    FOR_QUADS (i, t, f) {
        const int term = first_term + term_of_quad(t, f, i), place = place_of_quad(t, f, i);
        const int row = f.runs_down ? term : place, channel = f.runs_down ? place : term;
        own.quads[i] =
            fetch_quad(t, f.x, row * m.stride + channel, row < m.rows ? m.channels - channel : 0);
    }
    return own;
}

FUNCTION void multiply_matrices(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                                const matrix x, bool x_runs_down, const matrix y,
                                bool y_runs_down) {
    const factor left = factor_of(x, t.rows, x_runs_down),
                 right = factor_of(y, t.columns, y_runs_down);
    fetched of_left = fetch_matrix(t, left, x, 0), of_right = fetch_matrix(t, right, y, 0);
    int first = 0;
    do {
        LOCAL float *stage = stage_factors(t, stages, turn, left, of_left, right, of_right);
        first += terms_in_stage(t);
        of_left = fetch_matrix(t, left, x, first);
        of_right = fetch_matrix(t, right, y, first);
        multiply_stage(t, sums, stage);
    } while (first < (x_runs_down ? x.rows : x.channels));
}

// Writes the sums to a matrix, with those of `addend`, which may have no rows.
FUNCTION void store_sums(const tiling t, tile_sums sums, const matrix y, const matrix addend) {
    FOR_OWN_ROWS (i, t) {
        UNROLLED
        for (int j = 0; j < OWN_COLUMNS; j += VF_QUAD) {
            const int row = own_row(t, i), column = own_column(t) + j, at = row * y.stride + column;
            const int count = row < y.rows ? y.channels - column : 0;
            quad q = load_quad(t, addend.x, at, row < addend.rows ? count : 0);
            UNROLLED
            for (int k = 0; k < VF_QUAD; k++)
                q.at[k] += sums[i][j + k];
            store_quad(t, y.x, at, count, q);
        }
    }
}
