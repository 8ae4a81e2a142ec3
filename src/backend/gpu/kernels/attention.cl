// Attention in tiles, after FlashAttention (Dao et al., 2022): scores are computed again wherever
// they are needed, and only a record for each query is kept. In every kernel, groups are pieces of
// a clip, by clips, by jobs and heads. With dy as input 3, they give the gradients.
//
// A pair of positions has a score, and a slope: dy_i . v_j. The relative tables add to both only
// near the diagonal. Those terms go in through the records' bands, and the weights that the tables
// are due come out through them, so that the tiles are plain matrix products.
//
// Loops that hold a barrier run at least once. PoCL copies all the code after a barrier that may be
// skipped, and would take five times as long to compile this.

// The thirds of input 0.
enum { QUERIES, KEYS, VALUES };
// A record's totals: the largest score, the softmax's factor, and the mean slope under the softmax.
enum { MAXIMUM, FACTOR, MEAN_SLOPE };
// Its bands: two that the tables add, then the weights with which the pairs take each table.
enum { SCORE_BAND, SLOPE_BAND, KEY_BAND, VALUE_BAND };

// One head of one clip.
typedef struct {
    int index, job, length, depth, entries;
    bool is_backward;
    int width, record_floats; // between rows: of y, of the records
    int third_step;
    vf_index y_at, qkv_at; // where it starts in tensors of those shapes
    unsigned mask_offset, mask_twist;
    numbers qkv, dy;
    GLOBAL float *records;
    GLOBAL const float *bias; // its column of that table
} head;

FUNCTION head head_of(const vf_arguments *a, const numbers qkv, const numbers dy,
                      GLOBAL const float *bias, GLOBAL float *workspace) {
    const vf_attention_arguments s = a->attention;
    const int record = VF_RECORD_TOTALS + VF_RECORD_BANDS * s.entries;
    const vf_index first = listed(a->clips.wide, GROUP_Y);
    head h;
    h.index = GROUP_Z % s.heads;
    h.job = GROUP_Z / s.heads;
    h.length = rows_of(a->clips.wide, GROUP_Y);
    h.depth = s.depth;
    h.entries = s.entries;
    h.is_backward = a->present >> 3 & 1;
    h.width = s.heads * s.depth;
    h.record_floats = s.heads * record;
    h.y_at = first * h.width + h.index * s.depth;
    h.qkv_at = first * 3 * h.width + h.index * s.head_step;
    h.third_step = s.third_step;
    h.mask_offset = (unsigned)listed(a->clips.mask_offsets, GROUP_Y);
    h.mask_twist = (unsigned)listed(a->clips.mask_twists, GROUP_Y);
    h.qkv = numbers_from(qkv, h.qkv_at);
    h.dy = numbers_from(dy, h.y_at);
    h.records = workspace + first * h.record_floats + h.index * record;
    h.bias = bias + h.index % max(s.bias_heads, 1);
    return h;
}

#define HEAD(takes_bf16, is_aligned)                                                           \
    head_of(&a, NUMBERS(0, takes_bf16, is_aligned), NUMBERS(3, takes_bf16, is_aligned), IN(4), \
            WORKSPACE)

FUNCTION GLOBAL float *record_of(const head h, int query) {
    return h.records + (vf_index)query * h.record_floats;
}

FUNCTION GLOBAL float *band_of(const head h, int query, int band) {
    return record_of(h, query) + VF_RECORD_TOTALS + band * h.entries;
}

FUNCTION matrix third_of(const head h, int third) {
    matrix m = {numbers_from(h.qkv, third * h.third_step), 3 * h.width, h.length, h.depth};
    return m;
}

// It has no channels in the forward pass.
FUNCTION matrix dy_of(const head h) {
    matrix m = {h.dy, h.width, h.length, h.is_backward ? h.depth : 0};
    return m;
}

FUNCTION float element_of(const matrix m, int row, int channel) {
    return load_number((GLOBAL const float *)m.x.bytes, (vf_index)row * m.stride + channel,
                       m.x.is_bf16);
}

// In y, or in the job's third of dqkv.
FUNCTION vf_index output_at(const head h, int row) {
    return h.is_backward ? h.qkv_at + (vf_index)row * 3 * h.width + h.job * h.third_step
                         : h.y_at + (vf_index)row * h.width;
}

