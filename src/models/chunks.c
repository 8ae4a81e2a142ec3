#include "models/chunks.h"

enum { MIN_KEPT_FRAMES = 16, MAX_KEPT_FRAMES = 256, FIRST_STREAMED_FRAMES = 32 };

static vf_lengths chunk_keeping(const vf_model *model, int64_t frames) {
    return (vf_lengths){frames + 2 * (int64_t)model->context_frames};
}

// Switches to chunks that keep so many frames, if their plan takes at most `bytes`.
static bool try_length(const vf_model *model, vf_runner *runner, int64_t kept, int64_t bytes,
                       vf_error *error) {
    vf_dynamic_graph *current = vf_runner_graph(runner, VF_VOCODER_GRAPH), other;
    vf_graph_spec spec = current->spec;
    spec.max_lengths = chunk_keeping(model, kept);
    bool fits =
        vf_dynamic_graph_open(&other, spec, &runner->arena, current->reserved_bytes, error) &&
        other.reserved_bytes + other.fallback.bytes <= bytes;
    vf_dynamic_graph_close(fits ? current : &other);
    if (fits)
        *current = other;
    return fits;
}

const vf_graph_def *vf_vocoder_graph_of(const vf_model_class *type) {
    for (const vf_graph_def *def = type->graphs; def->name; def++)
        if (strcmp(def->name, VF_VOCODER_GRAPH) == 0)
            return def;
    return NULL;
}

bool vf_plan_chunks(const vf_model *model, vf_runner *runner, vf_error *error) {
    const vf_graph_def *def = vf_vocoder_graph_of(model->type);
    vf_graph_spec spec = vf_spec_of(model, def, 1, chunk_keeping(model, MAX_KEPT_FRAMES));
    if (!vf_runner_add(runner, spec, def->components, VF_ALL_BUFFERS, error) ||
        !try_length(model, runner, MIN_KEPT_FRAMES, INT64_MAX, error))
        return false;
    vf_dynamic_graph_release(vf_runner_graph(runner, VF_VOCODER_GRAPH));
    return true;
}

int64_t vf_lengthen_chunks(const vf_model *model, vf_runner *runner, int64_t bytes,
                           vf_error *error) {
    vf_dynamic_graph *g = vf_runner_graph(runner, VF_VOCODER_GRAPH);
    for (int64_t kept = MAX_KEPT_FRAMES; kept > MIN_KEPT_FRAMES; kept /= 2)
        if (try_length(model, runner, kept, bytes, error) || error->status != VF_OK)
            break;
    bool ok = vf_dynamic_graph_build(g, &g->spec.max_lengths, 0, error) &&
              vf_dynamic_graph_improve(g, bytes, error);
    int64_t useful_bytes =
        ok ? g->reserved_bytes + vf_max(vf_plan_of(g)->bytes, g->fallback.bytes) : 0;
    vf_dynamic_graph_release(g);
    return useful_bytes;
}

double vf_chunked_cost(const vf_model *model, vf_runner *runner, double frames) {
    const vf_dynamic_graph *g = vf_runner_graph(runner, VF_VOCODER_GRAPH);
    double length = (double)g->spec.max_lengths.frames, kept = length - 2 * model->context_frames;
    double later_chunks = fmax(ceil((frames - length) / kept), 0);
    return g->fallback.ideal_cost * (frames + later_chunks * (length - kept)) / length;
}

// A chunk at an end of the clip must end there too, for the layers to see their own zero padding.
bool vf_vocode_so_far(const vf_model *model, vf_runner *runner, const vf_request *request,
                      bool is_complete, vf_sink *sink, vf_error *error) {
    float *mel = vf_buffer_of(runner, VF_VOCODER_GRAPH, "frames");
    const float *audio = vf_buffer_of(runner, VF_VOCODER_GRAPH, "audio");
    int64_t frames = request->lengths.frames, hop = model->speech_hop;
    int64_t longest = vf_runner_graph(runner, VF_VOCODER_GRAPH)->spec.max_lengths.frames;
    for (int64_t done = sink->frames; done < frames; done = sink->frames) {
        int64_t first = vf_max(done - model->context_frames, 0);
        int64_t length = vf_min(frames - first, longest);
        int64_t end = is_complete && first + length == frames
                          ? frames
                          : first + length - model->context_frames;
        if (!is_complete && length < longest && end - done < FIRST_STREAMED_FRAMES + 2 * done)
            return true;
        if (!request->read_mel(request->context, first, length, mel, error) ||
            !vf_run(runner, VF_VOCODER_GRAPH, (vf_lengths){length}, error))
            return false;
        vf_excerpt chunk = {audio, first * hop, frames * hop};
        if (!sink->write(sink->context, chunk, done, end - done, error))
            return false;
        sink->frames = end;
    }
    return true;
}

bool vf_generate_in_chunks(const vf_model *model, vf_runner *runner, const vf_request *request,
                           vf_sink *sink, vf_error *error) {
    sink->frames = 0;
    return vf_vocode_so_far(model, runner, request, true, sink, error);
}

static bool copy_frames(void *context, int64_t first, int64_t count, float *to, vf_error *error) {
    (void)error;
    const vf_frames *from = context;
    memcpy(to, from->values + first * from->channels,
           (size_t)(count * from->channels) * sizeof *to);
    return true;
}

bool vf_vocode_frames(const vf_model *model, vf_runner *runner, vf_frames frames, vf_sink *sink,
                      vf_error *error) {
    vf_request request = {{frames.count}, .read_mel = copy_frames, .context = &frames};
    return vf_generate_in_chunks(model, runner, &request, sink, error);
}
