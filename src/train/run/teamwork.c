#include "train/run/teamwork.h"

#include "base/random.h"
#include "base/words.h"
#include "plan/pooler.h"

enum { BLOCK_BYTES = 64 << 10 };

static void say_as_rank(void *session, const char *message) {
    const vf_session *s = session;
    vf_say(&s->job->log, "rank %d: %s", s->team.seat.rank, message);
}

bool vf_session_join(vf_session *s, voicefit_job *job) {
    static const vf_log silence;
    if (!job->options.alone && !vf_team_join(&s->team, s->error))
        return false;
    const vf_seat *seat = &s->team.seat;
    job->rank = seat->rank;
    s->room.bytes /= seat->machine_ranks;
    if (!job->options.threads)
        s->threads = (int)vf_clamp(s->room.cores / seat->core_ranks, 1, s->room.threads);
    s->own_log = *s->log;
    if (!vf_leads(&s->team)) {
        s->log = &silence;
        s->own_log = (vf_log){say_as_rank, s};
    }
    return true;
}

static uint64_t digest_of_config(const vf_session *s) {
    const vf_options *o = &s->job->options;
    char *text = vf_json_text(s->config.values, JSON_SORT_KEYS, s->error);
    uint64_t digest = vf_random_key(vf_hash(s->kind->name), text ? text : "");
    vf_free(text);
    return vf_random(digest, 2U * o->no_dropout + o->no_length_groups);
}

static uint64_t digest_of_clips(const vf_corpus *c) {
    uint64_t digest = vf_random(c->fingerprint.digest, (uint64_t)c->training_clips);
    return vf_random(digest, c->dataset.mels_fingerprint);
}

bool vf_agree_on_run(vf_session *s, const vf_corpus *corpus, int64_t first_step,
                     int64_t last_step) {
    if (!s->team.link)
        return true;
    const struct {
        uint64_t digest;
        const char *what, *remedy;
    } facts[] = {
        {vf_hash(VOICEFIT_VERSION), "versions of voicefit", "Install the same one everywhere"},
        {vf_random((uint64_t)first_step, s->resumes), "checkpoints to start from",
         "Put --out where every machine sees the same folder"},
        {digest_of_config(s), "models or configs",
         "Give them all the same flags, and the same files at the same real paths"},
        {digest_of_clips(corpus), "clips",
         "Compare what `voicefit check --list` prints on each machine"},
        {(uint64_t)last_step, "steps to stop after", "Give them all the same --steps"},
    };
    for (int i = 0; i < VF_COUNT(facts); i++)
        if (!vf_team_agrees(&s->team, facts[i].digest, s->error))
            return VF_FAIL(s->error, VF_BAD_INPUT,
                           "the %d ranks have different %s. %s, or give --alone for separate runs.",
                           s->team.seat.ranks, facts[i].what, facts[i].remedy);
    s->log = &s->own_log;
    return true;
}

bool vf_agree_on_plans(vf_course *course, vf_corpus *corpus) {
    vf_session *s = &course->session;
    // Scans decide the order in which gradients are finished.
    if (!vf_team_agrees(&s->team, 2U * (unsigned)s->segment_frames + s->scans_keep, s->error) &&
        (s->error->status != VF_OK || !vf_course_keep_usual_scans(course, corpus)))
        return false;
    // Where one flag serves all ranks, a plan or a refusal names what would do for each.
    uint64_t flag = vf_random((uint64_t)s->job->options.memory, s->device.family != NULL);
    if (!vf_team_agrees(&s->team, flag, s->error))
        return s->error->status == VF_OK;
    bool names_minimum =
        s->budget.bytes < s->budget.minimum ||
        (s->device_use != VF_USE_DEVICE && s->job->options.memory != VF_LEAST_BUDGET);
    int64_t unheard = 0;
    return vf_team_greatest(&s->team, names_minimum ? &s->budget.minimum : &unheard, 1, s->error);
}

static bool share_slot(vf_session *s, int slot) {
    char block[BLOCK_BYTES];
    int64_t bytes = vf_shape_bytes(s->store.slots.items[slot].shape);
    bool leads = vf_leads(&s->team), ok = true;
    for (int64_t done = 0; ok && done < bytes; done += BLOCK_BYTES) {
        int64_t at = s->arena.slot_offsets[slot] + done, size = vf_min(BLOCK_BYTES, bytes - done);
        ok = (!leads || vf_arena_read(&s->arena, at, block, size, s->error)) &&
             vf_team_tell(&s->team, block, size, s->error) &&
             (leads || vf_arena_write(&s->arena, at, block, size, s->error));
    }
    return ok;
}

bool vf_start_together(vf_session *s) {
    if (!s->team.link)
        return true;
    for (int slot = 0; slot < s->store.slots.count; slot++)
        if (s->store.slots.items[slot].role != VF_MOMENT && !share_slot(s, slot))
            return false;
    const char *fault = vf_bridge_fault(s->arena.pooler);
    if (vf_pooler_has_bridge(s->arena.pooler) && vf_leads(&s->team))
        vf_say(s->log, "gradients go from card to card, through NCCL.");
    else if (*fault)
        vf_say(s->log, "gradients go through the host's memory, which is slower: %s", fault);
    return true;
}

bool vf_has_same_batch(vf_session *s, const vf_batch *batch) {
    uint64_t digest = 0;
    for (int i = 0; i < batch->count; i++) {
        digest = vf_random(digest, (uint64_t)batch->clips[i]);
        digest = vf_random(digest, (uint64_t)batch->extents[i].frames);
        digest = vf_random(digest, (uint64_t)batch->extents[i].symbols);
    }
    return vf_team_agrees(&s->team, digest, s->error);
}

static bool learn_of_broken_clip(vf_session *s, vf_dataset *d, int clip) {
    vf_buffer room = {0};
    vf_row row;
    vf_error fault = {0};
    if (vf_dataset_row(d, clip, &row, &room, s->error))
        vf_error_set(&fault, VF_BAD_INPUT, "another rank cannot use %s.", row.path);
    vf_free(room.items);
    if (fault.status != VF_OK && vf_leads(&s->team))
        vf_say(s->log, "leaving out a clip: %s", fault.message);
    return s->error->status == VF_OK && vf_dataset_blame(d, clip, &fault, s->error);
}

bool vf_share_broken_clips(vf_session *s, vf_dataset *d, int *known) {
    bool is_broken[BLOCK_BYTES];
    int before = *known;
    *known = 0;
    for (int first = 0; first < d->clips.count; first += BLOCK_BYTES) {
        int count = (int)vf_min(BLOCK_BYTES, d->clips.count - first);
        for (int i = 0; i < count; i++)
            is_broken[i] = d->clips.items[first + i].state == VF_CLIP_BROKEN;
        if (!vf_team_unite(&s->team, is_broken, count, s->error))
            return false;
        for (int i = 0; i < count; i++) {
            *known += is_broken[i];
            if (is_broken[i] && d->clips.items[first + i].state != VF_CLIP_BROKEN &&
                !learn_of_broken_clip(s, d, first + i))
                return false;
        }
    }
    return *known > before ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "the ranks read the texts of %s differently. Give every machine the same "
                   "list, dictionary and version of eSpeak NG.",
                   d->path);
}
