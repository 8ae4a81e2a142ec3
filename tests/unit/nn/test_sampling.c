#include "base/random.h"
#include "nn/sampling.h"
#include "support/testing.h"

enum { MAX_TOKENS = 300, DRAWS = 4000 };

// The share of many draws that each token gets.
static void measure(vf_sampling sampling, const float *logits, const bool *seen, int count,
                    double *shares) {
    float own[MAX_TOKENS];
    int ranking[MAX_TOKENS];
    memset(shares, 0, (size_t)count * sizeof *shares);
    for (uint64_t i = 0; i < DRAWS; i++) {
        memcpy(own, logits, (size_t)count * sizeof *own);
        shares[vf_sample_token(sampling, own, seen, count, ranking, vf_random(7, i))] +=
            1.0 / DRAWS;
    }
}

TEST(repeats_are_penalised_and_only_the_nucleus_of_the_best_is_drawn) {
    const bool seen[] = {true, false, false, true, false, false};
    const float logits[] = {4, 3, 2.5F, -0.1F, -0.15F, -INFINITY};
    double shares[VF_COUNT(logits)];
    measure((vf_sampling){0.5, 0.8, 2, 50}, logits, seen, 6, shares);
    CHECK_NEAR(shares[1], 1 / (1 + exp(-1)), 0.02);
    CHECK_NEAR(shares[1] + shares[2], 1, 1e-9);

    measure((vf_sampling){1, 1, 2, 4}, logits, seen, 6, shares);
    CHECK_NEAR(shares[0] / shares[1], exp(-1), 0.04);
    CHECK(shares[3] == 0 && shares[4] > 0 && shares[5] == 0);
}

TEST(the_top_k_are_the_best_of_many_and_the_first_of_equals) {
    static const bool seen[MAX_TOKENS];
    float logits[MAX_TOKENS];
    double shares[MAX_TOKENS];
    for (int token = 0; token < MAX_TOKENS; token++)
        logits[token] = (float)vf_random_below(3, (uint64_t)token, 40);
    for (int top_k = 1; top_k < 100; top_k += 23) {
        measure((vf_sampling){100, 1, 1, top_k}, logits, seen, MAX_TOKENS, shares);
        for (int token = 0; token < MAX_TOKENS; token++) {
            int better = 0;
            for (int other = 0; other < MAX_TOKENS; other++)
                better += logits[other] > logits[token] ||
                          (logits[other] == logits[token] && other < token);
            CHECK((shares[token] > 0) == (better < top_k));
        }
    }
}

TEST(a_temperature_of_zero_takes_the_best_and_nothing_is_drawn_that_is_not_finite) {
    static const bool seen[4];
    int ranking[4];
    for (uint64_t key = 0; key < 20; key++)
        CHECK(vf_sample_token((vf_sampling){0, 1, 1, 50}, (float[]){NAN, 2, 2, 1}, seen, 4, ranking,
                              key) == 1);
    CHECK(vf_sample_token((vf_sampling){1, 1, 1, 50}, (float[]){NAN, INFINITY, -INFINITY}, seen, 3,
                          ranking, 0) == -1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(repeats_are_penalised_and_only_the_nucleus_of_the_best_is_drawn),
        LIST(the_top_k_are_the_best_of_many_and_the_first_of_equals),
        LIST(a_temperature_of_zero_takes_the_best_and_nothing_is_drawn_that_is_not_finite),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
