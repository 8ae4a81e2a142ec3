// What is the same on every system.
#include "os/path.h"

#include "base/random.h"

bool vf_path_has_drive(const char *path) {
    return (*path | ' ') >= 'a' && (*path | ' ') <= 'z' && path[1] == ':';
}

static const char *after_drive(const char *path) {
    return VF_LINUX_OR_WINDOWS(path, vf_path_has_drive(path) ? path + 2 : path);
}

bool vf_path_is_absolute(const char *path) {
    return vf_is_separator(*path) || after_drive(path) > path;
}

const char *vf_path_name(const char *path) {
    const char *name = strchr(path, 0);
    while (name > after_drive(path) && !vf_is_separator(name[-1]))
        name--;
    return name;
}

char *vf_path_parent(const char *path, vf_error *error) {
    const char *name = vf_path_name(path);
    if (name == path)
        return vf_format(error, ".");
    bool is_in_root = name <= after_drive(path) + 1; // which keeps its separator
    return vf_format(error, "%.*s", (int)(name - path) - !is_in_root, path);
}

const char *vf_path_extension(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strpbrk(dot, VF_SEPARATORS) ? dot : strchr(path, 0);
}

static const char *separator_after(const char *folder) {
    return *folder && !*vf_path_name(folder) ? "" : VF_SEPARATOR;
}

char *vf_path_join(const char *folder, const char *name, vf_error *error) {
    return vf_format(error, "%s%s%s", folder, separator_after(folder), name);
}

vf_path vf_path_in(const char *folder, const char *format, ...) {
    vf_path path;
    int length = snprintf(path.text, sizeof path.text, "%s%s", folder, separator_after(folder));
    va_list arguments;
    va_start(arguments, format);
    if (length < (int)sizeof path.text)
        vsnprintf(path.text + length, sizeof path.text - (size_t)length, format, arguments);
    va_end(arguments);
    return path;
}

bool vf_has_entry(const char *folder, const char *name, vf_path_kind kind) {
    return vf_path_kind_of(vf_path_in(folder, "%s", name).text) == kind;
}

bool vf_same_file(const char *a, const char *b) {
    uint64_t identity = vf_path_identity(a);
    return identity && identity == vf_path_identity(b);
}

vf_file_stamp vf_make_stamp(int64_t bytes, int64_t seconds_since_1970, int64_t nanoseconds) {
    uint64_t changed = vf_random((uint64_t)seconds_since_1970, (uint64_t)nanoseconds);
    return (vf_file_stamp){vf_random(changed, (uint64_t)bytes) | 1, bytes};
}

vf_disk vf_disk_of(const char *folder) {
    vf_disk disk = {.free_bytes = INT64_MAX};
    if (vf_describe_disk(folder, &disk))
        return disk;
    char *parent = vf_path_parent(folder, &(vf_error){0});
    if (parent && strcmp(parent, folder) != 0)
        disk = vf_disk_of(parent);
    vf_free(parent);
    return disk;
}
