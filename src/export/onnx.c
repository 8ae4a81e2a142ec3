#include "export/onnx.h"

#include "models/onnx_form.h"
#include "models/registry.h"
#include "models/upstream.h"
#include "session/outputs.h"

#define TOKENS_NAME "tokens.txt"

typedef struct {
    vf_session *session;
    const vf_onnx_form *form;
    vf_onnx_writer writer;
    vf_onnx_sidecars sidecars;
    char *sidecar_path, *tokens_path;
    bool has_tokens; // at that path, already
} exporter;

static bool has_form(const vf_model_class *type) {
    return type->upstream && type->upstream->onnx;
}

bool vf_has_onnx_form(const vf_session *s, const char *out) {
    return has_form(s->type) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "--out %s: a %s voice has no ONNX form, which only %s has. End the name in "
                   ".safetensors or .pth.",
                   out, s->type->name, vf_model_names(has_form).text);
}

static bool holds(const char *path, const vf_buffer *text) {
    vf_buffer there = {0};
    bool same = vf_stamp_of(path).bytes == text->count &&
                vf_settings_text(path, &there, &(vf_error){0}) &&
                strcmp(vf_buffer_text(&there), vf_buffer_text(text)) == 0;
    vf_free(there.items);
    return same;
}

// Takes over `path`. Whether the tokens can go there without replacing anything.
static bool try_tokens_at(exporter *e, char *path) {
    vf_free(e->tokens_path);
    e->tokens_path = path;
    e->has_tokens = path && holds(path, &e->sidecars.tokens);
    return e->has_tokens || (path && vf_path_kind_of(path) == VF_PATH_ABSENT && !vf_is_link(path));
}

// The list has no room for a signature, so one that says something else may be another voice's.
static bool place_tokens(exporter *e, const char *out) {
    const vf_session *s = e->session;
    int folder = (int)(vf_path_name(out) - out);
    if (!try_tokens_at(e, vf_format(s->error, "%.*s" TOKENS_NAME, folder, out)))
        try_tokens_at(e, vf_format(s->error, "%s." TOKENS_NAME, out));
    return e->has_tokens ||
           (e->tokens_path && vf_may_write(s, "--out", e->tokens_path, VF_FORMAT_TEXT));
}

static bool choose_paths(exporter *e, const char *out) {
    const vf_session *s = e->session;
    e->sidecar_path = vf_format(s->error, "%s" VF_SIDECAR_ENDING, out);
    return e->sidecar_path && vf_may_write(s, "--out", out, VF_FORMAT_ONNX) &&
           vf_may_write(s, "--out", e->sidecar_path, VF_FORMAT_JSON) && place_tokens(e, out);
}

static const vf_file_tensor *source_of(const exporter *e, const vf_file_tensor *weight,
                                       const char *ending) {
    char name[2 * VF_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s%s", e->form->prefix, weight->name, ending);
    return vf_tensor_file_find(&e->session->checkpoint.weights, name);
}

static void scale_to_norm(float *row, int64_t width, float norm) {
    double squares = 0;
    for (int64_t i = 0; i < width; i++)
        squares += (double)row[i] * row[i];
    float factor = squares > 0 ? norm / (float)sqrt(squares) : 0;
    for (int64_t i = 0; i < width; i++)
        row[i] *= factor;
}

// Weight norm is folded on the way, so a piece is of whole rows.
static bool write_weight(exporter *e, const vf_file_tensor *weight) {
    enum { PIECE_FLOATS = 1 << 14 };
    vf_error *error = e->session->error;
    const vf_tensor_file *voice = &e->session->checkpoint.weights;
    const vf_file_tensor *gains = source_of(e, weight, "_g"),
                         *from = source_of(e, weight, gains ? "_v" : "");
    if (!from || !vf_has_sizes(from, weight->rank, weight->sizes))
        return VF_FAIL(error, VF_BAD_INPUT, "%s has lost %s, or its shape. Use an intact copy.",
                       voice->file.path, weight->name);
    int64_t width = gains ? from->elements / gains->elements : 1;
    int64_t piece = vf_round_up(PIECE_FLOATS, width);
    float *values = vf_alloc(piece, sizeof(float), error), gain = 0;
    bool ok = values != NULL;
    for (int64_t done = 0; ok && done < from->elements; done += piece) {
        int64_t count = vf_min(piece, from->elements - done);
        ok = vf_tensor_file_read(voice, from, done, count, values, error);
        for (int64_t at = 0; ok && gains && at < count; at += width) {
            ok = vf_tensor_file_read(voice, gains, (done + at) / width, 1, &gain, error);
            scale_to_norm(values + at, width, gain);
        }
        ok = ok && vf_tensor_file_write(&e->writer.weights, weight, done, count, values, error);
    }
    vf_free(values);
    return ok;
}

static bool write_model(exporter *e, const char *out) {
    vf_tensor_file *file = &e->writer.weights;
    bool ok = vf_onnx_create(&e->writer, out);
    for (int i = 0; ok && i < file->tensors.count; i++)
        ok = write_weight(e, &file->tensors.items[i]);
    return ok && vf_sign(&file->file, VF_FORMAT_ONNX, e->session->error);
}

static bool write_tokens(const exporter *e) {
    vf_error *error = e->session->error;
    vf_file file = {0};
    bool ok = e->has_tokens || (vf_file_create(&file, e->tokens_path, error) &&
                                vf_file_append(&file, vf_buffer_text(&e->sidecars.tokens), error) &&
                                vf_file_commit(&file, error));
    vf_file_close(&file);
    return ok;
}

// The model is the last file to take its name.
bool vf_export_onnx(vf_session *s, const char *out) {
    exporter e = {s, s->type->upstream->onnx, {.error = s->error}};
    const char *name = vf_path_name(out);
    snprintf(e.sidecars.name, sizeof e.sidecars.name, "%.*s", (int)(vf_path_extension(name) - name),
             name);
    e.form->export(s->model, &s->config, &s->runner.params, &e.writer, &e.sidecars);
    bool ok = s->error->status == VF_OK && choose_paths(&e, out) && write_model(&e, out) &&
              write_tokens(&e) &&
              vf_json_write_signed(e.sidecar_path, e.sidecars.sidecar, s->error) &&
              vf_file_commit(&e.writer.weights.file, s->error);
    if (ok) {
        vf_logf(s->log, "wrote %s: %d tensors, %s.", out, e.writer.weights.tensors.count,
                vf_size_text(e.writer.weights.data_bytes).text);
        vf_logf(s->log, "Piper also needs %s, and sherpa-onnx needs %s.", e.sidecar_path,
                e.tokens_path);
    }
    vf_onnx_writer_close(&e.writer);
    json_decref(e.sidecars.sidecar);
    VF_FREE_ALL(e.sidecars.tokens.items, e.sidecar_path, e.tokens_path);
    return ok;
}
