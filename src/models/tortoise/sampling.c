// Tortoise's choice of a code: a penalty on repeats (Keskar et al., 2019), a temperature, the best
// few, and the nucleus of those (Holtzman et al., 2020).
#include "models/tortoise/tortoise.h"

// Codes are ranked by logit, and then by number. Gives the best for -1, and -1 after the last.
static int ranked_after(const float *logits, int count, int last) {
    int best = -1;
    for (int i = 0; i < count; i++) {
        bool is_after =
            last < 0 || logits[i] < logits[last] || (logits[i] == logits[last] && i > last);
        if (is_after && isfinite(logits[i]) && (best < 0 || logits[i] > logits[best]))
            best = i;
    }
    return best;
}

void vf_tortoise_weigh_codes(const tortoise_sampling *s, const float *seen, int count,
                             float *logits) {
    for (int i = 0; i < count; i++)
        if (seen[i] != 0)
            logits[i] *= (float)(logits[i] < 0 ? s->repetition_penalty : 1 / s->repetition_penalty);
    int best = ranked_after(logits, count, -1), cut = best;
    double highest = best < 0 ? 0 : logits[best], temperature = fmax(s->temperature, 1e-9);
    double of_best_few = 0, kept = 0;
    for (int rank = 0; rank < s->top_k && cut >= 0; rank++, cut = ranked_after(logits, count, cut))
        of_best_few += exp((logits[cut] - highest) / temperature);

    int last = -1;
    for (int code = best; code != cut && (last < 0 || kept < s->top_p * of_best_few);
         code = ranked_after(logits, count, code)) {
        kept += exp((logits[code] - highest) / temperature);
        last = code;
    }
    float lowest = last < 0 ? INFINITY : logits[last];
    for (int i = 0; i < count; i++) {
        bool stays =
            isfinite(logits[i]) && (logits[i] > lowest || (logits[i] == lowest && i <= last));
        logits[i] = stays ? (float)(exp((logits[i] - highest) / temperature) / kept) : 0;
    }
}

int vf_tortoise_choose_code(const float *chances, int count, uint64_t key) {
    double left = (1.0 + vf_random_signed(key, 0)) / 2;
    int chosen = 0;
    for (int i = 0; i < count && left >= 0; i++)
        if (chances[i] > 0) {
            left -= chances[i];
            chosen = i;
        }
    return chosen;
}
