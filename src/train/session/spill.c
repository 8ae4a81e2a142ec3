#include "train/session/spill.h"

#include "base/file.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Smaller slots are not worth a transfer of their own.
#define LEAST_AWAY_BYTES (8 * VF_KIB)
// A lower least budget than this is not worth the time that a disk takes.
#define LEAST_GAIN_BYTES (12 * VF_MIB)
// The mover's stack.
#define THREAD_BYTES (128 * VF_KIB)
// Of the host's free memory, where --host-memory does not say.
#define DEFAULT_HOST_SHARE 0.75

#define MOST_BYTES_A_FRAME (16 * VF_MIB)

// An ordinary SSD of 500 GB is rated for 300 TB. A hundredth of that gets a warning, and a tenth
// is refused.
#define NOTABLE_WRITTEN_BYTES 3e12
#define MAX_WRITTEN_BYTES 30e12
// The threads of the machine that a plan's cost is for.
#define NOMINAL_THREADS 2.0

enum { MOST_DIVISIONS = 12 };

// A network is slow and may be metered, and a cloud drive uploads whatever is written.
static int merit_of(vf_disk disk) {
    return !disk.is_writable ? 0 : disk.is_memory ? 1 : disk.is_remote ? 2 : 3;
}

static const char *spill_folder(const vf_session *s) {
    if (s->job->options.spill_dir && *s->job->options.spill_dir)
        return s->job->options.spill_dir;
    const char *folders[] = {s->run_folder, getenv("TMPDIR"), "/var/tmp", "/tmp"}, *best = NULL;
    for (int i = 0; i < VF_COUNT(folders); i++)
        if (folders[i] && *folders[i] &&
            (!best || merit_of(vf_disk_of(folders[i])) > merit_of(vf_disk_of(best))))
            best = folders[i];
    return best;
}

// Spilling to a RAM disk would save no memory.
static bool may_use_file(const vf_session *s) {
    return !s->job->options.no_spill && !vf_disk_of(spill_folder(s)).is_memory;
}

static bool has_host_annex(const vf_session *s) {
    return s->device.family && !s->device.facts.uses_host_memory;
}

static bool attempt_with(vf_session *s, bool annex, vf_needs needs, vf_fit_attempt *attempt,
                         void *context, int64_t request) {
    vf_plan_free(&s->plan);
    if (!vf_session_lay_out(s) ||
        (annex && !vf_arena_add_annex(&s->arena, LEAST_AWAY_BYTES, s->error)))
        return false;
    s->needs = needs;
    if (annex) {
        s->arena.annex->folder = spill_folder(s);
        s->needs.runtime_bytes += s->arena.annex->buffer_bytes + THREAD_BYTES;
    }
    return attempt(context, request);
}

// Spilling lowers only the arena, and not what is held before that is taken.
static bool may_gain(const vf_session *s) {
    const vf_plan *least = s->fallback ? s->fallback : &s->plan;
    int64_t rival_bytes = s->device.family ? 0 : s->needs.planning_bytes;
    return s->arena.space.base + least->bytes - rival_bytes >= LEAST_GAIN_BYTES;
}

// Where the arena is the host's memory, --host-memory bounds it too.
static bool suffices(const vf_session *s, int64_t request) {
    const vf_budget *b = &s->budget;
    bool is_host_short = s->job->options.host_memory == VF_LEAST_BUDGET ||
                         (b->host_limit && b->host_limit < b->host_minimum);
    return request != VF_LEAST_BUDGET && b->bytes >= b->minimum &&
           (has_host_annex(s) || !is_host_short);
}

bool vf_fit_or_spill(vf_session *s, vf_fit_attempt *attempt, void *context, int64_t request) {
    s->unspilled_minimum = 0;
    if (!attempt_with(s, false, (vf_needs){0}, attempt, context, request))
        return false;
    if (suffices(s, request) || s->never_spills || (!may_use_file(s) && !has_host_annex(s)) ||
        !may_gain(s))
        return true;
    int64_t minimum = s->budget.minimum;
    vf_needs earlier = {.earlier_bytes = s->needs.planning_bytes + s->needs.shaping_bytes};
    if (!attempt_with(s, true, earlier, attempt, context, request))
        return false;
    if (s->budget.minimum > minimum - LEAST_GAIN_BYTES)
        return attempt_with(s, false, (vf_needs){0}, attempt, context, request);
    s->unspilled_minimum = minimum;
    return true;
}

