// An audio file's own samples, whatever its format: interleaved floats with a full scale of 1.
#pragma once

#include "audio/facts.h"
#include "base/error.h"
#include "base/numbers.h"

typedef struct vf_decoder vf_decoder;

// Samples count from the span's start, and its end may lie past the file's. Null, with `error` set,
// unless there is at least one.
vf_decoder *vf_decoder_open(const char *path, vf_span span, vf_error *error);
void vf_decoder_close(vf_decoder *decoder); // accepts null

// The facts of a whole file, if they can be had within half a MiB and without ffmpeg. Otherwise,
// and if the file is faulty, `facts` is left as it is.
void vf_audio_probe(const char *path, vf_audio_facts *facts);

const vf_audio_facts *vf_decoder_facts(const vf_decoder *decoder); // of the span

// The samples must all be there. Reading on from the last call is the fast way.
bool vf_decoder_read(vf_decoder *decoder, int64_t first, int64_t count, float *interleaved,
                     vf_error *error);

// A decoder that has been used may round differently from a new one. This makes it new.
void vf_decoder_forget(vf_decoder *decoder);

// Fails with the file's name, `cause`, and a remedy.
bool vf_decoder_blame(const vf_decoder *decoder, const char *cause, vf_error *error);
