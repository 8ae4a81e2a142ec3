#include "checkpoint/retention.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/folder.h"

#define CHECKPOINT_NAME "step-%" PRId64 ".safetensors"

char *vf_step_checkpoint_path(const char *run, int64_t step, vf_error *error) {
    return vf_format(error, "%s/checkpoints/" CHECKPOINT_NAME, run, step);
}

// Of the checkpoints before a limit.
typedef struct {
    int64_t limit, newest, count;
} listing;

static bool note_checkpoint(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    listing *s = context;
    const char *name = entry.name;
    char expected[64];
    int64_t step = vf_starts_with(name, "step-") ? strtoll(name + strlen("step-"), NULL, 10) : 0;
    snprintf(expected, sizeof expected, CHECKPOINT_NAME, step);
    if (strcmp(name, expected) == 0 && step > 0 && step < s->limit) {
        s->newest = vf_max(s->newest, step);
        s->count++;
    }
    return true;
}

static listing list_checkpoints(const char *run, int64_t limit, vf_error *error) {
    listing s = {limit};
    char *folder = vf_format(error, "%s/checkpoints", run);
    if (folder && vf_path_kind_of(folder) == VF_PATH_FOLDER)
        vf_folder_visit(folder, note_checkpoint, &s, error);
    vf_free(folder);
    return s;
}

bool vf_checkpoint_before(const char *run, int64_t limit, int64_t *step, vf_error *error) {
    *step = list_checkpoints(run, limit, error).newest;
    return error->status == VF_OK;
}

bool vf_newest_checkpoint(const char *run, int64_t *step, vf_error *error) {
    return vf_checkpoint_before(run, INT64_MAX, step, error);
}

bool vf_set_aside_checkpoints(const char *run, int64_t step, vf_error *error) {
    for (int64_t newest = 0; vf_newest_checkpoint(run, &newest, error) && newest > step;) {
        char *path = vf_step_checkpoint_path(run, newest, error);
        char *aside = path ? vf_format(error, "%s.damaged", path) : NULL;
        if (aside)
            vf_rename_file(path, aside, error);
        vf_free(path);
        vf_free(aside);
    }
    return error->status == VF_OK;
}

static bool is_replayable(const char *run, int64_t step, vf_error *error) {
    char *batch = vf_format(error, "%s/skipped/" CHECKPOINT_NAME, run, step + 1);
    bool is = !batch || vf_path_kind_of(batch) != VF_PATH_ABSENT;
    vf_free(batch);
    return is;
}

int64_t vf_count_checkpoints(const char *run, vf_error *error) {
    int64_t count = 0;
    for (int64_t step = INT64_MAX; vf_checkpoint_before(run, step, &step, error) && step;)
        count += !is_replayable(run, step, error);
    return count;
}

bool vf_remove_checkpoint(const char *run, int64_t step, vf_error *error) {
    char *path = is_replayable(run, step, error) ? NULL : vf_step_checkpoint_path(run, step, error);
    if (path)
        vf_remove_file(path);
    vf_free(path);
    return error->status == VF_OK;
}

bool vf_prune_checkpoints(const char *run, vf_retention retention, vf_error *error) {
    if (list_checkpoints(run, INT64_MAX, error).count <= retention.newest)
        return error->status == VF_OK;
    for (int64_t step = INT64_MAX, seen = 0; vf_checkpoint_before(run, step, &step, error) && step;)
        if (seen++ >= retention.newest && step != retention.spared[0] &&
            step != retention.spared[1])
            vf_remove_checkpoint(run, step, error);
    return error->status == VF_OK;
}

// At the fullest there are those that are kept, the best, and one being written.
bool vf_checkpoints_fit_disk(const char *run, int64_t saves, int64_t kept, int64_t checkpoint_bytes,
                             int64_t spilled_bytes, vf_error *error) {
    int64_t more =
        vf_min(saves, vf_max(kept + 2 - list_checkpoints(run, INT64_MAX, error).count, 1));
    int64_t free_bytes = vf_disk_of(run).free_bytes;
    if (error->status != VF_OK || more <= (free_bytes - spilled_bytes) / checkpoint_bytes)
        return error->status == VF_OK;
    return VF_FAIL(
        error, VF_FAILED,
        "the disk of %s has %s free, but this run needs room for %s of %s%s%s. Make room, "
        "choose another --out, or keep fewer with --keep.",
        run, vf_size_text(free_bytes).text, vf_counted(more, 0, "more checkpoint~").text,
        vf_size_text(checkpoint_bytes).text,
        spilled_bytes ? ", and for a spill file (see --spill-dir) of " : "",
        spilled_bytes ? vf_size_text(spilled_bytes).text : "");
}