// The sizes of space to try: what leaves room for the weights, all the room, and ever less.
static int list_divisions(const vf_session *s, int64_t room, int64_t least_bytes,
                          int64_t divisions[MOST_DIVISIONS]) {
    const vf_store *store = &s->store;
    int64_t beside_weights = room - vf_store_bytes(store, VF_WEIGHT) -
                             vf_store_bytes(store, VF_BUFFER) - vf_store_bytes(store, VF_CONSTANT);
    int count = 0;
    if (beside_weights >= least_bytes)
        divisions[count++] = beside_weights;
    for (int64_t bytes = room; count < MOST_DIVISIONS && bytes >= least_bytes;
         bytes = bytes * 3 / 4)
        divisions[count++] = bytes;
    return count;
}

// Between the host's memory and the file.
static void divide_annex(vf_session *s) {
    vf_annex *annex = s->arena.annex;
    vf_budget *b = &s->budget;
    int64_t own_bytes = b->host_bytes;
    if (!has_host_annex(s))
        return;
    if (!may_use_file(s))
        b->host_minimum = vf_round_up(own_bytes + (b->host_annex_bytes = annex->bytes), VF_MIB);
    if (s->job->options.host_memory == VF_LEAST_BUDGET)
        b->host_limit = b->host_minimum;
    int64_t limit =
        b->host_limit ? b->host_limit : (int64_t)(DEFAULT_HOST_SHARE * (double)b->host_room);
    int64_t spare = vf_max(limit, b->host_minimum) - own_bytes;
    annex->host_bytes = vf_min(annex->bytes, spare / VF_SECTOR_BYTES * VF_SECTOR_BYTES);
    b->host_bytes = own_bytes + annex->host_bytes;
}

bool vf_fit_with_annex(vf_session *s, const vf_plan *least, vf_space space, int64_t room) {
    vf_arena *arena = &s->arena;
    int64_t divisions[MOST_DIVISIONS],
        least_annex_bytes = vf_max(least->annex_bytes, s->needs.annex_bytes);
    for (int i = 0, count = list_divisions(s, room, vf_plan_footprint(least), divisions); i < count;
         i++) {
        vf_arena_divide(arena, divisions[i], room, 0);
        if (!vf_plan_improve(&s->plan, &s->graph, space, divisions[i], s->error))
            return false;
    }
    const vf_plan *plan = vf_session_plan(s);
    // Other batches than the heaviest are planned as they come, and may choose to move more.
    arena->space.annex_bytes = s->fallback ? vf_max(least_annex_bytes, 2 * plan->annex_bytes)
                                           : vf_max(s->needs.annex_bytes, plan->annex_bytes);
    vf_arena_divide(arena, plan->bytes, room - (vf_plan_footprint(plan) - plan->bytes),
                    arena->space.annex_bytes);
    divide_annex(s);
    return true;
}

bool vf_is_too_slow_to_speak(const vf_session *s) {
    const vf_arena *arena = &s->arena;
    if (!arena->annex || !s->kind->text || !s->kind->text->build_stepper)
        return false;
    int64_t bytes = 0;
    for (int i = 0; i < s->store.slots.count; i++)
        if (s->store.slots.items[i].role != VF_MOMENT &&
            arena->slot_offsets[i] >= VF_ANNEX_OFFSET + arena->annex->host_bytes)
            bytes += vf_shape_bytes(s->store.slots.items[i].shape);
    return bytes > MOST_BYTES_A_FRAME;
}

