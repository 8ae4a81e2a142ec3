// The clip index: its cache, its size, and the batches that are drawn from it.
#include "base/random.h"
#include "data/sampler.h"
#include "os/folder.h"
#include "support/datasets.h"

#include <unistd.h>

typedef struct {
    int64_t read, recalled;
    double seconds;
} indexing;

static indexing index_once(void) {
    vf_error error = {0};
    vf_dataset d = {0};
    CHECK_OK(vf_dataset_list(&d, "d", (vf_layout_hints){0}, &error) &&
                 vf_dataset_measure(&d, "index", &error) &&
                 vf_headers_save(&d.headers, "index", &error),
             error);
    indexing result = {d.headers.read, d.headers.recalled};
    for (int i = 0; i < d.clips.count; i++)
        result.seconds += d.clips.items[i].seconds;
    vf_dataset_free(&d);
    return result;
}

static void check_indexing(int64_t read, int64_t recalled, double seconds) {
    indexing got = index_once();
    CHECK(got.read == read && got.recalled == recalled);
    CHECK_NEAR(got.seconds, seconds, 1e-3);
}

TEST(the_index_recalls_each_header_until_its_file_changes) {
    write_clip("d/0000.wav", 0.5);
    for (int i = 1; i < 3000; i++)
        CHECK(link("d/0000.wav", format("d/%04d.wav", i)) == 0);
    check_indexing(3000, 0, 1500);
    check_indexing(0, 3000, 1500);
    for (int i = 100; i < 300; i++)
        CHECK(unlink(format("d/%04d.wav", i)) == 0);
    write_clip("d/0100.wav", 2);
    write_clip("d/0100b.wav", 1);
    check_indexing(2, 2800, 1403);

    int64_t bytes = 0;
    char *index = read_file("index", &bytes);
    index[16 + sizeof(vf_index_entry) * 1000 + 16] ^= 1; // in one clip's length
    write_bytes("index", index, (size_t)bytes - 7);
    check_indexing(2, 2800, 1403);
    write_text("index", "from another program, or another version");
    check_indexing(2802, 0, 1403);
}

TEST(a_run_keeps_its_index_and_goes_on_without_a_clip_that_breaks) {
    write_second_clips("d/a.wav d/b.wav d/c.wav");
    write_clip("d/cut.flac", 3);
    CHECK(truncate("d/cut.flac", 9000) == 0);
    write_audio("d/silent.wav", scratch_alloc(9000, sizeof(float)), 9000, 16000, 1, PCM);
    const char *command =
        "train hifigan d --out run --config tiny --batch-size 2 --validation none --allow skips";
    const char *said = voicefit_ok("%s --steps 8", command).err;
    CHECK_HAS(said, "5 clips");
    CHECK_HAS(said, "leaving out a clip: cannot read d/cut.flac");
    CHECK_HAS(said, "leaving out a clip: d/silent.wav is silent");
    CHECK(exists("run/checkpoints/step-8.safetensors"));
    vf_file_stamp index = vf_stamp_of("run/clips.index");
    voicefit_ok("%s --steps 9", command);
    CHECK(index.version && vf_stamp_of("run/clips.index").version == index.version);
}

// Clips with names and texts as long as real ones, all links to a few files.
static void write_large_dataset(const char *folder, int clips) {
    char path[256], target[256] = "";
    write_text(format("%s/wavs/.keep", folder), "");
    FILE *list = fopen(format("%s/metadata.csv", folder), "w");
    const char *text =
        "Printing, in the only sense with which we are at present concerned, differs from most";
    for (int i = 0; i < clips; i++) {
        snprintf(path, sizeof path, "%s/wavs/speaker_%04d_chapter_%08d.wav", folder, i % 977, i);
        if (i % 30000 == 0)
            write_clip(memcpy(target, path, sizeof path), 0.5);
        else
            CHECK(link(target, path) == 0);
        CHECK(fprintf(list, "speaker_%04d_chapter_%08d|%s|%s\n", i % 977, i, text, text) > 0);
    }
    CHECK(fclose(list) == 0);
}

TEST(half_a_million_clips_need_at_most_64_mib_more_than_500) {
    if (SANITIZED)
        skip();
    write_large_dataset("small", 500);
    write_large_dataset("large", 500000);
    const char *flags = "--config tiny --memory min --steps 1";
    outcome small = voicefit_ok("train hifigan small --out a %s", flags);
    outcome large = voicefit_ok("train hifigan large --out b %s", flags);
    json_t *plan = parse_json(voicefit_ok("plan hifigan large --out b --json %s", flags).out);
    CHECK_HAS(large.err, "500000 clips");
    CHECK(large.peak_bytes <= small.peak_bytes + 64 * VF_MIB &&
          large.peak_bytes <= number_at(plan, "peak"));
    CHECK(number_at(plan, "minimum") <=
          number_at(parse_json(voicefit_ok("plan hifigan small --json %s", flags).out), "minimum") +
              64 * VF_MIB);
}

typedef struct {
    char last[256];
    int count;
} order;

static bool check_order(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    order *o = context;
    CHECK(strcmp(o->last, entry.name) < 0);
    snprintf(o->last, sizeof o->last, "%s", entry.name);
    return ++o->count;
}

TEST(a_folder_whose_names_do_not_fit_in_memory_is_still_visited_in_order) {
    char path[256];
    write_text("file", "");
    write_text("d/.keep", "");
    for (int i = 0; i < 40000; i++) {
        snprintf(path, sizeof path, "d/%0250d", i);
        CHECK(link("file", path) == 0);
    }
    vf_error error = {0};
    order o = {0};
    int64_t mark = vf_heap_mark();
    CHECK_OK(vf_folder_visit_in_order("d", check_order, &o, &error), error);
    CHECK(o.count == 40000 && vf_heap_rise(mark) < 12 * VF_MIB);
}

