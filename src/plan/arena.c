#include "plan/arena.h"

#include "base/words.h"
#include "plan/mover.h"
#include "plan/pooler.h"

// The annex's buffer is this share of the slots that may go there, within bounds.
enum { BUFFER_SHARE = 64 };
#define SMALLEST_BUFFER_BYTES (64 * VF_KIB)
#define LARGEST_BUFFER_BYTES (8 * VF_MIB)

// In the order in which they deserve to stay: a weight is read several times in a step.
static const vf_role roles[] = {VF_CONSTANT, VF_WEIGHT, VF_BUFFER, VF_MOMENT};

static int64_t slot_bytes(const vf_arena *arena, int slot) {
    return vf_shape_bytes(arena->store->slots.items[slot].shape);
}

static bool may_go_away(const vf_arena *arena, int slot) {
    return arena->is_away && slot_bytes(arena, slot) >= arena->least_away_bytes;
}

// Places a slot at `end` or a little later, and returns its own end.
static int64_t place_slot(vf_arena *arena, int slot, int64_t end) {
    int64_t bytes = slot_bytes(arena, slot);
    arena->slot_offsets[slot] = vf_fit_in_chunk(end, bytes, arena->backend->chunk_bytes);
    return arena->slot_offsets[slot] + bytes;
}

static void place_fixed_slots(vf_arena *arena) {
    arena->space.base = 0;
    for (int i = 0; i < arena->store->slots.count; i++)
        if (!may_go_away(arena, i) && !vf_is_on_demand(arena->store->slots.items[i].role))
            arena->space.base = place_slot(arena, i, arena->space.base);
}

bool vf_arena_open(vf_arena *arena, vf_backend *backend, const vf_store *store, vf_error *error) {
    *arena = (vf_arena){.backend = backend, .store = store, .space = {.backend = backend}};
    arena->slot_offsets = vf_alloc(store->slots.count, sizeof *arena->slot_offsets, error);
    if (!backend || !arena->slot_offsets)
        return false;
    for (int i = 0; i < store->slots.count; i++)
        if (slot_bytes(arena, i) > backend->chunk_bytes)
            return VF_FAIL(
                error, VF_NO_FIT,
                "%s takes %s, more than the device's largest buffer. Use a smaller model "
                "or another device.",
                store->slots.items[i].name, vf_size_text(slot_bytes(arena, i)).text);
    place_fixed_slots(arena);
    return true;
}

bool vf_arena_add_annex(vf_arena *arena, int64_t least_away_bytes, vf_error *error) {
    arena->annex = vf_alloc(1, sizeof *arena->annex, error);
    arena->space.is_away = arena->is_away =
        vf_alloc(arena->store->slots.count, sizeof *arena->is_away, error);
    if (!arena->annex || !arena->is_away)
        return false;
    arena->least_away_bytes = least_away_bytes;
    place_fixed_slots(arena);
    vf_arena_divide(arena, 0, 0, 0);
    arena->annex->buffer_bytes =
        vf_clamp(vf_round_up(arena->annex->bytes / BUFFER_SHARE, SMALLEST_BUFFER_BYTES),
                 SMALLEST_BUFFER_BYTES, LARGEST_BUFFER_BYTES);
    arena->space.annex_bytes = INT64_MAX;
    return true;
}

void vf_arena_divide(vf_arena *arena, int64_t plan_bytes, int64_t bytes, int64_t annex_bytes) {
    int64_t first = arena->space.base + plan_bytes, end = first;
    bool is_full = false;
    for (int r = 0; r < VF_COUNT(roles); r++)
        for (int i = 0; i < arena->store->slots.count; i++) {
            if (arena->store->slots.items[i].role != roles[r] || !may_go_away(arena, i))
                continue;
            int64_t next = place_slot(arena, i, end);
            arena->is_away[i] = is_full |= next > arena->space.base + bytes;
            if (is_full) {
                arena->slot_offsets[i] = VF_ANNEX_OFFSET + annex_bytes;
                annex_bytes += vf_round_up(slot_bytes(arena, i), VF_SECTOR_BYTES);
            } else {
                end = next;
            }
        }
    arena->kept_bytes = end - first;
    arena->annex->bytes = annex_bytes;
}

