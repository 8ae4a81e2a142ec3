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

#define SIDE VF_TILE_SIDE
#define SQUARES (SIDE / SQUARE)
#define OWN_ROW (THREAD / SQUARES * SQUARE)
#define OWN_COLUMN (THREAD % SQUARES * SQUARE)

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
    vf_index y_at, qkv_at;    // where it starts in tensors of those shapes
    GLOBAL const float *qkv, *dy;
    GLOBAL float *records;
} head;

FUNCTION head head_of(const vf_arguments *a, GLOBAL const float *qkv, GLOBAL const float *dy,
                      GLOBAL float *workspace) {
    const vf_attention_arguments s = a->attention;
    const int record = VF_RECORD_TOTALS + VF_RECORD_BANDS * s.entries;
    const vf_index first = a->clips.wide[GROUP_Y];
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
    h.qkv_at = first * 3 * h.width + h.index * s.depth;
    h.qkv = qkv + h.qkv_at;
    h.dy = dy + h.y_at;
    h.records = workspace + first * h.record_floats + h.index * record;
    return h;
}

#define HEAD head_of(&a, IN(0), IN(3), WORKSPACE)

FUNCTION GLOBAL float *record_of(const head h, int query) {
    return h.records + (vf_index)query * h.record_floats;
}

FUNCTION GLOBAL float *band_of(const head h, int query, int band) {
    return record_of(h, query) + VF_RECORD_TOTALS + band * h.entries;
}

// A head's channels of some tensor.
typedef struct {
    GLOBAL const float *first;
    vf_index stride;
} matrix;

FUNCTION matrix third_of(const head h, int third) {
    matrix m = {h.qkv + third * h.width, 3 * h.width};
    return m;
}

FUNCTION matrix dy_of(const head h) {
    matrix m = {h.dy, h.width};
    return m;
}

FUNCTION GLOBAL const float *row_of(const matrix m, int row) {
    return m.first + row * m.stride;
}

// In y, or in the job's third of dqkv.
FUNCTION vf_index output_at(const head h, int row) {
    return h.is_backward ? h.qkv_at + ((vf_index)row * 3 + h.job) * h.width
                         : h.y_at + (vf_index)row * h.width;
}

// A thread for each entry of each query.
KERNEL(attention_band) {
    CLIP_ELEMENT(i, a.clips.wide, a.attention.entries);
    const head h = HEAD;
    const int query = (int)(i / h.entries), entry = (int)(i % h.entries);
    float score = 0, slope = 0;
    for (int c = 0; c < h.depth; c++) {
        score += row_of(third_of(h, QUERIES), query)[c] * IN(1)[entry * h.depth + c];
        slope += h.is_backward ? row_of(dy_of(h), query)[c] * IN(2)[entry * h.depth + c] : 0;
    }
    band_of(h, query, SCORE_BAND)[entry] = score;
    band_of(h, query, SLOPE_BAND)[entry] = slope;
    band_of(h, query, KEY_BAND)[entry] = 0;
    band_of(h, query, VALUE_BAND)[entry] = 0;
}

// A tile past the end of its clip gets an empty head, and passes through its barriers once. It does
// not return early, which PoCL 3.1 compiles wrongly.
FUNCTION head for_tile(head h) {
    if (GROUP_X * SIDE >= h.length)
        h.length = h.depth = 0;
    return h;
}

// Adds the products of the group's own rows of one matrix and those from `first` on of another.
FUNCTION void multiply_rows(float sums[SQUARE][SQUARE], const head h, int depth, const matrix own,
                            const matrix other, int first, LOCAL float *left, LOCAL float *right) {
    int c = 0;
    do {
        gather_across(left, row_of(own, GROUP_X * SIDE) + c, own.stride, h.length - GROUP_X * SIDE,
                      depth - c);
        gather_across(right, row_of(other, first) + c, other.stride, h.length - first, depth - c);
        multiply_tile(sums, left, SIDE, right, SIDE);
    } while ((c += DEPTH) < depth);
}

