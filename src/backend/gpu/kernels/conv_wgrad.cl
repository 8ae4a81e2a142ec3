// The gradient of a convolution's weight. The tile is [tap][wide channel] by narrow channels, and
// the sum runs over the narrow rows, from one clip on into the next. Groups of threads are tiles of
// rows, by tiles of every group's columns, by parts of the sum. A single part adds to the gradient
// itself; several go to the workspace.

// The tap and the wide channels that the tile's rows from one on stand for.
typedef struct {
    int tap, channel, count;
} tap_quad;

FUNCTION tap_quad tap_quad_at(const tiling t, const vf_arguments *a, int place) {
    const int row = GROUP_X * t.rows + place;
    tap_quad q = {row / in_quads(a->wides), row % in_quads(a->wides)};
    q.count = q.tap < a->kernel_size ? a->wides - q.channel : 0;
    return q;
}

// A thread's way through the wide signal. Its terms are the positions and lanes of one clip's
// narrow rows, as they lie there.
typedef struct {
    walk rows;
    int clip, clip_start, clip_size; // the last two in elements
    int offsets[MAX_QUADS], counts[MAX_QUADS];
} wide_walk;

FUNCTION void enter_clip(const vf_arguments *a, wide_walk *w, int row) {
    const int *starts = a->clips.narrow;
    const int width = a->wides * a->groups;
    while (w->clip + 1 < a->clips.count && listed(starts, w->clip + 1) <= row)
        w->clip++;
    w->clip_start = listed(a->clips.wide, w->clip) * width;
    w->clip_size = rows_of(a->clips.wide, w->clip) * width;
    w->rows.own = cursor_at(w->rows.terms, row - listed(starts, w->clip));
    w->rows.terms_left = listed(starts, w->clip + 1) - row;
}

// `narrow` has the part's rows, which start at `first`, and `done` of which have been fetched.
FUNCTION fetched_stage fetch_correlation(const tiling t, const vf_arguments *a, const factor left,
                                         const factor right, const matrix narrow, int first,
                                         int *done, wide_walk *w) {
    const bool exists = *done + own_term(t, left) < narrow.rows;
    if (w->rows.terms_left <= 0 && exists)
        enter_clip(a, w, first + *done + own_term(t, left));
    sought s;
    FOR_QUADS (i, t, left) {
        const origin o = {w->clip_start, w->offsets[i], exists ? w->clip_size : 0};
        seek_signal(&s, i, o, w->rows.own.offset, w->counts[i]);
    }
    const fetched_stage next = {fetch_factor(t, left, s), fetch_matrix(t, right, narrow, *done)};
    walk_on(t, &w->rows);
    *done += terms_in_stage(t);
    return next;
}

// Its quads run down the tile. Tensor cores leave a lane no neighbouring rows, so there each has
// one number.
FUNCTION void store_gradient(const tiling t, const vf_arguments *a, tile_sums sums,
                             numbers gradient, int columns) {
    const int width = a->kernel_size * a->wides, run = on_tensor_cores(t) ? 1 : VF_QUAD;
    gradient.is_aligned &= run == VF_QUAD;
    FOR_OWN_ROWS_BY (run, i, t) {
        const tap_quad q = tap_quad_at(t, a, own_row(t, i));
        int at[OWN_COLUMNS], counts[OWN_COLUMNS];
        quad earlier[OWN_COLUMNS];
        FOR_OWN_COLUMNS (j) {
            at[j] = own_column(t, j) * width + q.tap * a->wides + q.channel;
            counts[j] = own_column(t, j) < columns ? min(q.count, run) : 0;
            earlier[j] = fetch_quad(gradient, at[j], a->parts == 1 ? counts[j] : 0);
        }
        FOR_OWN_COLUMNS (j) {
            FOR_QUAD (k)
                earlier[j].at[k] += sums[i + k % run][j];
            store_quad(gradient, at[j], counts[j], earlier[j]);
        }
    }
}

FUNCTION void correlate(const tiling t, const vf_arguments *a, const numbers wide,
                        const numbers narrow, const numbers gradient, LOCAL float *stages) {
    const int across = (a->narrows + t.columns - 1) / t.columns, group = GROUP_Y / across;
    const int first_column = GROUP_Y % across * t.columns,
              channel = group * a->narrows + first_column;
    const int rows = listed(a->clips.narrow, a->clips.count), share = share_of_terms(t, a, rows);
    const int first = min(GROUP_Z * share, rows), width = a->wides * a->groups;
    const matrix so_far = {narrow, a->narrows * a->groups, min(first + share, rows),
                           (group + 1) * a->narrows};
    const matrix terms = matrix_from(so_far, first, channel);
    const factor left = {wide, t.rows, true, a->slope},
                 right = {terms.x, t.columns, true, a->gate_slope};

    const nest in_wide = {a->lanes, a->stride * a->lanes * width, width};
    wide_walk w = {walk_from(t, in_wide, 0, 0), clip_at(a->clips.narrow, a->clips.count, first)};
    FOR_QUADS (i, t, left) {
        const tap_quad q = tap_quad_at(t, a, place_of_quad(t, left, i));
        w.offsets[i] =
            (q.tap * a->dilation - a->padding) * a->lanes * width + group * a->wides + q.channel;
        w.counts[i] = q.count;
    }

    tile_sums sums = {{0}};
    int turn = 0, done = 0;
    MULTIPLY(t, sums, stages, &turn, left, right, terms.rows,
             fetch_correlation(t, a, left, right, terms, first, &done, &w));
    collect_sums(t, sums, stages);
    store_gradient(t, a, sums,
                   numbers_from(gradient, (vf_index)channel * a->kernel_size * a->wides),
                   a->narrows - first_column);
}

#define CORRELATION(name, unused, tile, precision, is_aligned)                               \
    TILED_KERNEL(name, tile) {                                                               \
        TILED(tile, precision);                                                              \
        const numbers part = numbers_from(NUMBERS(8, false, is_aligned), GROUP_Z * a.count); \
        if (precision != TF32 || HAS_TENSOR_CORES)                                           \
            correlate(t, &a, NUMBERS(0, precision == BF16, is_aligned),                      \
                      NUMBERS(1, precision == BF16, is_aligned),                             \
                      a.parts == 1 ? NUMBERS(5, false, is_aligned) : part, stages);          \
    }

CONVOLUTION_KERNELS(CORRELATION, conv_wgrad, false)
