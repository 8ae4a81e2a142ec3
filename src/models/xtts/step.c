// The losses. An update is cut into the original's batches, and each batch's mean weighs the same.
// The original masks its padding, so here each clip has only its own rows.
#include "models/xtts/xtts.h"

enum { TEXT_STOPS = 1, CODE_STOPS = 4 };

// Lengths that each clip has. The last three only carry a number into the graph.
enum {
    TEXT_ROWS,
    OWN_CODES,
    CODE_ROWS,
    BATCH_TOKENS, // the text targets of its batch
    BATCH_NUMBER, // from 1
    LAST_MARK,    // 2 for the last clip of a batch, and otherwise 1
    LENGTH_COUNT
};

typedef struct {
    vf_shape shapes[LENGTH_COUNT];
    int batches;
} layout;

static layout lay_out(vf_graph *graph, const xtts_config *c, const vf_lengths *all_lengths) {
    int clips = graph->clips;
    layout l = {.batches = (int)vf_ceil_div(clips, c->batch_clips)};
    int64_t *lengths = vf_alloc((int64_t)LENGTH_COUNT * clips, sizeof *lengths, graph->error);
    for (int clip = 0; lengths && clip < clips; clip++) {
        int batch = clip / c->batch_clips, first = batch * c->batch_clips;
        int end = (int)vf_min(first + c->batch_clips, clips);
        int64_t codes = vf_xtts_codes_of(c, all_lengths[clip]), tokens = 0;
        for (int other = first; other < end; other++)
            tokens += all_lengths[other].symbols + TEXT_STOPS;
        const int64_t own[LENGTH_COUNT] = {[TEXT_ROWS] = all_lengths[clip].symbols + TEXT_STOPS,
                                           [OWN_CODES] = codes,
                                           [CODE_ROWS] = codes + CODE_STOPS,
                                           [BATCH_TOKENS] = tokens,
                                           [BATCH_NUMBER] = batch + 1,
                                           [LAST_MARK] = clip == end - 1 ? 2 : 1};
        for (int64_t i = 0; i < LENGTH_COUNT; i++)
            lengths[i * clips + clip] = own[i];
    }
    for (int64_t i = 0; lengths && i < LENGTH_COUNT; i++)
        l.shapes[i] = vf_ragged_shape(graph, lengths + i * clips, 1);
    vf_free(lengths);
    return l;
}

// Of whole numbers: 1 where a is greater than b, and otherwise 0.
static vf_tensor exceeds(vf_graph *graph, vf_tensor a, vf_tensor b) {
    vf_tensor lead = vf_leaky_relu(graph, vf_subtract(graph, a, b), 0);
    return vf_subtract(graph, lead, vf_leaky_relu(graph, vf_add_scalar(graph, lead, -1), 0));
}

// 1 for each code target that is lost. The original means to hide every clip's window, but hides
// only that of a batch's last clip, and counts it in frames where it should count codes.
static vf_tensor hidden_targets(vf_graph *graph, const layout *l, vf_tensor span) {
    vf_shape rows = l->shapes[CODE_ROWS], one = vf_even_shape(graph, 1, 1);
    vf_tensor start = vf_repeat(graph, vf_slice_rows(graph, span, 0, one), rows);
    vf_tensor end = vf_repeat(graph, vf_slice_rows(graph, span, 1, one), rows);
    vf_tensor frame_ends =
        vf_scale(graph, vf_add_scalar(graph, vf_arange(graph, rows), 1), VF_DVAE_HOP);
    vf_tensor inside =
        vf_subtract(graph, exceeds(graph, frame_ends, start), exceeds(graph, frame_ends, end));
    vf_tensor is_last = vf_add_scalar(graph, vf_row_counts(graph, l->shapes[LAST_MARK]), -1);
    return vf_multiply(graph, inside, vf_repeat(graph, is_last, rows));
}

// Gives each clip the sum of `x` over its batch, whose other clips may be another rank's.
static vf_tensor batch_totals(vf_graph *graph, const layout *l, vf_tensor x) {
    vf_shape places = vf_even_shape(graph, l->batches, 1);
    vf_tensor batch = vf_add_scalar(graph, vf_row_counts(graph, l->shapes[BATCH_NUMBER]), -1);
    vf_tensor offsets =
        vf_subtract(graph, vf_arange(graph, places), vf_repeat(graph, batch, places));
    vf_tensor in_place = vf_reshape(graph, vf_gather(graph, x, offsets), l->batches);
    vf_tensor totals = vf_batch_sum(graph, vf_shared_shape(1, l->batches));
    vf_add_rows(graph, totals, in_place, VF_NONE);
    return vf_gather(graph, vf_reshape(graph, totals, 1), batch);
}

