// Clocks, the environment, and the memory and cores that this process has or may have.
#pragma once

#include "base/common.h"

double vf_seconds_now(void); // on a clock that never goes back
double vf_seconds_since_1970(void);
void vf_sleep(double seconds);
void vf_format_local_time(char *text, size_t capacity); // "2024-05-01 12:30:00 CEST", or ""

const char *vf_env(const char *name);                 // null if it is not set
void vf_set_env(const char *name, const char *value); // null removes it

int vf_process_id(void);

// Asks for the use of the processor's AMX registers.
bool vf_enable_amx(void);

int64_t vf_machine_bytes(void);
int64_t vf_resident_bytes(void);
int64_t vf_peak_resident_bytes(void);

typedef struct {
    int64_t resident, peak, anonymous;
} vf_process_memory;

vf_process_memory vf_process_memory_now(void);
// Makes this thread's resident sizes and resources ignore what a calling program holds. Returns
// what they ignored before.
vf_process_memory vf_set_memory_baseline(vf_process_memory memory);

typedef struct {
    int64_t bytes;     // how large this process could grow, what it holds now included
    bool in_container; // whether a control group's or a job object's limit sets that
    int cores;         // within the affinity mask and a control group's quota
    int threads;       // by default: one for each of those, or fewer if OpenMP's variables say so
    int64_t huge_stack_bytes; // what a huge page may add to each thread's stack
} vf_resources;

// `root` is the folder that holds proc/ and sys/: "" but in tests.
vf_resources vf_available_resources(const char *root);
// The system's part of that, without `threads`. So much of what the process holds is its caller's.
vf_resources vf_system_resources(const char *root, int64_t ignored_bytes);
