#include "data/feature_cache.h"

#include "base/random.h"
#include "base/strings.h"

#define FORMAT "voicefit codes 1"

// The features follow, as floats. The file begins with a hash of its format and its encoder.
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

static int64_t feature_bytes(const vf_feature_cache *c) {
    return c->features * (int64_t)sizeof(float);
}

static vf_phrase in_hex(uint64_t number) {
    vf_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIx64, number);
    return phrase;
}

static bool index_records(vf_feature_cache *c, vf_error *error) {
    int64_t size = (int64_t)sizeof(record_head) + feature_bytes(c), at = sizeof(uint64_t);
    for (record_head head; at + size <= c->file.bytes; at += size)
        if (!vf_file_read(&c->file, at, &head, sizeof head, error) ||
            !vf_disk_map_add(&c->places, in_hex(head.key).text, in_hex((uint64_t)at).text, error))
            return false;
    return vf_file_truncate(&c->file, at, error);
}

bool vf_feature_cache_open(vf_feature_cache *c, const char *path, uint64_t encoder, int features,
                           vf_error *error) {
    *c = (vf_feature_cache){.features = features,
                            .mark = vf_random(vf_random_key(encoder, FORMAT), (uint64_t)features)};
    uint64_t found = 0;
    if (!vf_file_open_journal(&c->file, path, error) ||
        (c->file.bytes >= (int64_t)sizeof found &&
         !vf_file_read(&c->file, 0, &found, sizeof found, error)))
        return false;
    if (found == c->mark)
        return index_records(c, error);
    c->is_stale = found != 0;
    return c->is_stale || vf_feature_cache_clear(c, error);
}

bool vf_feature_cache_clear(vf_feature_cache *c, vf_error *error) {
    c->is_stale = false;
    return vf_file_truncate(&c->file, sizeof c->mark, error) &&
           vf_file_write(&c->file, 0, &c->mark, sizeof c->mark, error);
}

void vf_feature_cache_close(vf_feature_cache *c) {
    vf_file_close(&c->file);
    vf_disk_map_free(&c->places);
    *c = (vf_feature_cache){0};
}

bool vf_feature_cache_find(vf_feature_cache *c, uint64_t key, float *features, vf_error *error) {
    const char *place = vf_disk_map_find(&c->places, in_hex(key).text, error);
    int64_t at = place ? strtoll(place, NULL, 16) : 0;
    record_head head;
    return place && vf_file_read(&c->file, at, &head, sizeof head, error) &&
           vf_file_read(&c->file, at + (int64_t)sizeof head, features, feature_bytes(c), error) &&
           head.seal == vf_hash_floats(key, features, c->features);
}

bool vf_feature_cache_add(vf_feature_cache *c, uint64_t key, const float *features,
                          vf_error *error) {
    record_head head = {key, vf_hash_floats(key, features, c->features)};
    return vf_file_append_bytes(&c->file, &head, sizeof head, error) &&
           vf_file_append_bytes(&c->file, features, feature_bytes(c), error);
}
