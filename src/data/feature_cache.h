// What preprocessing has made of a run's clips: a file of records of one size, to which each clip's
// is added as it is made, so that a run that is stopped keeps them.
//
// A record's key stands for all that its features depend on, so none is ever stale. One that is
// damaged or cut short is passed over.
#pragma once

#include "base/numbers.h"
#include "formats/disk_map.h"

// A bound on what it holds, however many records it has.
#define VF_FEATURE_CACHE_BYTES (6 * VF_MIB)

// A zeroed one is closed. vf_feature_cache_close is due even after a failure.
typedef struct {
    vf_file file;
    int features; // numbers in a record
    uint64_t mark;
    bool is_stale; // it holds another encoder's features, and must be emptied before it is used
    vf_disk_map places;
} vf_feature_cache;

bool vf_feature_cache_open(vf_feature_cache *cache, const char *path, uint64_t encoder,
                           int features, vf_error *error);
bool vf_feature_cache_clear(vf_feature_cache *cache, vf_error *error);
void vf_feature_cache_close(vf_feature_cache *cache);

// False if there is no such record, and on failure.
bool vf_feature_cache_find(vf_feature_cache *cache, uint64_t key, float *features, vf_error *error);
bool vf_feature_cache_add(vf_feature_cache *cache, uint64_t key, const float *features,
                          vf_error *error);

// Folds numbers into a key.
uint64_t vf_hash_floats(uint64_t key, const float *values, int64_t count);
