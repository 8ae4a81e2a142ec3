// A job is one group's part in one op of a fused launch: some rows of it. A thread takes a quad of
// a row at a time, or one number where rows are not whole quads. No operand has more numbers than
// an int can count.

// AMD's compiler copies the arguments to scratch memory, for every thread, if they are indexed by
// value. So they are read where the driver has put them: after the buffers' addresses.
#ifdef __AMDGCN__
typedef __constant vf_fused_arguments *fused_launch;
#define FUSED_LAUNCH(a) \
    ((fused_launch)((__constant vf_index *)__builtin_amdgcn_kernarg_segment_ptr() + VF_OPERANDS))
#else
typedef const vf_fused_arguments *fused_launch;
#define FUSED_LAUNCH(a) (&(a))
#endif

typedef struct {
    vf_fused_op op;
    fused_launch launch;
    numbers operands[VF_FUSED_OPERANDS];
    int part, first_row, end_row;
    int block; // of columns, where several groups have those rows
} job;

FUNCTION bool has_operand(const job *j, int operand) {
    return j->op.present >> operand & 1;
}

FUNCTION int quad_size(const job *j) {
    return j->op.is_aligned ? VF_QUAD : 1;
}

#define FOR_NUMBERS(k) \
    FOR_QUAD (k)       \
        if (k < quad_size(j))

FUNCTION GLOBAL float *floats_of(const job *j, int operand) {
    return (GLOBAL float *)j->operands[operand].bytes;
}

// Where a thread's next quads begin in an operand.
#define ABSENT (-1)

typedef struct {
    int at[VF_LOADS_AHEAD];
} offsets;

FUNCTION places places_at(const offsets o, int count) {
    places p;
    FOR_LOADS (i) {
        p.at[i] = o.at[i];
        p.count[i] = o.at[i] == ABSENT ? 0 : count;
    }
    return p;
}

FUNCTION numbers aligned_as(numbers x, bool is_aligned) {
    x.is_aligned = is_aligned;
    return x;
}

// Starts loads, which `arrived` ends. A thread waits only then, so those of all operands can be
// under way. What is absent is zeros.
FUNCTION quads request(const job *j, int operand, const offsets o) {
    const numbers x = j->operands[operand];
    return !has_operand(j, operand) ? no_quads()
           : x.is_aligned           ? fetch_quads(aligned_as(x, true), places_at(o, VF_QUAD))
                                    : fetch_quads(aligned_as(x, false), places_at(o, 1));
}

FUNCTION quads arrived(const job *j, int operand, const quads bits) {
    const numbers x = j->operands[operand];
    return x.is_aligned ? widened_quads(aligned_as(x, true), bits)
                        : widened_quads(aligned_as(x, false), bits);
}

FUNCTION void put_all(const job *j, int operand, const offsets o, const quads q) {
    const numbers x = j->operands[operand];
    if (x.is_aligned)
        store_quads(aligned_as(x, true), places_at(o, VF_QUAD), q);
    else
        store_quads(aligned_as(x, false), places_at(o, 1), q);
}

// The same for one quad, which `widened` ends if the operand may be bf16.
FUNCTION quad get(const job *j, int operand, int at) {
    return fetch_quad(j->operands[operand], at, has_operand(j, operand) ? quad_size(j) : 0);
}

FUNCTION void put(const job *j, int operand, int at, const quad q) {
    store_quad(j->operands[operand], at, quad_size(j), q);
}

#define FOR_ALL(i, k) \
    FOR_LOADS (i)     \
        FOR_QUAD (k)

// Walking through the job's elements.

typedef struct {
    int row, column, at;
} spot;

FUNCTION spot first_spot(const job *j) {
    const unsigned i = THREAD * quad_size(j), width = j->op.width;
    spot s = {j->first_row + (int)(i / width), (int)(i % width), (int)(j->first_row * width + i)};
    return s;
}

FUNCTION spot next_spot(const job *j, spot s) {
    const unsigned step = VF_GROUP_THREADS * quad_size(j), width = j->op.width;
    const bool wraps = s.column >= (int)(width - step % width);
    s.row += step / width + wraps;
    s.column += step % width - (wraps ? width : 0);
    s.at += step;
    return s;
}

#define FOR_SPOTS(s) for (spot s = first_spot(j); s.row < j->end_row; s = next_spot(j, s))

// Several spots at once. Those past the job's end are absent in `own` and `columns`.
typedef struct {
    offsets own, columns, rows;
    spot next;
} batch;

FUNCTION batch batch_from(const job *j, spot s) {
    batch b;
    FOR_LOADS (i) {
        b.own.at[i] = s.row < j->end_row ? s.at : ABSENT;
        b.columns.at[i] = s.row < j->end_row ? s.column : ABSENT;
        b.rows.at[i] = s.row;
        s = next_spot(j, s);
    }
    b.next = s;
    return b;
}

#define FOR_BATCHES(b) \
    for (batch b = batch_from(j, first_spot(j)); b.own.at[0] != ABSENT; b = batch_from(j, b.next))
#define FOR_PRESENT(i, offsets) \
    FOR_LOADS (i)               \
        if (offsets.at[i] != ABSENT)

// Clips.

FUNCTION int clip_start(fused_launch launch, int clips, int clip) {
    return clips >= 0 ? clip * clips : launch->lists[~clips][clip];
}

typedef struct {
    int number, first_row, end_row;
    int other_first_row, other_rows;
    vf_mask_key mask;
} clip_rows;

// As vf_mask_of.
FUNCTION vf_mask_key mask_of(const job *j, int clip) {
    const vf_clip_arguments mask = j->op.as.clip;
    vf_mask_key z = mask.key + (vf_mask_key)(mask.first_clip + clip + 1) * 0x9E3779B97F4A7C15UL;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ z >> 27) * 0x94D049BB133111EBUL;
    return z ^ z >> 31;
}

// The clip that has `row`, given that of an earlier row, or a zeroed one.
FUNCTION clip_rows clip_with(const job *j, clip_rows c, int row) {
    if (row < c.end_row)
        return c;
    const int clips = j->op.clips;
    c.number = j->op.by_clip ? j->part : clips > 0 ? row / clips : 0;
    ROLLED
    for (int step = VF_LAUNCH_CLIPS / 2; clips < 0 && !j->op.by_clip && step > 0; step /= 2)
        c.number += clip_start(j->launch, clips, c.number + step) <= row ? step : 0;
    c.first_row = clip_start(j->launch, clips, c.number);
    c.end_row = clip_start(j->launch, clips, c.number + 1);
    c.other_first_row = clip_start(j->launch, j->op.other_clips, c.number);
    c.other_rows = clip_start(j->launch, j->op.other_clips, c.number + 1) - c.other_first_row;
    c.mask = mask_of(j, c.number);
    return c;
}
