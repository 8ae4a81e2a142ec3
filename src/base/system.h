// What Linux says about this process and the room it has.
#ifndef VF_BASE_SYSTEM_H
#define VF_BASE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

double vf_seconds_now(void); // on a clock that never goes back

int64_t vf_machine_bytes(void);
int64_t vf_resident_bytes(void);
int64_t vf_peak_resident_bytes(void);

typedef struct {
    int64_t resident, peak, anonymous;
} vf_holdings;

vf_holdings vf_holdings_now(void);
// Makes this thread's resident sizes and room ignore what another's program holds. Returns what
// they ignored before.
vf_holdings vf_leave_out(vf_holdings holdings);

typedef struct {
    int64_t bytes;     // how large this process could grow, what it holds now included
    bool in_container; // whether a control group's limit, not the machine, sets that
    int cores;         // within the affinity mask and a control group's quota
    int threads;       // by default: one for each of those, or fewer if OpenMP's variables say so
    int64_t huge_stack_bytes; // what a huge page may add to each thread's stack
} vf_room;

// `root` is the folder that holds proc/ and sys/: "" but in tests.
vf_room vf_system_room(const char *root);

#endif