// A thread for each entry of each query.
KERNEL(attention_band) {
    CLIP_ELEMENT(i, a.clips.wide, a.attention.entries);
    const head h = HEAD(true, false);
    const int query = (int)(i / h.entries), entry = (int)(i % h.entries);
    float score = 0, slope = 0;
    for (int c = 0; c < h.depth; c++) {
        score += element_of(third_of(h, QUERIES), query, c) * IN(1)[entry * h.depth + c];
        slope += h.is_backward ? element_of(dy_of(h), query, c) * IN(2)[entry * h.depth + c] : 0;
    }
    band_of(h, query, SCORE_BAND)[entry] = score;
    band_of(h, query, SLOPE_BAND)[entry] = slope;
    band_of(h, query, KEY_BAND)[entry] = 0;
    band_of(h, query, VALUE_BAND)[entry] = 0;
}

// The tiled kernels own some rows, and meet the others a tile's columns at a time.
#define OWN_ROWS VF_ATTENTION_ROWS
#define MET_ROWS VF_ATTENTION_COLUMNS
#define TOP (GROUP_X * OWN_ROWS)

// A tile past the end of its clip gets an empty head, and passes through its barriers once. It does
// not return early, which PoCL 3.1 compiles wrongly.
FUNCTION head for_tile(head h) {
    if (TOP >= h.length)
        h.length = h.depth = 0;
    return h;
}

// What a thread works out from its number would not all fit in registers, so it starts anew.
FUNCTION tiling renewed(tiling t) {
    t.thread = afresh(THREAD) & (VF_GROUP_THREADS - 1);
    return t;
}

// The products of the group's own rows of one matrix and those from `first` on of another.
FUNCTION void multiply_rows(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                            bool is_needed, matrix own, matrix other, int first) {
#ifdef __OPENCL_VERSION__ // where barriers are not skipped
    own.channels = other.channels = is_needed ? own.channels : 0;
    is_needed = true;
#endif
    if (!is_needed)
        return;
    multiply_matrices(t, sums, stages, turn, matrix_from(own, TOP, 0), false,
                      matrix_from(other, first, 0), false);
    collect_sums(t, sums, stages);
}

// The positions that the group's own can meet.
FUNCTION int first_met(const vf_arguments *a, const head h) {
    return max(0, TOP - (h.job == QUERIES ? a->attention.reach : a->attention.ahead));
}

FUNCTION int end_of_met(const vf_arguments *a, const head h) {
    const int further = h.job == QUERIES ? a->attention.ahead : a->attention.reach;
    return min(h.length, TOP + OWN_ROWS + min(further, h.length));
}

// A thread's pairs with the positions from `first` on. Whatever only some heads or tiles need is a
// loop of its own, so that no loop has a branch in it.
#define FOR_PAIRS(i, j, t) \
    FOR_OWN_ROWS (i, t)    \
        FOR_OWN_COLUMNS (j)

typedef struct {
    int query, key;
    bool exists;
} pair;

FUNCTION pair pair_at(const tiling t, const vf_arguments *a, const head h, int first, int i,
                      int j) {
    const int own = TOP + own_row(t, i), other = first + own_column(t, j);
    const bool asks = h.job == QUERIES;
    const int before = asks ? a->attention.reach : a->attention.ahead,
              after = asks ? a->attention.ahead : a->attention.reach;
    const int end = own < h.length ? own + 1 + min(after, h.length - 1 - own) : 0;
    pair p = {asks ? own : other, asks ? other : own, other >= own - before && other < end};
    return p;
}

// Whether the job weighs by the scores' gradients, and not by the probabilities after dropout.
FUNCTION bool needs_slopes(const head h) {
    return h.is_backward && h.job != VALUES;
}

// Whether the relative tables reach from one of so many rows to the positions from `first` on.
FUNCTION bool is_near_diagonal(const head h, int first, int row, int rows) {
    return h.entries > 0 && first - h.entries < row + rows && first + MET_ROWS + h.entries > row;
}

// Of the relative tables, or -1.
FUNCTION int entry_of(const head h, const pair p) {
    const int entry = p.key - p.query + h.entries / 2;
    return p.exists && (unsigned)entry < (unsigned)h.entries ? entry : -1;
}

