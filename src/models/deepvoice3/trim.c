// Where the speech in one of VCTK's clips begins and ends, as the original finds it: by the phones
// of a label file if there is one, and then by loudness.
#include "base/strings.h"
#include "models/deepvoice3/deepvoice3.h"

// Loudness is that of frames of a few hops, centred on each multiple of a hop.
enum { HOP = 512, HOPS_A_FRAME = 4 };
// A frame this far below the loudest is silence.
enum { QUIET_DB = 15, QUIET_DB_WITHIN_LABELS = 25 };

#define LABEL_SECONDS 1e-7
#define BLANKS " \t"

// ROOT/wav48/p225/p225_001.wav has ROOT/lab/p225/p225_001.lab.
static char *label_path(const char *path, vf_error *error) {
    const char *name = vf_path_name(path), *end = vf_path_extension(path),
               *folders[2] = {path, path};
    for (const char *c = path; c + 1 < name; c++)
        if (vf_is_separator(*c)) {
            folders[0] = folders[1];
            folders[1] = c + 1;
        }
    const char *microphone = strstr(name, "_mic");
    return vf_format(error, "%.*slab/%.*s.lab", (int)(folders[0] - path), path,
                     (int)((microphone ? microphone : end) - folders[1]), folders[1]);
}

static uint64_t version(const char *path, int rate, vf_error *error) {
    char *labels = label_path(path, error);
    uint64_t version = vf_random(labels ? vf_stamp_of(labels).version : 0, (uint64_t)rate);
    vf_free(labels);
    return version;
}

static const char *past_time(const char *text, double *seconds) {
    const char *rest = text ? vf_parse_decimal(text + strspn(text, BLANKS), seconds) : NULL;
    *seconds *= LABEL_SECONDS;
    return rest && strspn(rest, BLANKS) ? rest + strspn(rest, BLANKS) : NULL;
}

// From the first phone that is no pause to the last.
static bool read_labels(const char *path, vf_span *phones, vf_error *error) {
    vf_lines lines;
    *phones = (vf_span){INFINITY, 0};
    bool ok = vf_lines_open(&lines, path, NULL, error);
    for (const char *line = NULL; ok && (line = vf_lines_next(&lines, error));) {
        vf_span span = {0};
        const char *phone = past_time(past_time(line, &span.start), &span.end);
        if (phone && *phone && !(vf_starts_with(phone, "pau") && strcspn(phone, BLANKS) == 3))
            *phones = (vf_span){fmin(phones->start, span.start), fmax(phones->end, span.end)};
        else if (!(phone && *phone) && line[strspn(line, BLANKS)])
            ok = VF_FAIL(error, VF_BAD_INPUT,
                         "%s, line %" PRId64 " is not a start, an end and a phone. Fix the file, "
                         "or remove it to trim by loudness alone.",
                         path, lines.place.number);
    }
    vf_lines_close(&lines);
    return error->status == VF_OK;
}

// The energy of the frame at each multiple of a hop, from sample `first` up to `end`.
static bool measure(vf_recording *recording, int64_t first, int64_t end, float *energies,
                    vf_error *error) {
    float samples[HOP];
    for (int64_t hop = 0, frames = (end - first) / HOP + 1; first < end; hop++, first += HOP) {
        int64_t count = vf_min(HOP, end - first);
        float energy = 0;
        if (!vf_recording_read(recording, first, count, samples, error))
            return false;
#pragma omp simd reduction(+ : energy)
        for (int64_t i = 0; i < count; i++)
            energy += samples[i] * samples[i];
        int64_t last = hop + HOPS_A_FRAME / 2;
        for (int64_t t = vf_max(last - HOPS_A_FRAME + 1, 0); t <= last && t < frames; t++)
            energies[t] += energy;
    }
    return true;
}

static bool keep_loud(vf_recording *recording, int64_t first, int64_t end, int quiet_db,
                      vf_span *kept, vf_error *error) {
    int64_t from = 0, to = (end - first) / HOP;
    float *energies = vf_alloc(to + 1, sizeof *energies, error), loudest = 0;
    if (!energies)
        return false;
    bool ok = measure(recording, first, end, energies, error);
    for (int64_t t = 0; t <= to; t++)
        loudest = fmaxf(loudest, energies[t]);
    float quiet = loudest * powf(10, -(float)quiet_db / 10);
    while (quiet > 0 && energies[from] <= quiet && from < to)
        from++;
    while (quiet > 0 && energies[to] <= quiet && from < to)
        to--;
    double rate = vf_recording_rate(recording);
    *kept = (vf_span){(double)(first + from * HOP) / rate,
                      (double)vf_min(first + (to + 1) * HOP, end) / rate};
    vf_free(energies);
    return ok;
}

static bool keep_labelled(vf_recording *recording, const char *labels, vf_span *kept,
                          vf_error *error) {
    vf_span phones;
    if (!read_labels(labels, &phones, error))
        return false;
    double rate = vf_recording_rate(recording), length = (double)vf_recording_length(recording);
    int64_t first = (int64_t)fmin(phones.start * rate, length);
    int64_t end = (int64_t)fmin(phones.end * rate, length);
    if (first >= end)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has no phone but pau within its clip's %.2f s. Fix the file, or remove "
                       "it to trim by loudness alone.",
                       labels, length / rate);
    return keep_loud(recording, first, end, QUIET_DB_WITHIN_LABELS, kept, error);
}

static bool find_speech(const char *path, int rate, vf_span *speech, vf_error *error) {
    char *labels = label_path(path, error);
    vf_recording *recording = labels ? vf_recording_open(path, rate, error) : NULL;
    bool ok =
        recording && vf_recording_find_mixing(recording, error) &&
        (vf_path_kind_of(labels) == VF_PATH_FILE
             ? keep_labelled(recording, labels, speech, error)
             : keep_loud(recording, 0, vf_recording_length(recording), QUIET_DB, speech, error));
    vf_recording_close(recording);
    vf_free(labels);
    return ok;
}

const vf_trimmer vf_dv3_vctk_trimmer = {version, find_speech};
