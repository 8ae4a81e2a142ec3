// Sequences of codes that the GPT samples for one text, as many at a time as its KV cache holds.
// Each has random numbers of its own, so the batch changes none.
//
// The KV cache begins with the prompt, which all share. The rest is cut into pages, which
// candidates take as they grow and give back when they end, so that others can start (Kwon et al.,
// 2023).
#include "models/tortoise/tortoise.h"

enum { PAGE_ROWS = 12, MAX_BATCH = 64 };
// Of the prompt, besides its tokens: the voice, the start and two stops.
enum { ADDED_ROWS = 4 };
// About how long speech is. The cache grows until it holds a whole batch of such sentences.
enum { CODES_A_TOKEN = 3, CODES_A_SENTENCE = 250 };

static int pages_for(int64_t codes) {
    return (int)vf_ceil_div(codes, PAGE_ROWS);
}

static int max_batch(const tortoise *t) {
    return (int)vf_min(vf_min(t->config.sampling.candidates, MAX_BATCH),
                       t->model.max_speech.frames);
}

static int useful_pages(const tortoise *t) {
    int64_t codes = vf_tortoise_max_codes(t);
    return pages_for(codes) + (max_batch(t) - 1) * pages_for(vf_min(codes, CODES_A_SENTENCE));
}

bool vf_candidates_open(vf_model *model, vf_error *error) {
    tortoise *t = (tortoise *)model;
    tortoise_candidates *c = &t->candidates;
    int64_t count = t->config.sampling.candidates, codes = vf_tortoise_max_codes(t);
    c->codes = vf_alloc(count * codes, sizeof *c->codes, error);
    c->lengths = vf_alloc(count, sizeof *c->lengths, error);
    c->pages = vf_alloc(count * pages_for(codes), sizeof *c->pages, error);
    c->is_taken = vf_alloc((int64_t)max_batch(t) * pages_for(codes), sizeof *c->is_taken, error);
    c->seen = vf_alloc(t->config.audio.size, sizeof *c->seen, error);
    c->ranking = vf_alloc(t->config.audio.size, sizeof *c->ranking, error);
    return error->status == VF_OK;
}

void vf_candidates_close(tortoise_candidates *c) {
    VF_FREE_ALL(c->codes, c->lengths, c->pages, c->is_taken, c->seen, c->ranking);
}

// ---- The graphs.

void vf_candidates_declare_kv_cache(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    int64_t prompt_rows = model->max_speech.symbols + ADDED_ROWS;
    vf_gpt2_declare_kv_pool(&t->gpt.transformer, params,
                            prompt_rows + (int64_t)pages_for(vf_tortoise_max_codes(t)) * PAGE_ROWS,
                            prompt_rows + (int64_t)useful_pages(t) * PAGE_ROWS);
}

tortoise_prompt vf_tortoise_prompt(const vf_model *model, vf_graph *graph, int64_t symbols) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    vf_tensor voice = vf_fixed_length_input(graph, "speaker", 1, c->width);
    vf_tensor tokens = vf_fixed_length_input(graph, "symbols", symbols, 1);
    vf_shape padded = vf_even_shape(graph, symbols + ADDED_ROWS - 1, 1);
    return (tortoise_prompt){voice, vf_pad_ids(graph, tokens, c->text.stop, padded)};
}

bool vf_tortoise_run_on_prompt(const vf_model *model, vf_runner *runner, const char *graph,
                               const vf_request *request, int64_t codes, vf_error *error) {
    vf_request sized = *request;
    sized.lengths.frames = vf_tortoise_lengths_of(model, codes).frames;
    memcpy(vf_buffer_of(runner, graph, "speaker"), request->speaker_embedding,
           (size_t)model->speaker_floats[0] * sizeof(float));
    return vf_run_on_text(runner, graph, &sized, error);
}

void vf_candidates_build_prefill(const vf_model *model, vf_graph *graph,
                                 const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    tortoise_prompt prompt = vf_tortoise_prompt(model, graph, lengths->symbols);
    vf_speech_gpt_prefill(graph, &t->gpt, prompt.voice, prompt.tokens);
}

static int64_t table_width(const tortoise *t, int64_t symbols) {
    return symbols + ADDED_ROWS + vf_tortoise_max_codes(t);
}