// A row at a time, or the addresses would not fit in registers.
FUNCTION void add_band(const tiling whole, const vf_arguments *a, const head h, int first, int band,
                       tile_sums values) {
    FOR_OWN_ROWS (i, whole) {
        const tiling t = renewed(whole);
        if (is_near_diagonal(h, first, TOP + own_row(t, i), 1))
            FOR_OWN_COLUMNS (j) {
                const pair p = pair_at(t, a, h, first, i, j);
                const int entry = entry_of(h, p);
                values[i][j] += entry >= 0 ? band_of(h, p.query, band)[entry] : 0;
            }
    }
}

// Completes the two products. A pair that does not meet gets the score of minus infinity.
FUNCTION void complete_pairs(const tiling t, const vf_arguments *a, const head h, int first,
                             tile_sums scores, tile_sums slopes) {
    if (is_near_diagonal(h, first, TOP, OWN_ROWS))
        add_band(t, a, h, first, SCORE_BAND, scores);
    if (is_near_diagonal(h, first, TOP, OWN_ROWS) && needs_slopes(h))
        add_band(t, a, h, first, SLOPE_BAND, slopes);
    FOR_PAIRS (i, j, t)
        scores[i][j] = pair_at(t, a, h, first, i, j).exists ? scores[i][j] * a->value : -INFINITY;
    const int rows = a->attention.bias_rows;
    if (rows)
        FOR_PAIRS (i, j, t) {
            const pair p = pair_at(t, a, h, first, i, j);
            const int row = min(max(p.key - p.query + rows / 2, 0), rows - 1);
            scores[i][j] += h.bias[row * a->attention.bias_heads];
        }
}

FUNCTION void drop_pairs(const tiling t, const vf_arguments *a, const head h, int first,
                         tile_sums values) {
    const unsigned length = h.length, own_step = h.job == QUERIES ? 1 : length,
                   other_step = h.job == QUERIES ? length : 1;
    if (a->mask_threshold)
        FOR_PAIRS (i, j, t) {
            const unsigned index = h.index * length * length + (TOP + own_row(t, i)) * own_step +
                                   (first + own_column(t, j)) * other_step;
            values[i][j] *= mask_hash(h.mask_offset, h.mask_twist, index) >= a->mask_threshold
                                ? a->mask_scale
                                : 0;
        }
}

// Over some pairs: the largest score, and the sums of exp(score - most) and of that times the
// slope.
typedef struct {
    float maximum, sum, slopes;
} totals;

FUNCTION totals merged(const totals x, const totals y) {
    const bool x_leads = x.maximum >= y.maximum;
    const float shrink = expf(-fabsf(x.maximum - y.maximum));
    const float of_x = x_leads ? 1 : shrink, of_y = x_leads ? shrink : 1;
    totals both = {x_leads ? x.maximum : y.maximum, of_x * x.sum + of_y * y.sum,
                   of_x * x.slopes + of_y * y.slopes};
    return both;
}

FUNCTION totals with_pairs(totals so_far, const float scores[OWN_COLUMNS],
                           const float slopes[OWN_COLUMNS]) {
    totals row = {so_far.maximum, 0, 0};
    FOR_OWN_COLUMNS (j)
        row.maximum = fmaxf(row.maximum, scores[j]);
    FOR_OWN_COLUMNS (j) {
        const float weight = expf(scores[j] - row.maximum);
        row.sum += weight;
        row.slopes += weight * slopes[j];
    }
    return merged(so_far, row);
}

#define THREADS_IN_ROW (MET_ROWS / OWN_COLUMNS)

