#include "nn/sampling.h"

#include "base/random.h"

// Of equal logits, the lower token ranks higher.
static bool ranks_below(const float *logits, int a, int b) {
    return logits[a] < logits[b] || (logits[a] == logits[b] && a > b);
}

// Puts `token` in place of the top of a heap that has its worst token there.
static void replace_top(const float *logits, int *heap, int size, int token) {
    int place = 0;
    for (int child = 1; child < size; place = child, child = 2 * child + 1) {
        child += child + 1 < size && ranks_below(logits, heap[child + 1], heap[child]);
        if (!ranks_below(logits, heap[child], token))
            break;
        heap[place] = heap[child];
    }
    heap[place] = token;
}

static void push(const float *logits, int *heap, int size, int token) {
    int place = size;
    for (; place && ranks_below(logits, token, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = token;
}

// Lists the `top_k` best tokens, the best first. Returns how many there are.
static int rank(const float *logits, int count, int top_k, int *ranking) {
    int size = 0;
    for (int token = 0; token < count; token++) {
        if (!isfinite(logits[token]))
            continue;
        if (size < top_k)
            push(logits, ranking, size++, token);
        else if (logits[token] > logits[*ranking])
            replace_top(logits, ranking, size, token);
    }
    for (int last = size - 1; last > 0; last--) {
        int worst = *ranking;
        replace_top(logits, ranking, last, ranking[last]);
        ranking[last] = worst;
    }
    return size;
}

// A token's probability, over that of the best one.
static double odds(vf_sampling s, const float *logits, int token, int best) {
    return exp(((double)logits[token] - logits[best]) / fmax(s.temperature, 1e-9));
}

// The fewest of the ranked tokens whose probabilities reach `top_p`.
static int nucleus_size(vf_sampling s, const float *logits, const int *ranking, int ranked) {
    double total = 0, kept = 1;
    for (int i = 0; i < ranked; i++)
        total += odds(s, logits, ranking[i], *ranking);
    int size = 1;
    while (size < ranked && kept < s.top_p * total)
        kept += odds(s, logits, ranking[size++], *ranking);
    return size;
}

// The tokens race, each with an exponential waiting time of its own, as in torch.multinomial. A
// rounding error that reorders two of them, or moves the nucleus's edge, then rarely matters.
static int draw(vf_sampling s, const float *logits, const int *nucleus, int size, uint64_t key) {
    int winner = *nucleus;
    double shortest = INFINITY;
    for (const int *token = nucleus; token < nucleus + size; token++) {
        double wait = -log((1.0 - vf_random_signed(key, (uint64_t)*token)) / 2) /
                      odds(s, logits, *token, *nucleus);
        if (wait < shortest) {
            shortest = wait;
            winner = *token;
        }
    }
    return winner;
}

int vf_sample_token(vf_sampling s, float *logits, const bool *seen, int count, int *ranking,
                    uint64_t key) {
    float penalty = (float)s.repetition_penalty;
    for (int token = 0; token < count; token++)
        if (seen[token])
            logits[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    int ranked = rank(logits, count, s.temperature > 0 ? s.top_k : 1, ranking);
    return ranked ? draw(s, logits, ranking, nucleus_size(s, logits, ranking, ranked), key) : -1;
}