// Its frames are the candidates in the batch. Where there is only ever one, its rows lie in order.
void vf_candidates_build_decode_step(const vf_model *model, vf_graph *graph,
                                     const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    int64_t batch = vf_min(lengths->frames, max_batch(t));
    vf_tensor code = vf_fixed_length_input(graph, "code", batch, 1);
    vf_tensor position = vf_fixed_length_input(graph, "position", batch, 1); // among the codes
    vf_cache_places places = {
        vf_add_scalar(graph, position, (float)(lengths->symbols + ADDED_ROWS))};
    if (max_batch(t) > 1) {
        places.rows = vf_fixed_length_input(graph, "row", batch, 1);
        places.table =
            vf_fixed_length_input(graph, "table", batch, (int)table_width(t, lengths->symbols));
    }
    vf_tensor x = vf_stream_embed(graph, &t->gpt.audio, code, position);
    x = vf_gpt2_decode_batch(graph, &t->gpt.transformer, x, places);
    x = vf_layer_norm_apply(graph, t->gpt.final_norm, x);
    vf_output(graph, vf_linear_apply(graph, t->gpt.audio.head, x), (vf_axes){0}, "logits");
}

// ---- Which candidates run.

typedef struct {
    int candidate, pages;
    bool has_ended;
} sequence;

typedef struct {
    const tortoise *t;
    const tortoise_candidates *c;
    vf_sampling draw;
    uint64_t key;
    int64_t symbols, max_codes;
    int count, started, ended;
    int64_t ended_codes;

    int pages, free_pages;
    sequence running[MAX_BATCH]; // the oldest first
    int running_count;
    sequence *batch[MAX_BATCH]; // those that have room for another row
    int batch_size;
} scheduler;

static int length_of(const scheduler *s, const sequence *q) {
    return s->c->lengths[q->candidate];
}

static float *codes_of(const scheduler *s, const sequence *q) {
    return s->c->codes + q->candidate * s->max_codes;
}

static int *pages_of(const scheduler *s, const sequence *q) {
    return s->c->pages + (int64_t)q->candidate * pages_for(s->max_codes);
}

// The others must leave the oldest enough to reach its limit, so that one can always go on.
static int spare_pages(const scheduler *s) {
    return s->free_pages - (pages_for(s->max_codes) - s->running[0].pages);
}

static bool find_room(scheduler *s, sequence *q) {
    if (length_of(s, q) < q->pages * PAGE_ROWS)
        return true;
    if (q != s->running && !spare_pages(s))
        return false;
    int page = 0;
    while (s->c->is_taken[page])
        page++;
    s->c->is_taken[page] = true;
    s->free_pages--;
    pages_of(s, q)[q->pages++] = page;
    return true;
}

static int64_t expected_length(const scheduler *s) {
    int64_t usual = s->ended ? s->ended_codes / s->ended : CODES_A_TOKEN * s->symbols;
    return vf_min(vf_max(usual, length_of(s, s->running) + 1), s->max_codes);
}

// Candidates that start together need all their pages together. If there are too few for that,
// they start one after another, and then are only half grown on average.
static bool may_start_another(const scheduler *s) {
    if (s->started == s->count || s->running_count == max_batch(s->t))
        return false;
    if (!s->running_count)
        return true;
    int64_t each = pages_for(expected_length(s));
    int64_t room = s->pages - (pages_for(s->max_codes) - each);
    if (vf_min(s->count - s->ended, max_batch(s->t)) * each <= room)
        return true;
    return spare_pages(s) && length_of(s, &s->running[s->running_count - 1]) * (2 * room - each) >=
                                 each * each * PAGE_ROWS;
}

static void choose_batch(scheduler *s) {
    while (may_start_another(s))
        s->running[s->running_count++] = (sequence){s->started++};
    s->batch_size = 0;
    for (sequence *q = s->running; q < s->running + s->running_count; q++)
        if (find_room(s, q))
            s->batch[s->batch_size++] = q;
}

static void drop_ended(scheduler *s) {
    int kept = 0;
    for (const sequence *q = s->running; q < s->running + s->running_count; q++) {
        if (!q->has_ended) {
            s->running[kept++] = *q;
            continue;
        }
        for (int i = 0; i < q->pages; i++)
            s->c->is_taken[pages_of(s, q)[i]] = false;
        s->free_pages += q->pages;
        s->ended++;
        s->ended_codes += length_of(s, q);
    }
    s->running_count = kept;
}

// ---- A step.

// The cache's row for a position, counted from the prompt's start.
static float row_of(const scheduler *s, const sequence *q, int64_t position) {
    int64_t prompt_rows = s->symbols + ADDED_ROWS, own = position - prompt_rows;
    if (own < 0)
        return (float)position;
    return (float)(prompt_rows + (int64_t)pages_of(s, q)[own / PAGE_ROWS] * PAGE_ROWS +
                   own % PAGE_ROWS);
}

static void fill_codes(const scheduler *s, float *code, float *position) {
    for (int i = 0; i < s->batch_size; i++) {
        int length = length_of(s, s->batch[i]);
        code[i] = length ? codes_of(s, s->batch[i])[length - 1] : (float)s->t->config.audio.start;
        position[i] = (float)length;
    }
}

