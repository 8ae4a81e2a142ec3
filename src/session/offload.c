#include "session/offload.h"

#include "base/strings.h"
#include "os/system.h"

// Smaller parameters are not worth a transfer of their own.
#define MIN_OFFLOADED_BYTES (8 * VF_KIB)
// The copy engine's stack.
#define THREAD_BYTES (128 * VF_KIB)
// Of the host's free memory, where --host-memory does not say.
#define DEFAULT_HOST_SHARE 0.75

// An ordinary SSD of 500 GB is rated for 300 TB. A hundredth of that gets a warning, and a tenth
// is refused.
#define NOTABLE_WRITTEN_BYTES 3e12
#define MAX_WRITTEN_BYTES 30e12
// The threads of the machine that a plan's cost is for.
#define NOMINAL_THREADS 2.0

enum { MAX_DIVISIONS = 12 };

// A network is slow and may be metered, and a cloud drive uploads whatever is written.
static int merit_of(vf_disk disk) {
    return !disk.is_writable ? 0 : disk.is_memory ? 1 : disk.is_remote ? 2 : 3;
}

static const char *spill_folder(const vf_session *s) {
    if (s->options->spill_dir && *s->options->spill_dir)
        return s->options->spill_dir;
    vf_temporary_folders folders = vf_get_temporary_folders();
    const char *best = s->run_folder && *s->run_folder ? s->run_folder : NULL;
    for (int i = 0; i < VF_COUNT(folders.items); i++) {
        const char *folder = folders.items[i];
        if (folder && *folder &&
            (!best || merit_of(vf_disk_of(folder)) > merit_of(vf_disk_of(best))))
            best = folder;
    }
    return best ? best : ".";
}

// Spilling to a RAM disk would save no memory.
static bool may_use_file(const vf_session *s) {
    return !s->options->no_spill && !vf_disk_of(spill_folder(s)).is_memory;
}

bool vf_offloads_to_host(const vf_session *s) {
    return s->device.family && !s->device.facts.uses_host_memory;
}

bool vf_may_offload(const vf_session *s) {
    return !s->never_spills && (may_use_file(s) || vf_offloads_to_host(s));
}

bool vf_begin_offloading(vf_session *s) {
    vf_arena *arena = &s->runner.arena;
    if (!vf_arena_enable_offload(arena, MIN_OFFLOADED_BYTES, s->error))
        return false;
    arena->offload->folder = spill_folder(s);
    vf_charge(arena->offload->buffer_bytes + THREAD_BYTES);
    return true;
}

// The sizes of space to try: what leaves room for the weights, all the room, and ever less.
static int list_divisions(const vf_session *s, int64_t room, int64_t min_bytes,
                          int64_t divisions[MAX_DIVISIONS]) {
    const vf_params *params = &s->runner.params;
    int64_t beside_weights = room - vf_params_bytes(params, VF_WEIGHT) -
                             vf_params_bytes(params, VF_BUFFER) -
                             vf_params_bytes(params, VF_CONSTANT);
    int count = 0;
    if (beside_weights >= min_bytes)
        divisions[count++] = beside_weights;
    for (int64_t bytes = room; count < MAX_DIVISIONS && bytes >= min_bytes; bytes = bytes * 3 / 4)
        divisions[count++] = bytes;
    return count;
}

// Between the host's memory and the file.
static void divide_offload(vf_session *s) {
    vf_offload_store *offload = s->runner.arena.offload;
    vf_budget *b = &s->budget;
    int64_t own_bytes = b->host_bytes;
    if (!vf_offloads_to_host(s))
        return;
    if (!may_use_file(s))
        b->host_minimum = vf_round_up(own_bytes + (b->host_offload_bytes = offload->bytes), VF_MIB);
    if (s->options->host_memory == VF_MIN_BUDGET)
        b->host_limit = b->host_minimum;
    int64_t limit =
        b->host_limit ? b->host_limit : (int64_t)(DEFAULT_HOST_SHARE * (double)b->host_room);
    int64_t spare = vf_max(limit, b->host_minimum) - own_bytes;
    offload->host_bytes = vf_min(offload->bytes, spare / VF_SECTOR_BYTES * VF_SECTOR_BYTES);
    b->host_bytes = own_bytes + offload->host_bytes;
}

bool vf_divide_memory(vf_session *s, int64_t room) {
    vf_arena *arena = &s->runner.arena;
    int64_t divisions[MAX_DIVISIONS], offload_bytes = vf_needs_of(&s->runner).offload_bytes;
    int count = s->step ? list_divisions(s, room, vf_plan_footprint(&s->plan), divisions) : 0;
    for (int i = 0; i < count; i++) {
        vf_arena_divide(arena, divisions[i], room, 0);
        if (!vf_dynamic_graph_improve(s->step, divisions[i], s->error))
            return false;
    }
    const vf_plan *plan = s->step ? vf_plan_of(s->step) : &s->plan;
    // Other batches than the heaviest are planned as they come, and may choose to offload more.
    int margin = s->step && !s->step->spec.fixed_lengths ? 2 : 1;
    arena->space.offload_bytes = vf_max(offload_bytes, margin * plan->offload_bytes);
    vf_arena_divide(arena, plan->bytes, room - (vf_plan_footprint(plan) - plan->bytes),
                    arena->space.offload_bytes);
    divide_offload(s);
    return true;
}