enum { CLIPS = 1003, BATCH = 8, BATCHES = CLIPS / BATCH };

static vf_sampler sampler_for(uint64_t seed, bool groups_lengths) {
    vf_clip *clips = scratch_alloc(CLIPS, sizeof *clips);
    for (int i = 0; i < CLIPS; i++)
        clips[i].seconds = 6 + 5 * vf_random_signed(9, (uint64_t)i);
    return (vf_sampler){{clips, CLIPS, BATCH, seed, groups_lengths}};
}

static const int *batch_at(vf_sampler *sampler, int64_t step) {
    return memcpy(scratch_alloc(BATCH, sizeof(int)), vf_sample(sampler, step, &(vf_error){0}),
                  sizeof(int[BATCH]));
}

TEST(a_batch_depends_only_on_the_seed_and_the_step) {
    for (int grouped = 0; grouped < 2; grouped++) {
        vf_sampler forward = sampler_for(1, grouped), jumping = sampler_for(1, grouped),
                   other = sampler_for(2, grouped);
        const int *batches[3 * BATCHES + 1];
        for (int step = 1; step < VF_COUNT(batches); step++)
            batches[step] = batch_at(&forward, step);
        for (int step = VF_COUNT(batches) - 1; step > 0; step -= 17) {
            assert_memory_equal(batch_at(&jumping, step), batches[step], sizeof(int[BATCH]));
            assert_memory_not_equal(batch_at(&other, step), batches[step], sizeof(int[BATCH]));
        }
        vf_free(forward.order), vf_free(jumping.order), vf_free(other.order);
    }
}

TEST(an_epoch_repeats_no_clip_and_the_clips_left_over_differ) {
    for (int grouped = 0; grouped < 2; grouped++) {
        vf_sampler sampler = sampler_for(1, grouped);
        int uses[CLIPS] = {0};
        for (int epoch = 0; epoch < 4; epoch++) {
            bool seen[CLIPS] = {0};
            for (int b = 0; b < BATCHES; b++) {
                const int *batch = batch_at(&sampler, epoch * BATCHES + b + 1);
                for (int i = 0; i < BATCH; i++) {
                    CHECK(batch[i] >= 0 && batch[i] < CLIPS && !seen[batch[i]]);
                    seen[batch[i]] = true;
                    uses[batch[i]]++;
                }
            }
        }
        for (int i = 0; i < CLIPS; i++)
            CHECK(uses[i] >= 3);
        vf_free(sampler.order);
    }
}

// The share of an epoch that would be padding; `rises` counts batches longer than the one before.
static double padding_of(bool groups_lengths, int *rises) {
    vf_sampler sampler = sampler_for(1, groups_lengths);
    double sound = 0, padded = 0, previous = 0;
    for (int step = 1; step <= BATCHES; step++) {
        const int *batch = batch_at(&sampler, step);
        double longest = 0;
        for (int i = 0; i < BATCH; i++) {
            sound += sampler.sampling.clips[batch[i]].seconds;
            longest = fmax(longest, sampler.sampling.clips[batch[i]].seconds);
        }
        padded += BATCH * longest;
        *rises += longest > previous;
        previous = longest;
    }
    vf_free(sampler.order);
    return 1 - sound / padded;
}

TEST(grouping_lengths_saves_padding_and_batches_come_in_no_order_of_length) {
    int rises = 0;
    CHECK(padding_of(true, &rises) < 0.1 && padding_of(false, &(int){0}) > 0.3);
    CHECK(rises > BATCHES / 3 && rises < 2 * BATCHES / 3);
}

static const char *longest_clips(const char *flags) {
    static int runs;
    voicefit_ok(
        "train hifigan d --out run%d --config tiny --batch-size 4 --steps 4 --validation none %s",
        ++runs, flags);
    json_t *lines = parse_json_lines(read_file(format("run%d/metrics.jsonl", runs), NULL));
    char *all = format("....");
    for (size_t i = 0; i < 4; i++)
        all[i] = number_at(json_array_get(lines, i), "longest") > 1 ? 'L' : 's';
    return all;
}

TEST(a_run_groups_lengths_at_any_budget_unless_told_not_to) {
    for (int i = 0; i < 16; i++)
        write_clip(format("d/%d.wav", i), i % 2 ? 0.5 : 2);
    const char *grouped = longest_clips("--memory min");
    CHECK(strchr(grouped, 's') && strchr(strchr(grouped, 's') + 1, 's'));
    assert_string_equal(longest_clips("--memory 1G"), grouped);
    assert_string_equal(longest_clips("--no-length-groups"), "LLLL");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_index_recalls_each_header_until_its_file_changes),
        LIST(a_run_keeps_its_index_and_goes_on_without_a_clip_that_breaks),
        LIST(half_a_million_clips_need_at_most_64_mib_more_than_500),
        LIST(a_folder_whose_names_do_not_fit_in_memory_is_still_visited_in_order),
        LIST(a_batch_depends_only_on_the_seed_and_the_step),
        LIST(an_epoch_repeats_no_clip_and_the_clips_left_over_differ),
        LIST(grouping_lengths_saves_padding_and_batches_come_in_no_order_of_length),
        LIST(a_run_groups_lengths_at_any_budget_unless_told_not_to),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