int64_t vf_spill_bytes_beside(const vf_session *s, const char *folder) {
    const vf_annex *annex = s->arena.annex;
    return annex && vf_disk_of(annex->folder).identity == vf_disk_of(folder).identity
               ? vf_annex_file_bytes(annex)
               : 0;
}

// The disk bounds a step's time from below, and on the CPU so does its arithmetic.
static int64_t steps_to_come(const vf_session *s) {
    double minutes = s->job->options.minutes;
    if (!minutes)
        return s->steps_ahead;
    const vf_plan *plan = vf_session_plan(s);
    double seconds = vf_disk_seconds(s->traffic.read_bytes, s->traffic.written_bytes);
    if (!s->device.family)
        seconds = fmax(seconds, (plan->cost - plan->move_cost) * NOMINAL_THREADS / s->threads);
    return (int64_t)fmin((double)s->steps_ahead, ceil(60 * minutes / seconds));
}

// The ranks of a machine share its disk.
static double bytes_to_write(const vf_session *s) {
    if (!s->arena.annex || !s->traffic.written_bytes)
        return 0;
    return (double)s->traffic.written_bytes * (double)steps_to_come(s) * s->team.seat.machine_ranks;
}

static void describe_wear(const vf_session *s, char *text, size_t capacity) {
    snprintf(text, capacity,
             "%" PRId64 " steps would write %.1f TB to the disk of %s, and an ordinary SSD lasts "
             "for about 300 TB. Give fewer --steps or --minutes, or --memory %s to write nothing.",
             steps_to_come(s), bytes_to_write(s) / 1e12, s->arena.annex->folder,
             vf_size_flag(vf_unspilled_minimum(s)).text);
}

bool vf_spares_disk(const vf_session *s, vf_error *error) {
    if (bytes_to_write(s) <= MAX_WRITTEN_BYTES)
        return true;
    char wear[VF_MESSAGE_BYTES];
    describe_wear(s, wear, sizeof wear);
    return vf_refuse_unless_allowed(s->job->options.allowed, VF_RISK_WEAR, error, "%s", wear);
}

static void judge_disk(const vf_session *s, const voicefit_report *r) {
    const char *folder = r->spill_folder;
    int64_t free_bytes = vf_disk_free_bytes(folder, s->error);
    vf_path_kind kind = vf_path_kind_of(folder);
    if (kind != VF_PATH_ABSENT && kind != VF_PATH_FOLDER)
        vf_error_set(
            s->error, VF_BAD_INPUT,
            "%s is not a folder, so nothing can be spilled there. Give another --spill-dir.",
            folder);
    if (bytes_to_write(s) > NOTABLE_WRITTEN_BYTES) {
        char wear[VF_MESSAGE_BYTES];
        describe_wear(s, wear, sizeof wear);
        vf_say(s->log, "warning: %s", wear);
    }
    if (free_bytes < r->disk_bytes && s->device_use != VF_USE_DEVICE)
        vf_say(s->log, "warning: spilling needs %s in %s, but only %s is free there.",
               vf_size_text(r->disk_bytes).text, folder, vf_size_text(free_bytes).text);
}

void vf_report_spilling(const vf_session *s, voicefit_report *r) {
    const vf_annex *annex = s->arena.annex;
    r->unspilled_minimum = vf_unspilled_minimum(s);
    if (!s->job->options.no_spill && !may_use_file(s))
        vf_say(s->log,
               "%s is a RAM disk, which counts as memory, so this is planned as with --no-spill. A "
               "--spill-dir on a real disk allows a smaller budget.",
               spill_folder(s));
    if (!annex)
        return;
    r->spill_folder = annex->folder;
    r->disk_bytes = vf_annex_file_bytes(annex);
    r->spilled_to_host_bytes = annex->host_bytes;
    r->moved_bytes = s->traffic.bytes;
    r->read_bytes = s->traffic.read_bytes;
    r->written_bytes = s->traffic.written_bytes;
    r->spill_cost = s->traffic.cost / vf_session_plan(s)->ideal_cost;
    if (r->fits && r->disk_bytes)
        judge_disk(s, r);
}
