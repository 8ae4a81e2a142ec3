#include "backend/cpu/bf16_tiles.h"

#include "base/numbers.h"
#include "base/random.h"

enum { PAIRS = 2, ELEMENTS = VF_WIDEST_TILE * (VF_DEEPEST_TILE + 2) };

// Small whole numbers, whose products have one sum in any order. The second pair of operands
// overlaps the first, as a convolution's taps do.
static void draw(vf_bf16 *values, uint64_t key) {
    for (size_t i = 0; i < ELEMENTS; i++)
        values[i] = vf_to_bf16((float)vf_random_below(key, i, 31) - 15);
}

static bool is_right(const vf_bf16_tiles *tiles, const vf_tile *t, const vf_bf16 *a,
                     const vf_bf16 *b) {
    const int64_t width = t->columns, depth = t->depth;
    const vf_byte_offset a_offsets[PAIRS] = {0, sizeof *a * (size_t)depth};
    const vf_byte_offset b_offsets[PAIRS] = {0, 2 * sizeof *b * (size_t)width};
    float c[VF_WIDEST_TILE * VF_WIDEST_TILE];
    for (int64_t i = 0; i < t->rows * width; i++)
        c[i] = (float)i;
    vf_tiles_enter(tiles);
    vf_tiles_run(tiles, t, a, a_offsets, b, b_offsets, PAIRS, c);
    vf_tiles_leave(tiles);
    for (int64_t i = 0; i < t->rows * width; i++) {
        float sum = (float)i;
        for (int64_t pair = 0; pair < PAIRS; pair++) {
            const vf_bf16 *row = a + (i / width + pair) * depth;
            const vf_bf16 *column = b + 2 * (pair * width + i % width);
            for (int64_t k = 0; k < depth; k += 2)
                sum += vf_from_bf16(row[k]) * vf_from_bf16(column[k * width]) +
                       vf_from_bf16(row[k + 1]) * vf_from_bf16(column[k * width + 1]);
        }
        if (c[i] != sum)
            return false;
    }
    return true;
}

bool vf_bf16_tiles_make(vf_bf16_tiles *tiles, const vf_bf16_microkernel *microkernel) {
    vf_bf16 a[ELEMENTS], b[ELEMENTS];
    draw(a, 1);
    draw(b, 2);
    tiles->microkernel = microkernel;
    for (int i = 0; i < VF_COUNT(tiles->tiles); i++) {
        vf_tile *tile = &tiles->tiles[i];
        *tile = (vf_tile){(i % VF_BF16_SIDES + 1) * VF_BF16_SIDE_STEP,
                          (i / VF_BF16_SIDES % VF_BF16_SIDES + 1) * VF_BF16_SIDE_STEP,
                          (i / VF_BF16_SIDES / VF_BF16_SIDES + 1) * VF_BF16_DEPTH_STEP};
        if ((microkernel->prepare && !microkernel->prepare(tile)) || !is_right(tiles, tile, a, b))
            return false;
    }
    return true;
}

vf_tile vf_tiles_choose(const vf_bf16_tiles *tiles, int rows, int columns, int depth) {
    if (!tiles)
        return vf_tile_prepare(rows, columns, depth, false);
    const vf_tile *tile = tiles->tiles;
    while (tile->rows != rows || tile->columns != columns || tile->depth != depth)
        tile++;
    return *tile;
}

void vf_tiles_enter(const vf_bf16_tiles *tiles) {
    if (tiles && tiles->microkernel->enter)
        tiles->microkernel->enter();
}

void vf_tiles_run(const vf_bf16_tiles *tiles, const vf_tile *tile, const void *a,
                  const vf_byte_offset *a_offsets, const void *b, const vf_byte_offset *b_offsets,
                  int pairs, float *c) {
    if (tiles)
        tiles->microkernel->run(tile, a, a_offsets, b, b_offsets, pairs, c);
    else
        vf_tile_run(tile, a, a_offsets, b, b_offsets, pairs, c);
}

void vf_tiles_leave(const vf_bf16_tiles *tiles) {
    if (tiles && tiles->microkernel->leave)
        tiles->microkernel->leave();
}
