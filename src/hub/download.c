#include "hub/download.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/lock.h"

#define FIRST_PAUSE_SECONDS 0.25
#define LOCK_PAUSE_SECONDS 0.1
#define ANNOUNCED_BYTES VF_MIB

enum { MAX_FRUITLESS_ATTEMPTS = 4, HASH_BLOCK_BYTES = 64 * 1024 };

typedef struct {
    vf_hub_client *client;
    vf_hub_blob blob;
    vf_error *error;
    vf_file partial;
    bool has_begun;   // the answer in hand
    bool is_too_long; // likewise
} download;

static bool receive(void *context, int status, const void *data, size_t bytes) {
    download *d = context;
    // A server may ignore the range, and send the whole file.
    if (!d->has_begun && status == 200 && !vf_file_truncate(&d->partial, 0, d->error))
        return false;
    d->has_begun = true;
    d->is_too_long = (int64_t)bytes > d->blob.bytes - d->partial.bytes;
    bool ok = !d->is_too_long && vf_file_append_bytes(&d->partial, data, (int64_t)bytes, d->error);
    d->client->done_bytes = d->partial.bytes;
    return ok;
}

// It goes on trying for as long as the attempts get further.
static bool transfer(download *d) {
    vf_hub_client *c = d->client;
    int64_t furthest = d->partial.bytes;
    d->is_too_long = d->partial.bytes > d->blob.bytes;
    for (int fruitless = 0; d->partial.bytes < d->blob.bytes;) {
        vf_hub_answer answer;
        d->has_begun = false;
        if (!vf_hub_send(c, (vf_hub_request){d->blob.route, d->partial.bytes, receive, d, true},
                         &answer, d->error))
            return false;
        if (d->is_too_long || d->partial.bytes == d->blob.bytes)
            break;
        if (!*answer.failure && answer.status != 200 && answer.status != 206)
            return vf_hub_fail_as_refused(c, d->blob.name, answer.status, d->error);

        const char *cause = *answer.failure ? answer.failure : "the file ended too early";
        fruitless = d->partial.bytes > furthest ? 0 : fruitless + 1;
        furthest = vf_max(furthest, d->partial.bytes);
        if (fruitless == MAX_FRUITLESS_ATTEMPTS)
            return VF_FAIL(d->error, VF_FAILED,
                           "the download of %s broke off at %s of %s: %s. Check the network. The "
                           "same command goes on from there.",
                           d->blob.name, vf_size_text(d->partial.bytes).text,
                           vf_size_text(d->blob.bytes).text, cause);
        vf_logf(&c->job->log, "resuming %s at %s: %s.", d->blob.name,
                vf_size_text(d->partial.bytes).text, cause);
        if (!vf_hub_pause(c, FIRST_PAUSE_SECONDS * fruitless, d->error))
            return false;
    }
    return true;
}

// It reads the file back, so that the bytes of earlier commands count too.
static bool has_hash(download *d) {
    const vf_hub_transport *t = d->client->transport;
    bool is_git = strlen(d->blob.hash) == VF_SHA1_DIGITS;
    char *block = vf_alloc(HASH_BLOCK_BYTES, 1, d->error), found[VF_HASH_TEXT_BYTES];
    void *hash = block ? t->hash_begin(is_git ? VF_SHA1 : VF_SHA256) : NULL;
    if (!hash) {
        vf_free(block);
        return VF_FAIL(d->error, VF_FAILED,
                       "OpenSSL cannot compute the hash of %s. Check that its configuration allows "
                       "SHA-1 and SHA-256.",
                       d->blob.name);
    }
    if (is_git) { // which hashes a header first, with its terminating zero
        int bytes = snprintf(block, HASH_BLOCK_BYTES, "blob %" PRId64, d->partial.bytes);
        t->hash_add(hash, block, (size_t)bytes + 1);
    }
    bool ok = true;
    for (int64_t at = 0; ok && at < d->partial.bytes; at += HASH_BLOCK_BYTES) {
        int64_t bytes = vf_min(HASH_BLOCK_BYTES, d->partial.bytes - at);
        ok = vf_file_read(&d->partial, at, block, bytes, d->error) &&
             vf_hub_may_go_on(d->client, d->error);
        t->hash_add(hash, block, (size_t)bytes);
    }
    t->hash_end(hash, found);
    vf_free(block);
    return ok && strcmp(found, d->blob.hash) == 0;
}

