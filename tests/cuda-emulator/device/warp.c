// The operations that a whole warp takes part in: shuffles, and the tensor cores' loads and
// products.
#include "cuda-emulator/device/access.h"
#include "cuda-emulator/device/grid.h"
#include "cuda-emulator/fault.h"

#include <stdint.h>
#include <string.h>

typedef struct {
    unsigned given, taken;
    int source;
} shuffled;

static void exchange(void *const shares[EMU_WARP_THREADS]) {
    for (int lane = 0; lane < EMU_WARP_THREADS; lane++) {
        shuffled *mine = shares[lane];
        mine->taken = ((const shuffled *)shares[mine->source])->given;
    }
}

unsigned emu_shuffle(const char *site, unsigned members, unsigned word, int source) {
    if (members != UINT32_MAX)
        emu_fault("%s shuffles among part of its warp at %s, which is not emulated", emu_who().text,
                  site);
    shuffled mine = {.given = word, .source = source};
    emu_warp_meet(site, &mine, exchange);
    return mine.taken;
}

// The bf16 numbers of four matrices of 8 by 8, a row from each lane.
static void distribute(void *const shares[EMU_WARP_THREADS], bool transposes) {
    uint16_t rows[EMU_WARP_THREADS][8];
    for (int lane = 0; lane < EMU_WARP_THREADS; lane++)
        memcpy(rows[lane], shares[lane], sizeof rows[lane]);
    for (int lane = 0; lane < EMU_WARP_THREADS; lane++) {
        uint16_t taken[8];
        for (int i = 0; i < 8; i++) {
            int top = i / 2 * 8, g = lane / 4, along = lane % 4 * 2 + i % 2;
            taken[i] = transposes ? rows[top + along][g] : rows[top + g][along];
        }
        memcpy(shares[lane], taken, sizeof taken);
    }
}

static void distribute_rows(void *const shares[EMU_WARP_THREADS]) {
    distribute(shares, false);
}

static void distribute_columns(void *const shares[EMU_WARP_THREADS]) {
    distribute(shares, true);
}

void emu_load_matrices(const char *site, bool transposes, float words[4]) {
    emu_warp_meet(site, words, transposes ? distribute_columns : distribute_rows);
}

enum { ROWS = 16, COLUMNS = 8, WORDS = 8 };

// The operands as words. B is [word][column], and A [word][row], so that loops run along rows.
typedef struct {
    uint32_t a[WORDS][ROWS], b[WORDS][COLUMNS];
} operands;

static void gather(operands *o, void *const shares[EMU_WARP_THREADS]) {
    for (int lane = 0; lane < EMU_WARP_THREADS; lane++) {
        const emu_fragments *mine = shares[lane];
        for (int i = 0; i < 4; i++)
            memcpy(&o->a[lane % 4 + i / 2 * 4][lane / 4 + i % 2 * 8], &mine->a[i], sizeof(float));
        for (int i = 0; i < 2; i++)
            memcpy(&o->b[lane % 4 + i * 4][lane / 4], &mine->b[i], sizeof(float));
    }
}

static float number_in(uint32_t word, int shift, uint32_t mask) {
    float number;
    memcpy(&number, &(uint32_t){word << shift & mask}, sizeof number);
    return number;
}

// Of the numbers that `shift` and `mask` pick out of the words.
static inline void add_products(float sums[restrict COLUMNS][ROWS], const operands *restrict o,
                                int shift, uint32_t mask) {
    for (int word = 0; word < WORDS; word++)
        for (int column = 0; column < COLUMNS; column++)
            for (int row = 0; row < ROWS; row++)
                sums[column][row] += number_in(o->a[word][row], shift, mask) *
                                     number_in(o->b[word][column], shift, mask);
}

// Tensor cores round their sums towards zero (Fasi and others, 2021).
static float truncated_sum(float x, float y) {
    double sum = (double)x + y;
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    bits &= UINT64_MAX << (52 - 23);
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}

static void scatter(float sums[COLUMNS][ROWS], void *const shares[EMU_WARP_THREADS]) {
    for (int lane = 0; lane < EMU_WARP_THREADS; lane++) {
        float *c = ((emu_fragments *)shares[lane])->c;
        for (int i = 0; i < 4; i++)
            c[i] = truncated_sum(c[i], sums[lane % 4 * 2 + i % 2][lane / 4 + i / 2 * 8]);
    }
}

static void multiply_tf32(void *const shares[EMU_WARP_THREADS]) {
    operands o;
    float sums[COLUMNS][ROWS] = {0};
    gather(&o, shares);
    add_products(sums, &o, 0, 0xFFFFE000U);
    scatter(sums, shares);
}

static void multiply_bf16(void *const shares[EMU_WARP_THREADS]) {
    operands o;
    float sums[COLUMNS][ROWS] = {0};
    gather(&o, shares);
    add_products(sums, &o, 16, 0xFFFF0000U);
    add_products(sums, &o, 0, 0xFFFF0000U);
    scatter(sums, shares);
}

void emu_mma_tf32(const char *site, emu_fragments *fragments) {
    emu_warp_meet(site, fragments, multiply_tf32);
}

void emu_mma_bf16(const char *site, emu_fragments *fragments) {
    emu_warp_meet(site, fragments, multiply_bf16);
}
