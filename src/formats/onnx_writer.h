// Builds an ONNX model of opset 15, and writes it. Nodes are packed as they are added. Weights are
// only declared, and their values are written in pieces once the file is laid out.
#pragma once

#include "base/buffer.h"
#include "formats/onnx_codes.h"
#include "formats/tensor_file.h"

enum { VF_ONNX_MAX_INTS = 6, VF_ONNX_MAX_ATTRIBUTES = 4, VF_ONNX_MAX_AXES = 4 };

typedef struct {
    char name[96];
} vf_onnx_value;

typedef struct {
    const char *name;
    enum { VF_ONNX_A_FLOAT = 1, VF_ONNX_AN_INT = 2, VF_ONNX_INTS = 7 } type; // as ONNX numbers them
    int count;
    int64_t ints[VF_ONNX_MAX_INTS];
    float real;
} vf_onnx_attribute;

typedef struct {
    const char *type;
    vf_onnx_attribute attributes[VF_ONNX_MAX_ATTRIBUTES]; // up to one without a name
    const char *output;                                   // null for a made-up name
} vf_onnx_operator;

// Begins zeroed, but for `error`. The first failure sticks, so a graph is checked once, by
// vf_onnx_create. vf_onnx_writer_close is due even after a failure.
typedef struct {
    vf_error *error;
    vf_buffer graph, properties; // their fields, packed
    int values;                  // that have made-up names
    vf_tensor_file weights;
} vf_onnx_writer;

// An axis is a number, or the name of a length that varies. They end at null.
vf_onnx_value vf_onnx_input(vf_onnx_writer *w, const char *name, vf_onnx_type type,
                            const char *const *axes);
void vf_onnx_output(vf_onnx_writer *w, vf_onnx_value value, vf_onnx_type type,
                    const char *const *axes);
// Of float32. A name that has been declared already stands for the same weight.
vf_onnx_value vf_onnx_weight(vf_onnx_writer *w, const char *name, int rank, const int64_t *sizes);
vf_onnx_value vf_onnx_apply(vf_onnx_writer *w, vf_onnx_operator op, const vf_onnx_value *inputs,
                            int count);
void vf_onnx_property(vf_onnx_writer *w, const char *key, const char *value); // in metadata_props

// Constants: two scalars, and a vector.
vf_onnx_value vf_onnx_float(vf_onnx_writer *w, float value);
vf_onnx_value vf_onnx_int(vf_onnx_writer *w, int64_t value);
vf_onnx_value vf_onnx_ints(vf_onnx_writer *w, const int64_t *values, int count);

// Writes all but the weights' values, which then go to `weights` by vf_tensor_file_write.
bool vf_onnx_create(vf_onnx_writer *w, const char *path);
void vf_onnx_writer_close(vf_onnx_writer *w);

// The same with lists as arguments, as in VF_ONNX_OP(w, "Add", x, VF_ONNX_VECTOR(w, 1, 2)).
#define VF_ONNX_LENGTH(type, ...) (int)(sizeof(type[]){__VA_ARGS__} / sizeof(type))
#define VF_ONNX_APPLY(w, op, ...) \
    vf_onnx_apply(w, op, (vf_onnx_value[]){__VA_ARGS__}, VF_ONNX_LENGTH(vf_onnx_value, __VA_ARGS__))
#define VF_ONNX_OP(w, type, ...) VF_ONNX_APPLY(w, (vf_onnx_operator){type}, __VA_ARGS__)
#define VF_ONNX_VECTOR(w, ...) \
    vf_onnx_ints(w, (int64_t[]){__VA_ARGS__}, VF_ONNX_LENGTH(int64_t, __VA_ARGS__))

// Initialisers of attributes.
// clang-format off
#define VF_ONNX_FLOAT_IS(name, value) {name, VF_ONNX_A_FLOAT, .real = (value)}
#define VF_ONNX_INT_IS(name, value) {name, VF_ONNX_AN_INT, 1, {value}}
#define VF_ONNX_INTS_ARE(name, ...) \
    {name, VF_ONNX_INTS, VF_ONNX_LENGTH(int64_t, __VA_ARGS__), {__VA_ARGS__}}
// clang-format on
