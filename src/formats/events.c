#include "formats/events.h"

#include "base/numbers.h"
#include "base/strings.h"

// The numbers of the fields, by message.
enum { EVENT_TIME = 1, EVENT_STEP, EVENT_VERSION, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum { SESSION_STATUS = 1, STATUS_START = 1, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SCALAR, VALUE_IMAGE = 4, VALUE_AUDIO = 6 };
enum { IMAGE_HEIGHT = 1, IMAGE_WIDTH, IMAGE_CHANNELS, IMAGE_FILE };
enum { AUDIO_RATE = 1, AUDIO_CHANNELS, AUDIO_SAMPLES, AUDIO_FILE, AUDIO_TYPE };

typedef enum { VARINT, EIGHT_BYTES, DELIMITED, FOUR_BYTES = 5 } wire_type;

enum { HEAD_BYTES = (VF_MAX_SCALARS + 1) * (VF_TAG_BYTES + 16), FRAMING_BYTES = 16 };

#define CASTAGNOLI 0x82F63B78U
#define MASK_OFFSET 0xA282EAD8U

// A message of Protocol Buffers. Its last field may be a file, which is copied only at the end.
typedef struct {
    unsigned char head[HEAD_BYTES];
    int head_bytes;
    vf_file *tail;
} message;

static int64_t size_of(const message *m) {
    return m->head_bytes + (m->tail ? m->tail->bytes : 0);
}

static void put_bytes(message *m, const void *data, size_t bytes) {
    memcpy(m->head + m->head_bytes, data, bytes);
    m->head_bytes += (int)bytes;
}

static void put_varint(message *m, uint64_t value) {
    for (; value > 0x7F; value >>= 7)
        m->head[m->head_bytes++] = (unsigned char)(value | 0x80);
    m->head[m->head_bytes++] = (unsigned char)value;
}

static void put_key(message *m, int field, wire_type type) {
    put_varint(m, (uint64_t)field << 3 | type);
}

static void put_integer(message *m, int field, int64_t value) {
    put_key(m, field, VARINT);
    put_varint(m, (uint64_t)value);
}

static void put_float(message *m, int field, float value) {
    put_key(m, field, FOUR_BYTES);
    put_bytes(m, &value, sizeof value);
}

static void put_text(message *m, int field, const char *text) {
    size_t bytes = vf_strnlen(text, VF_TAG_BYTES);
    put_key(m, field, DELIMITED);
    put_varint(m, bytes);
    put_bytes(m, text, bytes);
}

static void put_message(message *m, int field, const message *inner) {
    put_key(m, field, DELIMITED);
    put_varint(m, (uint64_t)size_of(inner));
    put_bytes(m, inner->head, (size_t)inner->head_bytes);
    m->tail = inner->tail;
}

static void write_summed(void *events, const void *data, int64_t bytes) {
    vf_events *e = events;
    uint32_t sum = ~e->sum;
    for (const unsigned char *byte = data, *end = byte + bytes; byte < end; byte++)
        sum = e->table[(sum ^ *byte) & 0xFF] ^ sum >> 8;
    e->sum = ~sum;
    vf_write(&e->writer, data, bytes);
}

static void write_sum(vf_events *e) {
    uint32_t masked = (e->sum >> 15 | e->sum << 17) + MASK_OFFSET;
    vf_write(&e->writer, &masked, sizeof masked);
    e->sum = 0;
}

static void write_record(vf_events *e, const message *event) {
    int64_t bytes = size_of(event);
    if (e->writer.held + bytes + FRAMING_BYTES > VF_WRITER_BYTES)
        vf_writer_flush(&e->writer);
    write_summed(e, &bytes, sizeof bytes);
    write_sum(e);
    write_summed(e, event->head, event->head_bytes);
    if (event->tail)
        vf_read_blocks(event->tail, write_summed, e, e->writer.error);
    write_sum(e);
}

static message new_event(const vf_events *e) {
    message event = {0};
    put_key(&event, EVENT_TIME, EIGHT_BYTES);
    put_bytes(&event, &e->time, sizeof e->time);
    put_integer(&event, EVENT_STEP, e->step);
    return event;
}

bool vf_events_create(vf_events *e, const char *path, double time, int64_t step, vf_error *error) {
    *e = (vf_events){{error}, time, step};
    for (uint32_t byte = 0; byte < VF_COUNT(e->table); byte++) {
        uint32_t sum = byte;
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? CASTAGNOLI : 0);
        e->table[byte] = sum;
    }
    vf_remove_file(path);
    if (!vf_file_open_journal(&e->writer.file, path, error))
        return false;
    message version = new_event(e), start = new_event(e), session = {0};
    put_text(&version, EVENT_VERSION, "brain.Event:2");
    write_record(e, &version);
    put_integer(&session, SESSION_STATUS, STATUS_START);
    put_message(&start, EVENT_SESSION, &session);
    write_record(e, &start);
    return true;
}

void vf_events_retire(const char *path) {
    vf_error ignored = {0};
    vf_file file = {0};
    if (!vf_stamp_of(path).bytes || !vf_file_open_journal(&file, path, &ignored) ||
        !vf_file_truncate(&file, 0, &ignored))
        vf_remove_file(path);
    vf_file_close(&file);
}

static void add_summary(vf_events *e, const message *summary) {
    message event = new_event(e);
    put_message(&event, EVENT_SUMMARY, summary);
    write_record(e, &event);
}

void vf_events_add_scalars(vf_events *e, const vf_scalar *scalars, int count) {
    message summary = {0};
    for (int i = 0; i < count; i++) {
        message value = {0};
        put_text(&value, VALUE_TAG, scalars[i].tag);
        put_float(&value, VALUE_SCALAR, scalars[i].value);
        put_message(&summary, SUMMARY_VALUE, &value);
    }
    add_summary(e, &summary);
}

// Ends the message of an image or a sound with its file.
static void add_medium(vf_events *e, const char *tag, int field, message medium, int file_field,
                       const char *path) {
    vf_file file;
    if (!vf_file_open(&file, path, e->writer.error))
        return;
    message value = {0}, summary = {0};
    put_message(&medium, file_field, &(message){.tail = &file});
    put_text(&value, VALUE_TAG, tag);
    put_message(&value, field, &medium);
    put_message(&summary, SUMMARY_VALUE, &value);
    add_summary(e, &summary);
    vf_file_close(&file);
}

void vf_events_add_png(vf_events *e, const char *tag, const char *path, int width, int height) {
    message image = {0};
    put_integer(&image, IMAGE_HEIGHT, height);
    put_integer(&image, IMAGE_WIDTH, width);
    put_integer(&image, IMAGE_CHANNELS, 3);
    add_medium(e, tag, VALUE_IMAGE, image, IMAGE_FILE, path);
}

void vf_events_add_wav(vf_events *e, const char *tag, const char *path, int rate, int64_t samples) {
    message audio = {0};
    put_float(&audio, AUDIO_RATE, (float)rate);
    put_integer(&audio, AUDIO_CHANNELS, 1);
    put_integer(&audio, AUDIO_SAMPLES, samples);
    put_text(&audio, AUDIO_TYPE, "audio/wav");
    add_medium(e, tag, VALUE_AUDIO, audio, AUDIO_FILE, path);
}
