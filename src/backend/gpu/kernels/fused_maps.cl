// The fused ops in which each thread works alone.

// Equal operands are tested for, since a fused multiply-add would leave a rounding error of them.
FUNCTION float difference(const job *j, float x, float y) {
    const float slope = j->op.as.row.slope;
    if (!has_operand(j, 1))
        return leaky(x, slope) - j->op.as.row.target;
    return x == y ? x - y : leaky(x, slope) - leaky(y, slope);
}

// `mode`: squared.
FUNCTION float distance_slope(const job *j, float x, float y) {
    const float gap = difference(j, x, y);
    const float outer = j->op.mode ? 2 * gap : gap > 0 ? 1.0f : gap < 0 ? -1.0f : gap;
    return outer * (x > 0 ? 1 : j->op.as.row.slope) * j->op.as.row.value;
}

// The function is chosen once for a quad, and not for each number.
FUNCTION quad unary_of(const job *j, quad x, const quad dy) {
    const float value = j->op.as.row.value;
    UNROLLED
    for (int function = 0; function < VF_UNARY_FUNCTIONS; function++) {
        if (function == j->op.mode && j->op.kind == VF_FUSED_UNARY) {
            FOR_NUMBERS (k)
                x.at[k] = unary_value(function, value, x.at[k]);
        } else if (function == j->op.mode) {
            FOR_NUMBERS (k)
                x.at[k] = unary_gradient(function, value, x.at[k], dy.at[k]);
        }
    }
    return x;
}

// All those functions are too much code to repeat, so the quads file past one copy.
FUNCTION quads unary_of_all(const job *j, offsets own, quads x, quads dy) {
    ROLLED
    for (int turn = 0; turn < VF_LOADS_AHEAD; turn++) {
        const quad y = own.at[0] == ABSENT ? x.at[0] : unary_of(j, x.at[0], dy.at[0]);
        FOR_LOADS (i)
            if (i > 0) {
                own.at[i - 1] = own.at[i];
                x.at[i - 1] = x.at[i];
                dy.at[i - 1] = dy.at[i];
            }
        x.at[VF_LOADS_AHEAD - 1] = y;
    }
    return x;
}

// As vf_mask_at, for the numbers from `index` on.
FUNCTION quad masks_at(const job *j, vf_mask_key mask, unsigned index) {
    const vf_clip_arguments dropout = j->op.as.clip;
    quad masks = quad_of(1);
    if (dropout.threshold)
        FOR_QUAD (k)
            masks.at[k] =
                mask_hash((unsigned)mask, (unsigned)(mask >> 32), index + k) >= dropout.threshold
                    ? dropout.scale
                    : 0;
    return masks;
}

FUNCTION quads dropped(const job *j, const batch b, quads x) {
    clip_rows c = {0};
    FOR_PRESENT (i, b.own) {
        c = clip_with(j, c, b.rows.at[i]);
        const quad keep = masks_at(j, c.mask, b.own.at[i] - c.first_row * j->op.width);
        FOR_QUAD (k)
            x.at[i].at[k] *= keep.at[k];
    }
    return x;
}

FUNCTION int sharing_of(const job *j) {
    return j->op.kind == VF_FUSED_AFFINE ? j->op.mode : 0;
}

FUNCTION offsets offsets_in(const job *j, int operand, const batch b) {
    return sharing_of(j) & VF_SHARED(operand) ? b.columns : b.own;
}

