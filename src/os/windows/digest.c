#include "os/digest.h"

#include "os/windows/wide.h"

#include <bcrypt.h>

typedef struct {
    BCRYPT_ALG_HANDLE algorithm;
    BCRYPT_HASH_HANDLE state;
    ULONG bytes;
} digest;

static void release(digest *d) {
    if (d->state)
        BCryptDestroyHash(d->state);
    if (d->algorithm)
        BCryptCloseAlgorithmProvider(d->algorithm, 0);
    free(d);
}

void *vf_digest_begin(vf_hash_kind kind) {
    digest *d = calloc(1, sizeof *d);
    if (!d)
        return NULL;
    const wchar_t *name = kind == VF_SHA1 ? BCRYPT_SHA1_ALGORITHM : BCRYPT_SHA256_ALGORITHM;
    d->bytes = kind == VF_SHA1 ? 20 : 32;
    if (BCryptOpenAlgorithmProvider(&d->algorithm, name, NULL, 0) == 0 &&
        BCryptCreateHash(d->algorithm, &d->state, NULL, 0, NULL, 0, 0) == 0)
        return d;
    release(d);
    return NULL;
}

void vf_digest_add(void *hash, const void *data, size_t bytes) {
    BCryptHashData(((digest *)hash)->state, (UCHAR *)data, (ULONG)bytes, 0);
}

void vf_digest_end(void *hash, char hex[VF_HASH_TEXT_BYTES]) {
    digest *d = hash;
    UCHAR value[VF_HASH_TEXT_BYTES / 2];
    *hex = 0;
    if (BCryptFinishHash(d->state, value, d->bytes, 0) == 0)
        for (size_t i = 0; i < d->bytes; i++)
            snprintf(hex + 2 * i, 3, "%02x", value[i]);
    release(d);
}
