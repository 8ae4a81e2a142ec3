// What is the same on every system.
#include "os/program.h"

bool vf_next_on_path(const char **folders, const char *name, vf_path *path) {
    while (**folders) {
        const char *folder = *folders;
        int length = (int)strcspn(folder, VF_LINUX_OR_WINDOWS(":", ";"));
        *folders += length + (folder[length] != 0);
        if (length > 1 && *folder == '"') // as Windows allows
            folder++, length -= 2;
        snprintf(path->text, sizeof path->text, "%.*s/%s", length, folder, name);
        // A relative entry could find a program that came with a dataset.
        if (length && vf_path_is_absolute(folder) && vf_path_kind_of(path->text) == VF_PATH_FILE)
            return true;
    }
    return false;
}

void vf_keep_last_line(vf_exit_status *outcome, const char *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r') {
            outcome->line_bytes = 0;
        } else if (outcome->line_bytes + 1 < sizeof outcome->last_line) {
            outcome->last_line[outcome->line_bytes++] = bytes[i];
            outcome->last_line[outcome->line_bytes] = 0;
        }
    }
}

bool vf_fail_to_run(const char *program, int cause, vf_error *error) {
    return VF_FAIL(error, VF_FAILED, "cannot run %s: %s. Check that it runs by itself.", program,
                   vf_errno_text(cause));
}
