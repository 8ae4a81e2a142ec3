#include "backend/cpu/bf16_tiles.h"

#include "base/random.h"

#include <stddef.h>

enum { STEP = VF_BF16_TILE_STEP, PAIRS = 2 };
enum {
    A_ELEMENTS = VF_TALL_TILE_ROWS * VF_DEEPEST_TILE,
    B_ELEMENTS = VF_DEEPEST_TILE * VF_WIDEST_TILE
};
_Static_assert(VF_WIDEST_TILE *VF_GRADIENT_TILE_DEPTH <= A_ELEMENTS, "a gradient's tile fits");

// Small whole numbers, whose products have one sum in any order. The second pair of operands
// overlaps the first, as a convolution's taps do.
typedef struct {
    float a[A_ELEMENTS + VF_DEEPEST_TILE], b[B_ELEMENTS + 2 * VF_WIDEST_TILE];
    vf_bf16 a_halves[A_ELEMENTS + VF_DEEPEST_TILE], b_halves[B_ELEMENTS + 2 * VF_WIDEST_TILE];
} sample;

static void draw(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)vf_random_below(count, i, 31) - 15;
}

static bool is_right(const vf_bf16_unit *unit, const vf_tile *t, const vf_simd *simd, sample *s) {
    const int64_t width = t->columns, depth = t->depth;
    const vf_byte_offset a_offsets[PAIRS] = {0, sizeof(vf_bf16) * (size_t)depth};
    const vf_byte_offset b_offsets[PAIRS] = {0, 2 * sizeof(vf_bf16) * (size_t)width};
    float c[VF_WIDEST_TILE * VF_WIDEST_TILE];
    for (int64_t i = 0; i < t->rows * width; i++)
        c[i] = (float)i;
    simd->narrow_in_pairs(s->b_halves, s->b, depth + 2, width);
    unit->run(t, s->a_halves, a_offsets, s->b_halves, b_offsets, PAIRS, c);
    for (int64_t i = 0; i < t->rows * width; i++) {
        float sum = (float)i;
        for (int64_t pair = 0; pair < PAIRS; pair++)
            for (int64_t k = 0; k < depth; k++)
                sum +=
                    s->a[(i / width + pair) * depth + k] * s->b[(k + 2 * pair) * width + i % width];
        if (c[i] != sum)
            return false;
    }
    return true;
}

bool vf_bf16_tiles_make(vf_bf16_tiles *tiles, const vf_bf16_unit *unit, const vf_simd *simd) {
    vf_tile *next = tiles->tiles;
    tiles->unit = unit;
    for (int columns = STEP; columns <= VF_WIDEST_TILE; columns += STEP) {
        for (int depth = STEP; depth <= VF_DEEPEST_TILE; depth += STEP) {
            *next++ = (vf_tile){VF_TALL_TILE_ROWS, columns, depth};
            *next++ = (vf_tile){VF_SHORT_TILE_ROWS, columns, depth};
        }
        for (int rows = STEP; rows <= VF_WIDEST_TILE; rows += STEP)
            *next++ = (vf_tile){rows, columns, VF_GRADIENT_TILE_DEPTH};
    }
    sample s;
    draw(s.a, sizeof s.a / sizeof(float));
    draw(s.b, sizeof s.b / sizeof(float));
    simd->narrow(s.a_halves, s.a, sizeof s.a / sizeof(float));
    for (vf_tile *tile = tiles->tiles; tile < next; tile++)
        if (!unit->prepare(tile) || !is_right(unit, tile, simd, &s))
            return false;
    return true;
}

const vf_tile *vf_bf16_tile(const vf_bf16_tiles *tiles, int rows, int columns, int depth) {
    for (int i = 0; tiles && i < VF_BF16_TILE_COUNT; i++) {
        const vf_tile *tile = &tiles->tiles[i];
        if (tile->depth == depth && tile->rows == rows && tile->columns == columns)
            return tile;
    }
    return NULL;
}
