// Prints the float32 multiply-add peak, in GFLOP/s, of `peak THREADS` threads.
// It is compiled for the machine at hand, and uses the widest vectors that the flags allow.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#if defined __AVX512F__
enum { LANES = 16, SUMS = 24 };
#elif defined __AVX__
enum { LANES = 8, SUMS = 12 };
#elif defined __aarch64__
enum { LANES = 4, SUMS = 24 };
#else
enum { LANES = 4, SUMS = 12 };
#endif

enum { ROUNDS = 1 << 23, TRIALS = 20 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

// The sums are enough to hide the latency, and few enough to stay in registers.
static float multiply_and_add(void) {
    volatile float unknown = 0.5F; // or the compiler would do the work
    vector factor = (vector){0} + unknown, term = factor + unknown, sums[SUMS];
    for (int i = 0; i < SUMS; i++)
        sums[i] = term * (float)i;
    for (int round = 0; round < ROUNDS; round++)
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++)
            sums[i] = sums[i] * factor + term;
    float total = 0;
    for (int i = 0; i < SUMS; i++)
        for (int lane = 0; lane < LANES; lane++)
            total += sums[i][lane];
    return total;
}

int main(int count, char **arguments) {
    int threads = count == 2 ? (int)strtol(arguments[1], NULL, 10) : 0;
    if (threads < 1) {
        fputs("usage: peak THREADS\n", stderr);
        return 2;
    }
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double began = omp_get_wtime();
#pragma omp parallel num_threads(threads)
        {
            volatile float kept = multiply_and_add();
            (void)kept;
        }
        double rate = 2e-9 * LANES * SUMS * ROUNDS * threads / (omp_get_wtime() - began);
        best = rate > best ? rate : best;
    }
    printf("%.1f\n", best);
    return 0;
}
