// The pickle machine, for the binary protocols 2 to 5. Once it has failed, every step does nothing.
#include "formats/pickle.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "formats/pickle_codes.h"

// Room for some 10,000 tensors, in 10 MiB.
enum { MAX_VALUES = 1 << 17, MAX_LINKS = 1 << 18, MAX_TEXT_BYTES = 1 << 21 };
enum { LONGEST_PICKLE_BYTES = 1 << 23, LONGEST_NAME_BYTES = 128 };

typedef struct {
    vf_pickle *p;
    const vf_file *file;
    vf_error *error;
    int64_t at, end, buffered_from, buffered_to;
    unsigned char buffer[4096];
    VF_LIST(vf_py) stack, marks, memo;
} machine;

static bool is_sound(const machine *m) {
    return m->error->status == VF_OK;
}

static bool expect(machine *m, bool holds, const char *fault) {
    if (!holds)
        vf_error_set(m->error, VF_BAD_INPUT,
                     "%s is not a whole PyTorch file: its pickle %s, at byte %" PRId64
                     ". Check the path, or copy the file again.",
                     m->file->path, fault, m->at);
    return holds && is_sound(m);
}

static int next_byte(machine *m) {
    if (!expect(m, m->at < m->end, "is cut off, or far too long"))
        return 0;
    if (m->at >= m->buffered_to) {
        m->buffered_from = m->at;
        m->buffered_to = vf_min(m->at + VF_COUNT(m->buffer), m->end);
        if (!vf_file_read(m->file, m->at, m->buffer, m->buffered_to - m->at, m->error))
            return 0;
    }
    return m->buffer[m->at++ - m->buffered_from];
}

// Little-endian. Bytes past the eighth are passed over.
static uint64_t next_number(machine *m, int bytes) {
    uint64_t number = 0;
    for (int i = 0; i < bytes; i++) {
        uint64_t byte = (uint64_t)next_byte(m);
        number |= i < 8 ? byte << 8 * i : 0;
    }
    return number;
}

static void push(machine *m, vf_py value) {
    if (expect(m, m->stack.count < MAX_LINKS, "holds too much"))
        VF_PUSH(m->stack, m->error, value);
}

static vf_py make(machine *m, vf_py_value value) {
    bool ok = expect(m, m->p->values.count < MAX_VALUES, "holds too much") &&
              VF_PUSH(m->p->values, m->error, value);
    return ok ? m->p->values.count - 1 : 0;
}

static vf_py top(machine *m) {
    return expect(m, m->stack.count > 0, "is out of order") ? m->stack.items[m->stack.count - 1]
                                                            : 0;
}

static vf_py pop(machine *m) {
    vf_py value = top(m);
    m->stack.count -= is_sound(m);
    return value;
}

static void push_integer(machine *m, int64_t integer) {
    push(m, make(m, (vf_py_value){VF_PY_INTEGER, .integer = integer}));
}

// One of more than 64 bits, such as the older format's signature, keeps its lowest.
static void push_long(machine *m) {
    int bytes = next_byte(m);
    uint64_t bits = next_number(m, bytes);
    bool is_negative = bytes > 0 && bytes < 8 && bits >> (8 * bytes - 1);
    push_integer(m, (int64_t)(is_negative ? bits | UINT64_MAX << 8 * bytes : bits));
}

static vf_py real_of(machine *m, uint64_t bits) {
    vf_py_value value = {VF_PY_REAL};
    memcpy(&value.real, &bits, sizeof bits);
    return make(m, value);
}

// Its bytes are still to be filled in, at `*place`.
static vf_py make_text(machine *m, uint64_t bytes, char **place) {
    vf_buffer *texts = &m->p->texts;
    int first = texts->count;
    if (!expect(m, bytes < (uint64_t)(MAX_TEXT_BYTES - first), "holds too much") ||
        !vf_buffer_resize(texts, first + (int64_t)bytes + 1, m->error))
        return 0;
    *place = memset(texts->items + first, 0, bytes + 1);
    return make(m, (vf_py_value){VF_PY_TEXT, (int)bytes, first});
}

