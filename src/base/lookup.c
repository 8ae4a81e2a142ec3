#include "base/lookup.h"

#include "base/random.h"

#include <string.h>

enum { CHAINS = 1 << 17 };

static vf_ticket *chain_of(const vf_lookup *l, const char *key) {
    return &l->chains[vf_random_below(vf_hash(key), 0, CHAINS)];
}

bool vf_lookup_add(vf_lookup *l, const char *key, const char *value, vf_error *error) {
    l->chains = l->chains ? l->chains : vf_alloc(CHAINS, sizeof *l->chains, error);
    if (!l->chains)
        return false;
    vf_ticket *chain = chain_of(l, key);
    *chain = vf_spool_put(&l->spool, chain, sizeof *chain, (const char *[]){key, value}, 2, error);
    l->count++;
    return *chain != 0;
}

const char *vf_lookup_find(vf_lookup *l, const char *key, vf_error *error) {
    l->next = l->chains ? *chain_of(l, key) : 0;
    return vf_lookup_find_older(l, key, error);
}

const char *vf_lookup_find_older(vf_lookup *l, const char *key, vf_error *error) {
    const char *entry[2];
    while (l->next &&
           vf_spool_get(&l->spool, l->next, &l->next, sizeof l->next, entry, 2, &l->room, error))
        if (strcmp(entry[0], key) == 0)
            return entry[1];
    return NULL;
}

bool vf_lookup_add_new(vf_lookup *l, const char *key, vf_error *error) {
    return !vf_lookup_find(l, key, error) && vf_lookup_add(l, key, "", error);
}

void vf_lookup_free(vf_lookup *l) {
    vf_free(l->chains);
    vf_spool_free(&l->spool);
    vf_free(l->room.items);
    *l = (vf_lookup){0};
}
