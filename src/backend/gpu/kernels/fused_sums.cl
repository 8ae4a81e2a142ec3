// The fused ops whose threads sum together, in a fixed order. Neighbouring threads are the lanes of
// a row, and a group has as many rows at a time as it has threads for.
//
// Such an op is a few passes. Each returns the thread's terms, and the next is given their sums.

typedef struct {
    int number;
    int set;     // which rows or columns it is about, where the threads cannot take all at once
    quad sums;   // of the pass before
    float first; // the first of the sums of the pass before that
} pass;

FUNCTION int lanes_of(const job *j) {
    return 1 << j->op.lane_bits;
}

FUNCTION int own_lane(const job *j) {
    return THREAD & (lanes_of(j) - 1);
}

#define GROUP_BITS 8 // of a thread's number

FUNCTION int rows_at_once(const job *j) {
    return 1 << (GROUP_BITS - j->op.lane_bits);
}

// It may be past the job's end, and then has no columns.
FUNCTION int row_in_set(const job *j, int set) {
    return j->first_row + set * rows_at_once(j) + (THREAD >> j->op.lane_bits);
}

// A lane's quads from `column` on, in a row that starts at `start`.
FUNCTION offsets along_row(const job *j, int start, int column) {
    offsets o;
    FOR_LOADS (i) {
        const int own = column + i * lanes_of(j) * quad_size(j);
        o.at[i] = own < j->op.width ? start + own : ABSENT;
    }
    return o;
}

#define FOR_COLUMNS(column, row)                                                              \
    for (int column = own_lane(j) * quad_size(j); (row) < j->end_row && column < j->op.width; \
         column += VF_LOADS_AHEAD * lanes_of(j) * quad_size(j))

// Absent numbers are zeros in both.
FUNCTION float dot_of(const quads x, const quads y) {
    quad sums = quad_of(0);
    FOR_ALL (i, k)
        sums.at[k] += x.at[i].at[k] * y.at[i].at[k];
    return sums.at[0] + sums.at[1] + (sums.at[2] + sums.at[3]);
}

FUNCTION float sum_of(const quads x) {
    quads ones;
    FOR_LOADS (i)
        ones.at[i] = quad_of(1);
    return dot_of(x, ones);
}

FUNCTION quads rounded_if_asked(const job *j, quads x) {
    if (j->op.mode & VF_ROUNDS)
        FOR_LOADS (i)
            x.at[i] = rounded_quad(x.at[i]);
    return x;
}

// `value`: epsilon. With dy as operand 1, it gives dx. A thread writes only what it alone reads, so
// the result may be either input.
FUNCTION quad layer_norm_pass(const job *j, const pass p) {
    enum { SQUARES, DY, OVERLAP };
    const int row = row_in_set(j, p.set);
    const float width = (float)j->op.width, mean = (p.number == 1 ? p.sums.at[0] : p.first) / width;
    quad terms = quad_of(0);
    FOR_COLUMNS (column, row) {
        const offsets o = along_row(j, row * j->op.width, column);
        quads x = request(j, 0, o), dy = request(j, 1, o);
        x = arrived(j, 0, x);
        if (p.number == 0) {
            terms.at[0] += sum_of(x);
            continue;
        }
        dy = arrived(j, 1, dy);
        FOR_ALL (i, k)
            x.at[i].at[k] -= o.at[i] != ABSENT && k < quad_size(j) ? mean : 0;
        if (p.number == 1) {
            terms.at[SQUARES] += dot_of(x, x);
            terms.at[DY] += sum_of(dy);
            terms.at[OVERLAP] += dot_of(dy, x);
            continue;
        }
        const float scale = 1 / sqrtf(p.sums.at[SQUARES] / width + j->op.as.row.value);
        const float dy_mean = p.sums.at[DY] / width, along = p.sums.at[OVERLAP] / width * scale;
        FOR_ALL (i, k) {
            const float y = x.at[i].at[k] * scale;
            x.at[i].at[k] = has_operand(j, 1) ? (dy.at[i].at[k] - dy_mean - y * along) * scale : y;
        }
        put_all(j, VF_RESULT, o, x);
    }
    return terms;
}