// Operand 2 is AFFINE's last, or the one number that scales DISTANCE_GRAD.
FUNCTION quads mapped(const job *j, const batch b, const offsets sources) {
    const float value = j->op.as.row.value;
    const int kind = j->op.kind;
    quads x = request(j, 0, sources), y = request(j, 1, offsets_in(j, 1, b));
    quads z = kind == VF_FUSED_AFFINE ? request(j, 2, offsets_in(j, 2, b)) : no_quads();
    x = arrived(j, 0, x);
    y = arrived(j, 1, y);
    if (kind == VF_FUSED_AFFINE) {
        z = arrived(j, 2, z);
        if (j->op.mode & VF_ONE_COLUMN)
            FOR_LOADS (i)
                x.at[i] = quad_of(x.at[i].at[0]);
        FOR_ALL (i, k)
            z.at[i].at[k] += x.at[i].at[k] * y.at[i].at[k];
        return z;
    }
    if (kind == VF_FUSED_UNARY || kind == VF_FUSED_UNARY_GRAD)
        return unary_of_all(j, b.own, x, y);
    if (kind == VF_FUSED_DROPOUT)
        return dropped(j, b, x);
    if (kind == VF_FUSED_FILL) {
        FOR_ALL (i, k)
            x.at[i].at[k] = value;
    } else if (kind == VF_FUSED_EMA) {
        FOR_ALL (i, k)
            x.at[i].at[k] = averaged(j->op.mode, value, x.at[i].at[k], y.at[i].at[k]);
    } else if (kind == VF_FUSED_DISTANCE_GRAD) {
        FOR_ALL (i, k)
            x.at[i].at[k] = distance_slope(j, x.at[i].at[k], y.at[i].at[k]) * floats_of(j, 2)[0];
    } else if (kind == VF_FUSED_ADD || has_operand(j, 1)) {
        FOR_ALL (i, k)
            x.at[i].at[k] = (x.at[i].at[k] + y.at[i].at[k]) * (kind == VF_FUSED_ADD ? value : 1);
    }
    return x;
}

FUNCTION int window_source(const job *j, int own_row, int column) {
    const vf_row_arguments w = j->op.as.row;
    const int row = own_row + w.row, channel = column + w.channel;
    const bool inside = row >= 0 && row < w.other_rows && channel >= 0 && channel < w.other_width;
    return inside ? row * w.other_width + channel : ABSENT;
}

// As vf_slice_start.
FUNCTION vf_index slice_start(const job *j, int iteration_operand, int clip, int rows) {
    const vf_clip_arguments slice = j->op.as.clip;
    const vf_index iteration =
        has_operand(j, iteration_operand) ? (int)floats_of(j, iteration_operand)[clip] : 0;
    return (iteration * slice.per_iteration + slice.number) * rows + slice.shift;
}

// GATHER takes the other rows that the indices name, and with `mode` all clips share those. SLICE
// takes a stretch of them, to which with `mode` it adds operand 1.
FUNCTION int other_source(const job *j, const clip_rows c, int own_row, int column) {
    const bool gathers = j->op.kind == VF_FUSED_GATHER;
    const vf_index row = gathers
                             ? linked_row(has_operand(j, VF_ROW_INDICES),
                                          floats_of(j, VF_ROW_INDICES), own_row, c.other_rows)
                             : slice_start(j, VF_ROW_INDICES, c.number, c.end_row - c.first_row) +
                                   own_row - c.first_row;
    const int first = gathers && j->op.mode ? 0 : c.other_first_row;
    return row >= 0 && row < c.other_rows ? (first + (int)row) * j->op.width + column : ABSENT;
}

// Where operand 0 is read.
FUNCTION offsets sources_of(const job *j, const batch b) {
    offsets sources = b.own;
    clip_rows c = {0};
    if (j->op.kind == VF_FUSED_WINDOW) {
        FOR_PRESENT (i, b.own)
            sources.at[i] = window_source(j, b.rows.at[i], b.columns.at[i]);
    } else if (j->op.kind == VF_FUSED_GATHER || j->op.kind == VF_FUSED_SLICE) {
        FOR_PRESENT (i, b.own) {
            c = clip_with(j, c, b.rows.at[i]);
            sources.at[i] = other_source(j, c, b.rows.at[i], b.columns.at[i]);
        }
    } else if (sharing_of(j) & VF_ONE_COLUMN) {
        FOR_PRESENT (i, b.own)
            sources.at[i] = b.rows.at[i];
    }
    return sources;
}

// Operand 4 may be the hyperparameters.
FUNCTION bool is_skipped(const job *j) {
    return has_operand(j, 4) && floats_of(j, 4)[VF_FOUND_INF_AT] != 0;
}

FUNCTION void run_map(job *j) {
    if (is_skipped(j))
        return;
    j->operands[0].is_aligned &= !(sharing_of(j) & VF_ONE_COLUMN);
    FOR_BATCHES (b) {
        const offsets sources = sources_of(j, b);
        const bool adds_to_source = j->op.kind == VF_FUSED_SLICE && j->op.mode;
        put_all(j, VF_RESULT, adds_to_source ? sources : b.own, mapped(j, b, sources));
    }
}

