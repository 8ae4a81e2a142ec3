// bf16 tiles on the matrix registers of Intel's AMX, which LIBXSMM 1.17 does not know.
#include "backend/cpu/tile.h"

#include "os/system.h"

#if defined __x86_64__ && defined __linux__
#include <cpuid.h>
#include <immintrin.h>

#define WITH_AMX __attribute__((target("amx-tile,amx-bf16")))

// A register holds SIDE rows of SIDE floats, or of as many pairs of bf16.
enum { SIDE = VF_BF16_SIDE_STEP, DEPTH = VF_BF16_DEPTH_STEP, ROW_BYTES = SIDE * sizeof(float) };

// The intrinsics paste these into assembly, so they must be plain digits.
#define TOP_LEFT 0
#define TOP_RIGHT 1
#define BOTTOM_LEFT 2
#define BOTTOM_RIGHT 3
#define TOP 4
#define BOTTOM 5
#define LEFT 6
#define RIGHT 7

WITH_AMX static void enter(void) {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {
        1,
        {0},
        {ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES},
        {SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE}};
    _tile_loadconfig(&shapes);
}

WITH_AMX static void leave(void) {
    _tile_release();
}

// Up to two registers by two of c, which stay there through all the pairs.
WITH_AMX static void add_patch(const vf_tile *tile, const vf_bf16 *a,
                               const vf_byte_offset *a_offsets, const vf_bf16 *b,
                               const vf_byte_offset *b_offsets, int pairs, float *c, bool is_tall,
                               bool is_wide) {
    const int64_t depth = tile->depth, width = tile->columns;
    const size_t a_stride = (size_t)depth * sizeof *a, stride = (size_t)width * sizeof *c;
    _tile_loadd(TOP_LEFT, c, stride);
    if (is_wide)
        _tile_loadd(TOP_RIGHT, c + SIDE, stride);
    if (is_tall)
        _tile_loadd(BOTTOM_LEFT, c + SIDE * width, stride);
    if (is_tall && is_wide)
        _tile_loadd(BOTTOM_RIGHT, c + SIDE * width + SIDE, stride);
    for (int pair = 0; pair < pairs; pair++)
        for (int64_t k = 0; k < depth; k += DEPTH) {
            const vf_bf16 *top = a + a_offsets[pair] / sizeof *a + k;
            const vf_bf16 *left = b + b_offsets[pair] / sizeof *b + k * width;
            _tile_loadd(TOP, top, a_stride);
            _tile_loadd(LEFT, left, stride);
            _tile_dpbf16ps(TOP_LEFT, TOP, LEFT);
            if (is_wide) {
                _tile_loadd(RIGHT, left + ROW_BYTES / sizeof *b, stride);
                _tile_dpbf16ps(TOP_RIGHT, TOP, RIGHT);
            }
            if (is_tall) {
                _tile_loadd(BOTTOM, top + SIDE * depth, a_stride);
                _tile_dpbf16ps(BOTTOM_LEFT, BOTTOM, LEFT);
            }
            if (is_tall && is_wide)
                _tile_dpbf16ps(BOTTOM_RIGHT, BOTTOM, RIGHT);
        }
    _tile_stored(TOP_LEFT, c, stride);
    if (is_wide)
        _tile_stored(TOP_RIGHT, c + SIDE, stride);
    if (is_tall)
        _tile_stored(BOTTOM_LEFT, c + SIDE * width, stride);
    if (is_tall && is_wide)
        _tile_stored(BOTTOM_RIGHT, c + SIDE * width + SIDE, stride);
}

WITH_AMX static void run(const vf_tile *tile, const vf_bf16 *a, const vf_byte_offset *a_offsets,
                         const vf_bf16 *b, const vf_byte_offset *b_offsets, int pairs, float *c) {
    enum { PATCH = 2 * SIDE };
    for (int64_t row = 0; row < tile->rows; row += PATCH)
        for (int64_t column = 0; column < tile->columns; column += PATCH)
            add_patch(tile, a + row * tile->depth, a_offsets, b + 2 * column, b_offsets, pairs,
                      c + row * tile->columns + column, row + SIDE < tile->rows,
                      column + SIDE < tile->columns);
}

const vf_bf16_microkernel *vf_amx_microkernel(void) {
    enum { FEATURE_LEAF = 7, HAS_AMX_BF16 = 1 << 22 };
    static const vf_bf16_microkernel microkernel = {.run = run, .enter = enter, .leave = leave};
    unsigned unused = 0, features = 0;
    __get_cpuid_count(FEATURE_LEAF, 0, &unused, &unused, &unused, &features);
    return features & HAS_AMX_BF16 && vf_enable_amx() ? &microkernel : NULL;
}
#else
const vf_bf16_microkernel *vf_amx_microkernel(void) {
    return NULL;
}
#endif
