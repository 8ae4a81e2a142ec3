#include "train/run/run_folder.h"

#include "base/folder.h"
#include "base/numbers.h"
#include "base/words.h"
#include "train/session/shelf.h"
#include "watch/run_page.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool has_entry(const vf_run_folder *run, const char *name, vf_error *error) {
    char *path = vf_format(error, "%s/%s", run->path, name);
    bool has = path && vf_path_kind_of(path) != VF_PATH_ABSENT;
    vf_free(path);
    return has;
}

static bool read_record(vf_run_folder *run, vf_error *error) {
    char *path = vf_format(error, "%s/run.json", run->path);
    json_t *record = path ? vf_json_read(path, error) : NULL;
    if (record &&
        json_integer_value(json_object_get(record, "voicefit_format")) != VF_RUN_FORMAT_VERSION)
        vf_error_set(
            error, VF_BAD_INPUT,
            "%s is from another program or a newer voicefit. Choose another --out, or upgrade.",
            path);
    const json_t *others = json_object_get(record, "other_budgets");
    for (size_t rank = 0; rank <= json_array_size(others); rank++) {
        const json_t *budget =
            rank ? json_array_get(others, rank - 1) : json_object_get(record, "default_budget");
        VF_PUSH(run->default_budgets, error, vf_max(0, json_integer_value(budget)));
    }
    run->data = json_integer_value(json_object_get(record, "data"));
    run->mels = json_integer_value(json_object_get(record, "mels"));
    run->best_step = json_integer_value(json_object_get(record, "best_step"));
    run->best_error = json_number_value(json_object_get(record, "best_validation"));
    json_decref(record);
    vf_free(path);
    return error->status == VF_OK;
}

bool vf_run_inspect(vf_run_folder *run, const char *path, vf_error *error) {
    *run = (vf_run_folder){.path = path};
    if (vf_path_kind_of(path) == VF_PATH_ABSENT)
        return true;
    if (vf_path_kind_of(path) != VF_PATH_FOLDER)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "--out %s is a file. Give a folder, new or of an earlier run.", path);
    if (!vf_newest_checkpoint(path, &run->newest, error))
        return false;
    run->step = run->newest;
    if (has_entry(run, "run.json", error))
        return read_record(run, error);
    static const char *const replaced[] = {"config.json", "metrics.jsonl", VF_RUN_PAGE_NAME};
    for (int i = 0; i < VF_COUNT(replaced); i++)
        if (has_entry(run, replaced[i], error))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s has a %s that this run did not write, and would replace. "
                           "Give --out a new folder.",
                           path, replaced[i]);
    return error->status == VF_OK;
}

static bool write_json(const vf_run_folder *run, const char *name, const json_t *value,
                       vf_error *error) {
    char *path = vf_format(error, "%s/%s", run->path, name);
    bool ok = path && vf_json_write(path, value, error);
    vf_free(path);
    return ok;
}

static json_t *other_budgets(const vf_run_folder *run) {
    json_t *list = run->default_budgets.count > 1 ? json_array() : NULL;
    for (int rank = 1; rank < run->default_budgets.count; rank++)
        json_array_append_new(list, json_integer(run->default_budgets.items[rank]));
    return list;
}

static bool write_record(const vf_run_folder *run, vf_error *error) {
    json_t *record = json_pack("{s:i, s:I, s:o*, s:I}", "voicefit_format", VF_RUN_FORMAT_VERSION,
                               "default_budget", (json_int_t)run->default_budgets.items[0],
                               "other_budgets", other_budgets(run), "data", (json_int_t)run->data);
    bool ok = (!run->mels || vf_json_put(record, "mels", json_integer(run->mels), error)) &&
              (!run->best_step ||
               (vf_json_put(record, "best_step", json_integer(run->best_step), error) &&
                vf_json_put(record, "best_validation", json_real(run->best_error), error))) &&
              write_json(run, "run.json", record, error);
    json_decref(record);
    return ok;
}

// Lines are in step order, so the search for the last one to keep runs from the end.
static bool cut_metrics(vf_run_folder *run, const vf_log *log, vf_error *error) {
    if (!run->step && run->metrics.bytes)
        vf_say(log, "%s has no checkpoint, so its run and its metrics start again.", run->path);
    char block[8192];
    int64_t end = run->step ? run->metrics.bytes : 0;
    while (end > 0) {
        int64_t bytes = vf_min(end, sizeof block), start = bytes - 1;
        if (!vf_file_read(&run->metrics, end - bytes, block, bytes, error))
            return false;
        while (start > 0 && block[start - 1] != '\n')
            start--;
        json_t *line = json_loadb(block + start, (size_t)(bytes - start), 0, NULL);
        int64_t step = json_integer_value(json_object_get(line, "step"));
        run->validated = json_object_get(line, "validation") != NULL;
        json_decref(line);
        if (block[bytes - 1] == '\n' && step > 0 && step <= run->step)
            break;
        end -= bytes - start;
    }
    return vf_file_truncate(&run->metrics, end, error);
}

