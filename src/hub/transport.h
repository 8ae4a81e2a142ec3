// What downloads need from libcurl and OpenSSL. It is a module, libvoicefit-curl.so, so that no
// other command pays for their memory.
#pragma once

#include "os/digest.h"

enum { VF_URL_BYTES = 8192 };

typedef struct {
    const char *url;
    bool is_head;
    int64_t offset;                  // of the first byte that is wanted
    const char *token;               // may be null
    const char *ca_file, *ca_folder; // null for the system's

    // The last two return whether to go on.
    void (*on_header)(void *context, const char *line, size_t bytes);
    bool (*on_body)(void *context, int status, const void *data, size_t bytes);
    bool (*on_wait)(void *context); // at least once a second
    void *context;
} vf_http_request;

typedef struct {
    int status;
    char location[VF_URL_BYTES]; // of a redirect, which is not followed; absolute
    char failure[256];           // why there is no whole answer
} vf_http_response;

typedef struct {
    void *(*open)(void); // null if memory runs out
    void (*close)(void *connection);
    bool (*perform)(void *connection, const vf_http_request *request, vf_http_response *response);

    // Those of os/digest.h.
    void *(*hash_begin)(vf_hash_kind kind);
    void (*hash_add)(void *hash, const void *data, size_t bytes);
    void (*hash_end)(void *hash, char hex[VF_HASH_TEXT_BYTES]);
} vf_hub_transport;
