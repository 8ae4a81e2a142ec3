// The model of docs/adding-a-model.md, in a program that has its line in the registry. CMake also
// runs test_models on it.
#include "support/datasets.h"
#include "support/runs.h"

TEST(every_block_of_c_in_the_guide_is_in_the_example) {
    const char *example = read_file(test_file("../examples/models/toy/toy.c"), NULL);
    char *guide = read_file(test_file("../docs/adding-a-model.md"), NULL);
    CHECK_HAS(guide, "\n    " REGISTRY_LINE "\n");
    int blocks = 0;
    for (char *block = guide, *end = NULL; (block = strstr(block, "```c\n")); block = end + 2) {
        block += strlen("```c"); // with the end of that line, so that whole lines are compared
        CHECK((end = strstr(block, "\n```")));
        end[1] = 0;
        if (!strstr(example, block))
            FAIL("the example does not have:%s", block);
        blocks++;
    }
    CHECK(blocks > 0);
}

static double loudness(const char *path) {
    waveform sound = read_sound(path);
    double power = 0;
    for (int64_t i = 0; i < sound.count; i++)
        power += (double)sound.samples[i] * sound.samples[i] / (double)sound.count;
    return sqrt(power);
}

TEST(it_learns_and_then_speaks_about_as_loudly_as_its_recordings) {
    write_spoken_clips(7, 0.8, 0);
    CHECK_HAS(voicefit_ok("train --help").out, "toy");
    voicefit_ok("check list.txt --model toy");
    voicefit_ok("train toy list.txt --config tiny --batch-size 3 --out run --steps 150");
    json_t *lines = metrics_with("run", "validation");
    CHECK(number_at(json_array_get(lines, 1), "validation") <
          number_at(json_array_get(lines, 0), "validation") / 4);
    CHECK(exists("run/samples/step-150/1-speech.wav"));

    voicefit_ok("speak run %s --out a.wav", quoted("A red, red."));
    CHECK(read_sound("a.wav").count == 11L * 6 * 256);
    CHECK(fabs(log(loudness("a.wav") / loudness("d/0.wav"))) < log(4));
    voicefit_ok("speak run %s --out b.wav --speed 2", quoted("A red, red."));
    CHECK(read_sound("b.wav").count == 11L * 3 * 256);
}

TEST(the_other_commands_take_it_or_say_what_it_lacks) {
    write_spoken_clips(4, 0.5, 0);
    voicefit_ok("train toy list.txt --config tiny --out run --steps 1");
    voicefit_ok("train toy list.txt --init run --out tuned --steps 1 --precision bf16");
    voicefit_ok("train toy list.txt --continue run --out more --steps 2");
    CHECK(exists(checkpoint("tuned", 1)) && exists(checkpoint("more", 2)));
    CHECK_HAS(voicefit_ok("text run Red").out, "red\n");

    voicefit_ok("train hifigan d " NARROW_HIFIGAN "--out vocoder --steps 1 --validation none");
    voicefit_ok("speak run Red --vocoder vocoder --out a.wav");
    CHECK(read_sound("a.wav").count == 3L * 6 * 256);

    check_refusal("export run --out voice.pth", "toy", ".safetensors");
    check_refusal("mels run list.txt --out mels", "toy", "glowtts or tacotron2");
}

int main(int argc, char **argv) {
    setenv("VOICEFIT_PROGRAM", BUILD_FOLDER "/tests/voicefit_toy", true);
    const struct CMUnitTest tests[] = {
        LIST(every_block_of_c_in_the_guide_is_in_the_example),
        LIST(it_learns_and_then_speaks_about_as_loudly_as_its_recordings),
        LIST(the_other_commands_take_it_or_say_what_it_lacks),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