static void push_text(machine *m, uint64_t bytes) {
    char *place = NULL;
    vf_py text = make_text(m, bytes, &place);
    for (uint64_t i = 0; text && i < bytes; i++)
        place[i] = (char)next_byte(m);
    push(m, text);
}

static int bytes_of(const machine *m, vf_py text) {
    return vf_py_kind_of(m->p, text) == VF_PY_TEXT ? m->p->values.items[text].count : 0;
}

static void append(machine *m, vf_py to, vf_py item) {
    vf_pickle *p = m->p;
    if (!expect(m, p->links.count < MAX_LINKS, "holds too much") ||
        !VF_PUSH(p->links, m->error, (vf_py_link){item}))
        return;
    vf_py_value *whole = &p->values.items[to];
    *(whole->count++ ? &p->links.items[whole->last].next : &whole->first) = p->links.count - 1;
    whole->last = p->links.count - 1;
}

// How many values lie above the last mark, which this removes.
static int take_mark(machine *m) {
    return expect(m, m->marks.count > 0, "is out of order")
               ? m->stack.count - m->marks.items[--m->marks.count]
               : 0;
}

// Moves the top `count` values into `to`, or else into the value below them, which is of `kind`.
static void collect(machine *m, int count, vf_py to, vf_py_kind kind) {
    int first = m->stack.count - count;
    if (!expect(m, count >= 0 && first >= !to, "is out of order"))
        return;
    to = to ? to : m->stack.items[first - 1];
    expect(m, vf_py_kind_of(m->p, to) == kind && (kind != VF_PY_DICT || count % 2 == 0),
           "is out of order");
    for (int i = first; i < m->stack.count && is_sound(m); i++)
        append(m, to, m->stack.items[i]);
    m->stack.count = first;
}

static void push_tuple(machine *m, int count) {
    vf_py tuple = make(m, (vf_py_value){VF_PY_SEQUENCE});
    collect(m, count, tuple, VF_PY_SEQUENCE);
    push(m, tuple);
}

// A value of another kind with the items of a sequence.
static vf_py recast(machine *m, vf_py sequence, vf_py_kind kind) {
    expect(m, vf_py_kind_of(m->p, sequence) == VF_PY_SEQUENCE, "is out of order");
    vf_py value = make(m, (vf_py_value){kind}), item = 0;
    for (int link = 0; is_sound(m) && vf_py_next(m->p, sequence, &link, &item);)
        append(m, value, item);
    return value;
}

typedef vf_py constructor(machine *m, vf_py arguments);

static vf_py as_first_argument(machine *m, vf_py arguments) {
    return vf_py_item(m->p, arguments, 0);
}

static vf_py as_tensor(machine *m, vf_py arguments) {
    return recast(m, arguments, VF_PY_TENSOR);
}

// From nothing, from another dict, or from pairs.
static vf_py as_dict(machine *m, vf_py arguments) {
    vf_py source = vf_py_item(m->p, arguments, 0), pair = 0;
    if (vf_py_kind_of(m->p, source) == VF_PY_DICT)
        return source;
    vf_py dict = make(m, (vf_py_value){VF_PY_DICT});
    for (int link = 0; is_sound(m) && vf_py_next(m->p, source, &link, &pair);) {
        append(m, dict, vf_py_item(m->p, pair, 0));
        append(m, dict, vf_py_item(m->p, pair, 1));
    }
    return dict;
}

// For what a trainer's command line leaves among its settings.
static vf_py as_none(machine *m, vf_py arguments) {
    (void)m, (void)arguments;
    return 0;
}

// Protocol 2 has no bytes, and writes each as the character of that number.
static vf_py as_bytes(machine *m, vf_py arguments) {
    vf_py source = vf_py_item(m->p, arguments, 0);
    char *place = NULL;
    int length = bytes_of(m, source), count = 0;
    vf_py bytes = make_text(m, (uint64_t)length, &place);
    if (!bytes)
        return 0;
    const unsigned char *text = (const unsigned char *)vf_py_text(m->p, source);
    for (int i = 0; i < length; i += text[i] < 0x80 ? 1 : 2)
        place[count++] = (char)(text[i] < 0x80 ? text[i] : text[i] << 6 | (text[i + 1] & 0x3F));
    m->p->values.items[bytes].count = count;
    return bytes;
}

