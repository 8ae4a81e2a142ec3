// Threads that work through a list of items, while the calling thread watches.
#ifndef VF_BASE_CREW_H
#define VF_BASE_CREW_H

#include "base/error.h"

#include <stdint.h>

typedef struct {
    int64_t items;
    int threads;
    // On any thread, for each item once. After a failure no more are begun.
    bool (*work)(void *context, int64_t item, vf_error *error);
    // Unless null: on the calling thread, now and then and at the end. It too may fail.
    bool (*watch)(void *context, int64_t done, vf_error *error);
    void *context;
} vf_chore;

bool vf_work_through(vf_chore chore, vf_error *error);

#endif
