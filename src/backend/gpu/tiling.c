#include "backend/gpu/tiling.h"

#include "backend/gpu/tiles.h"

enum {
    MIN_PART_TERMS = 128,
    MAX_PARTS = 256,
    MAX_PART_FLOATS = 1 << 22,
    NO_KERNEL = -1,
};

// Times are in cycles of one multiprocessor. They were fitted to a profile on an H200, but for
// those on tensor cores, which are estimates.
#define LAUNCH_CYCLES 7000.0 // of the kernel that adds the parts
#define CYCLES_A_PART_FLOAT 0.3

typedef struct {
    double group, term; // to start and to finish; and for each term of the sum
} cycles;

typedef struct {
    int rows, columns, depth;
    int resident; // groups on a multiprocessor
    cycles plain, on_tensor_cores;
    bool is_aligned;
    int forward, transposed, gradient; // the float32 kernels
} tile;

#define TILE(size) VF_##size##_ROWS, VF_##size##_COLUMNS, VF_##size##_DEPTH, VF_##size##_GROUPS
#define SIGNAL_KERNELS(name) VF_KERNEL_conv_##name, VF_KERNEL_conv_transpose_##name
#define KERNELS(name) SIGNAL_KERNELS(name), VF_KERNEL_conv_wgrad_##name

static const tile tiles[] = {
    {TILE(LARGE), {8000, 198}, {7000, 25}, true, KERNELS(large)},
    {TILE(MEDIUM), {3000, 112}, {3000, 17}, true, KERNELS(medium)},
    {TILE(NARROW), {4500, 130}, {3000, 28}, true, KERNELS(narrow)},
    {TILE(SMALL), {3000, 21}, {5000, 8}, true, SIGNAL_KERNELS(small), NO_KERNEL},
    {TILE(MEDIUM), {4000, 115}, {4000, 40}, false, KERNELS(unaligned)},
    {TILE(SMALL), {3200, 28}, {5000, 20}, false, SIGNAL_KERNELS(small_unaligned), NO_KERNEL},
};

// Groups that share a multiprocessor hide each other's waits. One that is left alone cannot.
#define LONE_GROUP_FACTOR 1.3

static int64_t most_parts(vf_tiled_product p) {
    return p.may_split ? vf_clamp(p.terms / MIN_PART_TERMS, 1, MAX_PARTS) : 1;
}

int64_t vf_part_floats(vf_tiled_product p) {
    return most_parts(p) > 1 ? vf_min(most_parts(p) * p.elements, MAX_PART_FLOATS) : 0;
}

static double cycles_for(const vf_device *device, vf_tiled_product p, const tile *t,
                         vf_tiling tiling, vf_precision precision) {
    bool on_tensor_cores = precision != VF_PRECISION_FLOAT32 && device->facts.has_tensor_cores;
    int in_word = on_tensor_cores && precision == VF_PRECISION_BF16 ? 2 : 1;
    int multiprocessors = device->facts.multiprocessors;
    cycles c = on_tensor_cores ? t->on_tensor_cores : t->plain;
    int64_t terms = vf_round_up(vf_ceil_div(p.terms, tiling.parts), (int64_t)t->depth * in_word);
    int64_t rounds =
        vf_ceil_div(tiling.down * tiling.across * p.phases * tiling.parts, multiprocessors);
    double load = (double)rounds + (rounds % t->resident ? LONE_GROUP_FACTOR - 1 : 0);
    double adding =
        LAUNCH_CYCLES + CYCLES_A_PART_FLOAT * (double)(tiling.parts * p.elements) / multiprocessors;
    return load * (c.group + c.term * (double)terms) + (tiling.parts > 1 ? adding : 0);
}

// The next number of parts that fills whole rounds of groups on the multiprocessors, or else all
// that there is room for. After those, 0.
static int next_parts(const vf_device *device, vf_tiled_product p, vf_tiling tiling) {
    int multiprocessors = device->facts.multiprocessors;
    int64_t all = vf_max(tiling.down * tiling.across * p.phases, 1);
    int64_t rounds = vf_ceil_div(all * (tiling.parts + 1), multiprocessors);
    int64_t parts =
        vf_min(rounds * multiprocessors / all, vf_part_floats(p) / vf_max(p.elements, 1));
    return parts > tiling.parts ? (int)parts : 0;
}

vf_tiling vf_tiling_for(const vf_device *device, vf_tiled_product p, vf_precision precision) {
    if (precision == VF_PRECISION_TF32 && !p.is_aligned) // too rare to have kernels of its own
        precision = VF_PRECISION_FLOAT32;
    vf_tiling best = {0};
    double least = INFINITY;
    for (const tile *t = tiles; t < tiles + VF_COUNT(tiles); t++) {
        int kernel = p.op == VF_OP_CONV             ? t->forward
                     : p.op == VF_OP_CONV_TRANSPOSE ? t->transposed
                                                    : t->gradient;
        if (t->is_aligned != p.is_aligned || kernel == NO_KERNEL)
            continue;
        vf_tiling tiling = {vf_kernel_in((vf_kernel_id)kernel, precision),
                            vf_ceil_div(p.rows, t->rows),
                            p.groups * vf_ceil_div(p.columns, t->columns), 1};
        for (int parts = 1; parts; parts = next_parts(device, p, tiling)) {
            tiling.parts = parts;
            double time = cycles_for(device, p, t, tiling, precision);
            if (time < least) {
                best = tiling;
                least = time;
            }
        }
    }
    return best;
}
