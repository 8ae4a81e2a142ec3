// A model opened inside the test, for synthesis on the CPU.
#ifndef TESTS_SESSIONS_H
#define TESTS_SESSIONS_H

#include "support/testing.h"
#include "train/session/session.h"

void open_session(vf_session *s, const char *model, const char *config);
// `settings` are assignments, parted by spaces.
void open_session_with(vf_session *s, const char *model, const char *config, const char *settings);
void close_session(vf_session *s);

// Takes the arena, and gives the model weights away from its start, where much is zero.
void start_with_random_weights(vf_session *s, int64_t space_bytes, float spread);

#endif
