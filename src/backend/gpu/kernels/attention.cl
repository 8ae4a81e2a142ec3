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

#define HEAD(may_be_bf16) \
    head_of(&a, NUMBERS(0, may_be_bf16), NUMBERS(3, may_be_bf16), IN(4), WORKSPACE)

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
    const head h = HEAD(true);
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

// Adds the products of the group's own rows of one matrix and those from `first` on of another.
FUNCTION void multiply_rows(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                            bool is_needed, matrix own, matrix other, int first) {
#ifdef __OPENCL_VERSION__ // where barriers are not skipped
    own.channels = other.channels = is_needed ? own.channels : 0;
    is_needed = true;
#endif
    if (is_needed)
        multiply_matrices(t, sums, stages, turn, matrix_from(own, TOP, 0), false,
                          matrix_from(other, first, 0), false);
}

// The positions that the group's own can meet.
FUNCTION int first_met(const vf_arguments *a, const head h) {
    return max(0, TOP - (h.job == QUERIES ? a->attention.reach : a->attention.ahead));
}

FUNCTION int end_of_met(const vf_arguments *a, const head h) {
    const int further = h.job == QUERIES ? a->attention.ahead : a->attention.reach;
    return min(h.length, TOP + OWN_ROWS + min(further, h.length));
}

FUNCTION bool meet(const vf_arguments *a, const head h, int i, int j) {
    return max(i, j) < h.length && i - j <= a->attention.reach && j - i <= a->attention.ahead;
}

typedef struct {
    float score, slope, keep; // the slope is after dropout
    int entry;                // of the tables, or -1
} pair;

