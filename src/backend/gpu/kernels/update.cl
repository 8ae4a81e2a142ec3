// What changes the parameters. graph/formats.h describes the codes of 8 bits.

typedef struct {
    float weight, mean, variance;
} adam_state;

// `value`: epsilon. `bound`: the clamp, or 0.
FUNCTION adam_state adam_step(const vf_arguments *a, GLOBAL const float *hyper, adam_state s,
                              float g) {
    g = a->bound > 0 && fabsf(g) > a->bound ? copysignf(a->bound, g) : g;
    float clipping =
        a->max_norm / (sqrtf(hyper[VF_SQUARES_AT + a->weight_group]) + a->norm_epsilon);
    g = g * (a->max_norm > 0 && clipping < 1 ? clipping : 1) + a->coupled_decay * s.weight;
    s.mean = a->beta1 * s.mean + a->rest1 * g;
    s.variance = a->beta2 * s.variance + a->rest2 * g * g;
    s.weight = s.weight * hyper[VF_DECAY_AT + a->weight_group] -
               hyper[VF_STEP_AT + a->weight_group] * s.mean /
                   (sqrtf(s.variance * hyper[VF_VARIANCE_AT + a->weight_group]) + a->value);
    return s;
}

// A preview has no outputs for the moments.
KERNEL(adamw) {
    ELEMENT(i);
    if (IN(4)[VF_FOUND_INF_AT] != 0)
        return;
    adam_state s = {IN(0)[i], IN(1)[i], IN(2)[i]};
    s = adam_step(&a, IN(4), s, IN(3)[i]);
    OUT0[i] = s.weight;
    if (HAS(VF_FIRST_OUTPUT + 1)) {
        OUT1[i] = s.mean;
        OUT2[i] = s.variance;
    }
}

// `mode`: it keeps the maximum. `value`: the rate of the moving average.
FUNCTION float averaged(const vf_arguments *a, float own, float x) {
    return a->mode ? fmaxf(own, x) : own + a->value * (x - own);
}

KERNEL(ema_update) {
    ELEMENT(i);
    if (IN(2)[VF_FOUND_INF_AT] == 0)
        OUT0[i] = averaged(&a, IN(0)[i], IN(1)[i]);
}

KERNEL(assign) {
    ELEMENT(i);
    if (!HAS(1) || IN(1)[VF_FOUND_INF_AT] == 0)
        OUT0[i] = IN(0)[i];
}

// Where a thread's number is, in a quantized tensor whose block GROUP_X its group has.
typedef struct {
    bool exists;
    vf_index element, largest_float, code_byte;
} code_place;

FUNCTION code_place place_of(int width) {
    const int blocks = (width + VF_CODES_IN_BLOCK - 1) / VF_CODES_IN_BLOCK;
    const int channel = GROUP_X % blocks * VF_CODES_IN_BLOCK + THREAD;
    const vf_index row = GROUP_X / blocks, start = row * (blocks + (width + 3) / 4);
    code_place p = {channel < width, row * width + channel, start + GROUP_X % blocks,
                    4 * (start + blocks) + channel};
    return p;
}

FUNCTION float decoded(GLOBAL const float *param, const code_place p, bool is_signed) {
    const int code = ((GLOBAL const unsigned char *)param)[p.code_byte];
    const float root =
        is_signed ? (float)(code < 128 ? code : code - 256) / 127 : (float)code / 255;
    return param[p.largest_float] * (is_signed ? root * fabsf(root) : root * root * (root * root));
}

// As vf_dither and vf_encoded.
FUNCTION void encode(GLOBAL float *param, const code_place p, bool is_signed, float x,
                     float largest, unsigned update) {
    unsigned h = (unsigned)p.element * 0x9E3779B9U + (2 * update + is_signed) * 0x632BE5ABU;
    h = (h ^ h >> 16) * 0x7FEB352DU;
    h = (h ^ h >> 15) * 0x846CA68BU;
    largest = largest < VF_MIN_BLOCK ? 0 : largest;
    const float share = largest > 0 ? fabsf(x) / largest : 0, root = sqrtf(share < 1 ? share : 1);
    const int code =
        (int)((is_signed ? 127 * root : 255 * sqrtf(root)) + ((float)(h >> 22) + 0.5f) / 1024);
    ((GLOBAL unsigned char *)param)[p.code_byte] =
        (unsigned char)(is_signed                ? (x < 0 ? -code : code)
                        : code == 0 && share > 0 ? 1
                                                 : code);
    if (THREAD == 0)
        param[p.largest_float] = largest;
}

// ADAMW or, without a gradient, EMA_UPDATE. A group for each block.
KERNEL(quantized_update) {
    LOCAL_ARRAY float sizes[VF_GROUP_THREADS];
    const code_place p = place_of(a.width);
    const bool is_ema = !HAS(3);
    GLOBAL const float *hyper = is_ema ? IN(2) : IN(4);
    const bool acts = p.exists && hyper[VF_FOUND_INF_AT] == 0;
    adam_state s = {0, 0, 0};
    if (acts && is_ema) {
        s.variance = averaged(&a, decoded(IN(0), p, false), decoded(IN(1), p, false));
    } else if (acts) {
        const adam_state last = {IN(0)[p.element], decoded(IN(1), p, true),
                                 decoded(IN(2), p, false)};
        s = adam_step(&a, hyper, last, IN(3)[p.element]);
        OUT0[p.element] = s.weight;
    }
    const float largest_mean = group_largest(sizes, fabsf(s.mean), 1);
    const float largest_variance = group_largest(sizes, s.variance, 1);
    const unsigned update = (unsigned)hyper[VF_UPDATE_AT];
    const bool commits = HAS(VF_FIRST_OUTPUT + 1);
    if (acts && commits)
        encode(OUT1, p, true, s.mean, largest_mean, update);
    if (acts && (commits || is_ema))
        encode(is_ema ? OUT0 : OUT2, p, false, s.variance, largest_variance, update);
}
