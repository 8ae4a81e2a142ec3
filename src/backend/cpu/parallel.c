// Spreads a kernel's work over a team of threads.
#include "backend/cpu/kernels.h"
#include "os/team.h"

#include <stdatomic.h>

#ifdef __x86_64__
#include <xmmintrin.h>

// Subnormal floats, which decaying optimizer moments reach, are a hundred times slower on many
// x86 processors and too small to change a weight.
static unsigned flush_subnormals(void) {
    const unsigned flush_to_zero = 0x8000, inputs_are_zero = 0x40, before = _mm_getcsr();
    _mm_setcsr(before | flush_to_zero | inputs_are_zero);
    return before;
}

static void restore_subnormals(unsigned before) {
    _mm_setcsr(before);
}
#else
static unsigned flush_subnormals(void) {
    return 0;
}

static void restore_subnormals(unsigned before) {
    (void)before;
}
#endif

// A scan makes thousands of calls that are over before a second thread would have heard of them.
static bool is_slight(const vf_operands *o) {
    enum { FEW_FLOATS = 32768 };
    int64_t floats = 0;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        floats += vf_elements(o->in[i].shape);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        floats += vf_elements(o->out[i].shape);
    return floats < FEW_FLOATS;
}

typedef struct {
    vf_item_job *job;
    const void *context;
    int64_t count;
    _Atomic int64_t next;
} item_queue;

static void take_items(void *context, int thread) {
    item_queue *q = context;
    unsigned before = flush_subnormals();
    for (int64_t item = 0; (item = atomic_fetch_add(&q->next, 1)) < q->count;)
        q->job(q->context, item, thread);
    restore_subnormals(before);
}

void vf_cpu_for_items(const vf_cpu_call *call, int64_t count, vf_item_job *job,
                      const void *context) {
    if (count == 1 || call->threads == 1 || is_slight(&call->operands)) {
        unsigned before = flush_subnormals();
        for (int64_t item = 0; item < count; item++)
            job(context, item, 0);
        restore_subnormals(before);
        return;
    }
    vf_team_run(call->threads, take_items, &(item_queue){job, context, count});
}

enum { MAX_RANGES = 256, RANGE_FLOATS = 16384 };

typedef struct {
    const vf_cpu_call *call;
    vf_range_job *job;
    const void *context;
    int64_t count, step;
    double *sums;
} ranges;

static void run_range(const void *context, int64_t item, int thread) {
    (void)thread;
    const ranges *r = context;
    r->sums[item] =
        r->job(r->call, r->context, item * r->step, vf_min((item + 1) * r->step, r->count));
}

double vf_cpu_for_ranges(const vf_cpu_call *call, int64_t count, int64_t floats, vf_range_job *job,
                         const void *context) {
    double sums[MAX_RANGES], total = 0;
    int64_t shortest = vf_ceil_div(RANGE_FLOATS, floats);
    int64_t step = vf_round_up(vf_ceil_div(count, MAX_RANGES), shortest);
    int64_t items = vf_ceil_div(count, step);
    vf_cpu_for_items(call, items, run_range, &(ranges){call, job, context, count, step, sums});
    for (int64_t i = 0; i < items; i++)
        total += sums[i];
    return total;
}

typedef struct {
    vf_shape shape;
    vf_rows_job *job;
} rows;

static double run_rows(const vf_cpu_call *call, const void *context, int64_t first, int64_t end) {
    const rows *r = context;
    if (!r->shape.clips)
        r->job(call, 0, first, end);
    for (int clip = 0; clip < r->shape.clips && vf_clip_start(r->shape, clip) < end; clip++) {
        int64_t start = vf_clip_start(r->shape, clip), length = vf_clip_rows(r->shape, clip);
        if (start + length > first)
            r->job(call, clip, vf_max(first - start, 0), vf_min(end - start, length));
    }
    return 0;
}

void vf_cpu_for_rows(const vf_cpu_call *call, vf_shape shape, vf_rows_job *job) {
    vf_cpu_for_ranges(call, shape.rows, shape.channels, run_rows, &(rows){shape, job});
}
