#include "formats/torch_writer.h"

#include "base/numbers.h"
#include "formats/pickle_codes.h"
#include "formats/signature.h"

#define SIGNATURE "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19"

enum { PROTOCOL = 2, STREAM_VERSION = 1001, COUNT_BYTES = sizeof(int64_t) };

static void put_bytes(vf_torch_writer *w, const void *data, size_t bytes) {
    if (w->error->status == VF_OK)
        vf_buffer_add(&w->pickle, data, (int64_t)bytes, w->error);
}

static void put_code(vf_torch_writer *w, int code) {
    put_bytes(w, &(unsigned char){(unsigned char)code}, 1);
}

// The module and the member, each on a line.
static void put_name(vf_torch_writer *w, const char *lines) {
    put_code(w, GLOBAL);
    put_bytes(w, lines, strlen(lines));
}

void vf_put_begin(vf_torch_writer *w, vf_put_kind kind) {
    if (kind == VF_PUT_ORDERED_DICT) {
        put_name(w, "collections\nOrderedDict\n");
        put_code(w, EMPTY_TUPLE);
        put_code(w, REDUCE);
    } else if (kind != VF_PUT_TUPLE) {
        if (kind == VF_PUT_COUNTER)
            put_name(w, "collections\nCounter\n");
        put_code(w, kind == VF_PUT_LIST ? EMPTY_LIST : EMPTY_DICT);
    }
    put_code(w, MARK);
}

void vf_put_end(vf_torch_writer *w, vf_put_kind kind) {
    put_code(w, kind == VF_PUT_LIST ? APPENDS : kind == VF_PUT_TUPLE ? TUPLE : SETITEMS);
    if (kind == VF_PUT_COUNTER) {
        put_code(w, TUPLE1);
        put_code(w, REDUCE);
    }
}

static void put_none(vf_torch_writer *w) {
    put_code(w, NONE);
}

static void put_flag(vf_torch_writer *w, bool flag) {
    put_code(w, flag ? NEWTRUE : NEWFALSE);
}

static void put_long(vf_torch_writer *w, const void *digits, size_t bytes) {
    put_code(w, LONG1);
    put_code(w, (int)bytes);
    put_bytes(w, digits, bytes);
}

void vf_put_integer(vf_torch_writer *w, int64_t integer) {
    if (integer < INT32_MIN || integer > INT32_MAX) {
        put_long(w, &integer, sizeof integer);
        return;
    }
    put_code(w, BININT);
    put_bytes(w, &(int32_t){(int32_t)integer}, sizeof(int32_t));
}

void vf_put_real(vf_torch_writer *w, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    put_code(w, BINFLOAT);
    put_bytes(w, &(uint64_t){__builtin_bswap64(bits)}, sizeof bits);
}

void vf_put_text(vf_torch_writer *w, const char *text) {
    uint32_t bytes = (uint32_t)strlen(text);
    put_code(w, BINUNICODE);
    put_bytes(w, &bytes, sizeof bytes);
    put_bytes(w, text, bytes);
}

static void put_json(vf_torch_writer *w, json_t *value) {
    if (json_is_object(value)) {
        vf_put_begin(w, VF_PUT_DICT);
        vf_put_members(w, json_incref(value));
        vf_put_end(w, VF_PUT_DICT);
    } else if (json_is_array(value)) {
        vf_put_begin(w, VF_PUT_LIST);
        for (size_t i = 0; i < json_array_size(value); i++)
            put_json(w, json_array_get(value, i));
        vf_put_end(w, VF_PUT_LIST);
    } else if (json_is_string(value)) {
        vf_put_text(w, json_string_value(value));
    } else if (json_is_integer(value)) {
        vf_put_integer(w, json_integer_value(value));
    } else if (json_is_real(value)) {
        vf_put_real(w, json_real_value(value));
    } else if (json_is_boolean(value)) {
        put_flag(w, json_is_true(value));
    } else {
        put_none(w);
    }
}

void vf_put_members(vf_torch_writer *w, json_t *object) {
    const char *key = NULL;
    json_t *value = NULL;
    if (!object)
        vf_json_out_of_memory(w->error);
    json_object_foreach(object, key, value) {
        vf_put_text(w, key);
        put_json(w, value);
    }
    json_decref(object);
}

// Each tensor has a storage of its own, named by its number.
static void put_storage_key(vf_torch_writer *w, int number) {
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    vf_put_text(w, key);
}

