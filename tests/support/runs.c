#include "support/runs.h"

#include "base/strings.h"
#include "formats/safetensors.h"

#include <unistd.h>

json_t *metrics_with(const char *run, const char *key) {
    json_t *all = parse_json_lines(read_file(format("%s/metrics.jsonl", run), NULL)),
           *chosen = parse_json("[]");
    for (size_t i = 0; i < json_array_size(all); i++)
        if (json_object_get(json_array_get(all, i), key))
            json_array_append(chosen, json_array_get(all, i));
    return chosen;
}

const json_t *metrics_of_step(const char *run, size_t index) {
    return json_array_get(metrics_with(run, "losses"), index);
}

double loss_of_step(const char *run, size_t index, const char *name) {
    return number_at(json_object_get(metrics_of_step(run, index), "losses"), name);
}

const char *steps_of(const json_t *lines) {
    const char *steps = "";
    for (size_t i = 0; i < json_array_size(lines); i++)
        steps = format("%s%.0f ", steps, number_at(json_array_get(lines, i), "step"));
    return steps;
}

void check_same_losses(const char *a, const char *b, double share) {
    json_t *first = metrics_with(a, "losses"), *second = metrics_with(b, "losses"), *value = NULL;
    assert_string_equal(steps_of(first), steps_of(second));
    for (size_t i = 0; i < json_array_size(first); i++) {
        const char *name = NULL;
        json_t *losses = json_object_get(json_array_get(first, i), "losses");
        json_object_foreach(losses, name, value) {
            CHECK_NEAR(number_at(json_object_get(json_array_get(second, i), "losses"), name),
                       json_number_value(value), share * fabs(json_number_value(value)));
        }
    }
}

void copy_test_file(const char *name, const char *to) {
    int64_t bytes = 0;
    const char *data = read_file(test_file(name), &bytes);
    write_bytes(to, data, (size_t)bytes);
}

void copy_fixture(const char *name, const char *to) {
    copy_test_file(format("fixtures/format-1/%s", name), to);
}

const char *checkpoint(const char *run, long step) {
    return format("%s/checkpoints/step-%ld.safetensors", run, step);
}

static float *values_of(const vf_tensor_file *file, const vf_file_tensor *tensor) {
    vf_error error = {0};
    CHECK(tensor);
    float *values = malloc((size_t)tensor->elements * sizeof *values);
    CHECK_OK(values && vf_tensor_file_read(file, tensor, 0, tensor->elements, values, &error),
             error);
    return values;
}

numbers read_tensor(const char *path, const char *name) {
    vf_error error = {0};
    vf_tensor_file file;
    CHECK_OK(vf_safetensors_open(&file, path, &error), error);
    const vf_file_tensor *tensor = vf_tensor_file_find(&file, name);
    float *values = values_of(&file, tensor);
    numbers read = {scratch_alloc(tensor->elements, sizeof(float)), tensor->elements};
    memcpy(read.values, values, (size_t)read.count * sizeof(float));
    free(values);
    vf_tensor_file_close(&file);
    return read;
}

void write_tensors(const char *path, const given_tensor *tensors) {
    vf_error error = {0};
    vf_tensor_file file = {0};
    for (const given_tensor *t = tensors; t->name; t++)
        CHECK(vf_safetensors_declare(&file, "", t->name, t->rank, t->sizes, &error));
    CHECK_OK(vf_safetensors_create(&file, path, &error), error);
    for (int i = 0; i < file.tensors.count; i++)
        CHECK(vf_tensor_file_write(&file, &file.tensors.items[i], 0, file.tensors.items[i].elements,
                                   tensors[i].values, &error));
    CHECK_OK(vf_file_commit(&file.file, &error), error);
    vf_tensor_file_close(&file);
}

void check_same_tensors(const char *a, const char *b, const char *prefix, double share) {
    vf_error error = {0};
    vf_tensor_file first, second;
    CHECK_OK(vf_safetensors_open(&first, a, &error) && vf_safetensors_open(&second, b, &error),
             error);
    int compared = 0;
    for (const vf_file_tensor *t = first.tensors.items;
         t < first.tensors.items + first.tensors.count; t++) {
        // That bias cancels in the softmax, so its gradient is only rounding.
        if (!vf_starts_with(t->name, prefix) || (share > 0 && strstr(t->name, "conv_k.bias")))
            continue;
        const vf_file_tensor *twin = vf_tensor_file_find(&second, t->name);
        CHECK(twin && twin->elements == t->elements);
        float *x = values_of(&first, t), *y = values_of(&second, twin);
        double gap = 0, length = 0;
        for (int64_t i = 0; i < t->elements; i++) {
            gap += pow((double)x[i] - y[i], 2);
            length += (double)x[i] * x[i];
        }
        free(x);
        free(y);
        if (!(sqrt(gap) <= share * sqrt(length)))
            FAIL("%s differs by %g, and its length is %g", t->name, sqrt(gap), sqrt(length));
        compared++;
    }
    CHECK(compared > 0);
    vf_tensor_file_close(&first);
    vf_tensor_file_close(&second);
}

void write_spoken_clips(int count, double seconds, int speakers) {
    const char *const words[] = {"red", "green", "blue", "gold", "white", "pink", "grey"};
    const char *const names[] = {"north", "south", "east", "west"};
    const char *list = speakers ? "audio_file|text|speaker_name\n" : "";
    write_clips("d", count, seconds);
    for (int i = 0; i < count; i++)
        list = format("%sd/%d.wav|A %s, %s.%s%s\n", list, i, words[i % 7], words[i / 7 % 7],
                      speakers ? "|" : "", speakers ? names[i % speakers] : "");
    write_text("list.txt", list);
}

long least_named_by(outcome refusal) {
    const char *flag = strstr(refusal.err, "give --memory ");
    if (refusal.status != 3 || !flag)
        FAIL("status %d: %s", refusal.status, refusal.err);
    return strtol(flag + strlen("give --memory "), NULL, 10);
}

outcome shell(const char *pattern, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(line, sizeof line, pattern, arguments);
    va_end(arguments);
    return voicefit_wait(
        program_start(format("env VOICEFIT=%s bash -c %s", program_path(), quoted(line))));
}

outcome voicefit_with(const char *variables, const char *arguments) {
    return shell("%s ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" BUILD_FOLDER
                 "/tests/libmishaps.so exec $VOICEFIT %s",
                 variables, arguments);
}

const char *checkpoints_of(const char *run) {
    const char *steps = "";
    for (int step = 1; step < 100; step++)
        if (exists(checkpoint(run, step)))
            steps = format("%s%d ", steps, step);
    return steps;
}

void wait_for_step(const char *run, int step) {
    const char *path = format("%s/metrics.jsonl", run), *wanted = format("\"step\": %d,", step);
    for (int waited = 0; !exists(path) || !strstr(read_file(path, NULL), wanted); waited++) {
        CHECK(waited < 12000);
        usleep(10000);
    }
}
