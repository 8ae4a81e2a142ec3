// Matrix products on the tiles of tile.cl.
//
// A group of threads walks its tile's sum in stages. While it multiplies one stage's factors from
// local memory, those of the next are on their way from global memory to its registers. They are
// rounded between the two, so no rounded copy of a tensor is ever made.

// OpenCL promises only 32 KiB of local memory, which holds one stage of every tile.
#ifdef __OPENCL_VERSION__
#define BUFFERS 1
#define MAX_AHEAD 1
#else
#define BUFFERS 2
#define MAX_AHEAD 2
#endif

#define TILED_KERNEL(name, tile) ENTRY_FOR(VF_##tile##_GROUPS) void vf_##name##_kernel(PARAMETERS)

// Tensor cores are done with a stage before the next has come. A group that has the registers of a
// whole multiprocessor therefore fetches further ahead.
FUNCTION tiling tiling_of(int rows, int columns, int depth, int groups, int precision) {
    tiling t = {THREAD, rows, columns, depth, 1, precision};
    t.ahead = groups == 1 && on_tensor_cores(t) ? MAX_AHEAD : 1;
    return t;
}

// Begins such a kernel, with its tiling `t` and the local memory for its `stages`.
#define TILED(tile, precision)                                                                    \
    LOCAL_ARRAY float                                                                             \
        stages[BUFFERS * STAGE_FLOATS(VF_##tile##_ROWS, VF_##tile##_COLUMNS, VF_##tile##_DEPTH)]; \
    const tiling t = tiling_of(VF_##tile##_ROWS, VF_##tile##_COLUMNS, VF_##tile##_DEPTH,          \
                               VF_##tile##_GROUPS, precision)

// From global to local memory. Neighbouring threads fetch neighbouring channels. A thread has the
// same terms of the stage in all its quads, and takes them at several places along the tile's side.

#define MAX_QUADS 8 // of one factor

typedef struct {
    quad quads[MAX_QUADS];
} fetched;

typedef struct {
    fetched left, right;
} fetched_stage;

FUNCTION int threads_in_row(const tiling t, const factor f) {
    return f.runs_down ? VF_GROUP_THREADS / terms_in_stage(t) : terms_in_stage(t) / VF_QUAD;
}

FUNCTION int place_step(const tiling t, const factor f) {
    return f.runs_down ? threads_in_row(t, f) * VF_QUAD : VF_GROUP_THREADS / threads_in_row(t, f);
}

// Where a quad is stored down a column of local memory, a warp's stores all fall in different banks
// if it takes only two quads of each place.
FUNCTION int lanes_in_row(const tiling t, const factor f) {
    return on_tensor_cores(t) ? threads_in_row(t, f) : 2;
}

FUNCTION int own_term(const tiling t, const factor f) {
    const int lanes = lanes_in_row(t, f);
    return f.runs_down ? t.thread / threads_in_row(t, f)
                       : (t.thread / lanes / place_step(t, f) * lanes + t.thread % lanes) * VF_QUAD;
}

FUNCTION int place_of_quad(const tiling t, const factor f, int i) {
    const int first = f.runs_down ? t.thread % threads_in_row(t, f) * VF_QUAD
                                  : t.thread / lanes_in_row(t, f) % place_step(t, f);
    return first + i * place_step(t, f);
}

FUNCTION bool has_quad(const tiling t, const factor f, int i) {
    return i * place_step(t, f) < f.side &&
           (place_step(t, f) <= f.side || place_of_quad(t, f, 0) < f.side);
}

#define FOR_QUADS(i, t, f)              \
    UNROLLED                            \
    for (int i = 0; i < MAX_QUADS; i++) \
        if (has_quad(t, f, i))

// The arguments of fetch_quad for each of a thread's quads.
typedef struct {
    int at[MAX_QUADS], count[MAX_QUADS];
} sought;

FUNCTION fetched fetch_factor(const tiling t, const factor f, const sought s) {
    fetched own;
    if (may_be_bf16(f.x)) {
        FOR_QUADS (i, t, f)
            own.quads[i] = fetch_quad(known_as(f.x, true), s.at[i], s.count[i]);
    } else {
        FOR_QUADS (i, t, f)
            own.quads[i] = fetch_quad(known_as(f.x, false), s.at[i], s.count[i]);
    }
    return own;
}

FUNCTION void stage_factor(const tiling t, const factor f, LOCAL float *words, fetched own) {
    if (may_be_bf16(f.x))
        FOR_QUADS (i, t, f)
            own.quads[i] = widened(known_as(f.x, true), own.quads[i]);
    if (!SPARES_WORK || f.slope != 1)
        FOR_QUADS (i, t, f)
            own.quads[i] = leaky_quad(own.quads[i], f.slope);
    FOR_QUADS (i, t, f) {
        const position p = {place_of_quad(t, f, 0), own_term(t, f), i * place_step(t, f), 0};
        stage_quad(t, f, words, p, own.quads[i]);
    }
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

#define FOR_AHEAD(n, t) \
    UNROLLED            \
    for (int n = 0; n < MAX_AHEAD && n < t.ahead; n++)

// Adds so many terms to the sums. Each evaluation of FETCH_NEXT gives a further fetched_stage,
// which is zeros past the end.
#define MULTIPLY(t, sums, stages, turn, left_factor, right_factor, terms, FETCH_NEXT) \
    {                                                                                 \
        int terms_left = terms;                                                       \
        fetched_stage ahead[MAX_AHEAD];                                               \
        FOR_AHEAD (n, t)                                                              \
            ahead[n] = FETCH_NEXT;                                                    \
        do {                                                                          \
            FOR_AHEAD (n, t) {                                                        \
                if (n > 0 && terms_left <= 0)                                         \
                    break;                                                            \
                LOCAL float *stage = next_buffer(t, stages, turn);                    \
                stage_factor(t, left_factor, stage, ahead[n].left);                   \
                stage_factor(t, right_factor, right_of(t, stage), ahead[n].right);    \
                ahead[n] = FETCH_NEXT;                                                \
                BARRIER();                                                            \
                multiply_stage(t, sums, stage, left_factor, right_factor);            \
                terms_left -= terms_in_stage(t);                                      \
            }                                                                         \
        } while (terms_left > 0);                                                     \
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
    sought s;
    FOR_QUADS (i, t, f) {
        const int term = first_term + own_term(t, f), place = place_of_quad(t, f, i);
        const int row = f.runs_down ? term : place, channel = f.runs_down ? place : term;
        s.at[i] = row * m.stride + channel;
        s.count[i] = row < m.rows ? m.channels - channel : 0;
    }
    return fetch_factor(t, f, s);
}

FUNCTION fetched_stage fetch_matrices(const tiling t, const factor left, const matrix x,
                                      const factor right, const matrix y, int *term) {
    fetched_stage next = {fetch_matrix(t, left, x, *term), fetch_matrix(t, right, y, *term)};
    *term += terms_in_stage(t);
    return next;
}

FUNCTION void multiply_matrices(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                                const matrix x, bool x_runs_down, const matrix y,
                                bool y_runs_down) {
    const factor left = factor_of(x, t.rows, x_runs_down),
                 right = factor_of(y, t.columns, y_runs_down);
    int term = 0;
    MULTIPLY(t, sums, stages, turn, left, right, x_runs_down ? x.rows : x.channels,
             fetch_matrices(t, left, x, right, y, &term));
}

// Where a thread's quads lie in a matrix: those from its row i on, in its column j.
FUNCTION places places_in(const tiling t, const matrix m, int i, int j) {
    places p;
    FOR_LOADS (n) {
        const int row = own_row(t, i + n), column = own_column(t, j);
        p.at[n] = row * m.stride + column;
        p.count[n] = row < m.rows ? m.channels - column : 0;
    }
    return p;
}

// Writes collected sums to a float32 matrix, with those of `addend`, which may have no rows.
FUNCTION void store_sums(const tiling t, tile_sums sums, const matrix y, const matrix addend) {
    FOR_OWN_ROWS_BY (VF_LOADS_AHEAD, i, t)
        FOR_OWN_COLUMNS_BY (VF_QUAD, j) {
            quads q = fetch_quads(addend.x, places_in(t, addend, i, j));
            FOR_LOADS (n)
                FOR_QUAD (k)
                    q.at[n].at[k] += sums[i + n][j + k];
            store_quads(y.x, places_in(t, y, i, j), q);
        }
}
