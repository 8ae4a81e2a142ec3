// Stockham's FFT, by decimation in frequency. An even number of real samples is transformed as half
// as many complex ones.
#include "audio/stft.h"

#include "base/memory.h"
#include "base/numbers.h"

typedef struct vf_root {
    float re, im;
} root;

typedef struct {
    vf_lanes re, im;
} point;

bool vf_stft_open(vf_stft *stft, int size, vf_error *error) {
    *stft =
        (vf_stft){size, vf_alloc(size, sizeof(float), error), vf_alloc(size, sizeof(root), error)};
    for (int k = 0; stft->roots && k < size; k++)
        stft->roots[k] =
            (root){(float)cos(2 * VF_PI * k / size), (float)-sin(2 * VF_PI * k / size)};
    return stft->window && stft->roots;
}

void vf_stft_close(vf_stft *stft) {
    VF_FREE_ALL(stft->window, stft->roots);
    *stft = (vf_stft){0};
}

static int64_t point_count(const vf_stft *stft) {
    return stft->size % 2 ? stft->size : stft->size / 2;
}

int64_t vf_stft_scratch_size(const vf_stft *stft) {
    return 4 * point_count(stft);
}

static inline point plus(point a, point b) {
    return (point){a.re + b.re, a.im + b.im};
}

static inline point minus(point a, point b) {
    return (point){a.re - b.re, a.im - b.im};
}

static inline point times(point a, root w) {
    return (point){a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re};
}

static inline point over_i(point a) {
    return (point){a.im, -a.re};
}

// Splits each of `stride` interleaved transforms into `radix` of length `part`.
typedef struct {
    int64_t radix, part, stride;
    const root *roots;
    int64_t root_step; // between the roots of a whole transform
} pass;

static void split_in_four(pass p, const point *restrict x, point *restrict y) {
    int64_t s = p.stride, apart = p.part * s;
    for (int64_t j = 0; j < p.part; j++, y += 3 * s) {
        int64_t turn = j * p.root_step;
        root w1 = p.roots[turn], w2 = p.roots[2 * turn], w3 = p.roots[3 * turn];
        for (int64_t q = 0; q < s; q++, x++, y++) {
            point even_sum = plus(x[0], x[2 * apart]), even_gap = minus(x[0], x[2 * apart]);
            point odd_sum = plus(x[apart], x[3 * apart]);
            point odd_gap = over_i(minus(x[apart], x[3 * apart]));
            y[0] = plus(even_sum, odd_sum);
            y[s] = times(plus(even_gap, odd_gap), w1);
            y[2 * s] = times(minus(even_sum, odd_sum), w2);
            y[3 * s] = times(minus(even_gap, odd_gap), w3);
        }
    }
}

static void split_in_two(pass p, const point *restrict x, point *restrict y) {
    int64_t s = p.stride, apart = p.part * s;
    for (int64_t j = 0; j < p.part; j++, y += s) {
        root w = p.roots[j * p.root_step];
        for (int64_t q = 0; q < s; q++, x++, y++) {
            y[0] = plus(x[0], x[apart]);
            y[s] = times(minus(x[0], x[apart]), w);
        }
    }
}

static void split_in_any(pass p, const point *restrict x, point *restrict y) {
    int64_t length = p.radix * p.part;
    memset(y, 0, (size_t)(length * p.stride) * sizeof *y);
    for (int64_t j = 0; j < p.part; j++)
        for (int64_t r = 0; r < p.radix; r++, y += p.stride)
            for (int64_t n = j; n < length; n += p.part) {
                root w = p.roots[r * n % length * p.root_step];
                for (int64_t q = 0; q < p.stride; q++)
                    y[q] = plus(y[q], times(x[n * p.stride + q], w));
            }
}

static int64_t radix_for(int64_t length) {
    if (length % 4 == 0)
        return 4;
    int64_t factor = 2;
    while (length % factor)
        factor++;
    return factor;
}

// Returns whichever of the two then holds the spectrum.
static point *transform(const vf_stft *stft, point *x, point *y) {
    for (int64_t length = point_count(stft), stride = 1; length > 1;) {
        int64_t radix = radix_for(length);
        pass p = {radix, length / radix, stride, stft->roots, stft->size / length};
        (radix == 4 ? split_in_four : radix == 2 ? split_in_two : split_in_any)(p, x, y);
        point *spent = x;
        x = y;
        y = spent;
        length /= radix;
        stride *= radix;
    }
    return x;
}

static inline vf_lanes power_of(point z) {
    return z.re * z.re + z.im * z.im;
}

// From the spectrum of the even samples plus i times the odd ones.
static void powers_from_halves(const vf_stft *stft, const point *z, vf_lanes *powers) {
    int half = stft->size / 2;
    for (int bin = 0; bin <= half / 2; bin++) {
        point mirrored = z[bin ? half - bin : 0];
        mirrored.im = -mirrored.im;
        point even = plus(z[bin], mirrored);
        point odd = times(over_i(minus(z[bin], mirrored)), stft->roots[bin]);
        powers[bin] = power_of(plus(even, odd)) / 4;
        powers[half - bin] = power_of(minus(even, odd)) / 4;
    }
}

static inline vf_lanes windowed(const vf_stft *stft, const float *const frames[VF_LANES],
                                int64_t j) {
    return stft->window[j] * (vf_lanes){frames[0][j], frames[1][j], frames[2][j], frames[3][j]};
}

vf_lanes *vf_stft_powers(const vf_stft *stft, const float *const frames[VF_LANES],
                         vf_lanes *scratch) {
    int64_t count = point_count(stft);
    bool is_halved = count < stft->size;
    point *x = (point *)scratch, *y = x + count;
    for (int64_t j = 0; j < count; j++)
        x[j] = is_halved ? (point){windowed(stft, frames, 2 * j), windowed(stft, frames, 2 * j + 1)}
                         : (point){windowed(stft, frames, j)};
    const point *spectrum = transform(stft, x, y);
    vf_lanes *powers = (vf_lanes *)(spectrum == x ? y : x);
    if (is_halved)
        powers_from_halves(stft, spectrum, powers);
    for (int bin = 0; !is_halved && bin <= stft->size / 2; bin++)
        powers[bin] = power_of(spectrum[bin]);
    return powers;
}

void vf_powers_to_magnitudes(vf_lanes *powers, int count, float epsilon) {
    float *values = (float *)powers;
#pragma omp simd
    for (int i = 0; i < count * VF_LANES; i++)
        values[i] = sqrtf(values[i] + epsilon);
}

void vf_lanes_to_rows(const vf_lanes *vectors, int count, int lanes, float *rows) {
    for (int lane = 0; lane < lanes; lane++)
        for (int i = 0; i < count; i++)
            *rows++ = vectors[i][lane];
}
