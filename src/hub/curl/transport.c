#include "hub/transport.h"

#include "voicefit.h"

#include <curl/curl.h>

typedef struct {
    CURL *curl;
    const vf_http_request *request;
} exchange;

static void *open_connection(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return NULL;
    CURL *curl = curl_easy_init();
    if (!curl)
        curl_global_cleanup();
    return curl;
}

static void close_connection(void *curl) {
    curl_easy_cleanup(curl);
    curl_global_cleanup();
}

static int status_of(CURL *curl) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t on_header(char *line, size_t size, size_t count, void *context) {
    const vf_http_request *r = ((const exchange *)context)->request;
    r->on_header(r->context, line, size * count);
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    const exchange *x = context;
    size_t bytes = size * count;
    return x->request->on_body(x->request->context, status_of(x->curl), data, bytes) ? bytes : 0;
}

static int on_wait(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                   curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const vf_http_request *r = ((const exchange *)context)->request;
    return !r->on_wait(r->context);
}

// libcurl reads the proxy variables by itself.
static void set_options(CURL *curl, const vf_http_request *r) {
    char range[32];
    snprintf(range, sizeof range, "%" PRId64 "-", r->offset);
    curl_easy_setopt(curl, CURLOPT_URL, r->url);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)r->is_head);
    curl_easy_setopt(curl, CURLOPT_RANGE, r->offset ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "voicefit/" VOICEFIT_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); // the handlers are the calling program's
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    // Under HTTP/2, libcurl may buffer a window of many megabytes.
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    // Windows would otherwise fail wherever it cannot fetch the list of revoked certificates.
    curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_REVOKE_BEST_EFFORT);
    if (r->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, r->token);
    }
    if (r->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, r->ca_file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, r->ca_file);
    }
    if (r->ca_folder) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, r->ca_folder);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, r->ca_folder);
    }
}

static bool perform(void *curl, const vf_http_request *request, vf_http_response *response) {
    exchange x = {curl, request};
    char detail[CURL_ERROR_SIZE] = "";
    set_options(curl, request);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &x);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &x);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_wait);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &x);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

    CURLcode code = curl_easy_perform(curl);
    char *location = NULL;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    *response = (vf_http_response){status_of(curl)};
    snprintf(response->location, sizeof response->location, "%s", location ? location : "");
    if (code != CURLE_OK)
        snprintf(response->failure, sizeof response->failure, "%s",
                 *detail ? detail : curl_easy_strerror(code));
    curl_easy_reset(curl); // which forgets the token, and keeps the connections
    return code == CURLE_OK;
}

__attribute__((visibility("default"))) const vf_hub_transport vf_module_curl = {
    open_connection, close_connection, perform, vf_digest_begin, vf_digest_add, vf_digest_end};
