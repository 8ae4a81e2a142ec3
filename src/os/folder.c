// What is the same on every system.
#include "os/folder.h"

#include "base/buffer.h"
#include "base/sort.h"
#include "base/strings.h"

enum { MAX_TEXT_BYTES = 4 << 20 };

// The first names after `after`, as many as there is room for. A large folder is read several
// times, each for the next stretch of names.
typedef struct {
    vf_buffer text; // for each: whether it is a folder, its name, and a zero
    VF_LIST(int) starts;
    char after[VF_MAX_NAME_BYTES + 1], before[VF_MAX_NAME_BYTES + 1]; // "" for no bound
} stretch;

static int by_name(const void *a, const void *b, void *text) {
    return strcmp((char *)text + *(const int *)a + 1, (char *)text + *(const int *)b + 1);
}

static void sort(stretch *s) {
    if (s->starts.count)
        vf_sort(s->starts.items, (size_t)s->starts.count, sizeof(int), by_name, s->text.items);
}

static void drop_last_quarter(stretch *s) {
    sort(s);
    const char *bound = s->text.items + s->starts.items[s->starts.count - s->starts.count / 4] + 1;
    memcpy(s->before, bound, strlen(bound) + 1);
    int kept = s->starts.count = 0;
    for (int at = 0, bytes = 0; at < s->text.count; at += bytes) {
        bytes = (int)strlen(s->text.items + at + 1) + 2;
        if (strcmp(s->text.items + at + 1, s->before) < 0) {
            memmove(s->text.items + kept, s->text.items + at, (size_t)bytes);
            s->starts.items[s->starts.count++] = kept;
            kept += bytes;
        }
    }
    s->text.count = kept;
}

static bool gather(void *context, vf_entry entry, vf_error *error) {
    stretch *s = context;
    if (s->text.count > MAX_TEXT_BYTES)
        drop_last_quarter(s);
    if (strcmp(entry.name, s->after) <= 0 || (*s->before && strcmp(entry.name, s->before) >= 0))
        return true;
    return VF_PUSH(s->starts, error, s->text.count) &&
           vf_buffer_add(&s->text, &(char){entry.is_folder}, 1, error) &&
           vf_buffer_add(&s->text, entry.name, (int64_t)strlen(entry.name) + 1, error);
}

bool vf_folder_visit_in_order(const char *folder, vf_entry_visitor *visit, void *context,
                              vf_error *error) {
    stretch s = {0};
    bool ok = true;
    do {
        s.text.count = s.starts.count = 0;
        *s.before = 0;
        ok = vf_folder_visit(folder, gather, &s, error);
        sort(&s);
        for (int i = 0; ok && i < s.starts.count; i++) {
            const char *record = s.text.items + s.starts.items[i], *name = record + 1;
            char *path = vf_path_join(folder, name, error);
            ok = path && visit(context, (vf_entry){path, name, *record != 0}, error);
            vf_free(path);
            memcpy(s.after, name, strlen(name) + 1);
        }
    } while (ok && *s.before);
    vf_free(s.text.items);
    vf_free(s.starts.items);
    return ok;
}

typedef struct {
    bool (*is_ours)(const char *name);
} draft_filter;

static bool remove_draft(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    const draft_filter *filter = context;
    if (vf_ends_with(entry.name, VF_DRAFT_SUFFIX) &&
        (!filter->is_ours || filter->is_ours(entry.name)))
        vf_remove_file(entry.path);
    return true;
}

bool vf_remove_drafts(const char *folder, bool (*is_ours)(const char *name), vf_error *error) {
    return vf_folder_visit(folder, remove_draft, &(draft_filter){is_ours}, error);
}
