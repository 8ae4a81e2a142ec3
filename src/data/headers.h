// The headers of a dataset's files, read many at a time, or else recalled from the last run.
//
// The index file lists them in the order of the rows, each under a hash of its file's path, size
// and time. So it is read through a small window, and is never stale: what does not match is read
// anew.
#pragma once

#include "audio/decoder.h"
#include "formats/record_log.h"

enum { VF_HEADERS_AT_ONCE = 256 };

// A bound on what reading them holds, but for the `extra_bytes` of one file a thread.
#define VF_HEADERS_BYTES (7 * VF_MIB)

typedef struct {
    uint64_t key, seal; // the seal tells damage
    vf_audio_facts facts;
    vf_span speech;
} vf_index_entry;

// A zeroed one is empty.
typedef struct {
    vf_file old;
    int64_t cursor, window_first, window_end; // in entries of `old`
    vf_index_entry *window;
    vf_record_log entries;
    VF_LIST(vf_record_id) batches;
    int64_t read, recalled;
} vf_headers;

// A way to find where the speech in a clip begins and ends.
typedef struct {
    // Changes with whatever decides the result, besides the audio.
    uint64_t (*version)(const char *path, int rate, vf_error *error);
    bool (*find_speech)(const char *path, int rate, vf_span *speech, vf_error *error);
} vf_trimmer;

typedef struct {
    const char *path;
    uint64_t version;
    vf_audio_facts facts;
    vf_error fault;            // unless there are facts
    const vf_trimmer *trimmer; // unless null, it decodes the clip at `trim_rate` to find `speech`
    int trim_rate;
    vf_span speech;
} vf_header;

// An index that is absent, damaged or of another version counts as empty.
void vf_headers_recall_from(vf_headers *headers, const char *index);

// Fills in up to VF_HEADERS_AT_ONCE, in the order of the rows.
bool vf_headers_get(vf_headers *headers, vf_header *wanted, int count, int threads,
                    vf_error *error);

bool vf_headers_save(const vf_headers *headers, const char *index, vf_error *error);
void vf_headers_free(vf_headers *headers);
