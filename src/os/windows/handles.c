#include "os/windows/handles.h"

static int errno_of(DWORD cause) {
    switch (cause) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_MOD_NOT_FOUND:
        return ENOENT;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
        return EILSEQ;
    case ERROR_FILENAME_EXCED_RANGE:
        return ENAMETOOLONG;
    case ERROR_ACCESS_DENIED:
    case ERROR_NETWORK_ACCESS_DENIED:
    case ERROR_CANT_ACCESS_FILE:
        return EACCES;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        return EBUSY;
    case ERROR_LOCK_VIOLATION:
        return EWOULDBLOCK;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_FILE_TOO_LARGE:
        return EFBIG;
    case ERROR_TOO_MANY_OPEN_FILES:
        return EMFILE;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT:
    case ERROR_NO_SYSTEM_RESOURCES:
        return ENOMEM;
    case ERROR_BAD_EXE_FORMAT:
    case ERROR_EXE_MACHINE_TYPE_MISMATCH:
        return ENOEXEC;
    case ERROR_INVALID_FUNCTION:
    case ERROR_INVALID_PARAMETER:
    case ERROR_NOT_SUPPORTED:
    case ERROR_CALL_NOT_IMPLEMENTED:
        return EINVAL;
    default:
        return EIO;
    }
}

bool vf_succeeded(bool result) {
    if (!result)
        errno = errno_of(GetLastError());
    return result;
}

int vf_create_file(const char *path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags) {
    vf_wide_text wide = vf_wide_path(path);
    // After the drive's, a colon would name a hidden stream of another file.
    const wchar_t *colon = wcsrchr(wide.text, L':');
    if (colon && colon >= wide.text + strlen("\\\\?\\C:")) {
        errno = EILSEQ;
        return -1;
    }
    HANDLE file = CreateFileW(wide.text, access, sharing, NULL, disposition,
                              flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return vf_succeeded(file != INVALID_HANDLE_VALUE) ? HandleToLong(file) : -1;
}

int vf_open_to_inspect(const char *path, DWORD flags) {
    return vf_create_file(path, FILE_READ_ATTRIBUTES, VF_SHARE_ALL, OPEN_EXISTING, flags);
}

vf_path vf_final_path(int descriptor) {
    vf_wide_text path;
    DWORD length =
        GetFinalPathNameByHandleW(vf_handle_of(descriptor), path.text, VF_MAX_PATH_BYTES, 0);
    return vf_narrow_path(length && length < VF_MAX_PATH_BYTES ? path.text : L"");
}
