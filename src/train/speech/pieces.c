#include "train/speech/pieces.h"

#include "plan/check.h"

enum { FEWEST_KEPT_FRAMES = 16, MOST_KEPT_FRAMES = 256 };

static bool build(const vf_pieces *p, vf_graph *graph, int64_t frames, vf_error *error) {
    if (!vf_graph_begin(graph, p->arena->store, 1, error))
        return false;
    p->model->kind->build_vocoder(p->model, graph, frames);
    return vf_graph_end(graph);
}

static vf_space space_of(const vf_pieces *p) {
    return (vf_space){p->arena->backend, .base = p->arena->space.base,
                      .is_away = p->arena->space.is_away};
}

// Switches to pieces of `kept` frames and two margins, if their plan takes at most `bytes`.
static bool try_length(vf_pieces *p, int64_t kept, int64_t bytes, vf_error *error) {
    vf_space space = space_of(p);
    vf_graph graph;
    vf_plan plan = {0};
    int64_t frames = kept + 2 * p->margin;
    bool fits = build(p, &graph, frames, error) && vf_plan_least(&plan, &graph, space, error) &&
                plan.bytes <= bytes &&
                vf_plan_improve(&plan, &graph, space, p->frames ? bytes : 0, error) &&
                vf_plan_check(&plan, &graph, space, error);
    vf_graph_free(fits ? &p->graph : &graph);
    vf_plan_free(fits ? &p->plan : &plan);
    if (fits) {
        p->graph = graph;
        p->plan = plan;
        p->frames = frames;
    }
    return fits;
}

bool vf_pieces_open(vf_pieces *p, const vf_model *model, const vf_arena *arena, int spare_frames,
                    vf_error *error) {
    *p = (vf_pieces){model, arena, .margin = model->context_frames + spare_frames};
    int64_t most_frames = MOST_KEPT_FRAMES + 2 * p->margin;
    p->mel = vf_alloc(most_frames * model->features.bands, sizeof(float), error);
    p->audio = vf_alloc(most_frames * model->features.hop, sizeof(float), error);
    return p->mel && p->audio && try_length(p, FEWEST_KEPT_FRAMES, INT64_MAX, error);
}

bool vf_pieces_widen(vf_pieces *p, int64_t bytes, vf_error *error) {
    int64_t kept = MOST_KEPT_FRAMES;
    while (kept >= FEWEST_KEPT_FRAMES && !try_length(p, kept, bytes, error) &&
           error->status == VF_OK)
        kept /= 2;
    return error->status == VF_OK;
}

void vf_pieces_close(vf_pieces *p) {
    vf_graph_free(&p->graph);
    vf_plan_free(&p->plan);
    vf_free(p->mel);
    vf_free(p->audio);
    *p = (vf_pieces){0};
}

int64_t vf_pieces_host_bytes(const vf_pieces *p) {
    // A clip shorter than a piece has a graph of its own, and another length's plan may be longer.
    return vf_bytes_of(p->mel) + vf_bytes_of(p->audio) +
           2 * (vf_graph_host_bytes(&p->graph) + vf_plan_host_bytes(&p->plan));
}

double vf_pieces_cost(const vf_pieces *p, double frames) {
    double length = (double)p->frames, kept = length - 2 * (double)p->margin;
    return p->plan.cost * (frames < length ? frames / length : 1 + ceil((frames - length) / kept));
}

static bool fetch_audio(void *audio, const vf_arena *arena, const vf_emission *output,
                        vf_error *error) {
    return vf_arena_read(arena, output->offset, audio, vf_shape_bytes(output->shape), error);
}

// A piece at an end of the clip must end there too, for the layers to see their own zero padding.
static bool run_all(vf_pieces *p, const vf_graph *graph, int64_t frames, vf_piece_stream stream,
                    vf_error *error) {
    const void *inputs[] = {p->mel};
    int64_t length = vf_min(frames, p->frames), hop = p->model->features.hop;
    for (int64_t done = 0, count = 0; done < frames; done += count) {
        int64_t first = vf_clamp(done - p->margin, 0, frames - length);
        int64_t sound_to = first + length == frames ? frames : first + length - p->margin;
        if (!stream.read(stream.context, first, length, p->mel, error) ||
            !vf_execute(p->arena, &p->plan, graph, (vf_ports){inputs, fetch_audio, p->audio},
                        error))
            return false;
        count = sound_to - done;
        if (!stream.take(stream.context, (vf_excerpt){p->audio, first * hop, frames * hop}, done,
                         count, error))
            return false;
    }
    return true;
}

bool vf_pieces_run(vf_pieces *p, int64_t frames, vf_piece_stream stream, vf_error *error) {
    if (frames >= p->frames)
        return run_all(p, &p->graph, frames, stream, error);
    vf_graph shorter;
    bool ok = build(p, &shorter, frames, error) &&
              vf_plan_check(&p->plan, &shorter, space_of(p), error) &&
              run_all(p, &shorter, frames, stream, error);
    vf_graph_free(&shorter);
    return ok;
}

bool vf_append_piece(vf_wav *wav, const vf_pieces *p, vf_excerpt audio, int64_t first,
                     int64_t count, const char *voice, vf_error *error) {
    int64_t hop = p->model->features.hop;
    const float *samples = audio.samples + (first * hop - audio.first);
    return vf_all_finite(samples, count * hop)
               ? vf_wav_append(wav, samples, count * hop, error)
               : VF_FAIL(error, VF_BAD_INPUT,
                         "%s turns this input into numbers that are not finite. Check the input's "
                         "range, or use an earlier checkpoint.",
                         voice);
}
