#include "os/link.h"

// Windows lets only administrators and developers make links.
bool vf_make_link(const char *target, const char *path) {
    (void)target, (void)path;
    return false;
}
