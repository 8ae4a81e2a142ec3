// The index of a dataset's clips, made from its lists and its files' headers alone. A clip takes 24
// bytes of memory; its path and its text lie in a record log on disk.
#pragma once

#include "audio/mel.h"
#include "audio/recording.h"
#include "data/headers.h"
#include "data/layout/layout.h"
#include "runtime/lengths.h"

typedef enum { VF_CLIP_UNREAD, VF_CLIP_SOUND, VF_CLIP_BROKEN } vf_clip_state;

typedef struct {
    vf_record_id row;
    float seconds, symbols;
    float peak;        // once VF_CLIP_SOUND
    vf_downmix mixing; // likewise
    uint8_t state;     // a vf_clip_state
    uint8_t role;      // a vf_clip_role
} vf_clip;

// The clips first to end - 1.
typedef struct {
    int first, end;
} vf_clip_range;

// What a model with text needs of a clip besides its audio. For any other, it is zeroed.
typedef struct {
    vf_lengths lengths;
    int speaker, id_count;
    int language; // the id of its tag, for a model whose texts have one
    vf_record_id ids;
    vf_record_id pair;     // a vocoder's, in a dataset that is paired with mels
    vf_record_id features; // once the clip is preprocessed
    int feature_count;
} vf_sample_info;

// Fills in all but `info->ids`, given the clip's length at the demanded rate, and returns the
// ids, which last until the next call. Null, with VF_BAD_INPUT and the reason, skips the clip.
typedef const int *vf_sample_info_writer(void *context, const vf_row *row, int64_t samples,
                                         vf_sample_info *info, vf_error *fault);

// The longest text that is trained on, which is over an hour of speech, and the longest name of a
// speaker. A text takes a hundred times its size while it is cleaned.
enum { VF_MAX_TEXT_BYTES = 64 << 10, VF_MAX_SPEAKER_BYTES = 255 };

// What the clips are wanted for.
typedef struct {
    int rate;               // that they are read at; VF_OWN_RATE if each at its own
    double segment_seconds; // a shorter clip is padded
    bool needs_no_text;     // as a vocoder does not. If no clip has text, none is ever needed
    bool takes_languages;   // of each clip, from a list that has a column of them
    bool keeps_textless;
    bool cuts_long_texts; // keeps only enough to tell that one is over VF_MAX_TEXT_BYTES
    bool will_be_cut;     // so a recording is listed whole, and may have much that is not speech
    int threads;          // for headers that take much memory to read

    vf_sample_info_writer *write_info; // may be null
    void *context;
    const vf_trimmer *trimmer;   // may be null; only with a writer of scripts
    const char *speaker;         // unless null, the clips of other named speakers are not listed
    vf_mel_settings stored_mels; // unless zeroed, each clip is a .npy file of such a mel
    bool takes_any_mels;         // whatever the range of their values
} vf_dataset_options;

// Begins with only `demands` and the callback of `findings` set. vf_dataset_free is due even after
// a failure. Any number of threads may read rows, and open different clips.
typedef struct {
    vf_dataset_options options;
    vf_findings findings;

    const char *path;
    vf_layout_info reading;
    VF_LIST(vf_clip) clips;
    vf_record_log rows;
    vf_headers headers;
    _Atomic int blamed; // clips found broken since it was measured, which stay in the index
    bool has_text, has_demanded_speaker, has_several_speakers;
    uint64_t last_speaker;     // a hash of the name, while it is listed
    int lead_of_frames_first;  // by how many such stored mels outnumber the others
    int highest_rate;          // of its files
    double median_pace;        // symbols a second; 0 if there are too few clips to tell
    int64_t extra_bytes;       // the most of any clip; see vf_audio_facts
    int64_t reading_bytes;     // the most that was held while it was read, besides the index
    uint32_t mels_fingerprint; // of the mels that it is paired with; 0 if it has none
} vf_dataset;

// Lists the clips, taking all for usable.
bool vf_dataset_list(vf_dataset *dataset, const char *path, vf_layout_hints hints, vf_error *error);
// Says how it was read, with a sample row.
bool vf_dataset_introduce(const vf_dataset *dataset, const vf_log *log, vf_error *error);

// Reads the headers, unless the file `index` has them, and drops the clips that cannot be used.
// `index` may be null, and need not exist.
bool vf_dataset_measure(vf_dataset *dataset, const char *index, vf_error *error);

// Says how much there is and what was repaired.
void vf_dataset_sum_up(const vf_dataset *dataset, const vf_log *log);
// Fails if no clip is left.
bool vf_dataset_has_clips(const vf_dataset *dataset, vf_error *error);
// Fails if no clip names that speaker, who may be null.
bool vf_dataset_has_speaker(const vf_dataset *dataset, const char *speaker, vf_error *error);

void vf_dataset_free(vf_dataset *dataset);
int64_t vf_dataset_index_bytes(const vf_dataset *dataset);

// The row's strings point into `room`.
bool vf_dataset_row(const vf_dataset *dataset, int clip, vf_row *row, vf_buffer *room,
                    vf_error *error);

bool vf_dataset_set_info(vf_dataset *dataset, vf_clip *clip, const vf_row *row, vf_sample_info info,
                         const int *ids, vf_error *error);
bool vf_dataset_info(const vf_dataset *dataset, int clip, vf_sample_info *info, vf_error *error);
int *vf_dataset_ids(const vf_dataset *dataset, const vf_sample_info *info,
                    vf_error *error); // for vf_free

bool vf_dataset_set_features(vf_dataset *dataset, int clip, const float *features, int count,
                             vf_error *error);
float *vf_dataset_features(const vf_dataset *dataset, const vf_sample_info *info,
                           vf_error *error); // for vf_free

void vf_dataset_drop_broken(vf_dataset *dataset);

// Opens a clip, scaled to a peak of `level` unless that is 0 or it has a mel. The first time, this
// decodes the whole clip to find its peak, and fails if it is damaged or silent.
vf_recording *vf_dataset_open_clip(vf_dataset *dataset, int clip, float level, vf_error *error);

// After a failure with a clip: marks it VF_CLIP_BROKEN if its file is at fault, so that the run can
// go on without it. Any other failure is passed on to `error`, as is a file that has gone.
bool vf_dataset_blame(vf_dataset *dataset, int clip, const vf_error *fault, vf_error *error);

bool vf_fail_as_silent(const char *path, vf_error *error);

// Counts the repairs that only listening to a clip shows.
void vf_note_mixing(vf_findings *findings, vf_downmix mixing);

// A `on_skip` for findings, which says the first few. Its context is a vf_skip_logger.
typedef struct {
    const vf_log *log;
    int told;
} vf_skip_logger;
bool vf_log_skip(void *skip_logger, vf_origin origin, const char *reason, vf_error *error);
