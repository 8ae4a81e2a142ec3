// Windows' handles, errors and times, as the rest of voicefit knows them.
#pragma once

#include "os/native_file.h"
#include "os/windows/wide.h"

// So that an open file can be read, renamed and removed, as on Linux.
#define VF_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

static inline HANDLE vf_handle_of(int descriptor) {
    return LongToHandle(descriptor);
}

// Returns the `result` of a call to Windows. If that is false, it sets errno from the last error.
bool vf_succeeded(bool result);

// CreateFile, for a folder too. A descriptor, or -1 with errno.
int vf_create_file(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags);
// Only to ask about it, which no other program's use of it forbids.
int vf_open_to_inspect(const char *path, DWORD flags);
vf_path vf_final_path(int descriptor); // free of links; empty on a drive that cannot tell

enum { VF_TICKS_A_SECOND = 10000000 };

static inline int64_t vf_ticks_since_1970(FILETIME time) {
    const int64_t seconds_since_1601 = INT64_C(11644473600);
    return ((int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) -
           seconds_since_1601 * VF_TICKS_A_SECOND;
}
