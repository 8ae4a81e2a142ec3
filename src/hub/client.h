// Requests to the hub: redirects, the token, silence, and the caller's wish to stop.
#pragma once

#include "base/buffer.h"
#include "hub/settings.h"
#include "hub/transport.h"
#include "job/job.h"
#include "os/module.h"

// It connects at its first request. vf_hub_client_close is due even after a failure.
typedef struct {
    const voicefit_job *job;
    vf_hub_settings settings;

    vf_borrowed_module module;
    const vf_hub_transport *transport;
    void *connection;

    // Of the file in hand, for the caller's progress callback. A total of 0 is not known.
    int64_t done_bytes, total_bytes;
    vf_stopwatch began;
} vf_hub_client;

void vf_hub_client_close(vf_hub_client *client);

// Takes the next bytes of a successful answer. `status` is 206 if they continue from the offset
// that was asked for. Returns whether to go on.
typedef bool vf_hub_receiver(void *context, int status, const void *data, size_t bytes);

typedef struct {
    const char *route;        // what follows the endpoint in the address, not yet escaped
    int64_t offset;           // of the first byte that is wanted
    vf_hub_receiver *receive; // null asks only for the headers
    void *context;
    bool is_download;
} vf_hub_request;

typedef struct {
    int status;        // 0 if no whole answer came
    char failure[512]; // why the request should be tried again later; otherwise ""
    // Headers, as the hub sent them: they are yet to be checked.
    char commit[80], hash[80], bytes[32];
} vf_hub_answer;

// Fails only if the caller stops it or memory is short. All else is in the answer.
bool vf_hub_send(vf_hub_client *client, vf_hub_request request, vf_hub_answer *answer,
                 vf_error *error);

// These report progress, and fail if the caller wants to stop.
bool vf_hub_may_go_on(vf_hub_client *client, vf_error *error);
bool vf_hub_pause(vf_hub_client *client, double seconds, vf_error *error);

// The endpoint for messages, without any password in it.
const char *vf_hub_host(const vf_hub_client *client);
// For an answer that refuses `name`. Always false, as VF_FAIL is.
bool vf_hub_fail_as_refused(const vf_hub_client *client, const char *name, int status,
                            vf_error *error);
