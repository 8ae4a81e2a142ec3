// The clips that a run trains and validates on.
#pragma once

#include "data/fingerprint.h"
#include "train/indexer.h"
#include "train/sample_texts.h"

// The sizes of some clips with text.
typedef struct {
    vf_lengths lengths;                    // the most frames of any, and the most symbols
    int max_frames_clip, max_symbols_clip; // which have them
} vf_largest_clips;

bool vf_find_largest_clips(vf_largest_clips *largest, const vf_dataset *dataset,
                           vf_clip_range clips, vf_error *error);

// Clips of this length leave an untrained model time to be slow, and so make the best samples.
#define VF_IDEAL_SAMPLE_SECONDS 4

// Finds up to `max_count` clips whose lengths are nearest to `seconds`, the nearest first, and
// returns how many. It passes over broken ones. `found` needs room for one more.
int vf_clips_nearest(const vf_dataset *dataset, vf_clip_range clips, double seconds, int max_count,
                     int *found);

// A zeroed one is closed. It must not move once listed, and vf_corpus_close is due even after a
// failure.
typedef struct {
    vf_dataset dataset;
    vf_dataset other; // of --validation; without a path if there is none
    vf_skip_logger skip_logger;

    // How many short clips are set aside in place of the usual share; 0 for that share. A new run
    // chooses. A resumed one keeps what it had, which is set before the corpus is listed.
    int short_clips_aside;

    int training_clips;       // the first so many of `dataset`
    vf_clip_range validation; // of vf_validation_data; empty on all ranks but rank 0
    int batch_size;
    vf_fingerprint fingerprint; // of `dataset`, as it was listed
    uint32_t validation_digest; // 0 without validation

    // For a model with text.
    vf_text_counts text_counts;
    vf_text_survey text_survey;
    vf_sample_texts sample_texts;
    int64_t lasting_text_bytes, passing_text_bytes; // as a vf_indexer has them
    int64_t preprocessing_bytes;                    // that it holds before the arena is taken
    vf_largest_clips largest_training, largest_validation;
    vf_lengths *heaviest; // a batch of the most frames and the most symbols, each in falling order
    VF_LIST(vf_clip_range) languages; // of the training clips, if the model draws by language
    int64_t cut_frames; // unless 0, plans are for the clips as if split to this length
} vf_corpus;

static inline vf_dataset *vf_validation_data(vf_corpus *c) {
    return c->other.path ? &c->other : &c->dataset;
}

static inline int vf_corpus_clips(const vf_corpus *c) {
    return c->dataset.clips.count + c->other.clips.count;
}

double vf_training_seconds(const vf_corpus *c);

vf_dataset_options vf_dataset_options_of(const vf_session *s);

// In this order. The second also divides the corpus.
bool vf_corpus_list(vf_corpus *corpus, const vf_session *s, const char *data);
bool vf_corpus_measure(vf_corpus *corpus, vf_session *s, const char *run); // which may be null

// The first half of that. It opens a model with text again, for the tables that the data gives it.
// Unless it `insists`, data that training would refuse passes.
bool vf_corpus_read_headers(vf_corpus *corpus, vf_session *s, const char *run, bool insists);
// Sets aside the clips that are not for training, and settles the size of the batch.
bool vf_corpus_divide(vf_corpus *corpus, const vf_session *s, const vf_log *log);

// Lengths of the corpus, under its `cut_frames`.
vf_lengths vf_padded_lengths(const vf_corpus *corpus, vf_lengths lengths);

bool vf_corpus_save_index(const vf_corpus *corpus, const char *run, vf_error *error);
void vf_corpus_close(vf_corpus *corpus);
