// Cryptographic hashes, from OpenSSL or from Windows. Only the module for downloads has them.
#pragma once

#include "base/common.h"

enum { VF_HASH_TEXT_BYTES = 65 };

typedef enum { VF_SHA1, VF_SHA256 } vf_hash_kind;

void *vf_digest_begin(vf_hash_kind kind); // null on failure
void vf_digest_add(void *hash, const void *data, size_t bytes);
void vf_digest_end(void *hash, char hex[VF_HASH_TEXT_BYTES]); // and frees it