// A group for each tile of queries. `value`: the scale of the scores. `parts` gets the totals of
// each thread's columns.
FUNCTION void total_rows(const tiling whole, const vf_arguments *a, head h, LOCAL float *stages,
                         LOCAL totals *parts) {
    const totals none = {-0x1p127f, 0, 0}; // finite, so that two of them merge
    totals own[MAX_OWN_ROWS];
    FOR_OWN_ROWS (i, whole)
        own[i] = none;

    h.job = QUERIES;
    int first = first_met(a, h), turn = 0;
    do {
        const tiling t = renewed(whole);
        tile_sums scores = {{0}}, slopes = {{0}};
        multiply_rows(t, scores, stages, &turn, true, third_of(h, QUERIES), third_of(h, KEYS),
                      first);
        multiply_rows(t, slopes, stages, &turn, h.is_backward, dy_of(h), third_of(h, VALUES),
                      first);
        complete_pairs(t, a, h, first, scores, slopes);
        if (h.is_backward)
            drop_pairs(t, a, h, first, slopes);
        FOR_OWN_ROWS (i, t)
            own[i] = with_pairs(own[i], scores[i], slopes[i]);
    } while ((first += MET_ROWS) < end_of_met(a, h));
    FOR_OWN_ROWS (i, whole)
        parts[own_row(whole, i) * THREADS_IN_ROW + warp_column(whole) / OWN_COLUMNS + THREAD % 4] =
            own[i];
    BARRIER();
    if (THREAD < OWN_ROWS && TOP + THREAD < h.length) {
        totals all = none;
        for (int i = 0; i < THREADS_IN_ROW; i++)
            all = merged(all, parts[THREAD * THREADS_IN_ROW + i]);
        GLOBAL float *record = record_of(h, TOP + THREAD);
        record[MAXIMUM] = all.maximum;
        record[FACTOR] = 1 / all.sum;
        record[MEAN_SLOPE] = all.slopes / all.sum;
    }
}

FUNCTION float weight_of(const quad record, float score, float slope) {
    return expf(score - record.at[MAXIMUM]) * record.at[FACTOR] * (slope - record.at[MEAN_SLOPE]);
}

// As the job weighs by them.
FUNCTION quad totals_at(const vf_arguments *a, const head h, int query) {
    const numbers records = {(GLOBAL char *)record_of(h, min(query, h.length - 1)), false, false};
    const int count = h.length == 0 ? 0 : needs_slopes(h) ? VF_RECORD_TOTALS : MEAN_SLOPE;
    quad record = fetch_quad(records, 0, count);
    record.at[FACTOR] *= needs_slopes(h) ? a->value : 1;
    return record;
}

// For the tables.
FUNCTION void note_weights(const tiling t, const vf_arguments *a, const head h, int first,
                           tile_sums weights) {
    FOR_PAIRS (i, j, t) {
        const pair p = pair_at(t, a, h, first, i, j);
        if (entry_of(h, p) >= 0)
            band_of(h, p.query, needs_slopes(h) ? KEY_BAND : VALUE_BAND)[entry_of(h, p)] =
                weights[i][j];
    }
}

// Replaces each score by how much of the other position's row the job adds to its own.
FUNCTION void weigh_pairs(const tiling t, const vf_arguments *a, const head h, int first,
                          tile_sums weights, tile_sums slopes) {
    complete_pairs(t, a, h, first, weights, slopes);
    if (!needs_slopes(h))
        FOR_PAIRS (i, j, t)
            slopes[i][j] = 1;
    drop_pairs(t, a, h, first, slopes);
    if (h.job == QUERIES) {
        FOR_OWN_ROWS (i, t) {
            const quad record = totals_at(a, h, TOP + own_row(t, i));
            FOR_OWN_COLUMNS (j)
                weights[i][j] = weight_of(record, weights[i][j], slopes[i][j]);
        }
    } else {
        FOR_OWN_COLUMNS (j) {
            const quad record = totals_at(a, h, first + own_column(t, j));
            FOR_OWN_ROWS (i, t)
                weights[i][j] = weight_of(record, weights[i][j], slopes[i][j]);
        }
    }
    if (is_near_diagonal(h, first, TOP, OWN_ROWS) && h.job != KEYS)
        note_weights(renewed(t), a, h, first, weights);
}

// Makes the columns of `weights` from `first` on the left factor of a stage.
FUNCTION void stage_weights(const tiling t, const factor left, LOCAL float *stage,
                            tile_sums weights, int first) {
    FOR_OWN_COLUMNS_BY (VF_QUAD, j) {
        const int term = own_column(t, j) - first;
        if (term >= 0 && term < terms_in_stage(t))
            FOR_OWN_ROWS (i, t) {
                quad q;
                FOR_QUAD (k)
                    q.at[k] = weights[i][j + k];
                const position p = {own_row(t, 0), term, own_row(t, i) - own_row(t, 0), 0};
                stage_quad(t, left, stage, p, q);
            }
    }
}

