#include "graph/store.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int vf_store_add(vf_store *store, vf_slot slot, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(slot.name, sizeof slot.name, format, arguments);
    va_end(arguments);
    if (length >= VF_NAME_BYTES)
        vf_error_set(store->error, VF_FAILED, "the tensor name %s... is too long", slot.name);
    return VF_PUSH(store->slots, store->error, slot) ? store->slots.count - 1 : 0;
}

bool vf_store_has(const vf_store *store, const char *name) {
    for (int i = 0; i < store->slots.count; i++)
        if (strcmp(store->slots.items[i].name, name) == 0)
            return true;
    return false;
}

int64_t vf_store_bytes(const vf_store *store, vf_role role) {
    int64_t bytes = 0;
    for (int i = 0; i < store->slots.count; i++)
        if (store->slots.items[i].role == role)
            bytes += vf_shape_bytes(store->slots.items[i].shape);
    return bytes;
}

void vf_store_free(vf_store *store) {
    vf_free(store->slots.items);
    *store = (vf_store){0};
}
