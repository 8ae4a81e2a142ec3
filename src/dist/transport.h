// A transport is a means of talking between processes. MPI's is a module, loaded only under a
// launcher, that exports one vf_transport.
#pragma once

#include "base/error.h"

enum { VF_TRANSPORT_VERSION = 1 };

// Where a process stands among the others.
typedef struct {
    int rank, ranks;
    int machine_rank, machine_ranks; // among those that share its memory
    int core_ranks;                  // of those, how many may run on the very same cores
    char machine[72];
    void *connection;
} vf_rank_info;

typedef enum { VF_REDUCE_SUM_F32, VF_REDUCE_MAX_I64, VF_REDUCE_OR_BYTES } vf_reduce_op;

// Every rank makes each call, with one thread at a time.
typedef struct {
    int version;
    bool (*join)(vf_rank_info *rank_info, vf_error *error);
    // In place, with the same bits for all. Integers have 64 bits. It may wait long, and so
    // leaves the processor to others.
    bool (*all_reduce)(const vf_rank_info *rank_info, vf_reduce_op reduce_op, void *items,
                       int count, vf_error *error);
    void (*leave)(vf_rank_info *rank_info);
} vf_transport;

__attribute__((visibility("default"))) extern const vf_transport vf_module_transport;