// Adds `weights` times the first rows and channels of `rows` to the sums. `of_right` is the first
// stage of those.
FUNCTION void mix_rows(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                       tile_sums weights, const matrix rows, fetched of_right) {
    const factor left = factor_of(rows, t.rows, false), right = factor_of(rows, t.columns, true);
    int first = 0;
    do {
        LOCAL float *stage = next_buffer(t, stages, turn);
        stage_factor(t, right, right_of(t, stage), of_right);
        of_right = fetch_matrix(t, right, rows, first + terms_in_stage(t));
        stage_weights(t, left, stage, weights, first);
        BARRIER();
        multiply_stage(t, sums, stage, left, right);
    } while ((first += terms_in_stage(t)) < rows.rows);
}

// A group for each tile of its job's output: y, or that third of dqkv. It owns queries in the first
// job, and the positions that they look at in the others. A head that is deeper than a tile would
// not fit in registers, so its sums wait in the output from tile to tile.
FUNCTION void mix_tile(const tiling whole, const vf_arguments *a, const head h,
                       const numbers output, LOCAL float *stages) {
    const bool asks = h.job == QUERIES, is_deep = h.depth > whole.columns;
    const matrix own_qk = third_of(h, asks ? QUERIES : KEYS),
                 other_qk = third_of(h, asks ? KEYS : QUERIES);
    const matrix v = third_of(h, VALUES), dy = dy_of(h);
    const matrix y = {numbers_from(output, output_at(h, TOP)),
                      h.is_backward ? 3 * h.width : h.width, h.length - TOP, h.depth};
    tile_sums sums = {{0}};
    int first = first_met(a, h), turn = 0;
    do {
        const tiling t = renewed(whole);
        tile_sums weights = {{0}}, slopes = {{0}};
        multiply_rows(t, weights, stages, &turn, true, own_qk, other_qk, first);
        multiply_rows(t, slopes, stages, &turn, needs_slopes(h), asks ? dy : v, asks ? v : dy,
                      first);
        matrix mixed = matrix_from(needs_slopes(h) ? other_qk
                                   : h.is_backward ? dy
                                                   : v,
                                   first, 0),
               earlier = y;
        mixed.rows = min(mixed.rows, MET_ROWS);
        earlier.rows = is_deep && first > first_met(a, h) ? y.rows : 0;
        const factor right = factor_of(mixed, t.columns, true);
        fetched of_right = fetch_matrix(t, right, mixed, 0);
        weigh_pairs(t, a, h, first, weights, slopes);

        int channel = 0;
        do {
            mix_rows(t, sums, stages, &turn, weights, matrix_from(mixed, 0, channel), of_right);
            if (is_deep || first + MET_ROWS >= end_of_met(a, h)) {
                const matrix rest = matrix_from(mixed, 0, channel + t.columns);
                of_right = fetch_matrix(t, factor_of(rest, t.columns, true), rest, 0);
                collect_sums(t, sums, stages);
                store_sums(t, sums, matrix_from(y, 0, channel), matrix_from(earlier, 0, channel));
                FOR_PAIRS (i, j, t)
                    sums[i][j] = 0;
            }
        } while ((channel += t.columns) < h.depth);
    } while ((first += MET_ROWS) < end_of_met(a, h));
}

// The unaligned kernels are also those that read bf16 and multiply in float32.
#define ATTENTION_KERNELS(suffix, precision, is_aligned)                             \
    TILED_KERNEL(attention_totals##suffix, ATTENTION) {                              \
        TILED(ATTENTION, precision);                                                 \
        LOCAL_ARRAY totals parts[OWN_ROWS * THREADS_IN_ROW];                         \
        const head h = for_tile(HEAD(precision == BF16 || !is_aligned, is_aligned)); \
        if (precision == FLOAT32 || HAS_TENSOR_CORES)                                \
            total_rows(t, &a, h, stages, parts);                                     \
    }                                                                                \
    TILED_KERNEL(attention_mix##suffix, ATTENTION) {                                 \
        TILED(ATTENTION, precision);                                                 \
        const head h = for_tile(HEAD(precision == BF16 || !is_aligned, is_aligned)); \
        if (precision == FLOAT32 || HAS_TENSOR_CORES)                                \
            mix_tile(t, &a, h, NUMBERS(5, false, is_aligned), stages);               \
    }

