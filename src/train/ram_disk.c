#include "train/ram_disk.h"

#include "base/strings.h"
#include "checkpoint/retention.h"
#include "os/folder.h"
#include "session/weights.h"

// Samples, metrics, the page and the index of clips.
#define SMALL_FILES_BYTES (8 * VF_MIB)

// Beside those that are kept lie the best, and one that is being written.
enum { EXTRA_CHECKPOINTS = 2, MAX_COUNTED_CHECKPOINTS = 1 << 20 };

static bool writes_to_memory(const vf_session *s) {
    return s->run_folder && vf_is_rank_zero(&s->comm) && vf_disk_of(s->run_folder).is_memory;
}

static bool add_size(void *bytes, vf_entry entry, vf_error *error) {
    (void)error;
    *(int64_t *)bytes += vf_stamp_of(entry.path).bytes;
    return true;
}

int64_t vf_ram_disk_bytes_taken(const vf_session *s) {
    int64_t bytes = 0;
    char *folder =
        writes_to_memory(s) ? vf_format(s->error, "%s/checkpoints", s->run_folder) : NULL;
    if (folder && vf_path_kind_of(folder) == VF_PATH_FOLDER)
        vf_folder_visit(folder, add_size, &bytes, s->error);
    vf_free(folder);
    return bytes;
}

// It does not depend on --steps unless all are kept, so that a run goes on with the same plan.
int64_t vf_ram_disk_bytes(const vf_session *s) {
    if (!writes_to_memory(s))
        return 0;
    const vf_options *o = s->options;
    int64_t count = o->keep ? o->keep : VF_DEFAULT_CHECKPOINTS_KEPT, earlier_bytes = 0;
    if (o->keep == VF_KEEP_ALL) {
        count = vf_max(s->steps_ahead, 0) / vf_max(o->save_every, 1);
        earlier_bytes = vf_ram_disk_bytes_taken(s);
    }
    count = vf_min(count + EXTRA_CHECKPOINTS, MAX_COUNTED_CHECKPOINTS);
    return earlier_bytes + count * vf_checkpoint_bytes(s) + SMALL_FILES_BYTES;
}

void vf_mention_ram_disk(const vf_session *s) {
    int64_t bytes = vf_ram_disk_bytes(s);
    if (bytes)
        vf_logf(
            s->log,
            "%s is on a RAM disk, so the %s that its checkpoints can take count as memory, under "
            "`runtime`. An --out on a real disk avoids that, and --keep lowers it.",
            s->run_folder, vf_size_text(bytes).text);
}
