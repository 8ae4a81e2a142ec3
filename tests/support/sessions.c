#include "support/sessions.h"

#include "base/random.h"
#include "train/session/weights.h"

static voicefit_job *job;

void open_session(vf_session *s, const char *model, const char *config) {
    open_session_with(s, model, config, "");
}

void open_session_with(vf_session *s, const char *model, const char *config, const char *settings) {
    job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "config", config) == VOICEFIT_OK);
    for (char *word = strtok(format("%s", settings), " "); word; word = strtok(NULL, " "))
        CHECK(voicefit_job_set(job, "set", word) == VOICEFIT_OK);
    *s = vf_session_for(job, VF_NO_DEVICE);
    CHECK_OK(vf_session_configure(s, model, NULL) && vf_session_open_model(s, VF_FOR_SYNTHESIS),
             job->error);
}

void close_session(vf_session *s) {
    vf_session_close(s);
    voicefit_job_free(job);
}

void start_with_random_weights(vf_session *s, int64_t space_bytes, float spread) {
    CHECK_OK(vf_transfer_open(&s->transfer, &s->store, NULL, s->error) &&
                 vf_weights_start(s, space_bytes, false),
             *s->error);
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        int64_t offset = s->arena.slot_offsets[i], bytes = vf_shape_bytes(slot->shape);
        float *values = scratch_alloc(bytes, 1);
        CHECK(vf_arena_read(&s->arena, offset, values, bytes, s->error));
        for (int64_t j = 0; slot->role != VF_CONSTANT && j < vf_elements(slot->shape); j++)
            values[j] += spread * vf_random_signed((uint64_t)i, (uint64_t)j);
        CHECK(vf_arena_write(&s->arena, offset, values, bytes, s->error));
    }
}
