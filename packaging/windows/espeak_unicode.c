#include "espeak_unicode.h"

#include "os/windows/wide.h"

#include <errno.h>

FILE *utf8_fopen(const char *path, const char *mode) {
    return _wfopen(vf_wide_path(path).text, vf_wide(mode).text);
}

// _wstat takes no long path.
int utf8_stat(const char *path, struct stat *facts) {
    WIN32_FILE_ATTRIBUTE_DATA data;
    if (!GetFileAttributesExW(vf_wide_path(path).text, GetFileExInfoStandard, &data)) {
        errno = ENOENT;
        return -1;
    }
    facts->st_mode = data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? S_IFDIR : S_IFREG;
    facts->st_size = (off_t)data.nFileSizeLow;
    return 0;
}

void *utf8_find_first(const char *pattern, void *entry) {
    WIN32_FIND_DATAW wide = {0};
    HANDLE search = FindFirstFileW(vf_wide_path(pattern).text, &wide);
    WideCharToMultiByte(CP_UTF8, 0, wide.cFileName, -1, ((WIN32_FIND_DATAA *)entry)->cFileName,
                        MAX_PATH, NULL, NULL);
    return search;
}

size_t utf32_length(const uint32_t *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}
