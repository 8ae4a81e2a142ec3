// A map from strings to strings that takes at most 5 MiB however much it holds: a hash
// table whose chains lie in a spool. A key may have several values.
#ifndef VF_BASE_LOOKUP_H
#define VF_BASE_LOOKUP_H

#include "base/spool.h"

// A zeroed one is empty.
typedef struct {
    int64_t count;
    vf_ticket *chains;
    vf_spool spool;
    vf_ticket next; // of the search in progress
    vf_buffer room;
} vf_lookup;

bool vf_lookup_add(vf_lookup *lookup, const char *key, const char *value, vf_error *error);

// A key's newest value, and then each older one. Null when there is none, and on failure. A value
// lasts until the next search.
const char *vf_lookup_find(vf_lookup *lookup, const char *key, vf_error *error);
const char *vf_lookup_find_older(vf_lookup *lookup, const char *key, vf_error *error);

// Adds the key, with no value, unless it is there. True if it was added.
bool vf_lookup_add_new(vf_lookup *lookup, const char *key, vf_error *error);

void vf_lookup_free(vf_lookup *lookup);

#endif