static bool has_disk_space(const download *d, const char *folder) {
    int64_t available = vf_disk_of(folder).free_bytes;
    return d->blob.bytes - d->partial.bytes <= available ||
           VF_FAIL(d->error, VF_FAILED,
                   "%s takes %s, but the disk of %s has only %s free. Make room there, or set "
                   "HF_HOME to a folder on another disk.",
                   d->blob.name, vf_size_text(d->blob.bytes).text, folder,
                   vf_size_text(available).text);
}

static void announce(const download *d) {
    const vf_log *log = &d->client->job->log;
    if (d->partial.bytes)
        vf_logf(log, "resuming %s at %s of %s.", d->blob.name, vf_size_text(d->partial.bytes).text,
                vf_size_text(d->blob.bytes).text);
    else if (d->blob.bytes >= ANNOUNCED_BYTES)
        vf_logf(log, "downloading %s (%s).", d->blob.name, vf_size_text(d->blob.bytes).text);
}

// What was there already may be to blame for a wrong hash, so there is one more try from the start.
static bool complete(download *d) {
    for (int attempt = 0; attempt < 2; attempt++) {
        d->client->done_bytes = d->partial.bytes;
        d->client->total_bytes = d->blob.bytes;
        d->client->began = (vf_stopwatch){0};
        if (transfer(d) && !d->is_too_long && has_hash(d))
            return true;
        if (d->error->status != VF_OK || !vf_file_truncate(&d->partial, 0, d->error))
            return false;
    }
    return VF_FAIL(d->error, VF_FAILED,
                   "%s came twice with other bytes than the hub's hash describes, and was "
                   "discarded. Check any proxy or mirror, and try again.",
                   d->blob.name);
}

static bool take_lock(download *d, const vf_hub_cache *cache, vf_file *lock) {
    vf_path path = vf_path_in(cache->locks.text, "%s.lock", d->blob.hash);
    if (!vf_make_folders(cache->locks.text, d->error))
        return false;
    for (bool is_first = true; !vf_lock_try(lock, path.text, d->error); is_first = false) {
        if (d->error->status != VF_OK)
            return false;
        if (is_first)
            vf_logf(&d->client->job->log, "waiting for another process that is downloading %s.",
                    d->blob.name);
        if (!vf_hub_pause(d->client, LOCK_PAUSE_SECONDS, d->error))
            return false;
    }
    return true;
}

static bool write_blob(download *d, const vf_hub_cache *cache) {
    vf_path folder = vf_path_in(cache->folder.text, "blobs");
    vf_path partial = vf_path_in(folder.text, "%s.incomplete", d->blob.hash);
    if (!vf_make_folders(folder.text, d->error) ||
        !vf_file_open_journal(&d->partial, partial.text, d->error))
        return false;
    announce(d);
    bool ok = has_disk_space(d, folder.text) && complete(d) &&
              vf_file_sync(&d->partial, d->error) &&
              vf_rename_file(partial.text, vf_hub_blob_path(cache, d->blob.hash).text, d->error);
    if (!ok && !d->partial.bytes)
        vf_remove_file(partial.text);
    return ok;
}

static bool is_cached(const vf_hub_cache *cache, vf_hub_blob blob) {
    vf_path path = vf_hub_blob_path(cache, blob.hash);
    return vf_path_kind_of(path.text) == VF_PATH_FILE && vf_stamp_of(path.text).bytes == blob.bytes;
}

bool vf_hub_download(vf_hub_client *client, const vf_hub_cache *cache, vf_hub_blob blob,
                     vf_error *error) {
    if (is_cached(cache, blob))
        return true;
    download d = {client, blob, error};
    vf_file lock = {0};
    bool ok = take_lock(&d, cache, &lock) && (is_cached(cache, blob) || write_blob(&d, cache));
    vf_file_close(&d.partial);
    vf_file_close(&lock);
    client->done_bytes = client->total_bytes = 0;
    return ok && vf_hub_may_go_on(client, error); // which says that this file is done
}
