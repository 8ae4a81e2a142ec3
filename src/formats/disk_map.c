#include "formats/disk_map.h"

#include "base/random.h"

enum { FEW_CHAINS = 1 << 14, MANY_CHAINS = 1 << 19, FEW_ENTRIES = FEW_CHAINS / 4 };

static int chain_count(const vf_disk_map *l) {
    return l->count > FEW_ENTRIES ? MANY_CHAINS : FEW_CHAINS;
}

static vf_record_id *chain_of(const vf_disk_map *l, const char *key) {
    return &l->chains[vf_random_below(vf_hash(key), 0, chain_count(l))];
}

// It grows once. Nothing moves: each new chain runs on into the old one that held its keys.
static bool make_chains(vf_disk_map *l, vf_error *error) {
    vf_record_id *old = l->chains;
    l->chains = vf_alloc(chain_count(l), sizeof *old, error);
    for (int i = 0; old && l->chains && i < MANY_CHAINS; i++)
        l->chains[i] = old[i % FEW_CHAINS];
    vf_free(old);
    return l->chains != NULL;
}

bool vf_disk_map_add(vf_disk_map *l, const char *key, const char *value, vf_error *error) {
    if ((++l->count == FEW_ENTRIES + 1 || !l->chains) && !make_chains(l, error))
        return false;
    vf_record_id *chain = chain_of(l, key);
    *chain =
        vf_record_log_add(&l->log, chain, sizeof *chain, (const char *[]){key, value}, 2, error);
    return *chain != 0;
}

const char *vf_disk_map_find(vf_disk_map *l, const char *key, vf_error *error) {
    l->next = l->chains ? *chain_of(l, key) : 0;
    return vf_disk_map_next(l, key, error);
}

const char *vf_disk_map_next(vf_disk_map *l, const char *key, vf_error *error) {
    const char *entry[2];
    while (l->next && vf_record_log_get(&l->log, l->next, &l->next, sizeof l->next, entry, 2,
                                        &l->scratch, error))
        if (strcmp(entry[0], key) == 0)
            return entry[1];
    return NULL;
}

bool vf_disk_map_add_new(vf_disk_map *l, const char *key, vf_error *error) {
    return !vf_disk_map_find(l, key, error) && vf_disk_map_add(l, key, "", error);
}

void vf_disk_map_free(vf_disk_map *l) {
    vf_free(l->chains);
    vf_record_log_free(&l->log);
    vf_free(l->scratch.items);
    *l = (vf_disk_map){0};
}