// The positions that the group's own can meet.
FUNCTION int first_met(const vf_arguments *a, const head h) {
    return max(0, GROUP_X * SIDE - (h.job == QUERIES ? a->attention.reach : a->attention.ahead));
}

FUNCTION int end_of_met(const vf_arguments *a, const head h) {
    const int further = h.job == QUERIES ? a->attention.ahead : a->attention.reach;
    return min(h.length, (GROUP_X + 1) * SIDE + min(further, h.length));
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
    pair p = {score, slope, mask_at(a, (h.index * length + j) * length + i), j - i + h.entries / 2};
    if (p.entry >= 0 && p.entry < h.entries) {
        p.score += band_of(h, i, SCORE_BAND)[p.entry];
        p.slope += band_of(h, i, SLOPE_BAND)[p.entry];
    } else {
        p.entry = -1;
    }
    p.score *= a->value;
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

// A group for each tile of queries. `value`: the scale of the scores.
KERNEL(attention_totals) {
    LOCAL_ARRAY float left[DEPTH * PITCH(SIDE)];
    LOCAL_ARRAY float right[DEPTH * PITCH(SIDE)];
    LOCAL_ARRAY totals parts[SIDE * SQUARES];
    const head h = for_tile(HEAD);
    const totals none = {-0x1p127f, 0, 0}; // finite, so that two of them merge
    for (int i = 0; i < SQUARE; i++)
        parts[(OWN_ROW + i) * SQUARES + THREAD % SQUARES] = none;

    int first = first_met(&a, h);
    do {
        float scores[SQUARE][SQUARE] = {{0}}, slopes[SQUARE][SQUARE] = {{0}};
        multiply_rows(scores, h, h.depth, third_of(h, QUERIES), third_of(h, KEYS), first, left,
                      right);
        multiply_rows(slopes, h, h.is_backward ? h.depth : 0, dy_of(h), third_of(h, VALUES), first,
                      left, right);
        UNROLLED
        for (int i = 0; i < SQUARE; i++) {
            LOCAL totals *part = &parts[(OWN_ROW + i) * SQUARES + THREAD % SQUARES];
            UNROLLED
            for (int j = 0; j < SQUARE; j++) {
                int query = GROUP_X * SIDE + OWN_ROW + i, other = first + OWN_COLUMN + j;
                if (meet(&a, h, query, other)) {
                    pair p = pair_of(&a, h, query, other, scores[i][j], slopes[i][j]);
                    totals one = {p.score, 1, p.slope};
                    *part = merged(*part, one);
                }
            }
        }
    } while ((first += SIDE) < end_of_met(&a, h));
    BARRIER();
    if (THREAD < SIDE && GROUP_X * SIDE + THREAD < h.length) {
        totals all = none;
        for (int i = 0; i < SQUARES; i++)
            all = merged(all, parts[THREAD * SQUARES + i]);
        GLOBAL float *record = record_of(h, GROUP_X * SIDE + THREAD);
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

// Adds a tile of `weights` times the rows from `first` on to the group's own rows of the output.
// The sums wait there from tile to tile, since a deep head would not fit in registers.
FUNCTION void mix_rows(GLOBAL float *output, bool is_fresh, const head h,
                       LOCAL const float *weights, const matrix rows, int first,
                       LOCAL float *right) {
    int c = 0;
    do {
        float sums[SQUARE][SQUARE] = {{0}};
        int k = 0;
        do {
            gather_down(right, row_of(rows, first + k) + c, rows.stride, h.length - first - k,
                        h.depth - c);
            multiply_tile(sums, weights + k * PITCH(SIDE), SIDE, right, SIDE);
        } while ((k += DEPTH) < min(SIDE, h.length - first));
        UNROLLED
        for (int i = 0; i < SQUARE; i++) {
            const int row = GROUP_X * SIDE + OWN_ROW + i;
            GLOBAL float *out = output + output_at(h, row) + c + OWN_COLUMN;
            UNROLLED
            for (int j = 0; j < SQUARE; j++)
                if (row < h.length && c + OWN_COLUMN + j < h.depth)
                    out[j] = is_fresh ? sums[i][j] : out[j] + sums[i][j];
        }
    } while ((c += SIDE) < h.depth);
}

// A group for each tile of its job's output: y, or that third of dqkv. It owns queries in the first
// job, and the positions that they look at in the others.
KERNEL(attention_mix) {
    LOCAL_ARRAY float left[DEPTH * PITCH(SIDE)];
    LOCAL_ARRAY float right[DEPTH * PITCH(SIDE)];
    LOCAL_ARRAY float weights[SIDE * PITCH(SIDE)];
    const head h = for_tile(HEAD);
    const matrix q = third_of(h, QUERIES), k = third_of(h, KEYS), v = third_of(h, VALUES),
                 dy = dy_of(h);
    const bool asks = h.job == QUERIES;
    const matrix mixed = !h.is_backward ? v : asks ? k : h.job == KEYS ? q : dy;
    int first = first_met(&a, h);
    do {
        float scores[SQUARE][SQUARE] = {{0}}, slopes[SQUARE][SQUARE] = {{0}};
        multiply_rows(scores, h, h.depth, asks ? q : k, asks ? k : q, first, left, right);
        multiply_rows(slopes, h, needs_slopes(h) ? h.depth : 0, asks ? dy : v, asks ? v : dy, first,
                      left, right);
        UNROLLED
        for (int i = 0; i < SQUARE; i++) {
            UNROLLED
            for (int j = 0; j < SQUARE; j++)
                weights[(OWN_COLUMN + j) * PITCH(SIDE) + OWN_ROW + i] =
                    weight_of(&a, h, GROUP_X * SIDE + OWN_ROW + i, first + OWN_COLUMN + j,
                              scores[i][j], slopes[i][j]);
        }
        mix_rows(OUT0, first == first_met(&a, h), h, weights, mixed, first, right);
    } while ((first += SIDE) < end_of_met(&a, h));
}

// Adds the relative values to y, or the relative keys to dq. A thread for each element.
KERNEL(attention_relative) {
    CLIP_ELEMENT(i, a.clips.wide, a.attention.depth);
    const head h = HEAD;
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
    const head h = HEAD;
    const int i = GROUP_X * VF_GROUP_THREADS + THREAD, size = h.entries * h.depth;
    if (i >= size)
        return;
    const bool of_keys = h.job == 0;
    const matrix rows = of_keys ? third_of(h, QUERIES) : dy_of(h);
    float sum = 0;
    for (int query = 0; query < h.length; query++)
        sum += band_of(h, query, of_keys ? KEY_BAND : VALUE_BAND)[i / h.depth] *
               row_of(rows, query)[i % h.depth];
    (of_keys ? OUT1 : OUT2)[(vf_index)(GROUP_Y * a.attention.heads + h.index) * size + i] = sum;
}

// One token over a KV cache of `count` rows. Groups are heads by clips, and each keeps its scores
// in the workspace. `value`: their scale. The values are summed `lanes` channels at a time.
KERNEL(decode_attention) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const int depth = a.attention.depth;
    const float position = IN(2)[GROUP_Y];
    const int rows = position >= (float)a.count ? (int)a.count
                     : position > 0             ? (int)position + 1
                                                : 1;
    const vf_index head = (vf_index)GROUP_Y * a.attention.heads + GROUP_X, stride = 2 * a.width;
    GLOBAL const float *query = IN(0) + head * depth, *keys = IN(1) + GROUP_X * depth;
    GLOBAL float *scores = WORKSPACE + head * a.count;

    float largest = -INFINITY, total = 0;
    for (int j = THREAD; j < rows; j += VF_GROUP_THREADS) {
        float dot = 0;
        for (int channel = 0; channel < depth; channel++)
            dot += query[channel] * keys[j * stride + channel];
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
            sum += scores[j] * keys[j * stride + a.width + channel];
        sum = group_sum(sums, sum, a.lanes);
        if (THREAD < a.lanes && channel < depth)
            OUT0[head * depth + channel] = sum / total;
    } while ((first += a.lanes) < depth);
}
