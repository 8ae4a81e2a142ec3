// What a run leaves to be watched. tests/e2e/viewers/ opens it with TensorBoard and a browser.
#include "monitor/monitor.h"
#include "os/folder.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"

#include <png.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIFIGAN \
    "hifigan list.txt --config tiny --set segment_size=1024 --set upsample_initial_channel=32 "
#define GLOWTTS "glowtts list.txt " NARROW_GLOWTTS
#define TORTOISE "tortoise list.txt " NARROW_TORTOISE "--set preview.temperature=0 "
#define USUAL "--device cpu --threads 1 --batch-size 2 --memory 512M "

typedef unsigned char picture[VF_PICTURE_HEIGHT][VF_PICTURE_WIDTH];

static picture *read_picture(const char *path) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    picture *pixels = scratch_alloc(1, sizeof *pixels);
    CHECK(png_image_begin_read_from_file(&image, path));
    CHECK(image.width == VF_PICTURE_WIDTH && image.height == VF_PICTURE_HEIGHT);
    image.format = PNG_FORMAT_GRAY;
    CHECK(png_image_finish_read(&image, NULL, pixels, 0, NULL));
    return pixels;
}

// From the bottom; the lowest of equals.
static int brightest_row(picture *pixels, int x) {
    int best = VF_PICTURE_HEIGHT - 1;
    for (int y = best; y--;)
        best = (*pixels)[y][x] > (*pixels)[best][x] ? y : best;
    return VF_PICTURE_HEIGHT - 1 - best;
}

static const char *caption(const char *run, int step, const char *key) {
    const char *path = format("%s/samples/step-%d/1-clip.json", run, step);
    return json_string_value(json_object_get(parse_json(read_file(path, NULL)), key));
}

static void check_same_sound(const char *a, const char *b) {
    waveform first = read_sound(a), second = read_sound(b);
    double loudest = 0;
    if (first.count != second.count || first.rate != second.rate)
        FAIL("%s has another length or rate than %s", b, a);
    for (int64_t i = 0; i < first.count; i++) {
        if (fabsf(first.samples[i] - second.samples[i]) > 1 / 32768.0)
            FAIL("sample %ld of %s is %g, not %g", (long)i, b, second.samples[i], first.samples[i]);
        loudest = fmax(loudest, fabsf(first.samples[i]));
    }
    CHECK(loudest > 10 / 32768.0);
}

// As HiFi-GAN's training hears it, and `vocode` does not.
static void write_levelled(const char *path, waveform sound) {
    float peak = 0;
    for (int64_t i = 0; i < sound.count; i++)
        peak = fmaxf(peak, fabsf(sound.samples[i]));
    for (int64_t i = 0; i < sound.count; i++)
        sound.samples[i] *= 0.95F / peak;
    write_audio(path, sound.samples, sound.count, sound.rate, 1, FLOAT);
}

static bool count_entry(void *count, vf_entry entry, vf_error *error) {
    (void)entry, (void)error;
    return ++*(int *)count;
}

static int entries_of(const char *folder) {
    int count = 0;
    CHECK(vf_folder_visit(folder, count_entry, &count, &(vf_error){0}));
    return count;
}

TEST(every_model_shows_its_samples_and_trains_as_it_would_without) {
    static const struct {
        const char *run, *flags;
        bool aligns;
    } models[] = {{"hifigan", HIFIGAN},
                  {"glowtts", GLOWTTS, true},
                  {"tacotron2", "tacotron2 list.txt " NARROW_TACOTRON, true},
                  {"deepvoice3", "deepvoice3 list.txt " NARROW_DEEPVOICE3, true},
                  {"tortoise", TORTOISE}};
    write_tortoise_files();
    write_clips("d", 2, 0.4);
    write_text("list.txt", "d/0.wav|A cat.\nd/1.wav|A dog.\n"); // too short for `speak` to divide
    write_clips("e", 2, 0.41);
    write_text("held.txt", "e/0.wav|A cat.\ne/1.wav|A dog.\n");
    for (int i = 0; i < VF_COUNT(models); i++) {
        const char *run = models[i].run, *samples = format("%s/samples/step-2", run);
        const char *train = format("train %s" USUAL "--steps 2", models[i].flags);
        voicefit_ok("%s --out %s --validation held.txt", train, run);
        voicefit_ok("%s --out unseen-%s --validation none", train, run);
        check_same_tensors(checkpoint(run, 2), checkpoint(format("unseen-%s", run), 2), "", 0);
        CHECK(entries_of(samples) == 2 * (5 + models[i].aligns));
        CHECK(exists(format("unseen-%s/report.html", run)));

        waveform heard = read_sound(format("%s/1-recording.wav", samples));
        waveform clip = read_sound(caption(run, 2, "path"));
        CHECK_NEAR((double)heard.count / heard.rate, (double)clip.count / clip.rate, 1e-3);
        // These clips are loudest in their lowest harmonics.
        CHECK(brightest_row(read_picture(format("%s/1-recorded.png", samples)), 20) < 80);
        picture *alignment =
            models[i].aligns ? read_picture(format("%s/1-alignment.png", samples)) : NULL;
        for (int x = 0; alignment && x < VF_PICTURE_WIDTH; x++)
            CHECK((*alignment)[VF_PICTURE_HEIGHT - 1 - brightest_row(alignment, x)][x] > 40);
    }

    picture *durations = read_picture("glowtts/samples/step-2/1-alignment.png");
    for (int x = 1; x < VF_PICTURE_WIDTH; x++)
        CHECK(brightest_row(durations, x) >= brightest_row(durations, x - 1));
    CHECK(!brightest_row(durations, 0) && brightest_row(durations, VF_PICTURE_WIDTH - 1) ==
                                              VF_PICTURE_HEIGHT * 5 / 6); // the last of six symbols

    voicefit_ok("speak deepvoice3 %s --out a.wav --threads 1",
                quoted(caption("deepvoice3", 2, "text")));
    check_same_sound("a.wav", "deepvoice3/samples/step-2/1-speech.wav");
    voicefit_ok("speak tortoise %s --speaker %s --out b.wav --threads 1",
                quoted(caption("tortoise", 2, "text")), caption("tortoise", 2, "path"));
    check_same_sound("b.wav", "tortoise/samples/step-2/1-speech.wav");
    write_levelled("levelled.wav", read_sound(caption("hifigan", 2, "path")));
    voicefit_ok("vocode hifigan levelled.wav --out c.wav --threads 1");
    check_same_sound("c.wav", "hifigan/samples/step-2/1-speech.wav");
}

