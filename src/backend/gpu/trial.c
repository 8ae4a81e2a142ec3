#include "backend/gpu/trial.h"

#include "backend/gpu/convolve.h"
#include "backend/gpu/staging.h"
#include "backend/gpu/tiles.h"
#include "base/memory.h"
#include "base/random.h"

#define WINNING_SHARE 0.95 // of our kernel's time; a smaller gain may be noise
#define CLEAR_RATIO 2.0    // of two times, beyond which another round would change nothing

// Of the difference between two results, over the length of one.
#define FLOAT32_TOLERANCE 1e-3
#define ROUNDED_TOLERANCE 1e-2

enum { ROUNDS = 3, PROJECTIONS = 4, PIECE_NUMBERS = 1 << 16 };

typedef struct {
    vf_device *device;
    vf_call call; // with the spare result
    unsigned routine;
    vf_error *why, *error;
    bool was_declined;
} trial;

// Enough of a result to compare it with another. Its sums under random signs differ from the
// other's by about the length of their difference.
typedef struct {
    double projections[PROJECTIONS], squares;
    uint64_t bits; // a hash
} fingerprint;

static bool run(trial *t, bool on_library) {
    if (!on_library)
        return vf_gpu_convolve(t->device, &t->call, t->error);
    vf_vendor_outcome outcome = vf_run_staged(t->device, &t->call, t->routine, t->why, t->error);
    t->was_declined = outcome == VF_VENDOR_DECLINED;
    return outcome == VF_VENDOR_DONE;
}

// A sum of no parts is zero.
static bool clear_result(trial *t) {
    vf_launch launch = {.arguments.mode = true};
    vf_set_operand(&launch, VF_FIRST_OUTPUT, vf_pointer_to(t->call.out[0].address));
    return vf_launch_elements(t->device, &launch, VF_KERNEL_add_parts,
                              vf_ceil_div(vf_shape_bytes(t->call.out[0].shape), sizeof(float)),
                              t->error);
}

static bool time_once(trial *t, bool on_library, double *best) {
    const vf_driver *driver = t->device->driver;
    double seconds = 0;
    bool ok = driver->start_timer(t->device->gpu, t->error) && run(t, on_library) &&
              driver->stop_timer(t->device->gpu, &seconds, t->error);
    *best = fmin(*best, seconds);
    return ok;
}

// The first run of each loads code, and is not timed. Then they take turns, since a card's clock
// rises as it works.
static bool race(trial *t, bool *library_wins) {
    double own = INFINITY, library = INFINITY;
    bool ok = clear_result(t) && run(t, true) && run(t, false);
    for (int round = 0; ok && round < ROUNDS; round++) {
        ok = time_once(t, false, &own) && time_once(t, true, &library);
        if (fmax(own, library) > CLEAR_RATIO * fmin(own, library))
            break;
    }
    *library_wins = library < WINNING_SHARE * own;
    return ok;
}

static void add_number(fingerprint *print, int64_t index, float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint64_t signs = vf_random(0, (uint64_t)index);
    print->bits += (signs | 1) * bits;
    print->squares += (double)x * x;
    for (int p = 0; p < PROJECTIONS; p++)
        print->projections[p] += (double)x * ((int)(signs >> p & 2) - 1);
}

static bool read_fingerprint(trial *t, fingerprint *print) {
    vf_shape shape = t->call.out[0].shape;
    vf_pointer from = vf_pointer_to(t->call.out[0].address);
    float *piece = vf_alloc(PIECE_NUMBERS, sizeof *piece, t->error);
    const vf_bf16 *halves = (const vf_bf16 *)piece;
    bool ok = piece != NULL;
    for (int64_t done = 0; ok && done < vf_elements(shape); done += PIECE_NUMBERS) {
        int64_t count = vf_min(PIECE_NUMBERS, vf_elements(shape) - done);
        int64_t bytes = vf_shape_bytes(vf_with_type(vf_shared_shape(count, 1), shape.type));
        ok = t->device->driver->read(t->device->gpu, from, piece, bytes, t->error);
        from.offset += bytes;
        for (int64_t i = 0; ok && i < count; i++)
            add_number(print, done + i, shape.type == VF_BF16 ? vf_from_bf16(halves[i]) : piece[i]);
    }
    vf_free(piece);
    return ok;
}

static bool take_fingerprint(trial *t, bool on_library, fingerprint *print) {
    *print = (fingerprint){0};
    return clear_result(t) && run(t, on_library) && read_fingerprint(t, print);
}

static bool agree(const fingerprint *a, const fingerprint *b, double tolerance) {
    double squares = 0;
    for (int p = 0; p < PROJECTIONS; p++)
        squares += pow(a->projections[p] - b->projections[p], 2);
    return sqrt(squares / PROJECTIONS) <= tolerance * sqrt(a->squares);
}

static bool verify(trial *t, const fingerprint *own) {
    bool is_exact = vf_gpu_precision(t->device, t->call.node) == VF_PRECISION_FLOAT32;
    fingerprint first, second;
    if (!take_fingerprint(t, true, &first) || !take_fingerprint(t, true, &second))
        return false;
    if (!agree(own, &first, is_exact ? FLOAT32_TOLERANCE : ROUNDED_TOLERANCE))
        return VF_FAIL(t->why, VF_FAILED, "its numbers differ from those of voicefit's kernel");
    return first.bits == second.bits ||
           VF_FAIL(t->why, VF_FAILED, "its numbers change from one call to the next");
}

vf_trial_outcome vf_try_library(vf_device *device, const vf_call *call, unsigned routine,
                                vf_error *why, vf_error *error) {
    trial t = {device, *call, routine, why, error};
    t.call.out[0].address = vf_spare_result(device, call);
    bool library_wins = false;
    fingerprint own;
    if (race(&t, &library_wins)) {
        if (!library_wins)
            return VF_TRIAL_SLOWER;
        if (!take_fingerprint(&t, false, &own))
            return VF_TRIAL_FAILED;
        if (!isfinite(own.squares))
            return VF_TRIAL_INCONCLUSIVE;
        if (verify(&t, &own))
            return VF_TRIAL_FASTER;
    }
    return t.was_declined ? VF_TRIAL_DECLINED : VF_TRIAL_FAILED;
}
