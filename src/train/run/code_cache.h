// The codes that a run has computed: a file of records of one size, to which each clip's is added
// as it is made, so that a run that is stopped keeps them.
//
// A record's key stands for all that its codes depend on, so none is ever stale. One that is
// damaged or cut short is passed over.
#ifndef VF_TRAIN_RUN_CODE_CACHE_H
#define VF_TRAIN_RUN_CODE_CACHE_H

#include "base/file.h"
#include "base/lookup.h"

// A bound on what it holds, however many records it has.
#define VF_CODE_CACHE_BYTES (6 * VF_MIB)

// A zeroed one is closed. vf_code_cache_close is due even after a failure.
typedef struct {
    vf_file file;
    int codes; // in a record
    uint64_t mark;
    bool is_stale; // it holds another encoder's codes, and must be emptied before it is used
    vf_lookup places;
} vf_code_cache;

bool vf_code_cache_open(vf_code_cache *cache, const char *path, uint64_t encoder, int codes,
                        vf_error *error);
bool vf_code_cache_empty(vf_code_cache *cache, vf_error *error);
void vf_code_cache_close(vf_code_cache *cache);

// False if there is no such record, and on failure.
bool vf_code_cache_find(vf_code_cache *cache, uint64_t key, float *codes, vf_error *error);
bool vf_code_cache_add(vf_code_cache *cache, uint64_t key, const float *codes, vf_error *error);

// Folds numbers into a key.
uint64_t vf_hash_floats(uint64_t key, const float *values, int64_t count);

#endif
