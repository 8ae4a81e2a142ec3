#include "hub/client.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/system.h"
#include "runtime/budget.h"

// What libcurl, its libraries and the certificates add to the resident size, with a margin.
#define CLIENT_BYTES (14 * VF_MIB)
#define PAUSE_STEP_SECONDS 0.05

enum { MAX_REDIRECTS = 10, MAX_IGNORED_BYTES = 1 << 20 };

// One request and its answer, of the several that redirects may take.
typedef struct {
    vf_hub_client *client;
    const vf_hub_request *request;
    vf_hub_answer *answer;
    vf_error *error;
    char etag[80], length[32]; // these may be of a redirect's own body
    double last_heard, patience_seconds;
    int64_t ignored_bytes;
    bool has_stalled;
} hop;

// With a GPU, --memory is the card's, but is never this small.
static bool fits_budget(const vf_options *o, vf_error *error) {
    bool is_host = o->host_memory > 0 && (o->memory <= 0 || o->host_memory < o->memory);
    int64_t budget = is_host ? o->host_memory : o->memory;
    int64_t needed = vf_own_resident_bytes(0) + CLIENT_BYTES;
    return budget <= 0 || needed <= budget ||
           VF_FAIL(error, VF_NO_FIT, "a download does not fit in %s. Give --%smemory %s or more.",
                   vf_size_text(budget).text, is_host ? "host-" : "",
                   vf_size_flag(needed + VF_MIB).text);
}

// False without an error if the hub cannot be asked, for the reason in the answer.
static bool open_connection(vf_hub_client *c, vf_hub_answer *answer, vf_error *error) {
    char cause[256];
    if (c->settings.is_offline) {
        snprintf(answer->failure, sizeof answer->failure, "$HF_HUB_OFFLINE is set");
        return false;
    }
    if (c->connection || !fits_budget(&c->job->options, error))
        return c->connection != NULL;
    if (!c->transport)
        c->transport = vf_module_borrow(&c->module, "curl", "vf_module_curl", cause, sizeof cause);
    if (!c->transport) {
        snprintf(answer->failure, sizeof answer->failure, "downloads need libcurl, and %s", cause);
        return false;
    }
    c->connection = c->transport->open();
    return c->connection || VF_FAIL(error, VF_NO_FIT,
                                    "libcurl could not start. Close other programs and try again.");
}

void vf_hub_client_close(vf_hub_client *c) {
    if (c->connection)
        c->transport->close(c->connection);
    if (c->transport)
        vf_module_return(&c->module);
    c->connection = NULL;
    c->transport = NULL;
}

bool vf_hub_may_go_on(vf_hub_client *c, vf_error *error) {
    return vf_report_progress(c->job, &c->began, VOICEFIT_DOWNLOAD, c->done_bytes,
                              c->total_bytes) ||
           VF_FAIL(error, VF_FAILED,
                   "stopped on request. The same command goes on with the download.");
}

bool vf_hub_pause(vf_hub_client *c, double seconds, vf_error *error) {
    for (double end = vf_seconds_now() + seconds; vf_seconds_now() < end;) {
        if (!vf_hub_may_go_on(c, error))
            return false;
        vf_sleep(PAUSE_STEP_SECONDS);
    }
    return true;
}

// Keeps a header's value without its quotes, unless an earlier answer has given one.
static void take_header(const char *line, const char *name, char *value, size_t capacity) {
    if (*value || vf_strncasecmp(line, name, strlen(name)) != 0)
        return;
    line += strlen(name);
    line += strspn(line, " \t");
    line += vf_starts_with(line, "W/") ? 2 : 0;
    line += *line == '"';
    snprintf(value, capacity, "%.*s", (int)strcspn(line, "\"\r\n"), line);
}

static void on_header(void *context, const char *text, size_t bytes) {
    hop *h = context;
    vf_hub_answer *a = h->answer;
    char line[128] = "";
    memcpy(line, text, (size_t)vf_min((int64_t)bytes, sizeof line - 1));
    h->last_heard = vf_seconds_now();
    take_header(line, "x-repo-commit:", a->commit, sizeof a->commit);
    take_header(line, "x-linked-etag:", a->hash, sizeof a->hash);
    take_header(line, "x-linked-size:", a->bytes, sizeof a->bytes);
    take_header(line, "etag:", h->etag, sizeof h->etag);
    take_header(line, "content-length:", h->length, sizeof h->length);
}

static bool on_body(void *context, int status, const void *data, size_t bytes) {
    hop *h = context;
    bool goes_on = status == 200 || status == 206
                       ? h->request->receive(h->request->context, status, data, bytes)
                       : (h->ignored_bytes += (int64_t)bytes) <= MAX_IGNORED_BYTES;
    h->last_heard = vf_seconds_now(); // after the writing, since a slow disk is no stall
    return goes_on;
}

