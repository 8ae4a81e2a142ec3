// The decoder: causal blocks, of which the first, and in one layout the last, attend to the text.
// Queries and keys carry encodings of their positions, so attention starts near a straight line.
#include "models/deepvoice3/deepvoice3.h"

#define NAME "seq2seq.decoder."

// Both are fixed in the original's code, whatever its configs say.
#define STEP_RATE 1.0F
#define SYMBOL_RATE 1.29F

static const int dilations[] = {1, 3, 9, 27, 1};
static const int attending_blocks[DV3_MAX_ATTENTIONS] = {0, 4};

static void fill_angles(const vf_param *param, uint64_t seed, int64_t row, float *values) {
    (void)seed;
    for (int i = 0; i < param->shape.channels; i++)
        values[i] = (float)((double)row / pow(10000, (double)(i - i % 2) / param->shape.channels));
}

// They turn the sine of every second channel into a cosine.
static void fill_phases(const vf_param *param, uint64_t seed, int64_t row, float *values) {
    (void)seed, (void)row;
    for (int i = 0; i < param->shape.channels; i++)
        values[i] = i % 2 ? (float)(VF_PI / 2) : 0;
}

static dv3_positions declare_positions(const dv3_config *c, vf_params *params, const char *name,
                                       int channels, float rate) {
    vf_param angles = {.role = c->trains_positions ? VF_WEIGHT : VF_BUFFER,
                       .shape = vf_shared_shape(c->positions, channels),
                       .axes = {2, {c->positions, channels}},
                       .init = fill_angles,
                       .grows = true};
    vf_param phases = {
        .role = VF_CONSTANT, .shape = vf_shared_shape(1, channels), .init = fill_phases};
    dv3_positions p = {vf_params_add(params, angles, NAME "embed_%s_positions.weight", name),
                       .rate = rate};
    p.phases = vf_params_add(params, phases, NAME "%s_phases", name);
    return p;
}

static void declare_attention(dv3_attention *a, const dv3_config *c, vf_params *params, int block) {
    int ours = c->decoder_channels, theirs = c->text_channels;
    a->query = vf_conv_declare(params, vf_dv3_linear(ours, theirs, 0),
                               NAME "attention.%d.query_projection", block);
    if (c->projects_keys)
        a->key = vf_conv_declare(params, vf_dv3_linear(theirs, theirs, 0),
                                 NAME "attention.%d.key_projection", block);
    if (c->projects_values)
        a->value = vf_conv_declare(params, vf_dv3_linear(theirs, theirs, 0),
                                   NAME "attention.%d.value_projection", block);
    a->out = vf_conv_declare(params, vf_dv3_linear(theirs, ours, 0),
                             NAME "attention.%d.out_projection", block);
}

void vf_dv3_declare_decoder(dv3_decoder *d, const dv3_config *c, vf_params *params) {
    int channels = c->decoder_channels, mels = c->features.mel.bands * c->mels_a_step;
    d->of_steps = declare_positions(c, params, "query", channels, STEP_RATE);
    d->of_symbols = declare_positions(c, params, "keys", c->text_channels, SYMBOL_RATE);
    if (c->speakers) {
        vf_conv_spec spec = vf_dv3_linear(c->speaker_channels, 1, c->dropout);
        d->of_symbols.speaker = vf_conv_declare(params, spec, NAME "speaker_proj1");
        d->of_steps.speaker = vf_conv_declare(params, spec, NAME "speaker_proj2");
    }
    d->before_attention =
        (dv3_stack){c, NAME "preattention", mels, DV3_AFTER_NOTHING, .is_causal = true};
    vf_dv3_add_rectifier(&d->before_attention, params, channels);
    for (int i = 0; i < c->attentions; i++)
        vf_dv3_add_block(&d->before_attention, params, c->kernel_size, dilations[i]);
    d->stack = (dv3_stack){c, NAME "convolutions", channels, DV3_AFTER_GATE, .is_causal = true};
    for (int i = 0; i < VF_COUNT(dilations); i++)
        vf_dv3_add_block(&d->stack, params, c->kernel_size, dilations[i]);
    for (int i = 0; i < vf_min(c->attentions, DV3_MAX_ATTENTIONS); i++)
        declare_attention(&d->attentions[i], c, params, attending_blocks[i]);
    vf_conv_spec last = {channels, mels, 1, .init = VF_NORMAL_INIT,
                         .variance = DV3_AFTER_GATE * (1 - c->dropout)};
    d->mel = vf_conv_declare(params, last, NAME "last_conv");
    d->done = vf_conv_declare(params, vf_dv3_linear(mels, 1, 0), NAME "fc");
}

