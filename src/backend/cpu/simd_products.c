// Matrix products of operands as they lie, for sizes that change from call to call and for weights
// that meet too few rows to repay packing. A patch of the result stays in registers.
#include "backend/cpu/simd_isa.h"

#include "base/numbers.h"

// With the operands of one step, a patch of TALL by WIDE vectors fills the registers.
enum { WIDE = LANES == 16 ? 4 : 2 };
enum { TALL = 6, SLICE_DEPTH = 32, FEW_ROWS = 4 };

typedef float quartet __attribute__((vector_size(4 * sizeof(float))));

#define ROLLED _Pragma("GCC unroll 1")

INLINED vector load(const float *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINED void store(float *to, vector v) {
    memcpy(to, &v, sizeof v);
}

INLINED float total_of(vector v) {
    quartet parts[LANES / 4];
    memcpy(parts, &v, sizeof v);
    UNROLLED
    for (int i = 1; i < LANES / 4; i++)
        parts[0] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

// The top patches ask for what b holds next, so that a weight arrives from memory while the others
// compute.
INLINED void prefetch(const float *b, int64_t ahead) {
    if (ahead)
        __builtin_prefetch(b + ahead, 0, 2);
}

// Of the first slice of the depth. The first `done` columns of the patch are left alone.
INLINED void product_patch(const vf_matrices *p, int64_t row, int64_t column, int64_t done,
                           int64_t tall, int64_t wide) {
    const float *a = p->a + row * p->a_stride, *b = p->b + column;
    int64_t depth = vf_min(p->depth, SLICE_DEPTH);
    int64_t ahead = row == 0 && p->depth >= 2 * depth ? depth * p->b_stride : 0;
    vector sums[TALL][WIDE];
    UNROLLED
    for (int64_t i = 0; i < tall * wide; i++)
        sums[i / wide][i % wide] = (vector){0};
    for (int64_t k = 0; k < depth; k++, a += p->a_step, b += p->b_stride) {
        UNROLLED
        for (int64_t j = 0; j < wide; j++)
            prefetch(b + j * LANES, ahead);
        UNROLLED
        for (int64_t i = 0; i < tall; i++) {
            UNROLLED
            for (int64_t j = 0; j < wide; j++)
                sums[i][j] += a[i * p->a_stride] * load(b + j * LANES);
        }
    }
    UNROLLED
    for (int64_t i = 0; i < tall; i++) {
        UNROLLED
        for (int64_t j = 0; j < wide; j++) {
            float *c = p->c + (row + i) * p->c_stride + column + j * LANES;
            vector sum = load(c) + sums[i][j];
            memcpy(c + done, (float *)&sum + done, (size_t)(LANES - done) * sizeof *c);
        }
    }
}

INLINED void product_columns(const vf_matrices *p, int64_t column, int64_t done, int64_t wide) {
    int64_t row = 0;
    for (; row + TALL <= p->rows; row += TALL)
        product_patch(p, row, column, done, TALL, wide);
    for (; row + 2 <= p->rows; row += 2)
        product_patch(p, row, column, done, 2, wide);
    if (row < p->rows)
        product_patch(p, row, column, done, 1, wide);
}

static void product_slice(const vf_matrices *p) {
    const int64_t patch_columns = (int64_t)WIDE * LANES;
    int64_t column = 0;
    for (; column + patch_columns <= p->columns; column += patch_columns)
        product_columns(p, column, 0, WIDE);
    for (; column + LANES <= p->columns; column += LANES)
        product_columns(p, column, 0, 1);
    if (column < p->columns) // the last vector overlaps the one before
        product_columns(p, p->columns - LANES, column + LANES - p->columns, 1);
}

static void narrow_product(const vf_matrices *p) {
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t column = 0; column < p->columns; column++) {
            float sum = 0;
            for (int64_t k = 0; k < p->depth; k++)
                sum += p->a[row * p->a_stride + k * p->a_step] * p->b[k * p->b_stride + column];
            p->c[row * p->c_stride + column] += sum;
        }
}

// Where b and c are panels, a is the large operand. It is read once and in order, TALL of its runs
// side by side, and each line that is used asks for one a little further on. Memory and arithmetic
// then keep pace with each other.
enum { PANEL = VF_PANEL_COLUMNS, LINE = 16, AHEAD = 128, DEEP = 16, SPAN = LANES == PANEL ? 1 : 2 };

INLINED void prefetch_runs(const float *a, int64_t runs, int64_t stride, int64_t length,
                           int64_t at) {
    at += AHEAD;
    a += at < length ? at : at - length + TALL * stride;
    UNROLLED
    for (int64_t i = 0; i < runs; i++)
        __builtin_prefetch(a + i * stride);
}

// Each run of a is a row. If one vector spans the panel, two steps go at once, to have as many sums
// under way.
INLINED void panel_by_rows(const float *a, int64_t runs, int64_t stride, int64_t length,
                           const float *b, float *c) {
    enum { STEPS = 2 / SPAN };
    vector sums[TALL][2];
    UNROLLED
    for (int64_t i = 0; i < 2 * runs; i++)
        sums[i / 2][i % 2] = (vector){0};
    int64_t k = 0;
    while (k + STEPS <= length) {
        prefetch_runs(a, runs, stride, length, k);
        ROLLED
        for (int64_t end = vf_min(k + LINE, length); k + STEPS <= end; k += STEPS) {
            UNROLLED
            for (int64_t i = 0; i < 2 * runs; i++)
                sums[i / 2][i % 2] +=
                    a[i / 2 * stride + k + i % STEPS] * load(b + k * PANEL + i % 2 * LANES);
        }
    }
    UNROLLED
    for (int64_t i = 0; i < 2 * runs; i++) {
        if (k < length && i % 2 == 0)
            sums[i / 2][0] += a[i / 2 * stride + k] * load(b + k * PANEL);
        float *to = c + i / 2 * PANEL + i % SPAN * LANES;
        store(to, load(to) + sums[i / 2][i % 2]);
    }
}

// Each run of a is a step of the depth, whose row of b stays in registers.
INLINED void panel_by_steps(const float *a, int64_t runs, int64_t stride, int64_t length,
                            const float *b, float *c) {
    vector factors[TALL][SPAN];
    UNROLLED
    for (int64_t i = 0; i < SPAN * runs; i++)
        factors[i / SPAN][i % SPAN] = load(b + i / SPAN * PANEL + i % SPAN * LANES);
    for (int64_t row = 0; row < length;) {
        prefetch_runs(a, runs, stride, length, row);
        ROLLED
        for (int64_t end = vf_min(row + LINE, length); row < end; row++) {
            vector sums[SPAN];
            UNROLLED
            for (int64_t j = 0; j < SPAN; j++)
                sums[j] = load(c + row * PANEL + j * LANES);
            UNROLLED
            for (int64_t i = 0; i < SPAN * runs; i++)
                sums[i % SPAN] += a[i / SPAN * stride + row] * factors[i / SPAN][i % SPAN];
            UNROLLED
            for (int64_t j = 0; j < SPAN; j++)
                store(c + row * PANEL + j * LANES, sums[j]);
        }
    }
}

// The same where one vector spans the panel. There are then registers for the sums of a whole line
// of a, which spares most loads and every wait for an earlier sum.
static void panel_by_lines(const float *a, int64_t runs, int64_t stride, int64_t length,
                           const float *b, float *c) {
    for (int64_t row = 0; row < length; row += LINE) {
        int64_t ahead = row + AHEAD < length ? AHEAD : AHEAD - length + runs * stride;
        const float *line = a + row;
        vector sums[LINE];
        UNROLLED
        for (int64_t i = 0; i < LINE; i++)
            sums[i] = load(c + (row + i) * PANEL);
        ROLLED
        for (int64_t k = 0; k < runs; k++, line += stride) {
            vector factor = load(b + k * PANEL);
            prefetch(line, ahead);
            UNROLLED
            for (int64_t i = 0; i < LINE; i++)
                sums[i] += line[i] * factor;
        }
        UNROLLED
        for (int64_t i = 0; i < LINE; i++)
            store(c + (row + i) * PANEL, sums[i]);
    }
}

INLINED void panel_runs(const vf_matrices *p, int64_t run, int64_t runs) {
    for (int64_t column = 0; column < PANEL; column += (int64_t)SPAN * LANES)
        if (p->a_step == 1)
            panel_by_rows(p->a + run * p->a_stride, runs, p->a_stride, p->depth, p->b + column,
                          p->c + run * PANEL + column);
        else
            panel_by_steps(p->a + run * p->a_step, runs, p->a_step, p->rows,
                           p->b + run * PANEL + column, p->c + column);
}

static void panel_product(const vf_matrices *p) {
    int64_t runs = p->a_step == 1 ? p->rows : p->depth, run = 0;
    if (SPAN == 1 && p->a_step != 1 && p->rows % LINE == 0)
        for (; run + DEEP <= runs; run += DEEP)
            panel_by_lines(p->a + run * p->a_step, DEEP, p->a_step, p->rows, p->b + run * PANEL,
                           p->c);
    for (; run + TALL <= runs; run += TALL)
        panel_runs(p, run, TALL);
    for (; run < runs; run++)
        panel_runs(p, run, 1);
}

// c += the sum of some rows of b, each times its number of a. All are read from end to end.
INLINED void add_rows(const vf_matrices *p, int64_t row, int64_t k, int64_t count, bool is_bf16) {
    const void *b = p->b;
    float *c = p->c + row * p->c_stride, factors[TALL];
    int64_t stride = p->b_stride;
    UNROLLED
    for (int64_t i = 0; i < count; i++)
        factors[i] = p->a[row * p->a_stride + (k + i) * p->a_step];
    VECTORISED
    for (int64_t column = 0; column < p->columns; column++) {
        float sum = c[column];
        UNROLLED
        for (int64_t i = 0; i < count; i++)
            sum += factors[i] * number_at(b, (k + i) * stride + column, is_bf16);
        c[column] = sum;
    }
}

// With so few rows or steps, memory sets the pace.
INLINED void streaming_product(const vf_matrices *p, bool is_bf16) {
    int64_t k = 0;
    for (; k + TALL <= p->depth; k += TALL)
        for (int64_t row = 0; row < p->rows; row++)
            add_rows(p, row, k, TALL, is_bf16);
    for (; k < p->depth; k++)
        for (int64_t row = 0; row < p->rows; row++)
            add_rows(p, row, k, 1, is_bf16);
}

// A few rows of b at a time, so that each is read from end to end.
static void sliced_product(vf_matrices p) {
    product_slice(&p);
    while (p.depth > SLICE_DEPTH) {
        p.a += SLICE_DEPTH * p.a_step;
        p.b += SLICE_DEPTH * p.b_stride;
        p.depth -= SLICE_DEPTH;
        product_slice(&p);
    }
}

void OWN(add_product)(vf_matrices p) {
    if (p.columns < LANES)
        narrow_product(&p);
    else if (vf_has_panels(&p))
        panel_product(&p);
    else if (p.rows <= FEW_ROWS || p.depth == 1)
        streaming_product(&p, false);
    else
        sliced_product(p);
}

void OWN(add_bf16_product)(vf_matrices p) {
    streaming_product(&p, true);
}

INLINED void dots_patch(const vf_matrices *p, int64_t row, int64_t column, int64_t rows,
                        int64_t columns) {
    const float *a = p->a + row * p->a_stride, *b = p->b + column * p->b_stride;
    int64_t whole = p->depth / LANES * LANES;
    bool has_more = column + 2 * columns <= p->columns && p->b_stride >= p->depth;
    int64_t ahead = row == 0 && has_more ? columns * p->b_stride : 0;
    vector sums[WIDE][TALL];
    UNROLLED
    for (int64_t i = 0; i < rows * columns; i++)
        sums[i / columns][i % columns] = (vector){0};
    for (int64_t k = 0; k < whole; k += LANES) {
        UNROLLED
        for (int64_t j = 0; j < columns; j++) {
            prefetch(b + j * p->b_stride + k, ahead);
            UNROLLED
            for (int64_t i = 0; i < rows; i++)
                sums[i][j] += load(a + i * p->a_stride + k) * load(b + j * p->b_stride + k);
        }
    }
    float *c = p->c + row * p->c_stride + column;
    UNROLLED
    for (int64_t i = 0; i < rows; i++) {
        UNROLLED
        for (int64_t j = 0; j < columns; j++)
            c[i * p->c_stride + j] += total_of(sums[i][j]);
    }
    for (int64_t k = whole; k < p->depth; k++)
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                c[i * p->c_stride + j] += a[i * p->a_stride + k] * b[j * p->b_stride + k];
}

INLINED void dots_columns(const vf_matrices *p, int64_t column, int64_t columns) {
    int64_t row = 0;
    for (; row + WIDE <= p->rows; row += WIDE)
        dots_patch(p, row, column, WIDE, columns);
    for (; row < p->rows; row++)
        dots_patch(p, row, column, 1, columns);
}

void OWN(add_dots)(vf_matrices p) {
    if (p.c_stride == 1) // a column lies as a row does, whose patches are fuller
        p = (vf_matrices){p.b, p.a, p.c, 1, p.rows, p.depth, p.b_stride, 1, p.a_stride, p.rows};
    int64_t column = 0;
    for (; column + TALL <= p.columns; column += TALL)
        dots_columns(&p, column, TALL);
    for (; column < p.columns; column++)
        dots_columns(&p, column, 1);
}
