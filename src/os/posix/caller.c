#include "os/caller.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

// A file that got the number of a closed standard stream would receive whatever is printed. So for
// as long as any command runs, those numbers are taken by descriptors that can neither read nor
// write, just as closed ones cannot.
static struct {
    pthread_mutex_t lock;
    int commands;
    bool is_taken[STDERR_FILENO + 1];
} standard_streams = {PTHREAD_MUTEX_INITIALIZER};

void vf_occupy_standard_streams(void) {
    pthread_mutex_lock(&standard_streams.lock);
    standard_streams.commands++;
    int descriptor = 0;
    while ((descriptor = open("/", O_PATH)) >= 0 && descriptor <= STDERR_FILENO)
        standard_streams.is_taken[descriptor] = true;
    if (descriptor >= 0)
        close(descriptor);
    pthread_mutex_unlock(&standard_streams.lock);
}

// One that the caller has replaced meanwhile is the caller's.
void vf_release_standard_streams(void) {
    pthread_mutex_lock(&standard_streams.lock);
    standard_streams.commands--;
    for (int descriptor = 0; !standard_streams.commands && descriptor <= STDERR_FILENO;
         descriptor++) {
        if (standard_streams.is_taken[descriptor] && fcntl(descriptor, F_GETFL) & O_PATH)
            close(descriptor);
        standard_streams.is_taken[descriptor] = false;
    }
    pthread_mutex_unlock(&standard_streams.lock);
}