// The angles of these rows of the table, at each speaker's own rate.
static vf_tensor angles_at(vf_graph *graph, const dv3_positions *p, vf_tensor rows,
                           vf_tensor speaker) {
    vf_tensor angles = vf_gather(graph, vf_read(graph, p->angles), rows);
    if (!speaker)
        return vf_scale(graph, angles, p->rate);
    vf_shape shape = vf_shape_of(graph, angles);
    vf_tensor share = vf_sigmoid(graph, vf_conv_apply(graph, &p->speaker, speaker)); // [1, 1]
    vf_tensor rate = vf_fill(graph, vf_even_shape(graph, 1, shape.channels), p->rate);
    rate = vf_bmm(graph, VF_A_B, share, rate);
    return vf_multiply(graph, angles, vf_repeat(graph, rate, shape));
}

// `numbers` count from 0, and positions from 1.
static vf_tensor encode_positions(vf_graph *graph, const dv3_positions *p, vf_tensor numbers,
                                  vf_tensor speaker) {
    vf_tensor angles = angles_at(graph, p, vf_add_scalar(graph, numbers, 1), speaker);
    vf_tensor phases = vf_repeat(graph, vf_read(graph, p->phases), vf_shape_of(graph, angles));
    return vf_sine(graph, vf_add(graph, angles, phases));
}

// Padding has position 0, whose angles stand for themselves. Other rows get zeros.
static vf_tensor encode_padding(vf_graph *graph, const dv3_positions *p, vf_shape own,
                                vf_shape padded, vf_tensor speaker) {
    vf_tensor rows = vf_slice_rows(graph, vf_fill(graph, vf_with_channels(own, 1), -1), 0, padded);
    return vf_detach(graph, angles_at(graph, p, rows, speaker));
}

void vf_dv3_memorise(vf_graph *graph, const dv3_decoder *d, dv3_memory encoded, vf_shape own,
                     vf_tensor speaker, dv3_memory memories[DV3_MAX_ATTENTIONS]) {
    const dv3_config *c = d->stack.config;
    vf_shape padded = vf_shape_of(graph, encoded.keys), seen = c->masks_memory ? own : padded;
    vf_tensor places = encode_positions(graph, &d->of_symbols, vf_arange(graph, own), speaker);
    if (!c->masks_memory) {
        places = vf_slice_rows(graph, places, 0, padded);
        places = vf_add(graph, places, encode_padding(graph, &d->of_symbols, own, padded, speaker));
    }
    vf_tensor keys = vf_add(graph, places, vf_slice_rows(graph, encoded.keys, 0, seen));
    vf_tensor values = vf_slice_rows(graph, encoded.values, 0, seen);
    for (int i = 0; i < c->attentions; i++) {
        const dv3_attention *a = &d->attentions[i];
        dv3_memory *m = &memories[i];
        *m = (dv3_memory){c->projects_keys ? vf_conv_apply(graph, &a->key, keys) : keys};
        m->values = c->projects_values ? vf_conv_apply(graph, &a->value, values) : values;
        m->values = vf_scale(graph, m->values, sqrtf((float)vf_longest_clip(padded)));
    }
}

static vf_tensor attend(vf_graph *graph, const dv3_attention *a, dv3_memory memory,
                        vf_tensor queries, float dropout, vf_tensor *weights) {
    vf_tensor scores = vf_bmm(graph, VF_A_B_TRANSPOSED, memory.keys,
                              vf_conv_apply(graph, &a->query, queries)); // [symbols, D]
    *weights = vf_softmax(graph, vf_add(graph, scores, memory.penalties));
    vf_tensor context =
        vf_bmm(graph, VF_A_TRANSPOSED_B, vf_dropout(graph, *weights, dropout), memory.values);
    return vf_dv3_merge(graph, queries, vf_conv_apply(graph, &a->out, context));
}

dv3_decoded vf_dv3_decode(vf_graph *graph, const dv3_decoder *d, const dv3_memory *memories,
                          vf_tensor mels, vf_tensor steps, vf_tensor speaker, dv3_past *past) {
    const dv3_config *c = d->stack.config;
    dv3_decoded out = {0};
    dv3_speaker s = vf_dv3_spread(graph, c, speaker, vf_shape_of(graph, mels));
    vf_tensor places = encode_positions(graph, &d->of_steps, steps, speaker);
    vf_tensor x = vf_dropout(graph, mels, c->dropout);       // [D, bands r]
    x = vf_dv3_run(graph, &d->before_attention, x, s, past); // [D, channels]
    for (int block = 0, i = 0; block < d->stack.count; block++) {
        vf_tensor y = vf_dv3_gate(graph, &d->stack, block, x, s, past);
        if (i < vf_min(c->attentions, DV3_MAX_ATTENTIONS) && block == attending_blocks[i]) {
            y = attend(graph, &d->attentions[i], memories[i], vf_add(graph, places, y), c->dropout,
                       &out.weights[i]);
            i++;
        }
        x = vf_dv3_merge(graph, x, y);
    }
    out.states = x;
    out.mel_logits = vf_conv_apply(graph, &d->mel, x);
    out.done_logits = vf_conv_apply(graph, &d->done, out.mel_logits);
    return out;
}