// Completes the two products of query i and position j.
FUNCTION pair pair_of(const vf_arguments *a, const head h, int i, int j, float score, float slope) {
    const unsigned length = h.length;
    const unsigned hash =
        mask_hash(h.mask_offset, h.mask_twist, (h.index * length + j) * length + i);
    pair p = {score, slope, hash >= a->mask_threshold ? a->mask_scale : 0, j - i + h.entries / 2};
    if (p.entry >= 0 && p.entry < h.entries) {
        p.score += band_of(h, i, SCORE_BAND)[p.entry];
        p.slope += band_of(h, i, SLOPE_BAND)[p.entry];
    } else {
        p.entry = -1;
    }
    p.score *= a->value;
    const int rows = a->attention.bias_rows;
    if (rows)
        p.score += h.bias[min(max(j - i + rows / 2, 0), rows - 1) * a->attention.bias_heads];
    p.slope *= p.keep;
    return p;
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

#define THREADS_IN_ROW (MET_ROWS / OWN_COLUMNS)

// A group for each tile of queries. `value`: the scale of the scores. `parts` has the totals of
// each thread's columns.
FUNCTION void total_rows(const tiling t, const vf_arguments *a, const head h, LOCAL float *stages,
                         LOCAL totals *parts) {
    const totals none = {-0x1p127f, 0, 0}; // finite, so that two of them merge
    LOCAL totals *own_parts = parts + own_column(t) / OWN_COLUMNS;
    FOR_OWN_ROWS (i, t)
        own_parts[own_row(t, i) * THREADS_IN_ROW] = none;

    int first = first_met(a, h), turn = 0;
    do {
        tile_sums scores = {{0}}, slopes = {{0}};
        multiply_rows(t, scores, stages, &turn, true, third_of(h, QUERIES), third_of(h, KEYS),
                      first);
        multiply_rows(t, slopes, stages, &turn, h.is_backward, dy_of(h), third_of(h, VALUES),
                      first);
        FOR_OWN_ROWS (i, t) {
            totals part = own_parts[own_row(t, i) * THREADS_IN_ROW];
            FOR_OWN_COLUMNS (j) {
                const int query = TOP + own_row(t, i), other = first + own_column(t) + j;
                if (meet(a, h, query, other)) {
                    const pair p = pair_of(a, h, query, other, scores[i][j], slopes[i][j]);
                    const totals one = {p.score, 1, p.slope};
                    part = merged(part, one);
                }
            }
            own_parts[own_row(t, i) * THREADS_IN_ROW] = part;
        }
    } while ((first += MET_ROWS) < end_of_met(a, h));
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

// Whether the job weighs by the scores' gradients, and not by the probabilities after dropout.
FUNCTION bool needs_slopes(const head h) {
    return h.is_backward && h.job != VALUES;
}

// How much of another position's row the job adds to one of its own. Notes it for the tables.
FUNCTION float weight_of(const vf_arguments *a, const head h, int own, int other, float score,
                         float slope) {
    const int i = h.job == QUERIES ? own : other, j = h.job == QUERIES ? other : own;
    if (!meet(a, h, i, j))
        return 0;
    const pair p = pair_of(a, h, i, j, score, slope);
    GLOBAL const float *record = record_of(h, i);
    float weight = expf(p.score - record[MAXIMUM]) * record[FACTOR];
    weight *= needs_slopes(h) ? (p.slope - record[MEAN_SLOPE]) * a->value : p.keep;
    if (p.entry >= 0 && h.job != KEYS)
        band_of(h, i, needs_slopes(h) ? KEY_BAND : VALUE_BAND)[p.entry] = weight;
    return weight;
}

// Makes the columns of `weights` from `first` on the left factor of a stage.
FUNCTION void stage_weights(const tiling t, LOCAL float *stage, tile_sums weights, int first) {
    const int term = own_column(t) - first, in_word = numbers_in_word(t);
    if (term < 0 || term >= terms_in_stage(t))
        return;
    FOR_OWN_COLUMNS (j) {
        if (j % in_word != 0)
            continue;
        quad words;
        UNROLLED
        for (int i = 0; i < VF_QUAD; i++)
            words.at[i] = word_of(t, weights[i][j], weights[i][j + in_word - 1]);
        *(LOCAL quad *)(stage + (term + j) / in_word * PITCH(t.rows) + own_row(t, 0)) = words;
    }
}

// Adds `weights` times the first rows and channels of `rows` to the sums.
FUNCTION void mix_rows(const tiling t, tile_sums sums, LOCAL float *stages, int *turn,
                       tile_sums weights, const matrix rows) {
    const factor right = factor_of(rows, t.columns, true);
    fetched of_right = fetch_matrix(t, right, rows, 0);
    int first = 0;
    do {
        LOCAL float *stage = next_buffer(t, stages, turn);
        stage_weights(t, stage, weights, first);
        stage_factor(t, right, right_of(t, stage), of_right);
        BARRIER();
        first += terms_in_stage(t);
        of_right = fetch_matrix(t, right, rows, first);
        multiply_stage(t, sums, stage);
    } while (first < rows.rows);
}

// A group for each tile of its job's output: y, or that third of dqkv. It owns queries in the first
// job, and the positions that they look at in the others. The output's sums wait in memory from
// tile to tile, since a deep head would not fit in registers.
FUNCTION void mix_tile(const tiling t, const vf_arguments *a, const head h, const numbers output,
                       LOCAL float *stages) {
    const bool asks = h.job == QUERIES;
    const matrix own_qk = third_of(h, asks ? QUERIES : KEYS),
                 other_qk = third_of(h, asks ? KEYS : QUERIES);
    const matrix v = third_of(h, VALUES), dy = dy_of(h);
    const matrix y = {numbers_from(output, output_at(h, TOP)),
                      h.is_backward ? 3 * h.width : h.width, h.length - TOP, h.depth};
    int first = first_met(a, h), turn = 0;
    do {
        tile_sums weights = {{0}}, slopes = {{0}};
        multiply_rows(t, weights, stages, &turn, true, own_qk, other_qk, first);
        multiply_rows(t, slopes, stages, &turn, needs_slopes(h), asks ? dy : v, asks ? v : dy,
                      first);
        FOR_OWN_ROWS (i, t)
            FOR_OWN_COLUMNS (j)
                weights[i][j] = weight_of(a, h, TOP + own_row(t, i), first + own_column(t) + j,
                                          weights[i][j], slopes[i][j]);

        matrix mixed = matrix_from(needs_slopes(h) ? other_qk
                                   : h.is_backward ? dy
                                                   : v,
                                   first, 0),
               earlier = y;
        mixed.rows = min(mixed.rows, MET_ROWS);
        earlier.rows = first == first_met(a, h) ? 0 : y.rows;
        int channel = 0;
        do {
            tile_sums sums = {{0}};
            mix_rows(t, sums, stages, &turn, weights, matrix_from(mixed, 0, channel));
            store_sums(t, sums, matrix_from(y, 0, channel), matrix_from(earlier, 0, channel));
        } while ((channel += t.columns) < h.depth);
    } while ((first += MET_ROWS) < end_of_met(a, h));
}

// The unaligned kernels are also those that read bf16 and multiply in float32.
#define ATTENTION_KERNELS(suffix, precision, is_aligned)                                         \
    TILED_KERNEL(attention_totals##suffix, ATTENTION) {                                          \
        TILED(ATTENTION, precision, is_aligned);                                                 \
        LOCAL_ARRAY totals parts[OWN_ROWS * THREADS_IN_ROW];                                     \
        if (precision == FLOAT32 || HAS_TENSOR_CORES)                                            \
            total_rows(t, &a, for_tile(HEAD(precision == BF16 || !is_aligned)), stages, parts);  \
    }                                                                                            \
    TILED_KERNEL(attention_mix##suffix, ATTENTION) {                                             \
        TILED(ATTENTION, precision, is_aligned);                                                 \
        if (precision == FLOAT32 || HAS_TENSOR_CORES)                                            \
            mix_tile(t, &a, for_tile(HEAD(precision == BF16 || !is_aligned)), NUMBERS(5, false), \
                     stages);                                                                    \
    }

ATTENTION_KERNELS(, FLOAT32, true)
ATTENTION_KERNELS(_bf16, BF16, true)
ATTENTION_KERNELS(_tf32, TF32, true)
ATTENTION_KERNELS(_unaligned, FLOAT32, false)

// Adds the relative values to y, or the relative keys to dq. A thread for each element.
KERNEL(attention_relative) {
    CLIP_ELEMENT(i, a.clips.wide, a.attention.depth);
    const head h = HEAD(true);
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
    const head h = HEAD(true);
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