typedef struct {
    vf_tensor ids;    // below 0 where one is masked
    vf_tensor counts; // for each clip, how many its batch has left
} targets;

static targets without_window(vf_graph *graph, const xtts_config *c, const layout *l,
                              vf_tensor codes, vf_tensor span) {
    vf_tensor hidden = hidden_targets(graph, l, span);
    vf_tensor left = vf_subtract(graph, vf_row_counts(graph, l->shapes[CODE_ROWS]),
                                 vf_sum_elements(graph, hidden));
    return (targets){vf_add(graph, codes, vf_scale(graph, hidden, (float)-c->gpt.audio.size)),
                     batch_totals(graph, l, left)};
}

static vf_tensor weighted_loss(vf_graph *graph, vf_tensor logits, targets t, int batches,
                               float weight, const char *name) {
    vf_trace(graph, logits, vf_padded_axes(graph, logits), "out/%s", name);
    return vf_scale(graph, vf_chunked_cross_entropy(graph, logits, t.ids, t.counts, batches),
                    weight);
}

typedef struct {
    vf_tensor text, audio, total;
} losses;

static losses losses_of(const xtts *x, vf_graph *graph, const vf_lengths *all_lengths,
                        bool trains) {
    const xtts_config *c = &x->config;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(&x->model, graph, all_lengths, in);
    layout l = lay_out(graph, c, all_lengths);
    int batches = trains ? x->model.grad_accum_steps : 1; // even if fewer are at hand

    vf_tensor tokens = vf_pad_ids(graph, in[XTTS_TOKENS], c->gpt.text.stop, l.shapes[TEXT_ROWS]);
    vf_tensor codes = vf_slice_rows(graph, in[XTTS_CODES], 0, l.shapes[OWN_CODES]);
    codes = vf_pad_ids(graph, codes, c->gpt.audio.stop, l.shapes[CODE_ROWS]);
    targets text = {tokens, vf_row_counts(graph, l.shapes[BATCH_TOKENS])};
    targets audio = trains ? without_window(graph, c, &l, codes, in[XTTS_WINDOW_SPAN])
                           : (targets){codes, vf_row_counts(graph, l.shapes[CODE_ROWS])};

    vf_tensor prefix = vf_xtts_condition(graph, x, in[XTTS_WINDOW]);
    vf_trace(graph, prefix, (vf_axes){3, {graph->clips, XTTS_PREFIX_ROWS, c->gpt.width}},
             "out/conditioning");
    vf_speech_rows rows = vf_speech_gpt_apply(graph, &x->gpt, prefix, tokens, codes);
    vf_tensor text_rows = vf_slice_rows(graph, rows.all, XTTS_PREFIX_ROWS, l.shapes[TEXT_ROWS]);

    losses result;
    result.text = weighted_loss(graph, vf_linear_apply(graph, x->gpt.text.head, text_rows), text,
                                batches, c->gpt.text.loss_weight, "text_logits");
    result.audio = weighted_loss(graph, vf_linear_apply(graph, x->gpt.audio.head, rows.audio),
                                 audio, batches, c->gpt.audio.loss_weight, "mel_logits");
    result.total = vf_add(graph, result.text, result.audio);
    return result;
}

void vf_xtts_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *all_lengths) {
    const xtts *x = (const xtts *)model;
    losses l = losses_of(x, graph, all_lengths, true);
    vf_optimizer adam = vf_optimizer_begin(graph, x->config.adam);
    adam.clips_jointly = true;
    vf_autograd tape = vf_autograd_for(graph, x->weights);
    vf_backward_and_step(&adam, &tape, l.total);
    vf_report_loss(&adam, "loss", l.total);
    vf_report_loss(&adam, "loss_mel_ce", l.audio);
    vf_report_loss(&adam, "loss_text_ce", l.text);
    vf_optimizer_end(&adam);
}

void vf_xtts_build_validation(const vf_model *model, vf_graph *graph,
                              const vf_lengths *all_lengths) {
    vf_output(graph, losses_of((const xtts *)model, graph, all_lengths, false).total, (vf_axes){0},
              "loss");
}