TEST(tortoise_speaks_only_with_memory_to_spare_and_keeps_to_its_plan_then) {
    write_tortoise_files();
    write_spoken_clips(3, 0.4, 0);
    outcome tight = voicefit_ok("train " TORTOISE USUAL "--steps 1 --out tight --memory min");
    const char *advice = "writing no samples: they need --memory ";
    CHECK_HAS(tight.err, advice);
    long enough = strtol(strstr(tight.err, advice) + strlen(advice), NULL, 10);
    CHECK_HAS(read_file("tight/report.html", NULL), "writing no samples");
    CHECK(!exists("tight/samples"));

    json_t *least = parse_json(voicefit_ok("plan " TORTOISE USUAL "--json --memory min").out);
    json_t *ample =
        parse_json(voicefit_ok("plan " TORTOISE USUAL "--json --memory %ldM", enough).out);
    CHECK(number_at(least, "minimum") == number_at(ample, "minimum"));
    outcome run =
        voicefit_ok("train " TORTOISE USUAL "--steps 1 --out ample --memory %ldM", enough);
    CHECK(exists("ample/samples/step-1/1-speech.wav"));
    CHECK(SANITIZED || run.peak_bytes <= number_at(ample, "peak"));
}

TEST(a_curve_of_any_length_keeps_its_spikes_and_its_mean) {
    enum { FIRST = 777, STEPS = 3000000, SPIKE = 1234567 };
    vf_curve *curve = scratch_alloc(1, sizeof *curve);
    for (int64_t step = FIRST; step < FIRST + STEPS; step++)
        vf_curve_add(curve, step, step == SPIKE ? 1e4F : step == SPIKE + 1 ? NAN : 2);
    int64_t count = 0, used = 0;
    double sum = 0;
    for (int i = 0; i < VF_CURVE_SPANS; i++) {
        const vf_curve_span *span = &curve->spans[i];
        bool has_spike = i == (SPIKE - FIRST) / curve->span_steps;
        CHECK(!span->count || (span->low == 2 && span->high == (has_spike ? 1e4F : 2)));
        count += span->count;
        sum += span->sum;
        used += span->count > 0;
    }
    CHECK(count == STEPS - 1 && sum == 2.0 * (STEPS - 2) + 1e4 && used > VF_CURVE_SPANS / 2);
}

typedef struct {
    int64_t page_bytes, heap_bytes;
} footprint;

// A run without a model, which validates every 50 steps.
static footprint watch(const char *run, int64_t steps, bool keeps_all) {
    transcript said = {0};
    vf_log log = {note_message, &said};
    vf_monitor w = {0};
    const float *sound = voiced_sound(800, 8000, 1);
    write_text(format("%s/metrics.jsonl", run), "");
    int64_t mark = vf_heap_mark();
    vf_monitor_logger(&w, &log);
    vf_monitor_open(&w, (vf_run_facts){run, run, "model", "data", "cpu", steps}, 0, keeps_all);
    for (int64_t step = 1; step <= steps; step++) {
        char line[128];
        snprintf(line, sizeof line, "{\"step\": %ld, \"losses\": {\"a\": %ld}, \"skipped\": true}",
                 (long)step, (long)(step * step % 101));
        vf_monitor_add_metrics(&w, &(voicefit_progress){VOICEFIT_STEP, step, .json = line});
        if (step % 50 == 1)
            vf_monitor_add_sample(
                &w, &(vf_logged_sample){step,
                                        1,
                                        "a.wav",
                                        "A.",
                                        .rate = 8000,
                                        {sound, 800},
                                        .predicted =
                                            step == 1 ? (vf_plane){sound, 10, 80} : (vf_plane){0}});
    }
    vf_monitor_close(&w, &(vf_error){0});
    assert_string_equal(said.text, "");
    return (footprint){vf_stamp_of(format("%s/report.html", run)).bytes, vf_heap_rise(mark)};
}

