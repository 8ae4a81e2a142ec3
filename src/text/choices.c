#include "text/choices.h"

#include "base/random.h"

int vf_longest_choice(const int *ids, int count) {
    int longest = 0, before = 0, as_letters = 0;
    for (int i = 0; i < count; i++) {
        if (ids[i] == VF_EITHER) {
            before = longest;
        } else if (ids[i] == VF_OR) {
            as_letters = longest;
            longest = before;
        } else {
            longest = ids[i] == VF_CHOSEN ? (int)vf_max(longest, as_letters) : longest + 1;
        }
    }
    return longest;
}

int vf_choose(int *ids, int count, float chance, uint64_t key) {
    int kept = 0, skipping = 0;
    for (int i = 0; i < count; i++) {
        if (ids[i] == VF_EITHER)
            skipping = (vf_random_signed(key, (uint64_t)i) + 1) / 2 < chance;
        else if (ids[i] < 0)
            skipping = ids[i] == VF_OR && !skipping;
        else if (!skipping)
            ids[kept++] = ids[i];
    }
    return kept;
}
