// The reader of YAML.
#include "support/testing.h"

#include "formats/yaml.h"

static vf_error error;

static json_t *read_yaml(const char *text) {
    error = (vf_error){0};
    return vf_yaml_parse(&(vf_buffer){format("%s", text), (int)strlen(text)}, "a.yml", &error);
}

static void check_reads_as(const char *text, const char *json) {
    json_t *got = read_yaml(text);
    CHECK_OK(got, error);
    if (!json_equal(got, parse_json(json)))
        FAIL("%s is read as %s", text, vf_json_text(got, 0, &error));
    json_decref(got);
}

TEST(scalars_have_the_types_that_their_writers_mean) {
    check_reads_as("a: [1, -2, +3, 1_000, .01, -.5, 1., 1.e-3, 1e-5, !!float 1e-2, !!float '2.5']",
                   "{\"a\": [1, -2, 3, 1000, 0.01, -0.5, 1.0, 1e-3, 1e-5, 1e-2, 2.5]}");
    check_reads_as("a: [True, false, yes, Off, ~, null]\nb:",
                   "{\"a\": [true, false, true, false, null, null], \"b\": null}");
    check_reads_as("a: ['1', \"true\", !!str 2, 1.2.3, 010, ., e, 1e999, ../x.pth, 'C:\\new']",
                   "{\"a\": [\"1\", \"true\", \"2\", \"1.2.3\", \"010\", \".\", \"e\", \"1e999\", "
                   "\"../x.pth\", \"C:\\\\new\"]}");
}

TEST(sections_comments_and_anchors_are_read) {
    check_reads_as("---\n# note\ntrain: &shared\n  size: 4 # note\n  list:\n  - 1\n  - {x: y}\n"
                   "val:\n  <<: *shared\n  size: 2\n---\n",
                   "{\"train\": {\"size\": 4, \"list\": [1, {\"x\": \"y\"}]},"
                   " \"val\": {\"size\": 2, \"list\": [1, {\"x\": \"y\"}]}}");
}

TEST(a_fault_is_named_with_its_line) {
    const char *bomb = "a0: &a0 [1, 1, 1, 1]\n", *nest = "a: ";
    for (int i = 1; i < 20; i++)
        bomb = format("%sa%d: &a%d [*a%d, *a%d, *a%d]\n", bomb, i, i, i - 1, i - 1, i - 1);
    for (int i = 0; i < 100; i++)
        nest = format("%s[", nest);
    const char *const cases[][2] = {{"a:\n\tb: 1", "a.yml, line 2, column 1: not valid YAML"},
                                    {"a: 1\nb: \"C:\\models\"", "line 2"},
                                    {"a: \"C:\\0\"", "zero byte"},
                                    {"a: 1\nb: 2\na: 3", "line 3, column 1: \"a\" is given twice"},
                                    {"a: &x [*x]", "no anchor"},
                                    {"[a]: 1", "no plain name"},
                                    {"a: 1\n---\nb: 2", "line 2, column 1: a second document"},
                                    {"- a", "holds no settings"},
                                    {"", "holds no settings"},
                                    {"a: \x01", "is not YAML"},
                                    {bomb, "too long"},
                                    {nest, "too deeply"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        CHECK(!read_yaml(cases[i][0]) && error.status == VF_BAD_INPUT);
        CHECK_HAS(error.message, cases[i][1]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(scalars_have_the_types_that_their_writers_mean),
        LIST(sections_comments_and_anchors_are_read),
        LIST(a_fault_is_named_with_its_line),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
