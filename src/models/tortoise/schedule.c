// The original keeps its learning rate as a running value. A warm-up sets it, and later milestones
// scale whatever the warm-up left, each one step before its number.
#include "models/tortoise/tortoise.h"

static double warm_up_share(const tortoise_schedule *s, int64_t step) {
    if (step < s->warmup_iter)
        return (double)step / (double)s->warmup_iter;
    return step == 0 ? 1 : (double)(step + 1) / (double)s->warmup_steps;
}

double vf_tortoise_learning_rate(const tortoise_schedule *s, int64_t step) {
    int64_t last_set = vf_min(step, vf_max(vf_max(s->warmup_iter - 1, s->warmup_steps - 2), 0));
    double rate = s->rate * (last_set > s->start_step ? warm_up_share(s, last_set) : 1);
    for (int i = 0; i < s->milestone_count; i++)
        if (s->milestones[i] - 1 > vf_max(last_set, s->start_step) && s->milestones[i] - 1 <= step)
            rate *= s->gamma;
    return rate;
}
