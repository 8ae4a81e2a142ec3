// The numbers that ONNX's reader and writer share. They frame the large messages themselves, since
// protobuf-c would hold all of a model's weights in memory.
#pragma once

enum { VF_WIRE_VARINT = 0, VF_WIRE_FIXED64 = 1, VF_WIRE_BYTES = 2, VF_WIRE_FIXED32 = 5 };

enum { VF_MAX_VARINT_BYTES = 10 };

// Fields of onnx.proto.
enum { VF_ONNX_MODEL_GRAPH = 7 };
enum { VF_ONNX_GRAPH_NODE = 1, VF_ONNX_GRAPH_INITIALIZER = 5 };
enum {
    VF_ONNX_TENSOR_DIMS = 1,
    VF_ONNX_TENSOR_DATA_TYPE = 2,
    VF_ONNX_TENSOR_FLOAT_DATA = 4,
    VF_ONNX_TENSOR_NAME = 8,
    VF_ONNX_TENSOR_RAW_DATA = 9,
    VF_ONNX_TENSOR_DATA_LOCATION = 14
};

typedef enum {
    VF_ONNX_FLOAT = 1,
    VF_ONNX_UINT8 = 2,
    VF_ONNX_INT8 = 3,
    VF_ONNX_INT64 = 7,
    VF_ONNX_FLOAT16 = 10,
    VF_ONNX_DOUBLE = 11,
    VF_ONNX_BFLOAT16 = 16
} vf_onnx_type;
