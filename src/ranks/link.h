// What a means of talking between processes must provide. MPI's is a module, loaded only under a
// launcher, that exports one vf_link.
#ifndef VF_RANKS_LINK_H
#define VF_RANKS_LINK_H

#include "base/error.h"

#include <stdint.h>

enum { VF_LINK_VERSION = 1 };

// Where a process stands among the others.
typedef struct {
    int rank, ranks;
    int machine_rank, machine_ranks; // among those that share its memory
    int core_ranks;                  // of those, how many may run on the very same cores
    char machine[72];
    void *connection;
} vf_seat;

typedef enum { VF_SUM_OF_FLOATS, VF_GREATEST_OF_INTEGERS, VF_UNION_OF_BYTES } vf_merger;

// Every rank makes each call, with one thread at a time.
typedef struct {
    int version;
    bool (*join)(vf_seat *seat, vf_error *error);
    // In place, with the same bits for all. Integers have 64 bits. It may wait long, and so
    // leaves the processor to others.
    bool (*merge)(const vf_seat *seat, vf_merger merger, void *items, int count, vf_error *error);
    void (*leave)(vf_seat *seat);
} vf_link;

__attribute__((visibility("default"))) extern const vf_link vf_module_link;

#endif
