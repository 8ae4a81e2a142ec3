// Runs a vocoder over any number of frames in constant memory. Pieces overlap by the model's
// context, so each sample that is kept is the one that a single pass would give.
#ifndef VF_TRAIN_SPEECH_PIECES_H
#define VF_TRAIN_SPEECH_PIECES_H

#include "audio/wav.h"
#include "models/model.h"
#include "plan/arena.h"

// A zeroed one is closed. vf_pieces_close is due even after a failure.
typedef struct {
    const vf_model *model;
    const vf_arena *arena;
    int64_t margin, frames; // a piece's frames, of which each end's margin is thrown away
    vf_graph graph;
    vf_plan plan;
    float *mel, *audio;
} vf_pieces;

// Starts with the shortest pieces. The sound samples of a piece reach `spare_frames` beyond the
// frames that it is kept for.
bool vf_pieces_open(vf_pieces *p, const vf_model *model, const vf_arena *arena, int spare_frames,
                    vf_error *error);
// Moves to the longest pieces whose plan takes at most `bytes` of the arena, which waste the least.
bool vf_pieces_widen(vf_pieces *p, int64_t bytes, vf_error *error);
void vf_pieces_close(vf_pieces *p);

// A bound for pieces of any length, the plan's tables included.
int64_t vf_pieces_host_bytes(const vf_pieces *p);

// Of running so many frames, in the planner's units.
double vf_pieces_cost(const vf_pieces *p, double frames);

typedef struct {
    // Writes [count][bands].
    bool (*read)(void *context, int64_t first, int64_t count, float *mel, vf_error *error);
    // Takes the audio of `count` frames from `first`: in order, each frame once.
    bool (*take)(void *context, vf_excerpt audio, int64_t first, int64_t count, vf_error *error);
    void *context;
} vf_piece_stream;

bool vf_pieces_run(vf_pieces *p, int64_t frames, vf_piece_stream stream, vf_error *error);

// For a stream's `take`. Refuses samples that are not finite, blaming the file `voice`.
bool vf_append_piece(vf_wav *wav, const vf_pieces *p, vf_excerpt audio, int64_t first,
                     int64_t count, const char *voice, vf_error *error);

#endif