// Scales each row to the length in operand 1, or else to 1. `bound`: the least divisor. With a
// weight's gradient as operand 2, it gives the gradients of those two instead. All are float32.
FUNCTION quad weight_norm_pass(const job *j, const pass p) {
    enum { SQUARES, OVERLAP };
    const int row = row_in_set(j, p.set);
    const float root = sqrtf(p.sums.at[SQUARES]), bound = j->op.as.row.bound;
    const float length = root < bound ? bound : root, dg = p.sums.at[OVERLAP] / length;
    const float wanted = has_operand(j, 1) && row < j->end_row ? floats_of(j, 1)[row] : 1;
    quad terms = quad_of(0);
    FOR_COLUMNS (column, row) {
        const offsets o = along_row(j, row * j->op.width, column);
        quads v = request(j, 0, o);
        const quads dy = request(j, 2, o);
        if (p.number == 0) {
            terms.at[SQUARES] += dot_of(v, v);
            terms.at[OVERLAP] += dot_of(v, dy);
            continue;
        }
        const float gain = wanted / length, along = dg / length;
        FOR_ALL (i, k)
            v.at[i].at[k] =
                gain * (has_operand(j, 2) ? dy.at[i].at[k] - along * v.at[i].at[k] : v.at[i].at[k]);
        put_all(j, VF_RESULT, o, v);
    }
    if (p.number == 1 && has_operand(j, 2) && own_lane(j) == 0 && row < j->end_row)
        floats_of(j, VF_SECOND_RESULT)[row] = dg;
    return terms;
}

// Where a row of operand 0 starts. A matrix that is shared has the rows of each job.
FUNCTION int matrix_row(const job *j, int row) {
    return (j->op.mode & VF_SHARED(0) ? row - j->first_row : row) * j->op.width;
}

// Each row times the job's vector in operand 1, plus operand 3. All are float32.
FUNCTION quad matrix_vector_pass(const job *j, const pass p) {
    const int vector = j->op.mode & VF_SHARED(1) ? 0 : j->part * j->op.width;
    const int row = row_in_set(j, p.set);
    float sum = 0;
    if (p.number == 0) {
        FOR_COLUMNS (column, row) {
            const quads x = request(j, 0, along_row(j, matrix_row(j, row), column)),
                        y = request(j, 1, along_row(j, vector, column));
            sum += dot_of(rounded_if_asked(j, x), rounded_if_asked(j, y));
        }
    } else if (own_lane(j) == 0 && row < j->end_row) {
        floats_of(j, VF_RESULT)[row] =
            p.sums.at[0] + (has_operand(j, 3) ? floats_of(j, 3)[row] : 0);
    }
    return quad_of(sum);
}

FUNCTION int columns_at_once(const job *j) {
    return j->op.across * lanes_of(j) * quad_size(j);
}

FUNCTION quad column_terms(const job *j, int column) {
    const int step = rows_at_once(j);
    quad sums = quad_of(0);
    for (int first = row_in_set(j, 0); first < j->end_row; first += VF_LOADS_AHEAD * step) {
        offsets o;
        FOR_LOADS (i)
            o.at[i] =
                first + i * step < j->end_row ? matrix_row(j, first + i * step) + column : ABSENT;
        quads x = request(j, 0, o), y = request(j, 1, o);
        if (has_operand(j, 1))
            y = arrived(j, 1, y);
        else
            FOR_LOADS (i)
                y.at[i] = quad_of(
                    has_operand(j, 2) && o.at[i] != ABSENT ? floats_of(j, 2)[first + i * step] : 1);
        x = rounded_if_asked(j, arrived(j, 0, x));
        y = rounded_if_asked(j, y);
        FOR_ALL (i, k)
            sums.at[k] += x.at[i].at[k] * y.at[i].at[k];
    }
    return sums;
}

