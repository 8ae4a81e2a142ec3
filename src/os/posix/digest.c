#include "os/digest.h"

#include <openssl/evp.h>

void *vf_digest_begin(vf_hash_kind kind) {
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    if (hash && EVP_DigestInit_ex(hash, kind == VF_SHA1 ? EVP_sha1() : EVP_sha256(), NULL))
        return hash;
    EVP_MD_CTX_free(hash);
    return NULL;
}

void vf_digest_add(void *hash, const void *data, size_t bytes) {
    EVP_DigestUpdate(hash, data, bytes);
}

void vf_digest_end(void *hash, char hex[VF_HASH_TEXT_BYTES]) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned bytes = 0;
    *hex = 0;
    if (EVP_DigestFinal_ex(hash, digest, &bytes))
        for (size_t i = 0; i < bytes; i++)
            snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    EVP_MD_CTX_free(hash);
}