static void fill_places(const scheduler *s, float *row, float *table) {
    for (int i = 0; i < s->batch_size; i++, table += table_width(s->t, s->symbols)) {
        int64_t last = s->symbols + ADDED_ROWS + length_of(s, s->batch[i]);
        for (int64_t position = 0; position <= last; position++)
            table[position] = row_of(s, s->batch[i], position);
        row[i] = table[last];
    }
}

// The stop code is drawn only once there is something to end. -1 if no logit is finite.
static int draw_code(const scheduler *s, const sequence *q, float *logits) {
    const tortoise_config *c = &s->t->config;
    int length = length_of(s, q);
    float stop = length ? logits[c->audio.stop] : -INFINITY;
    for (int code = c->sampling.drawn_codes; code < c->audio.size; code++)
        logits[code] = -INFINITY;
    logits[c->audio.start] = -INFINITY;
    logits[c->audio.stop] = stop;

    memset(s->c->seen, 0, (size_t)c->audio.size * sizeof *s->c->seen);
    s->c->seen[1] = true; // Tortoise fills the prompt's place among the ids with this one
    for (int i = 0; i < length; i++)
        s->c->seen[(int)codes_of(s, q)[i]] = true;
    return vf_sample_token(s->draw, logits, s->c->seen, c->audio.size, s->c->ranking,
                           vf_random(vf_random(s->key, (uint64_t)q->candidate), (uint64_t)length));
}

static bool ends_speech(const scheduler *s, const sequence *q, int code) {
    const tortoise_config *c = &s->t->config;
    int length = length_of(s, q), repeats = 0;
    while (repeats < length && codes_of(s, q)[length - 1 - repeats] == (float)code)
        repeats++;
    return code == c->audio.stop ||
           (code == c->sampling.silence_code && repeats == TORTOISE_MAX_SILENCES);
}

static bool take_step(scheduler *s, vf_runner *runner, vf_error *error) {
    const char *graph = "decode_step";
    fill_codes(s, vf_buffer_of(runner, graph, "code"), vf_buffer_of(runner, graph, "position"));
    if (max_batch(s->t) > 1)
        fill_places(s, vf_buffer_of(runner, graph, "row"), vf_buffer_of(runner, graph, "table"));
    if (!vf_run(runner, graph, (vf_lengths){s->batch_size, s->symbols}, error))
        return false;
    float *logits = vf_buffer_of(runner, graph, "logits");
    for (int i = 0; i < s->batch_size; i++, logits += s->t->config.audio.size) {
        sequence *q = s->batch[i];
        int code = draw_code(s, q, logits);
        if (code < 0)
            return VF_FAIL(error, VF_BAD_INPUT,
                           "the voice gives numbers that are not finite. Use an earlier "
                           "checkpoint.");
        bool ends = ends_speech(s, q, code);
        if (!ends)
            codes_of(s, q)[s->c->lengths[q->candidate]++] = (float)code;
        q->has_ended = ends || length_of(s, q) == s->max_codes;
    }
    return true;
}

static scheduler scheduler_for(const tortoise *t, const vf_runner *runner,
                               const vf_request *request, uint64_t key) {
    scheduler s = {t,   &t->candidates,           t->config.sampling.draw,
                   key, request->lengths.symbols, vf_tortoise_max_codes(t)};
    s.draw.temperature *= request->variation < 0 ? 1 : request->variation;
    s.count = s.draw.temperature > 0 && s.draw.top_k > 1 ? t->config.sampling.candidates : 1;
    int64_t rows = runner->params.items[t->gpt.transformer.blocks->kv_cache].shape.rows;
    s.pages = s.free_pages = (int)vf_min((rows - s.symbols - ADDED_ROWS) / PAGE_ROWS,
                                         (int64_t)max_batch(t) * pages_for(s.max_codes));
    return s;
}

int vf_candidates_sample(const vf_model *model, vf_runner *runner, const vf_request *request,
                         uint64_t key, vf_error *error) {
    const tortoise *t = (const tortoise *)model;
    scheduler s = scheduler_for(t, runner, request, key);
    memset(s.c->lengths, 0, (size_t)s.count * sizeof *s.c->lengths);
    memset(s.c->is_taken, 0, (size_t)s.pages * sizeof *s.c->is_taken);
    for (int64_t i = 0; i < s.count * s.max_codes; i++)
        s.c->codes[i] = (float)t->config.audio.stop;

    if (!vf_tortoise_run_on_prompt(model, runner, "prefill", request, 0, error))
        return 0;
    while (s.ended < s.count) {
        choose_batch(&s);
        if (!take_step(&s, runner, error))
            return 0;
        drop_ended(&s);
        if (!vf_may_go_on(runner, VOICEFIT_CANDIDATE, s.ended, s.count))
            return 0;
    }
    return s.count;
}