// Trainers leave NumPy's numbers in their rates and counts. One of another type is None.
static vf_py as_number(machine *m, vf_py arguments) {
    const char *type = vf_py_text(m->p, vf_py_item(m->p, arguments, 0));
    vf_py data = vf_py_item(m->p, arguments, 1);
    union {
        double f8;
        float f4;
        int64_t i8;
        int32_t i4;
    } raw;
    int bytes = bytes_of(m, data);
    if ((*type != 'f' && *type != 'i') || (bytes != 4 && bytes != 8) || type[1] != '0' + bytes)
        return 0;
    memcpy(&raw, vf_py_text(m->p, data), (size_t)bytes);
    return make(m, *type == 'f'
                       ? (vf_py_value){VF_PY_REAL, .real = bytes == 8 ? raw.f8 : raw.f4}
                       : (vf_py_value){VF_PY_INTEGER, .integer = bytes == 8 ? raw.i8 : raw.i4});
}

// A type of storage only labels one, and has no constructor.
static const struct {
    const char *name;
    constructor *construct;
} known[] = {{"collections.OrderedDict", as_dict},
             {"collections.Counter", as_dict},
             {"torch._utils._rebuild_tensor", as_tensor},
             {"torch._utils._rebuild_tensor_v2", as_tensor},
             {"torch._utils._rebuild_parameter", as_first_argument},
             {"torch.Size", as_first_argument},
             {"numpy.core.multiarray.scalar", as_number},
             {"numpy._core.multiarray.scalar", as_number},
             {"numpy.dtype", as_first_argument},
             {"_codecs.encode", as_bytes},
             {"pathlib.PosixPath", as_none},
             {"pathlib.WindowsPath", as_none},
             {"pathlib.PurePosixPath", as_none},
             {"pathlib.PureWindowsPath", as_none},
             {"pathlib._local.PosixPath", as_none},
             {"pathlib._local.WindowsPath", as_none},
             {"torch.FloatStorage"},
             {"torch.DoubleStorage"},
             {"torch.HalfStorage"},
             {"torch.BFloat16Storage"},
             {"torch.LongStorage"},
             {"torch.IntStorage"},
             {"torch.ShortStorage"},
             {"torch.CharStorage"},
             {"torch.ByteStorage"},
             {"torch.BoolStorage"}};

static void push_name(machine *m, const char *module, const char *member) {
    char name[2 * LONGEST_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s.%.*s", LONGEST_NAME_BYTES - 1, module, LONGEST_NAME_BYTES - 1,
             member);
    for (int i = 0; i < VF_COUNT(known); i++)
        if (strcmp(name, known[i].name) == 0) {
            push(m, make(m, (vf_py_value){VF_PY_NAME, .name = known[i].name}));
            return;
        }
    vf_error_set(
        m->error, VF_BAD_INPUT,
        "%s names %s, which is not plain data, and voicefit runs no code from a file. If you "
        "trust it, load it in PyTorch and save only its state dicts.",
        m->file->path, vf_collapse_spaces(name));
}

static void next_line(machine *m, char line[LONGEST_NAME_BYTES]) {
    int length = 0;
    for (int byte = next_byte(m); byte != '\n' && is_sound(m); byte = next_byte(m))
        if (length < LONGEST_NAME_BYTES - 1)
            line[length++] = (char)byte;
    line[length] = 0;
}

static void push_global(machine *m) {
    char module[LONGEST_NAME_BYTES], member[LONGEST_NAME_BYTES];
    next_line(m, module);
    next_line(m, member);
    push_name(m, module, member);
}

static void push_stacked_global(machine *m) {
    vf_py member = pop(m), module = pop(m);
    push_name(m, vf_py_text(m->p, module), vf_py_text(m->p, member));
}

static void reduce(machine *m) {
    vf_py arguments = pop(m), callee = pop(m);
    constructor *construct = NULL;
    for (int i = 0; i < VF_COUNT(known) && vf_py_kind_of(m->p, callee) == VF_PY_NAME; i++)
        construct = vf_py_text(m->p, callee) == known[i].name ? known[i].construct : construct;
    if (expect(m, construct != NULL, "calls what is no constructor") && construct)
        push(m, construct(m, arguments));
}

