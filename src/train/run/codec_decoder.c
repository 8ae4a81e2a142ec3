#include "train/run/codec_decoder.h"

#include "train/speech/codec_file.h"

// The index of the codec's file, while it is read.
#define INDEX_BYTES VF_MIB

bool vf_codec_decoder_open(vf_codec_decoder *d, const vf_session *s) {
    vf_device cpu = vf_cpu_device();
    *d = (vf_codec_decoder){.store = {.error = s->error}};
    d->from_file = vf_codec_of(s->kind)->declare_decoder(s->model, &d->store);
    return vf_arena_open(&d->arena, vf_device_backend(&cpu, s->threads, s->error), &d->store,
                         s->error) &&
           vf_transfer_open(&d->transfer, &d->store, NULL, s->error);
}

void vf_codec_decoder_close(vf_codec_decoder *d) {
    vf_transfer_close(&d->transfer);
    vf_arena_close(&d->arena);
    vf_store_free(&d->store);
    *d = (vf_codec_decoder){0};
}

int64_t vf_codec_decoder_bytes(const vf_codec_decoder *d, const vf_session *s) {
    const vf_backend *cpu = d->arena.backend;
    return d->arena.space.base + cpu->scratch_bytes + (s->device.family ? cpu->runtime_bytes : 0) +
           vf_transfer_host_bytes(&d->transfer) + INDEX_BYTES;
}

bool vf_codec_decoder_load(vf_codec_decoder *d, vf_session *s, int64_t space_bytes,
                           vf_error *error) {
    vf_voice file;
    bool ok = vf_codec_file_open(&file, s, &d->store, d->from_file, error) &&
              vf_arena_take(&d->arena, space_bytes, error) &&
              vf_codec_file_load(&file, &d->transfer, &d->arena, d->from_file, error);
    for (int slot = 0; ok && slot < d->from_file.first; slot++)
        ok = vf_transfer_to_slot(&d->transfer, &d->arena, slot, 0, NULL, NULL, error);
    vf_voice_close(&file);
    return ok;
}
