#include "data/layout/column_names.h"

// Each list is in order of preference.
static const char *const names[VF_COLUMN_USES] = {
    [VF_AUDIO_COLUMN] = "audio_filepath audio_file file_name audio_path wav_filename wav_path "
                        "filename file_path filepath path audio wav file clip id",
    [VF_SPOKEN_TEXT_COLUMN] = "normalized_text text_normalized normalised_text "
                              "normalized_transcription normalized_transcript normalized",
    [VF_TEXT_COLUMN] = "text sentence transcription transcript utterance words wrd raw_text "
                       "original_text text_original raw_transcription",
    [VF_SPEAKER_COLUMN] = "speaker_name speaker speaker_id client_id speakerid spk spk_id spkid "
                          "spk_name speaker_label singer narrator reader",
    [VF_LANGUAGE_COLUMN] = "language lang",
    [VF_START_COLUMN] = "offset start start_time",
    [VF_END_COLUMN] = "end end_time",
    [VF_DURATION_COLUMN] = "duration",
    [VF_REMARK_COLUMN] = "translation translated_text description text_description comment "
                         "comments note notes remark remarks title source license instruction",
};

// The others are too common to make a header by themselves.
enum { NAMES_OF_AUDIO_ALONE = 3 };

int vf_rank_of_name(const char *name, vf_column_use use) {
    size_t length = strlen(name);
    const char *known = names[use];
    for (int rank = 0; *known; rank++) {
        size_t known_length = strcspn(known, " ");
        if (length == known_length && strncmp(name, known, length) == 0)
            return rank;
        known += known_length + (known[known_length] != 0);
    }
    return -1;
}

bool vf_is_known_name(const char *name) {
    for (vf_column_use use = 0; use < VF_COLUMN_USES; use++)
        if (vf_rank_of_name(name, use) >= 0)
            return true;
    return false;
}

bool vf_is_header(vf_table_name *row, int count) {
    bool has_audio = false, has_more = false;
    for (int i = 0; i < count; i++) {
        int rank = vf_rank_of_name(row[i], VF_AUDIO_COLUMN);
        has_audio |= rank >= 0;
        has_more |= (rank >= 0 && rank < NAMES_OF_AUDIO_ALONE) ||
                    vf_rank_of_name(row[i], VF_DURATION_COLUMN) >= 0;
        for (vf_column_use use = VF_SPOKEN_TEXT_COLUMN; use <= VF_SPEAKER_COLUMN; use++)
            has_more |= vf_rank_of_name(row[i], use) >= 0;
    }
    return has_audio && has_more;
}

bool vf_is_unclaimed(const vf_table *t, int column) {
    return column >= t->name_count || !vf_is_known_name(t->names[column]);
}

int vf_column_named(const vf_table *t, const char *name) {
    for (int i = 0; i < t->name_count; i++)
        if (strcmp(t->names[i], name) == 0)
            return i;
    return VF_NO_COLUMN;
}

int vf_column_for(const vf_table *t, vf_column_use use, int except) {
    int best = VF_NO_COLUMN, best_rank = -1;
    for (int i = 0; i < t->name_count; i++) {
        int rank = i == except ? -1 : vf_rank_of_name(t->names[i], use);
        if (rank >= 0 && (best == VF_NO_COLUMN || rank < best_rank)) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}
