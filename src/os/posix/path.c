#include "os/path.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/native_file.h"

#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd/" // where a folder handle's path begins

vf_path_kind vf_path_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return VF_PATH_ABSENT;
    if (S_ISREG(facts.st_mode))
        return VF_PATH_FILE;
    return S_ISDIR(facts.st_mode) ? VF_PATH_FOLDER : VF_PATH_OTHER;
}

bool vf_is_link(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
}

vf_file_stamp vf_stamp_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return (vf_file_stamp){0};
    return vf_make_stamp(facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

char *vf_path_resolved(const char *path, vf_error *error) {
    char resolved[PATH_MAX];
    return vf_format(error, "%s", realpath(path, resolved) ? resolved : path);
}

vf_shown_path vf_path_shown(const char *path) {
    vf_shown_path shown;
    ssize_t length = 0;
    if (vf_starts_with(path, DESCRIPTORS)) {
        const char *rest = strchrnul(path + strlen(DESCRIPTORS), '/');
        char link[32];
        snprintf(link, sizeof link, "%.*s", (int)(rest - path), path);
        length = readlink(link, shown.text, sizeof shown.text - 1);
        path = length > 0 ? rest : path;
    }
    length = length > 0 ? length : 0;
    snprintf(shown.text + length, sizeof shown.text - (size_t)length, "%s", path);
    return shown;
}

// /tmp is often held in memory, so it comes last.
vf_temporary_folders vf_get_temporary_folders(void) {
    return (vf_temporary_folders){{getenv("TMPDIR"), "/var/tmp", "/tmp"}};
}

char *vf_cache_folder(vf_error *error) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && vf_path_is_absolute(cache))
        return vf_path_join(cache, "voicefit", error);
    return home && *home ? vf_path_join(home, ".cache/voicefit", error) : NULL;
}

bool vf_any_path_matches(const char *pattern) {
    glob_t found = {0};
    bool any = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

uint64_t vf_path_identity(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? vf_identity_of(facts.st_dev, facts.st_ino) : 0;
}

// Older kernels' headers lack some of these numbers, and all lack those of other vendors.
static bool is_remote(uint32_t type) {
    static const uint32_t types[] = {
        NFS_SUPER_MAGIC,  V9FS_MAGIC,      SMB_SUPER_MAGIC,
        CODA_SUPER_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC,
        0x65735546, // FUSE and virtiofs
        0xFF534D42, // CIFS
        0xFE534D42, // SMB2
        0x00C36400, // Ceph
        0x0BD00BD0, // Lustre
        0x47504653, // GPFS
        0x19830326, // BeeGFS
        0xAAD7AAEA, // PanFS
        0x786F4256, // VirtualBox's shared folders
    };
    for (int i = 0; i < VF_COUNT(types); i++)
        if (type == types[i])
            return true;
    return false;
}

bool vf_describe_disk(const char *folder, vf_disk *disk) {
    struct stat entry;
    struct statfs system;
    if (stat(folder, &entry) != 0 || statfs(folder, &system) != 0)
        return false;
    *disk = (vf_disk){.identity = entry.st_dev,
                      .is_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC,
                      .is_remote = is_remote((uint32_t)system.f_type),
                      .is_writable = access(folder, W_OK) == 0,
                      .free_bytes =
                          system.f_blocks ? (int64_t)system.f_bavail * system.f_frsize : INT64_MAX};
    return true;
}