static void put_storage(vf_torch_writer *w, int number) {
    const vf_file_tensor *tensor = &w->file.tensors.items[number];
    vf_put_begin(w, VF_PUT_TUPLE);
    vf_put_text(w, "storage");
    put_name(w, tensor->type == VF_FILE_I64  ? "torch\nLongStorage\n"
                : tensor->type == VF_FILE_U8 ? "torch\nByteStorage\n"
                                             : "torch\nFloatStorage\n");
    put_storage_key(w, number);
    vf_put_text(w, "cpu");
    vf_put_integer(w, tensor->elements);
    put_none(w); // it is no view
    vf_put_end(w, VF_PUT_TUPLE);
    put_code(w, BINPERSID);
}

static void put_axes(vf_torch_writer *w, int rank, const int64_t *numbers) {
    vf_put_begin(w, VF_PUT_TUPLE);
    for (int i = 0; i < rank; i++)
        vf_put_integer(w, numbers[i]);
    vf_put_end(w, VF_PUT_TUPLE);
}

void vf_put_tensor(vf_torch_writer *w, const char *name, vf_file_type type, int rank,
                   const int64_t *sizes) {
    int64_t strides[VF_FILE_MAX_RANK];
    for (int i = rank - 1; i >= 0; i--)
        strides[i] = i == rank - 1 ? 1 : strides[i + 1] * sizes[i + 1];
    w->file.data_bytes += COUNT_BYTES;
    if (!vf_tensor_file_declare(&w->file, "", name, type, rank, sizes, w->error))
        return;
    put_name(w, "torch._utils\n_rebuild_tensor_v2\n");
    vf_put_begin(w, VF_PUT_TUPLE);
    put_storage(w, w->file.tensors.count - 1);
    vf_put_integer(w, 0); // the offset
    put_axes(w, rank, sizes);
    put_axes(w, rank, strides);
    put_flag(w, false);                   // requires_grad
    vf_put_begin(w, VF_PUT_ORDERED_DICT); // of hooks
    vf_put_end(w, VF_PUT_ORDERED_DICT);
    vf_put_end(w, VF_PUT_TUPLE);
    put_code(w, REDUCE);
}

static void begin_pickle(vf_torch_writer *w) {
    if (w->pickle.count)
        put_code(w, STOP);
    put_code(w, PROTO);
    put_code(w, PROTOCOL);
}

// Surrounds the value with the stream's other four pickles.
static void frame(vf_torch_writer *w) {
    vf_buffer value = w->pickle;
    w->pickle = (vf_buffer){0};
    begin_pickle(w);
    put_long(w, SIGNATURE, sizeof SIGNATURE - 1);
    begin_pickle(w);
    vf_put_integer(w, STREAM_VERSION);
    begin_pickle(w);
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_members(w, json_pack("{s:i, s:b, s:{s:i, s:i, s:i}, s:s}", "protocol_version",
                                STREAM_VERSION, "little_endian", true, "type_sizes", "short", 2,
                                "int", 4, "long", 4, "producer", VF_TORCH_SIGNATURE VF_UNSIGNED));
    vf_put_end(w, VF_PUT_DICT);
    begin_pickle(w);
    put_bytes(w, value.items, (size_t)value.count);
    vf_free(value.items);
    begin_pickle(w);
    vf_put_begin(w, VF_PUT_LIST);
    for (int i = 0; i < w->file.tensors.count; i++)
        put_storage_key(w, i);
    vf_put_end(w, VF_PUT_LIST);
    put_code(w, STOP);
}

bool vf_torch_create(vf_torch_writer *w, const char *path) {
    vf_tensor_file *s = &w->file;
    frame(w);
    s->data_start = w->pickle.count;
    bool ok = w->error->status == VF_OK && vf_file_create(&s->file, path, w->error) &&
              vf_file_write(&s->file, 0, w->pickle.items, w->pickle.count, w->error);
    for (int i = 0; ok && i < s->tensors.count; i++)
        ok = vf_file_write(&s->file, s->data_start + s->tensors.items[i].offset - COUNT_BYTES,
                           &s->tensors.items[i].elements, COUNT_BYTES, w->error);
    return ok;
}

void vf_torch_writer_close(vf_torch_writer *w) {
    vf_free(w->pickle.items);
    vf_tensor_file_close(&w->file);
    *w = (vf_torch_writer){0};
}