int64_t vf_arena_role_bytes(const vf_arena *arena, vf_role role) {
    int64_t bytes = 0;
    for (int i = 0; i < arena->store->slots.count; i++)
        if (arena->store->slots.items[i].role == role && !vf_is_away(arena->space, i))
            bytes += slot_bytes(arena, i);
    return bytes;
}

vf_traffic vf_traffic_of(const vf_arena *arena, const vf_plan *plan) {
    vf_traffic traffic = {0};
    for (int i = 0; i < plan->moves.count; i++) {
        const vf_move *move = &plan->moves.items[i];
        if (!vf_is_move_made(arena->space, move))
            continue;
        int64_t bytes = plan->blocks.items[move->block].bytes;
        int64_t end = vf_annex_offset_of(arena, move) + bytes;
        traffic.bytes += bytes;
        *(move->saves ? &traffic.written_bytes : &traffic.read_bytes) +=
            vf_clamp(end - arena->annex->host_bytes, 0, bytes);
        traffic.cost += vf_move_cost(arena->backend, bytes, move->saves);
    }
    return traffic;
}

bool vf_arena_take(vf_arena *arena, int64_t plan_bytes, vf_error *error) {
    arena->space_bytes = plan_bytes;
    vf_heap_trim(); // what planning used must be gone before the arena arrives
    vf_heap_commit();
    if (arena->annex &&
        !(vf_annex_open(arena->annex, error) && (arena->mover = vf_mover_start(error))))
        return false;
    if (arena->team && !(arena->pooler = vf_pooler_start(arena, error)))
        return false;
    return arena->backend->take(arena->backend, arena->space.base + plan_bytes + arena->kept_bytes,
                                arena->inbox_bytes, error);
}

void vf_arena_close(vf_arena *arena) {
    vf_mover_stop(arena->mover);
    vf_pooler_stop(arena->pooler);
    if (arena->annex)
        vf_annex_close(arena->annex);
    if (arena->backend)
        arena->backend->close(arena->backend);
    vf_free(arena->annex);
    vf_free(arena->is_away);
    vf_free(arena->slot_offsets);
    *arena = (vf_arena){0};
}

vf_address vf_address_of(const vf_arena *arena, int64_t offset) {
    int64_t chunk_bytes = arena->backend->chunk_bytes;
    return (vf_address){(int)(offset / chunk_bytes), offset % chunk_bytes};
}

bool vf_arena_write(const vf_arena *arena, int64_t offset, const void *from, int64_t bytes,
                    vf_error *error) {
    if (offset >= VF_ANNEX_OFFSET)
        return vf_annex_write(arena->annex, offset - VF_ANNEX_OFFSET, from, bytes, error);
    return arena->backend->write(arena->backend, vf_address_of(arena, offset), from, bytes, error);
}

bool vf_arena_read(const vf_arena *arena, int64_t offset, void *to, int64_t bytes,
                   vf_error *error) {
    if (offset >= VF_ANNEX_OFFSET)
        return vf_annex_read(arena->annex, offset - VF_ANNEX_OFFSET, to, bytes, error);
    return arena->backend->read(arena->backend, vf_address_of(arena, offset), to, bytes, error);
}

bool vf_arena_carry(const vf_arena *arena, int mark, int64_t offset, void *host, int64_t bytes,
                    bool to_host, vf_error *error) {
    vf_backend *backend = arena->backend;
    vf_address place = vf_address_of(arena, offset);
    if (backend->carry)
        return backend->carry(backend, mark, place, host, bytes, to_host, error);
    return to_host ? backend->read(backend, place, host, bytes, error)
                   : backend->write(backend, place, host, bytes, error);
}
