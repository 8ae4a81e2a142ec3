// The layouts of datasets, which docs/datasets.md describes, and the rows that all of them give.
#pragma once

#include "audio/decoder.h"
#include "data/findings.h"

typedef enum {
    VF_ANY_LAYOUT,
    // Lists without a header.
    VF_LJSPEECH,
    VF_FILELIST,
    VF_VITS,
    VF_MELLOTRON,
    VF_HIFIGAN,
    VF_PIPER,
    VF_AI_VOICE_CLONING,
    // Lists whose columns have names.
    VF_COMMON_VOICE,
    VF_COQUI,
    VF_AUDIOFOLDER,
    VF_NEMO,
    VF_TABLE,
    // Folders.
    VF_KALDI,
    VF_VCTK_080,
    VF_VCTK_092,
    VF_LIBRITTS,
    VF_SUBTITLES,
    VF_FOLDER,
    VF_LAYOUT_COUNT
} vf_layout;

static inline bool vf_is_headerless(vf_layout layout) {
    return layout >= VF_LJSPEECH && layout < VF_COMMON_VOICE;
}

const char *vf_layout_name(vf_layout layout);
bool vf_layout_named(const char *name, vf_layout *layout, vf_error *error);

// Marks a folder that `prepare` has written, and holds its own files.
#define VF_PREPARED_MARK ".prepare"
// Four of its lists.
#define VF_COPY_LIST "metadata.csv"
#define VF_COPY_SOURCES "sources.tsv"
#define VF_COPY_SPLITS "splits.tsv"
#define VF_COPY_LANGUAGES "languages.tsv"

bool vf_is_run_folder(const char *folder); // whose samples are no clips

// Of one list, for a later one that is too short to settle its own columns. Zeroed, there is none.
typedef struct {
    int count, text, speaker;
} vf_precedent;

// What the user may say to settle the layout. Zero or null means not given.
typedef struct {
    vf_layout layout;
    char *encoding, *audio_folder;
    char *audio_column, *text_column, *speaker_column; // each a name, or a number from 1
    const char *language;
    vf_precedent precedent; // the training list's, for a validation list
} vf_layout_hints;

// For vf_lines_open: never null, since a dataset's user can name one.
static inline const char *vf_encoding_of(const vf_layout_hints *hints) {
    return hints->encoding ? hints->encoding : "UTF-8";
}

typedef enum { VF_TRAINING, VF_VALIDATION, VF_TEST } vf_clip_role;

// Whether a word of `name` says that it holds a split: train, dev, test and the like. If so, `rest`
// gets the name without that word, unless null.
bool vf_names_split(const char *name, vf_clip_role *role, char *rest);
const char *vf_role_name(vf_clip_role role);
vf_clip_role vf_role_named(const char *name); // VF_TRAINING, unless it names another split

// A clip, as its dataset lists it. No string is null.
typedef struct {
    const char *path, *speaker;
    const char *text;      // valid UTF-8, on one line
    const char *no_text;   // if `text` is empty: why, and the remedy
    const char *id;        // only where the dataset has one besides the file's name
    const char *subtitles; // a file whose cues were not made rows
    vf_origin origin;
    vf_span span;
    uint64_t version; // of the audio file
    vf_clip_role role;
    const char *language; // only if it is asked for, and its list has a column of them
} vf_row;

// A text's letters and digits, weighted by how long they take to say.
float vf_count_symbols(const char *text);

typedef struct {
    vf_layout_hints hints;
    bool keeps_recordings_whole; // so one with subtitles is one row, not a row a cue
    vf_findings *findings;
    bool (*take)(void *context, const vf_row *row, vf_error *error);
    void *context;
    bool takes_stored_mels; // so a list's .npy file is the clip, and does not stand for its audio
    const char *speaker;    // unless null, the missing files of other speakers are no skips
    bool needs_no_text;     // so it does not matter which column that is
    bool takes_languages;
} vf_listing;

typedef struct {
    vf_layout layout;
    char description[1024]; // which files were read, and what their columns were taken for
    int64_t listed_rows;    // of the lists so far, known before their first row is taken
    bool text_is_optional, text_is_phonemes;
    vf_precedent precedent; // of the first list
} vf_layout_info;