static void remember(machine *m, uint64_t index) {
    if (!expect(m, index < MAX_LINKS, "holds too much"))
        return;
    while (m->memo.count <= (int)index && VF_PUSH(m->memo, m->error, 0))
        continue;
    if (is_sound(m))
        m->memo.items[index] = top(m);
}

static void recall(machine *m, uint64_t index) {
    if (expect(m, index < (uint64_t)m->memo.count, "is out of order"))
        push(m, m->memo.items[index]);
}

static void step(machine *m, int code) {
    switch (code) {
    case PROTO:
        next_byte(m);
        break;
    case FRAME:
        next_number(m, 8);
        break;
    case MARK:
        if (expect(m, m->marks.count < MAX_VALUES, "holds too much"))
            VF_PUSH(m->marks, m->error, m->stack.count);
        break;
    case NONE:
        push(m, 0);
        break;
    case NEWTRUE:
    case NEWFALSE:
        push_integer(m, code == NEWTRUE);
        break;
    case BININT1:
    case BININT2:
        push_integer(m, (int64_t)next_number(m, code == BININT1 ? 1 : 2));
        break;
    case BININT:
        push_integer(m, (int32_t)next_number(m, 4));
        break;
    case LONG1:
        push_long(m);
        break;
    case BINFLOAT:
        push(m, real_of(m, __builtin_bswap64(next_number(m, 8))));
        break;
    case SHORT_BINUNICODE:
    case SHORT_BINSTRING:
    case SHORT_BINBYTES:
        push_text(m, next_number(m, 1));
        break;
    case BINUNICODE:
    case BINSTRING:
    case BINBYTES:
        push_text(m, next_number(m, 4));
        break;
    case EMPTY_TUPLE:
    case EMPTY_LIST:
        push_tuple(m, 0);
        break;
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        push_tuple(m, code - TUPLE1 + 1);
        break;
    case TUPLE:
        push_tuple(m, take_mark(m));
        break;
    case EMPTY_DICT:
        push(m, make(m, (vf_py_value){VF_PY_DICT}));
        break;
    case APPEND:
    case APPENDS:
        collect(m, code == APPEND ? 1 : take_mark(m), 0, VF_PY_SEQUENCE);
        break;
    case SETITEM:
    case SETITEMS:
        collect(m, code == SETITEM ? 2 : take_mark(m), 0, VF_PY_DICT);
        break;
    case BINPUT:
    case LONG_BINPUT:
        remember(m, next_number(m, code == BINPUT ? 1 : 4));
        break;
    case MEMOIZE:
        remember(m, (uint64_t)m->memo.count);
        break;
    case BINGET:
    case LONG_BINGET:
        recall(m, next_number(m, code == BINGET ? 1 : 4));
        break;
    case GLOBAL:
        push_global(m);
        break;
    case STACK_GLOBAL:
        push_stacked_global(m);
        break;
    case REDUCE:
        reduce(m);
        break;
    case BUILD: // an object's attributes, such as a state dict's _metadata
        pop(m);
        break;
    case BINPERSID:
        push(m, recast(m, pop(m), VF_PY_PERSISTENT));
        break;
    default:
        expect(m, false, "has an instruction that plain data does not need");
    }
}

bool vf_pickle_read(vf_pickle *p, const vf_file *file, int64_t *offset, int64_t end, vf_py *root,
                    vf_error *error) {
    machine m = {p, file, error, *offset, vf_min(end, *offset + LONGEST_PICKLE_BYTES)};
    if (!p->values.count && VF_PUSH(p->values, error, (vf_py_value){VF_PY_NONE}))
        VF_PUSH(p->links, error, (vf_py_link){0});
    if (!VF_RESERVE(m.stack, 1, error))
        return false;
    for (int code = next_byte(&m); code != STOP && is_sound(&m); code = next_byte(&m))
        step(&m, code);
    *root = pop(&m);
    *offset = m.at;
    VF_FREE_ALL(m.stack.items, m.marks.items, m.memo.items);
    return is_sound(&m);
}