// `mode`: twice the weight's group, and one more if the moments are to change.
FUNCTION void run_adamw(const job *j) {
    if (is_skipped(j))
        return;
    const adam_factors factors = adam_factors_of(j->op.as.adam, floats_of(j, 4), j->op.mode / 2);
    FOR_SPOTS (s) {
        quad weights = get(j, 0, s.at), means = get(j, 1, s.at), variances = get(j, 2, s.at);
        const quad gradients = get(j, 3, s.at);
        FOR_NUMBERS (k) {
            const adam_state last = {weights.at[k], means.at[k], variances.at[k]};
            const adam_state next = adam_step(j->op.as.adam, factors, last, gradients.at[k]);
            weights.at[k] = next.weight;
            means.at[k] = next.mean;
            variances.at[k] = next.variance;
        }
        put(j, VF_RESULT, s.at, weights);
        if (j->op.mode % 2) {
            put(j, 1, s.at, means);
            put(j, 2, s.at, variances);
        }
    }
}

// The width is that of one half. With dy as operand 1, it gives dx.
FUNCTION void run_gate(const job *j) {
    const int width = j->op.width;
    clip_rows c = {0};
    FOR_SPOTS (s) {
        const int at = 2 * s.at - s.column;
        quad left = get(j, 0, at), right = get(j, 0, at + width), dy = get(j, 1, s.at), y = dy;
        c = clip_with(j, c, s.row);
        const unsigned index = at - 2 * c.first_row * width;
        const quad keep_left = masks_at(j, c.mask, index),
                   keep_right = masks_at(j, c.mask, index + width);
        left = widened(j->operands[0], left);
        right = widened(j->operands[0], right);
        dy = widened(j->operands[1], dy);
        FOR_NUMBERS (k) {
            const float value = tanhf(keep_left.at[k] * left.at[k]);
            const float opening = sigmoid(keep_right.at[k] * right.at[k]);
            y.at[k] = value * opening;
            left.at[k] = dy.at[k] * keep_left.at[k] * (1 - value * value) * opening;
            right.at[k] = dy.at[k] * keep_right.at[k] * value * opening * (1 - opening);
        }
        if (has_operand(j, 1)) {
            put(j, VF_RESULT, at, left);
            put(j, VF_RESULT, at + width, right);
        } else {
            put(j, VF_RESULT, s.at, y);
        }
    }
}

// A row is a clip's, and the width counts its units. With dy as operand 3, it gives the gradients.
FUNCTION void run_lstm_cell(const job *j) {
    const int units = j->op.width;
    FOR_SPOTS (s) {
        const int gates = 4 * units * s.row + s.column, h = 2 * units * s.row + s.column;
        const quad dh = get(j, 3, h), dc = get(j, 3, h + units);
        quad input = get(j, 0, gates), forget = get(j, 0, gates + units);
        quad candidate = get(j, 0, gates + 2 * units), output = get(j, 0, gates + 3 * units);
        quad cell = get(j, 1, h + units), hidden = quad_of(0);
        const quad keep = masks_at(j, mask_of(j, s.row),
                                   (unsigned)(slice_start(j, 2, s.row, 1) * units + s.column));
        FOR_NUMBERS (k) {
            const float i = sigmoid(input.at[k]), f = sigmoid(forget.at[k]);
            const float g = tanhf(candidate.at[k]), opening = sigmoid(output.at[k]);
            const float last = cell.at[k], next = f * last + i * g, value = tanhf(next);
            const float dkept = keep.at[k] * dh.at[k];
            const float dnext = dc.at[k] + dkept * opening * (1 - value * value);
            input.at[k] = dnext * g * i * (1 - i);
            forget.at[k] = dnext * last * f * (1 - f);
            candidate.at[k] = dnext * i * (1 - g * g);
            output.at[k] = dkept * value * opening * (1 - opening);
            hidden.at[k] = keep.at[k] * opening * value;
            cell.at[k] = has_operand(j, 3) ? dnext * f : next;
        }
        if (has_operand(j, 3)) {
            put(j, VF_RESULT, gates, input);
            put(j, VF_RESULT, gates + units, forget);
            put(j, VF_RESULT, gates + 2 * units, candidate);
            put(j, VF_RESULT, gates + 3 * units, output);
            put(j, VF_SECOND_RESULT, h, quad_of(0));
            put(j, VF_SECOND_RESULT, h + units, cell);
        } else {
            put(j, VF_RESULT, h, hidden);
            put(j, VF_RESULT, h + units, cell);
        }
    }
}