// The result has a row for each part: the sum of its rows, times `value`, plus operand 3. Operand 1
// may have a factor for each number, or else operand 2 one for each row.
FUNCTION quad column_sum_pass(const job *j, const pass p) {
    const int column =
        p.set * columns_at_once(j) + (j->block * lanes_of(j) + own_lane(j)) * quad_size(j);
    quad sums = quad_of(0);
    if (column < j->op.width && p.number == 0) {
        sums = column_terms(j, column);
    } else if (column < j->op.width && THREAD < lanes_of(j)) {
        const int at = j->part * j->op.width + column;
        sums = get(j, 3, at);
        FOR_NUMBERS (k)
            sums.at[k] += j->op.as.row.value * p.sums.at[k];
        put(j, VF_RESULT, at, sums);
    }
    return sums;
}

// The rest sum over all that a job has.

// The result has a number for each part. `mode`: squared.
FUNCTION quad distance_pass(const job *j, const pass p) {
    float sum = 0;
    if (p.number == 0) {
        FOR_BATCHES (b) {
            quads x = request(j, 0, b.own), y = request(j, 1, b.own);
            x = arrived(j, 0, x);
            y = arrived(j, 1, y);
            FOR_ALL (i, k) {
                const float gap = difference(j, x.at[i].at[k], y.at[i].at[k]);
                x.at[i].at[k] = b.own.at[i] != ABSENT && k < quad_size(j) ? fabsf(gap) : 0;
            }
            sum += j->op.mode ? dot_of(x, x) : sum_of(x);
        }
    } else if (THREAD == 0) {
        floats_of(j, VF_RESULT)[j->part] = p.sums.at[0];
    }
    return quad_of(sum);
}

// Sums squares, with NaN for whatever is out of bounds; or with `mode`, the sums of such parts. The
// result has a number for each part, unless operand 1 has the `other_width` hyperparameters. It
// then passes those on, with found-inf set to `value` after a fault, or else the sum added to
// `channel`.
FUNCTION quad check_finite_pass(const job *j, const pass p) {
    enum { SQUARES, EARLIER_FAULT };
    const vf_row_arguments check = j->op.as.row;
    const float sum = p.sums.at[SQUARES];
    quad terms = quad_of(0);
    if (p.number == 0) {
        terms.at[EARLIER_FAULT] = has_operand(j, 1) && floats_of(j, 1)[VF_FOUND_INF_AT] != 0;
        FOR_BATCHES (b) {
            const quads x = request(j, 0, b.own);
            bool is_within = true;
            FOR_ALL (i, k)
                is_within &= fabsf(x.at[i].at[k]) <= check.bound;
            terms.at[SQUARES] += j->op.mode ? sum_of(x) : is_within ? dot_of(x, x) : NAN;
        }
    } else if (!has_operand(j, 1) && THREAD == 0) {
        floats_of(j, VF_RESULT)[j->part] = sum;
    } else if (has_operand(j, 1) && THREAD < check.other_width) {
        const bool changes = p.sums.at[EARLIER_FAULT] == 0 &&
                             THREAD == (isnan(sum) ? VF_FOUND_INF_AT : check.channel);
        const float last = floats_of(j, 1)[THREAD];
        floats_of(j, VF_RESULT)[THREAD] = !changes ? last : isnan(sum) ? check.value : last + sum;
    }
    return terms;
}

// Down a clip's one column. Its first sum is the largest instead. With y as operand 0 and dy as
// operand 1, it gives dx.
FUNCTION quad softmax_pass(const job *j, const pass p) {
    const bool is_gradient = has_operand(j, 1);
    const float maximum = p.number == 1 ? p.sums.at[0] : p.first, sum = p.sums.at[0];
    float term = p.number == 0 ? -INFINITY : 0;
    FOR_SPOTS (s) {
        const float x = floats_of(j, 0)[s.at], dy = is_gradient ? floats_of(j, 1)[s.at] : 0;
        if (p.number == 0)
            term = fmaxf(term, x);
        else if (p.number == 1)
            term += is_gradient ? x * dy : expf(x - maximum);
        else
            floats_of(j, VF_RESULT)[s.at] = is_gradient ? x * (dy - sum) : expf(x - maximum) / sum;
    }
    return quad_of(term);
}
