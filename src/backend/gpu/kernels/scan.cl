// The kernels that count a clip's rows or read a scan's iteration.

KERNEL(arange) {
    CLIP_ELEMENT(i, a.clips.wide, 1);
    OUT0[a.clips.wide[GROUP_Y] + i] = (float)i;
}

// As vf_slice_start.
FUNCTION vf_index slice_start(const vf_arguments a, bool iterations, GLOBAL const float *iteration,
                              int rows) {
    return ((iterations ? (vf_index)*iteration : 0) * a.slice.per_iteration + a.slice.number) *
               rows +
           a.slice.shift;
}

// The wide side is the whole, and the narrow side the slice. `mode`: put, instead of taking.
KERNEL(slice) {
    const span whole = span_of(&a.clips, a.clips.wide), part = span_of(&a.clips, a.clips.narrow);
    const vf_index i = (vf_index)GROUP_X * VF_GROUP_THREADS + THREAD;
    if (i >= (vf_index)part.rows * a.width)
        return;
    vf_index at = slice_start(a, HAS(1), IN(1) + GROUP_Y, part.rows) * a.width + i;
    bool inside = at >= 0 && at < (vf_index)whole.rows * a.width;
    if (!a.mode)
        OUT0[part.first * a.width + i] = inside ? IN(0)[whole.first * a.width + at] : 0;
    else if (inside)
        OUT0[whole.first * a.width + at] += IN(0)[part.first * a.width + i];
}

// As vf_random. With it a launch needs no list of its clips' masks.
FUNCTION vf_mask_key random_of(vf_mask_key key, vf_mask_key index) {
    vf_mask_key z = key + (index + 1) * 0x9E3779B97F4A7C15UL;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9UL;
    z = (z ^ z >> 27) * 0x94D049BB133111EBUL;
    return z ^ z >> 31;
}

// A thread for each of the `width` units of each clip. With dy as input 3, it gives the gradients.
KERNEL(lstm_cell) {
    ELEMENT(element);
    const vf_index units = a.width, clip = element / units, unit = element % units;
    const vf_index gates = 4 * units * clip + unit, h = 2 * units * clip + unit, c = h + units;
    vf_mask_key key = random_of(a.lstm_cell.key, a.lstm_cell.first_clip + clip);
    vf_index index = slice_start(a, HAS(2), IN(2) + clip, 1) * units + unit;
    float keep = mask_with(&a, (unsigned)key, (unsigned)(key >> 32), (unsigned)index);

    float i = sigmoid(IN(0)[gates]), f = sigmoid(IN(0)[gates + units]);
    float g = tanhf(IN(0)[gates + 2 * units]), opening = sigmoid(IN(0)[gates + 3 * units]);
    float last = IN(1)[c], next = f * last + i * g, value = tanhf(next);
    if (HAS(3)) {
        float dh = keep * IN(3)[h], dc = IN(3)[c] + dh * opening * (1 - value * value);
        OUT0[gates] = dc * g * i * (1 - i);
        OUT0[gates + units] = dc * last * f * (1 - f);
        OUT0[gates + 2 * units] = dc * i * (1 - g * g);
        OUT0[gates + 3 * units] = dh * value * opening * (1 - opening);
        OUT1[h] = 0;
        OUT1[c] = dc * f;
    } else {
        OUT0[h] = keep * opening * value;
        OUT0[c] = next;
    }
}