TEST(neither_memory_nor_the_page_nor_the_samples_grow_with_the_run) {
    enum { COMPRESSOR_BYTES = 300 << 10 }; // zlib's own, which is not counted
    footprint shorter = watch("short", 1024, true), longer = watch("long", 16384, false);
    CHECK(longer.heap_bytes <= shorter.heap_bytes &&
          longer.heap_bytes + COMPRESSOR_BYTES < VF_MONITOR_BYTES);
    CHECK(longer.page_bytes < 1.02 * shorter.page_bytes);
    CHECK(entries_of("short/samples") == 21);
    CHECK(entries_of("long/samples") == VF_VALIDATIONS_KEPT &&
          entries_of("long/tensorboard/samples") == VF_VALIDATIONS_KEPT);
    CHECK(exists("long/samples/step-1") && exists("long/samples/step-16351"));
    for (int step = 1, gap = 0; step < 16384; step += 50) {
        gap = exists(format("long/samples/step-%d", step)) ? 0 : gap + 50;
        CHECK(gap < 16384 / 8);
    }
}

TEST(a_run_outlives_what_it_cannot_write_and_spares_the_users_files) {
    write_spoken_clips(2, 0.3, 0);
    const char *train = "train " GLOWTTS USUAL "--save-every 1 --validate-every 1 --out run";
    write_text("run/report.html", "mine");
    check_refusal(train, "has \"report.html\" already", "new folder");
    CHECK(unlink("run/report.html") == 0);
    write_text("run/samples", "mine");
    write_text("run/tensorboard", "mine");
    CHECK_HAS(voicefit_ok("%s --steps 1 --force", train).err, "Training goes on, but");
    CHECK_HAS(read_file("run/report.html", NULL), "run/samples: File exists");

    CHECK(unlink("run/samples") == 0 && unlink("run/tensorboard") == 0);
    CHECK(!strstr(voicefit_ok("%s --steps 3", train).err, "warning"));
    check_refusal("export run --out run/report.html", "a file of a run", "another name");
    check_refusal("speak run a --out run/samples/step-3/1-speech.wav", "a file of a run",
                  "another name");
    write_text("run/samples/step-3/1-notes.txt", "mine");
    write_text("run/report.html.99.partial", "of a process that was killed");
    CHECK(unlink(checkpoint("run", 3)) == 0 && unlink(checkpoint("run", 2)) == 0);
    voicefit_ok("%s --steps 2", train);
    CHECK(entries_of("run/samples/step-3") == 1 && !exists("run/report.html.99.partial"));
    voicefit_ok("%s --steps 3", train); // which leaves no empty events of the start before
    CHECK(entries_of("run/tensorboard/samples") == 2 && entries_of("run/tensorboard/metrics") == 2);
}

TEST(check_replaces_no_file_but_its_own_page) {
    write_spoken_clips(2, 0.3, 0);
    write_text("list.html", read_file("list.txt", NULL));
    write_text("d/0.txt", "");
    CHECK(symlink("d/1.wav", "link.html") == 0);
    const char *const theirs[] = {"list.html", "d/0.wav", "d/0.txt", "link.html"};
    for (int i = 0; i < VF_COUNT(theirs); i++) {
        vf_file_stamp before = vf_stamp_of(theirs[i]);
        check_refusal(format("check list.html --html %s", theirs[i]),
                      before.bytes ? "would replace" : "another format", "name");
        CHECK(vf_stamp_of(theirs[i]).version == before.version);
    }
    check_refusal("check list.txt --html nowhere/page.html", "cannot write", "Check the path");
    check_refusal("check list.txt --html d", "not a regular file", "a file's name");

    outcome plain = voicefit_ok("check list.txt --json");
    assert_string_equal(voicefit_ok("check list.txt --json --html page.html").out, plain.out);
    write_text("broken/a.wav", "no sound");
    check_refusal("check broken --html page.html", "no usable clips", "Fix");
    CHECK_HAS(read_file("page.html", NULL), "No clip is usable");
    CHECK_HAS(read_file("page.html", NULL), "broken/a.wav");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(every_model_shows_its_samples_and_trains_as_it_would_without),
        LIST(tortoise_speaks_only_with_memory_to_spare_and_keeps_to_its_plan_then),
        LIST(a_curve_of_any_length_keeps_its_spikes_and_its_mean),
        LIST(neither_memory_nor_the_page_nor_the_samples_grow_with_the_run),
        LIST(a_run_outlives_what_it_cannot_write_and_spares_the_users_files),
        LIST(check_replaces_no_file_but_its_own_page),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
