#include "train/run/code_cache.h"

#include "base/random.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "voicefit codes 1"

// The codes follow, as floats. The file begins with a hash of its format and its encoder.
typedef struct {
    uint64_t key, seal;
} record_head;

uint64_t vf_hash_floats(uint64_t key, const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        key = vf_random(key, bits);
    }
    return key;
}

static int64_t code_bytes(const vf_code_cache *c) {
    return c->codes * (int64_t)sizeof(float);
}

static vf_phrase in_hex(uint64_t number) {
    vf_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIx64, number);
    return phrase;
}

static bool index_records(vf_code_cache *c, vf_error *error) {
    int64_t size = (int64_t)sizeof(record_head) + code_bytes(c), at = sizeof(uint64_t);
    for (record_head head; at + size <= c->file.bytes; at += size)
        if (!vf_file_read(&c->file, at, &head, sizeof head, error) ||
            !vf_lookup_add(&c->places, in_hex(head.key).text, in_hex((uint64_t)at).text, error))
            return false;
    return vf_file_truncate(&c->file, at, error);
}

bool vf_code_cache_open(vf_code_cache *c, const char *path, uint64_t encoder, int codes,
                        vf_error *error) {
    *c = (vf_code_cache){.codes = codes,
                         .mark = vf_random(vf_random_key(encoder, FORMAT), (uint64_t)codes)};
    uint64_t found = 0;
    if (!vf_file_open_journal(&c->file, path, error) ||
        (c->file.bytes >= (int64_t)sizeof found &&
         !vf_file_read(&c->file, 0, &found, sizeof found, error)))
        return false;
    if (found == c->mark)
        return index_records(c, error);
    c->is_stale = found != 0;
    return c->is_stale || vf_code_cache_empty(c, error);
}

bool vf_code_cache_empty(vf_code_cache *c, vf_error *error) {
    c->is_stale = false;
    return vf_file_truncate(&c->file, sizeof c->mark, error) &&
           vf_file_write(&c->file, 0, &c->mark, sizeof c->mark, error);
}

void vf_code_cache_close(vf_code_cache *c) {
    vf_file_close(&c->file);
    vf_lookup_free(&c->places);
    *c = (vf_code_cache){0};
}

bool vf_code_cache_find(vf_code_cache *c, uint64_t key, float *codes, vf_error *error) {
    const char *place = vf_lookup_find(&c->places, in_hex(key).text, error);
    int64_t at = place ? strtoll(place, NULL, 16) : 0;
    record_head head;
    return place && vf_file_read(&c->file, at, &head, sizeof head, error) &&
           vf_file_read(&c->file, at + (int64_t)sizeof head, codes, code_bytes(c), error) &&
           head.seal == vf_hash_floats(key, codes, c->codes);
}

bool vf_code_cache_add(vf_code_cache *c, uint64_t key, const float *codes, vf_error *error) {
    record_head head = {key, vf_hash_floats(key, codes, c->codes)};
    return vf_file_append_bytes(&c->file, &head, sizeof head, error) &&
           vf_file_append_bytes(&c->file, codes, code_bytes(c), error);
}