static bool is_ours(const char *name) {
    static const char *const starts[] = {
        "step-",        "run.json.",         "config.json.",
        "clips.index.", "validation.index.", (VF_RUN_PAGE_NAME ".")};
    for (int i = 0; i < VF_COUNT(starts); i++)
        if (vf_starts_with(name, starts[i]))
            return true;
    return false;
}

static bool lock(vf_run_folder *run, vf_error *error) {
    char *path = vf_format(error, "%s/metrics.jsonl", run->path);
    int64_t step = 0;
    bool ok = path && vf_file_open_journal(&run->metrics, path, error) &&
              vf_newest_checkpoint(run->path, &step, error);
    vf_free(path);
    return ok &&
           (step == run->newest ||
            VF_FAIL(error, VF_FAILED,
                    "another process has just saved to %s. Run the command again.", run->path));
}

bool vf_run_begin(vf_run_folder *run, const json_t *config, const vf_log *log, vf_error *error) {
    char *checkpoints = vf_format(error, "%s/checkpoints", run->path);
    run->best_step = run->best_step > run->step ? 0 : run->best_step;
    // run.json comes first, since it is what marks the other files as ours.
    bool ok = checkpoints && vf_make_folders(checkpoints, error) &&
              (has_entry(run, "run.json", error) || write_record(run, error)) && lock(run, error) &&
              write_record(run, error) && write_json(run, "config.json", config, error) &&
              vf_shelf_set_aside(run->path, run->step, error) && cut_metrics(run, log, error) &&
              vf_remove_drafts(checkpoints, is_ours, error) &&
              vf_remove_drafts(run->path, is_ours, error);
    vf_free(checkpoints);
    return ok;
}

bool vf_run_note_error(vf_run_folder *run, int64_t step, double validation, vf_error *error) {
    // run.json keeps fewer digits than a double has.
    if (!isfinite(validation) || (run->best_step && (float)validation >= (float)run->best_error))
        return true;
    run->best_step = step;
    run->best_error = validation;
    return write_record(run, error);
}

bool vf_run_record(vf_run_folder *run, const char *line, vf_error *error) {
    char *ended = vf_format(error, "%s\n", line); // in one write, for whoever follows the file
    bool ok = ended && vf_file_append(&run->metrics, ended, error);
    vf_free(ended);
    return ok;
}

char *vf_run_file(const vf_run_folder *run, const char *folder, int64_t step, const char *ending,
                  vf_error *error) {
    char *place = vf_format(error, "%s/%s", run->path, folder);
    char *path = place && vf_make_folders(place, error)
                     ? vf_format(error, "%s/step-%" PRId64 "%s", place, step, ending)
                     : NULL;
    vf_free(place);
    return path;
}

void vf_run_close(vf_run_folder *run) {
    vf_file_close(&run->metrics);
    vf_free(run->default_budgets.items);
}

// Whether `folder`/`way` is a run's folder of that name.
static bool is_folder_of_run(const char *folder, const char *way, const char *name) {
    vf_error ignored = {0};
    char *own = vf_format(&ignored, "%s/%s", folder, way);
    char *named = own ? vf_format(&ignored, "%s/../%s", own, name) : NULL;
    bool is = named && vf_same_file(own, named) &&
              has_entry(&(vf_run_folder){own}, "../run.json", &ignored);
    vf_free(own);
    vf_free(named);
    return is;
}

bool vf_is_file_of_run(const char *path) {
    vf_error ignored = {0};
    char *folder = vf_path_kind_of(path) != VF_PATH_ABSENT ? vf_path_parent(path, &ignored) : NULL;
    bool is_named_so = vf_ends_with(path, ".json") || vf_ends_with(path, ".jsonl") ||
                       strcmp(vf_path_name(path), VF_RUN_PAGE_NAME) == 0;
    bool is =
        folder && ((is_named_so && has_entry(&(vf_run_folder){folder}, "run.json", &ignored)) ||
                   is_folder_of_run(folder, ".", "checkpoints") ||
                   is_folder_of_run(folder, "..", "samples") ||
                   is_folder_of_run(folder, "..", "tensorboard"));
    vf_free(folder);
    return is;
}