static bool on_wait(void *context) {
    hop *h = context;
    h->has_stalled = vf_seconds_now() - h->last_heard > h->patience_seconds;
    return vf_hub_may_go_on(h->client, h->error) && !h->has_stalled;
}

static bool is_of_hub(const vf_hub_client *c, const char *url) {
    const char *endpoint = c->settings.endpoint, *host = strchr(endpoint, ':') + strlen("://");
    size_t origin_bytes = (size_t)(host - endpoint) + strcspn(host, "/");
    return strncmp(url, endpoint, origin_bytes) == 0 && url[origin_bytes] == '/';
}

static bool may_follow(const char *from, const char *to) {
    return vf_starts_with(to, "https://") ||
           (vf_starts_with(to, "http://") && vf_starts_with(from, "http://"));
}

static bool write_url(vf_buffer *url, const char *endpoint, const char *route, vf_error *error) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
    bool ok = vf_buffer_format(url, error, "%s/", endpoint);
    for (const char *c = route; ok && *c; c++)
        ok = vf_buffer_format(url, error, strchr(plain, *c) ? "%c" : "%%%02X", (unsigned char)*c);
    return ok;
}

// Returns whether the answer is a redirect that is to be followed.
static bool take_hop(hop *h, const char *url, bool sends_token, vf_http_response *response) {
    const vf_hub_settings *s = &h->client->settings;
    vf_hub_answer *a = h->answer;
    bool is_head = !h->request->receive;
    const vf_http_request request = {url,
                                     is_head,
                                     h->request->offset,
                                     sends_token ? s->token : NULL,
                                     *s->ca_file.text ? s->ca_file.text : NULL,
                                     s->ca_folder,
                                     on_header,
                                     on_body,
                                     on_wait,
                                     h};
    h->last_heard = vf_seconds_now();
    h->patience_seconds = h->request->is_download ? s->stall_seconds : s->answer_seconds;
    if (!h->client->transport->perform(h->client->connection, &request, response)) {
        if (h->has_stalled)
            snprintf(a->failure, sizeof a->failure, "nothing came for %g s", h->patience_seconds);
        else
            snprintf(a->failure, sizeof a->failure, "%s", response->failure);
        return false;
    }

    // The hub describes a large file in its redirect, so the file's own server need not be asked.
    bool is_described = is_head && *a->commit && *a->hash && *a->bytes;
    if (*response->location && !is_described)
        return true;
    a->status = *response->location ? 200 : response->status;
    if (!*a->hash)
        memcpy(a->hash, h->etag, sizeof a->hash);
    if (!*a->bytes)
        memcpy(a->bytes, h->length, sizeof a->bytes);
    if (a->status >= 500 || a->status == 429 || a->status == 408)
        snprintf(a->failure, sizeof a->failure, "it answers with HTTP status %d", a->status);
    return false;
}

bool vf_hub_send(vf_hub_client *c, vf_hub_request request, vf_hub_answer *answer, vf_error *error) {
    *answer = (vf_hub_answer){0};
    vf_buffer url = {0};
    vf_http_response response;
    bool sends_token = *c->settings.token != 0;
    bool goes_on = open_connection(c, answer, error) &&
                   write_url(&url, c->settings.endpoint, request.route, error);
    for (int redirects = 0; goes_on; redirects++) {
        // Once it has left the hub, a request cannot win the token back by returning.
        sends_token = sends_token && is_of_hub(c, url.items);
        if (!take_hop(&(hop){c, &request, answer, error}, url.items, sends_token, &response))
            break;
        if (redirects == MAX_REDIRECTS)
            snprintf(answer->failure, sizeof answer->failure, "it redirects without end");
        else if (!may_follow(url.items, response.location))
            snprintf(answer->failure, sizeof answer->failure,
                     "it redirects to an address that is not https");
        goes_on = !*answer->failure && vf_buffer_set(&url, response.location, error);
    }
    vf_free(url.items);
    return error->status == VF_OK;
}

const char *vf_hub_host(const vf_hub_client *c) {
    const char *at = strrchr(c->settings.endpoint, '@');
    return at ? at + 1 : c->settings.endpoint;
}

bool vf_hub_fail_as_refused(const vf_hub_client *c, const char *name, int status, vf_error *error) {
    if (status == 404)
        return VF_FAIL(error, VF_BAD_INPUT, "there is no %s at %s. Check the name there.", name,
                       vf_hub_host(c));
    // The hub does not tell strangers whether a repository is private or absent.
    if (status == 401 || status == 403)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s refuses %s (HTTP status %d). Check the name. If the repository is "
                       "private or gated, get access to it there, and %s.",
                       vf_hub_host(c), name, status,
                       *c->settings.token ? "check that your token is valid and may read it"
                                          : "set HF_TOKEN to your token");
    return VF_FAIL(error, VF_FAILED,
                   "%s answers with HTTP status %d for %s. Check $HF_ENDPOINT, or try again later.",
                   vf_hub_host(c), status, name);
}
