// Config files and --set values, as other programs write them and as people type them.
#include "support/datasets.h"
#include "support/runs.h"
#include "support/sessions.h"

static json_t *read_json(const char *text, vf_error *error) {
    write_text("a.json", text);
    return vf_json_read("a.json", error);
}

TEST(json_may_have_comments_trailing_commas_and_infinities) {
    const char *const cases[][2] = {
        {"// mine\n{\"a\": 1, // \"b\": 2,\n/* \"c\": 3,\n*/ \"d\": 4// last\n}",
         "{\"a\": 1, \"d\": 4}"},
        {"{\"a\": [1, 2, ], \"b\": {\"c\": 3, /* no more */},\n}",
         "{\"a\": [1, 2], \"b\": {\"c\": 3}}"},
        {"{\"a\": Infinity, \"b\": [-Infinity], \"c\": 1000000000000000019884624838656}",
         "{\"a\": 1e308, \"b\": [-1e308], \"c\": 1e308}"},
        {"{\"a\": -0.0500000000000000444089209850, \"b\": 1e-5}",
         "{\"a\": -0.0500000000000000444089209850, \"b\": 1e-5}"},
        {"{\"a\": \"tcp://h /* x */ \\\" // Infinity ,]\"}",
         "{\"a\": \"tcp://h /* x */ \\\" // Infinity ,]\"}"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_error error = {0};
        json_t *values = read_json(cases[i][0], &error);
        CHECK_OK(values, error);
        CHECK(json_equal(values, parse_json(cases[i][1])));
        json_decref(values);
    }
}

TEST(what_is_no_json_is_refused_with_its_cause) {
    const char *const cases[][2] = {
        {"/* one\ntwo */ {\n\"a\": 1/2}", "line 3"},
        {"{\"a\": [1,,]}", "not valid JSON"},
        {"{\"a\": 1 /* never closed }", "not valid JSON"},
        {"{\"a\": 1, \"a\": 2}", "Remove one of the two"},
        {"", "a.json is empty"},
        {"{\"a\": True}", "in lowercase"},
        {"\n<!DOCTYPE html><html></html>", "a.json is a web page"},
        {"version https://git-lfs.github.com/spec/v1\n", "a.json is a Git LFS pointer"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_error error = {0};
        CHECK(!read_json(cases[i][0], &error) && error.status == VF_BAD_INPUT);
        CHECK_HAS(error.message, cases[i][1]);
    }
}

static void check_value(const char *model, const char *config, const char *settings,
                        const char *key, const char *json) {
    vf_session s;
    open_session_with(&s, model, config, settings);
    if (!json_equal(vf_config_value(&s.config, key),
                    json_array_get(parse_json(format("[%s]", json)), 0)))
        FAIL("%s of %s is not %s", key, model, json);
    close_session(&s);
}

TEST(every_model_takes_the_same_values_after_set) {
    const char *const cases[][3] = {{"tacotron2", "", "mask_padding"},
                                    {"glowtts", "data.", "data.add_noise"},
                                    {"deepvoice3", "", "use_memory_mask"},
                                    {"tortoise", "text.", "networks.gpt.kwargs.inference_skip"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        const char *const values[][3] = {
            {"text_cleaners", "[basic_cleaners]", "[\"basic_cleaners\"]"},
            {"speakers", "['a',b]", "[\"a\", \"b\"]"}};
        for (int v = 0; v < VF_COUNT(values); v++) {
            const char *key = format("%s%s", cases[i][1], values[v][0]);
            check_value(cases[i][0], "tiny", format("%s=%s", key, values[v][1]), key, values[v][2]);
        }
        check_value(cases[i][0], "tiny", format("%s=False", cases[i][2]), cases[i][2], "false");
    }
    check_value("glowtts", "tiny", "data.language=no", "data.language", "\"no\"");
    check_value("hifigan", "tiny", "adam_b1=.5", "adam_b1", "0.5");
}

TEST(json_that_begins_with_a_comment_is_not_taken_for_pairs) {
    write_text("a.json", "// mine\n{\"batch_size\": 8}");
    check_value("tacotron2", "a.json", "", "batch_size", "8");
}

TEST(the_keys_beside_hifigans_published_generators_are_read) {
    write_text("a.json", "{\"resblock_initial_channel\": 256, \"fmax_loss\": 7000}");
    check_value("hifigan", "a.json", "", "fmax_for_loss", "7000");
}

TEST(a_config_for_another_of_coquis_models_is_refused_as_that) {
    write_text("glow.json", "{\"model\": \"glow_tts\", // as Coqui's examples have\n"
                            "\"audio\": {\"sample_rate\": 22050}, \"max_text_len\": Infinity}");
    write_text("melgan.json", "{\"generator_model\": \"melgan_generator\", \"audio\": {}}");
    check_refusal("text glowtts a --config glow.json", "Coqui's glow_tts", "only VITS, HiFi-GAN");
    check_refusal("text vits a --config glow.json", "Coqui's glow_tts", "only VITS, HiFi-GAN");
    check_refusal("plan hifigan . --config melgan.json", "Coqui's melgan,", "only VITS, HiFi-GAN");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(json_may_have_comments_trailing_commas_and_infinities),
        LIST(what_is_no_json_is_refused_with_its_cause),
        LIST(every_model_takes_the_same_values_after_set),
        LIST(json_that_begins_with_a_comment_is_not_taken_for_pairs),
        LIST(the_keys_beside_hifigans_published_generators_are_read),
        LIST(a_config_for_another_of_coquis_models_is_refused_as_that),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
