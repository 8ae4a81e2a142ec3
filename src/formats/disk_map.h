// A map from strings to strings, mostly on disk, that takes at most 5 MiB however much it holds: a
// hash table whose chains lie in a record log. A key may have several values.
#pragma once

#include "formats/record_log.h"

// A zeroed one is empty.
typedef struct {
    int64_t count;
    vf_record_id *chains;
    vf_record_log log;
    vf_record_id next; // of the search in progress
    vf_buffer scratch;
} vf_disk_map;

bool vf_disk_map_add(vf_disk_map *map, const char *key, const char *value, vf_error *error);

// A key's newest value, and then each older one. Null when there is none, and on failure. A value
// lasts until the next search.
const char *vf_disk_map_find(vf_disk_map *map, const char *key, vf_error *error);
const char *vf_disk_map_next(vf_disk_map *map, const char *key, vf_error *error);

// Adds the key, with no value, unless it is there. True if it was added.
bool vf_disk_map_add_new(vf_disk_map *map, const char *key, vf_error *error);

void vf_disk_map_free(vf_disk_map *map);
