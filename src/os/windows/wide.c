#include "os/windows/wide.h"

#define LONG_PREFIX "\\\\?\\"
#define LONG_NETWORK_PREFIX LONG_PREFIX "UNC"

vf_wide_text vf_wide(const char *text) {
    vf_wide_text wide;
    if (!MultiByteToWideChar(CP_UTF8, 0, text, -1, wide.text, VF_MAX_PATH_BYTES))
        *wide.text = 0;
    return wide;
}

vf_path vf_narrow(const wchar_t *text) {
    vf_path narrow;
    if (!WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow.text, sizeof narrow.text, NULL, NULL))
        *narrow.text = 0;
    return narrow;
}

char *vf_narrow_copy(const wchar_t *text) {
    int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = malloc((size_t)bytes);
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
    return narrow;
}

static bool begins_with(const wchar_t *text, const wchar_t *prefix) {
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

vf_wide_text vf_wide_path(const char *path) {
    vf_wide_text result = vf_wide(path), full;
    DWORD length = GetFullPathNameW(result.text, VF_MAX_PATH_BYTES, full.text, NULL);
    if (!length || length >= VF_MAX_PATH_BYTES)
        return vf_wide("");
    // The second is a device's, such as NUL.
    if (begins_with(full.text, L"" LONG_PREFIX) || begins_with(full.text, L"\\\\.\\"))
        return full;
    bool is_on_network = begins_with(full.text, L"\\\\");
    wcscpy(result.text, is_on_network ? L"" LONG_NETWORK_PREFIX : L"" LONG_PREFIX);
    wcscat(result.text, full.text + is_on_network);
    return result;
}

vf_path vf_narrow_path(const wchar_t *path) {
    bool is_on_network = begins_with(path, L"" LONG_NETWORK_PREFIX "\\");
    if (is_on_network)
        path += strlen(LONG_NETWORK_PREFIX) - 1; // which leaves a letter, for the first slash
    else if (begins_with(path, L"" LONG_PREFIX))
        path += strlen(LONG_PREFIX);
    vf_path narrow = vf_narrow(path);
    for (char *c = narrow.text; *c; c++)
        if (*c == '\\' || (is_on_network && c == narrow.text))
            *c = '/';
    return narrow;
}

vf_wide_text vf_loader_path(const char *path) {
    vf_wide_text full;
    DWORD length = GetFullPathNameW(vf_wide(path).text, MAX_PATH, full.text, NULL);
    return length && length < MAX_PATH ? full : vf_wide_path(path);
}
