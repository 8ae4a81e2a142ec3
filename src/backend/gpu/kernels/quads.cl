// Numbers in global memory, as float32 or bf16. A thread moves a quad of them at a time.

typedef struct ALIGNED(16) {
    float at[VF_QUAD];
} quad;

typedef struct ALIGNED(8) {
    float at[2];
} word_pair;

#define FOR_QUAD(k) \
    UNROLLED        \
    for (int k = 0; k < VF_QUAD; k++)

FUNCTION quad quad_of(float x) {
    quad q = {{x, x, x, x}};
    return q;
}

FUNCTION float half_of(float word, int which) {
    const unsigned bits = __float_as_uint(word);
    return __uint_as_float(which ? bits & 0xFFFF0000U : bits << 16);
}

#if !HAS_TENSOR_CORES
FUNCTION float bf16_word(float first, float second) {
    return __uint_as_float(__float_as_uint(rounded(first)) >> 16 |
                           __float_as_uint(rounded(second)));
}
#endif

FUNCTION word_pair narrowed(const quad q) {
    word_pair words = {{bf16_word(q.at[0], q.at[1]), bf16_word(q.at[2], q.at[3])}};
    return words;
}

typedef struct {
    GLOBAL char *bytes;
    bool is_bf16;
    bool is_aligned; // a quad is whole or absent, and starts at a multiple of its size
} numbers;

FUNCTION numbers numbers_from(numbers x, vf_index at) {
    x.bytes = settled(x.bytes + at * (x.is_bf16 ? 2 : 4));
    return x;
}

FUNCTION numbers numbers_at(GLOBAL float *buffer, vf_index at, bool is_bf16, bool is_aligned) {
    numbers whole = {(GLOBAL char *)buffer, is_bf16, is_aligned};
    return numbers_from(whole, at);
}

#define NUMBERS(i, takes_bf16, is_aligned) \
    numbers_at(b##i, a.at[i], (takes_bf16) && a.halves >> (i)&1, is_aligned)

// The bits of `count` numbers, or of a quad at most, then zeros. Nothing here looks at them, so the
// thread does not wait until it widens them.
FUNCTION quad fetch_quad(const numbers x, unsigned at, int count) {
    GLOBAL const unsigned short *halves = (GLOBAL const unsigned short *)x.bytes + at;
    GLOBAL const float *floats = (GLOBAL const float *)x.bytes + at;
    quad q = {{0, 0, 0, 0}};
    if (!x.is_aligned) {
        FOR_QUAD (k) { // two predicated loads, and no branch
            if (k < (x.is_bf16 ? count : 0))
                q.at[k] = __uint_as_float((unsigned)halves[k]);
            if (k < (x.is_bf16 ? 0 : count))
                q.at[k] = floats[k];
        }
    } else if (count > 0 && x.is_bf16) {
        const word_pair words = *(GLOBAL const word_pair *)halves;
        q.at[0] = words.at[0];
        q.at[1] = words.at[1];
    } else if (count > 0) {
        q = *(GLOBAL const quad *)floats;
    }
    return q;
}

FUNCTION quad widened(const numbers x, const quad bits) {
    quad q;
    FOR_QUAD (k)
        q.at[k] = !x.is_bf16     ? bits.at[k]
                  : x.is_aligned ? half_of(bits.at[k / 2], k % 2)
                                 : half_of(bits.at[k], 0);
    return q;
}

FUNCTION void store_quad(const numbers x, int at, int count, const quad q) {
    if (!x.is_aligned) {
        FOR_QUAD (k)
            if (k < count)
                store_number((GLOBAL float *)x.bytes, at + k, x.is_bf16, q.at[k]);
    } else if (count > 0 && x.is_bf16) {
        *(GLOBAL word_pair *)((GLOBAL unsigned short *)x.bytes + at) = narrowed(q);
    } else if (count > 0) {
        *(GLOBAL quad *)((GLOBAL float *)x.bytes + at) = q;
    }
}

FUNCTION quad leaky_quad(quad q, float slope) {
    FOR_QUAD (k)
        q.at[k] = leaky(q.at[k], slope);
    return q;
}

FUNCTION quad rounded_quad(quad q) {
    FOR_QUAD (k)
        q.at[k] = rounded(q.at[k]);
    return q;
}

// Several quads at once. A thread asks for all before it stores any, since the compiler will not
// move a load past a store.
#define FOR_LOADS(i) \
    UNROLLED         \
    for (int i = 0; i < VF_LOADS_AHEAD; i++)

typedef struct {
    quad at[VF_LOADS_AHEAD];
} quads;

// The arguments of fetch_quad and store_quad.
typedef struct {
    int at[VF_LOADS_AHEAD], count[VF_LOADS_AHEAD];
} places;

// Each of these asks about the type once, and not for every quad.

FUNCTION bool may_be_bf16(const numbers x) {
    return !SPARES_WORK || x.is_bf16;
}

FUNCTION numbers known_as(numbers x, bool is_bf16) {
    x.is_bf16 = SPARES_WORK ? is_bf16 : x.is_bf16;
    return x;
}

FUNCTION quads fetch_quads(const numbers x, const places p) {
    quads q;
    if (may_be_bf16(x)) {
        FOR_LOADS (i)
            q.at[i] = fetch_quad(known_as(x, true), p.at[i], p.count[i]);
    } else {
        FOR_LOADS (i)
            q.at[i] = fetch_quad(known_as(x, false), p.at[i], p.count[i]);
    }
    return q;
}

FUNCTION quads widened_quads(const numbers x, quads q) {
    if (may_be_bf16(x))
        FOR_LOADS (i)
            q.at[i] = widened(known_as(x, true), q.at[i]);
    return q;
}

FUNCTION void store_quads(const numbers x, const places p, const quads q) {
    if (may_be_bf16(x)) {
        FOR_LOADS (i)
            store_quad(known_as(x, true), p.at[i], p.count[i], q.at[i]);
    } else {
        FOR_LOADS (i)
            store_quad(known_as(x, false), p.at[i], p.count[i], q.at[i]);
    }
}

FUNCTION quads no_quads(void) {
    quads q;
    FOR_LOADS (i)
        q.at[i] = quad_of(0);
    return q;
}
