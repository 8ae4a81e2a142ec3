// A parallel loop over items, on threads of its own, while the calling thread reports progress.
#pragma once

#include "base/error.h"

typedef struct {
    int64_t items;
    int threads;
    // On any thread, for each item once. After a failure no more are begun.
    bool (*work)(void *context, int64_t item, vf_error *error);
    // Unless null: on the calling thread, now and then and at the end. It too may fail.
    bool (*on_progress)(void *context, int64_t done, vf_error *error);
    void *context;
} vf_item_loop;

bool vf_parallel_for(vf_item_loop loop, vf_error *error);