int64_t vf_spilled_weight_bytes(const vf_session *s) {
    const vf_arena *arena = &s->runner.arena;
    int64_t bytes = 0;
    for (int i = 0; arena->offload && i < arena->params->count; i++)
        if (arena->params->items[i].role != VF_OPTIMIZER_STATE &&
            arena->param_offsets[i] >= VF_OFFLOAD_OFFSET + arena->offload->host_bytes)
            bytes += vf_shape_bytes(arena->params->items[i].shape);
    return bytes;
}

int64_t vf_spill_bytes_beside(const vf_session *s, const char *folder) {
    const vf_offload_store *offload = s->runner.arena.offload;
    return offload && vf_disk_of(offload->folder).identity == vf_disk_of(folder).identity
               ? vf_offload_file_bytes(offload)
               : 0;
}

// The disk bounds a step's time from below, and on the CPU so does its arithmetic.
static int64_t steps_to_come(const vf_session *s) {
    double minutes = s->options->minutes;
    if (!minutes)
        return s->steps_ahead;
    const vf_plan *plan = &s->plan;
    double seconds = vf_disk_seconds(s->traffic.read_bytes, s->traffic.written_bytes);
    if (!s->device.family)
        seconds = fmax(seconds, (plan->cost - plan->copy_cost) * NOMINAL_THREADS / s->threads);
    return (int64_t)fmin((double)s->steps_ahead, ceil(60 * minutes / seconds));
}

// The ranks of a machine share its disk.
static double bytes_to_write(const vf_session *s) {
    if (!s->runner.arena.offload || !s->traffic.written_bytes)
        return 0;
    return (double)s->traffic.written_bytes * (double)steps_to_come(s) *
           s->comm.rank_info.machine_ranks;
}

static void describe_wear(const vf_session *s, char *text, size_t capacity) {
    snprintf(text, capacity,
             "%" PRId64 " steps would write %.1f TB to the disk of %s, and an ordinary SSD lasts "
             "for about 300 TB. Give fewer --steps or --minutes, or --memory %s to write nothing.",
             steps_to_come(s), bytes_to_write(s) / 1e12, s->runner.arena.offload->folder,
             vf_size_flag(vf_unspilled_minimum(s)).text);
}

bool vf_spares_disk(const vf_session *s, vf_error *error) {
    if (bytes_to_write(s) <= MAX_WRITTEN_BYTES)
        return true;
    char wear[VF_MESSAGE_BYTES];
    describe_wear(s, wear, sizeof wear);
    return vf_refuse_unless_allowed(s->options->allowed, VF_RISK_WEAR, error, "%s", wear);
}

static void judge_disk(const vf_session *s, const voicefit_report *r) {
    const char *folder = r->spill_folder;
    int64_t free_bytes = vf_disk_of(folder).free_bytes;
    vf_path_kind kind = vf_path_kind_of(folder);
    if (kind != VF_PATH_ABSENT && kind != VF_PATH_FOLDER)
        vf_error_set(
            s->error, VF_BAD_INPUT,
            "%s is not a folder, so nothing can be spilled there. Give another --spill-dir.",
            folder);
    if (bytes_to_write(s) > NOTABLE_WRITTEN_BYTES) {
        char wear[VF_MESSAGE_BYTES];
        describe_wear(s, wear, sizeof wear);
        vf_logf(s->log, "warning: %s", wear);
    }
    if (free_bytes < r->disk_bytes && s->device_use != VF_USE_DEVICE)
        vf_logf(s->log, "warning: spilling needs %s in %s, but only %s is free there.",
                vf_size_text(r->disk_bytes).text, folder, vf_size_text(free_bytes).text);
}

void vf_report_spilling(const vf_session *s, voicefit_report *r) {
    const vf_offload_store *offload = s->runner.arena.offload;
    r->unspilled_minimum = vf_unspilled_minimum(s);
    if (!s->options->no_spill && !may_use_file(s))
        vf_logf(
            s->log,
            "%s is a RAM disk, which counts as memory, so this is planned as with --no-spill. A "
            "--spill-dir on a real disk allows a smaller budget.",
            spill_folder(s));
    if (!offload)
        return;
    r->spill_folder = offload->folder;
    r->disk_bytes = vf_offload_file_bytes(offload);
    r->spilled_to_host_bytes = offload->host_bytes;
    r->moved_bytes = s->traffic.bytes;
    r->read_bytes = s->traffic.read_bytes;
    r->written_bytes = s->traffic.written_bytes;
    r->spill_cost = s->traffic.cost / s->plan.ideal_cost;
    if (r->fits && r->disk_bytes)
        judge_disk(s, r);
}