ATTENTION_KERNELS(, FLOAT32, true)
ATTENTION_KERNELS(_bf16, BF16, true)
ATTENTION_KERNELS(_tf32, TF32, true)
ATTENTION_KERNELS(_unaligned, FLOAT32, false)

// Adds the relative values to y, or the relative keys to dq. A thread for each element.
KERNEL(attention_relative) {
    CLIP_ELEMENT(i, a.clips.wide, a.attention.depth);
    const head h = HEAD(true, false);
    const int query = (int)(i / h.depth), channel = (int)(i % h.depth);
    GLOBAL const float *table = h.is_backward ? IN(1) : IN(2);
    GLOBAL const float *weights = band_of(h, query, h.is_backward ? KEY_BAND : VALUE_BAND);
    float sum = 0;
    for (int entry = 0; entry < h.entries; entry++)
        sum += weights[entry] * table[entry * h.depth + channel];
    OUT0[output_at(h, query) + channel] += sum;
}

// The head's gradient of the relative keys, and as a second job of the values. A thread for each
// element.
KERNEL(attention_tables) {
    const head h = HEAD(true, false);
    const int i = GROUP_X * VF_GROUP_THREADS + THREAD, size = h.entries * h.depth;
    if (i >= size)
        return;
    const bool of_keys = h.job == 0;
    const matrix rows = of_keys ? third_of(h, QUERIES) : dy_of(h);
    float sum = 0;
    for (int query = 0; query < h.length; query++)
        sum += band_of(h, query, of_keys ? KEY_BAND : VALUE_BAND)[i / h.depth] *
               element_of(rows, query, i % h.depth);
    (of_keys ? OUT1 : OUT2)[(vf_index)(GROUP_Y * a.attention.heads + h.index) * size + i] = sum;
}

// As vf_clamped_index.
FUNCTION int clamped_index(float number, int count) {
    return number >= (float)count ? count - 1 : number > 0 ? (int)number : 0;
}

// Which of the cache's `parts` rows holds a position of the group's token.
#define CACHED_ROW(position) \
    (HAS(3) ? clamped_index(IN(3)[GROUP_Y * a.count + (position)], a.parts) : (position))

// Tokens over up to `count` positions of a KV cache. Groups are heads by tokens, and each keeps its
// scores in the workspace. `value`: their scale. The values are summed `lanes` channels at a time.
KERNEL(decode_attention) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const int depth = a.attention.depth, rows = 1 + clamped_index(IN(2)[GROUP_Y], (int)a.count);
    const vf_index head = (vf_index)GROUP_Y * a.attention.heads + GROUP_X, stride = 2 * a.width;
    GLOBAL const float *query = IN(0) + head * depth, *keys = IN(1) + GROUP_X * depth;
    GLOBAL float *scores = WORKSPACE + head * a.count;

    float largest = -INFINITY, total = 0;
    for (int j = THREAD; j < rows; j += VF_GROUP_THREADS) {
        GLOBAL const float *key = keys + CACHED_ROW(j) * stride;
        float dot = 0;
        for (int channel = 0; channel < depth; channel++)
            dot += query[channel] * key[channel];
        scores[j] = dot * a.value;
        largest = fmaxf(largest, scores[j]);
    }
    largest = group_largest(sums, largest, 1);
    for (int j = THREAD; j < rows; j += VF_GROUP_THREADS)
        total += scores[j] = expf(scores[j] - largest);
    total = group_sum(sums, total, 1);
    GLOBAL_BARRIER();

    int first = 0;
    do {
        const int channel = first + THREAD % a.lanes, end = channel < depth ? rows : 0;
        float sum = 0;
        for (int j = THREAD / a.lanes; j < end; j += VF_GROUP_THREADS / a.lanes)
            sum += scores[j] * keys[CACHED_ROW(j) * stride + a.width + channel];
        sum = group_sum(sums, sum, a.lanes);
        if (THREAD < a.lanes && channel < depth)
            OUT0[head * depth + channel] = sum / total;
    } while ((first += a.lanes) < depth);
}
