#include "os/caller.h"

// Files are opened by handle, so none can take the number of a standard stream.
void vf_occupy_standard_streams(void) {
}
void vf_release_standard_streams(void) {
}
