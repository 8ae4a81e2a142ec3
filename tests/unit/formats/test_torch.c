// Files that real PyTorch wrote (fixtures/pytorch/write.py), and ones that it never would.
#include "checkpoint/checkpoint.h"
#include "formats/checksum.h"
#include "formats/torch.h"
#include "support/datasets.h"
#include "support/runs.h"

static const char *const forms[] = {"zip", "stream", "protocol5"};

static void check_tensor(const vf_checkpoint *voice, const char *name, const char *sizes,
                         float (*value)(int)) {
    vf_error error = {0};
    const vf_file_tensor *tensor = vf_tensor_file_find(&voice->weights, name);
    CHECK(tensor);
    assert_string_equal(vf_sizes_text(tensor->rank, tensor->sizes).text, sizes);
    float values[7];
    for (int first = 0; first < tensor->elements; first += VF_COUNT(values)) {
        int64_t count = vf_min(VF_COUNT(values), tensor->elements - first);
        CHECK_OK(vf_tensor_file_read(&voice->weights, tensor, first, count, values, &error), error);
        for (int i = 0; i < count; i++)
            if (values[i] != value(first + i))
                FAIL("%s[%d] is %g, not %g", name, first + i, values[i], value(first + i));
    }
}

static float at(int a, int b, int c) {
    return (float)(30 * a + 6 * b + c);
}

// clang-format off
static float whole(int i) { return (float)i; }
static float later(int i) { return (float)(100 + i); }
static float turned(int i) { return at(i / 5 % 4, i % 5, i / 20); }
static float inner(int i) { return at(1 + i / 6, 1 + i / 3 % 2 * 2, 2 + i % 3); }
static float repeated(int i) { return (float)(7 + i % 2); }
static float scalar(int i) { return (float)(9 + i); }
static float converted(int i) { return at(0, i % 5, i / 5) - 3; }
// clang-format on

TEST(strides_offsets_shared_storage_and_every_type_are_read_in_every_form) {
    const char *const types[] = {"float16", "bfloat16", "float64", "int64", "int32"};
    for (int f = 0; f < VF_COUNT(forms); f++) {
        vf_error error = {0};
        vf_checkpoint voice;
        CHECK_OK(vf_checkpoint_open(&voice,
                                    test_file(format("fixtures/pytorch/views.%s.pt", forms[f])),
                                    &(vf_log){0}, &error),
                 error);
        check_tensor(&voice, "whole", "[4, 5, 6]", whole);
        check_tensor(&voice, "later", "[20]", later);
        check_tensor(&voice, "turned", "[6, 4, 5]", turned);
        check_tensor(&voice, "inner", "[2, 2, 3]", inner);
        check_tensor(&voice, "repeated", "[3, 2]", repeated);
        check_tensor(&voice, "scalar", "[]", scalar);
        check_tensor(&voice, "empty", "[0]", whole);
        for (int i = 0; i < VF_COUNT(types); i++)
            check_tensor(&voice, types[i], "[6, 5]", converted);
        CHECK(vf_tensor_file_find(&voice.weights, "flags")->type == VF_FILE_OTHER);
        vf_checkpoint_close(&voice);
    }
}

static vf_error refusal_of(const void *data, int64_t bytes) {
    vf_error error = {0};
    vf_checkpoint voice;
    write_bytes("file.pt", data, (size_t)bytes);
    int64_t mark = vf_heap_mark();
    CHECK(!vf_checkpoint_open(&voice, "file.pt", &(vf_log){0}, &error) &&
          error.status == VF_BAD_INPUT && vf_heap_rise(mark) < 16 * VF_MIB);
    vf_checkpoint_close(&voice);
    CHECK_HAS(error.message, "file.pt");
    return error;
}

TEST(objects_of_any_class_are_inert_values) {
    for (int f = 0; f < VF_COUNT(forms); f++) {
        vf_error error = {0};
        vf_checkpoint voice;
        const char *path = test_file(format("fixtures/pytorch/objects.%s.pt", forms[f]));
        CHECK_OK(vf_checkpoint_open(&voice, path, &(vf_log){0}, &error), error);
        CHECK(voice.weights.tensors.count == 2);
        check_tensor(&voice, "plain", "[4]", whole);
        check_tensor(&voice, "tagged", "[3]", whole);

        vf_torch t;
        CHECK_OK(vf_torch_open(&t, &voice.weights.file, &error), error);
        const char *const members[][2] = {
            {"args", "{\"rate\": 0.25, \"out\": null, \"device\": null}"},
            {"numbers", "{\"half\": 0.5, \"byte\": -3, \"count\": 65535, \"flag\": 1}"}};
        for (int i = 0; i < VF_COUNT(members); i++) {
            json_t *got =
                vf_torch_settings(&t, vf_py_member(&t.pickle, t.root, members[i][0]), &error);
            CHECK(json_equal(got, parse_json(members[i][1])));
            json_decref(got);
        }
        vf_torch_close(&t);
        vf_checkpoint_close(&voice);
    }
}

TEST(what_a_failed_download_leaves_is_refused_as_that) {
    const char *const cases[][2] = {
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"\r\n<HTML><body>Quota exceeded</body></HTML>", "a web page"},
        {"Entry not found", "no checkpoint in a format"},
        {"", "is empty"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_error error = refusal_of(cases[i][0], (int64_t)strlen(cases[i][0]));
        CHECK_HAS(error.message, cases[i][1]);
        CHECK(!strstr(error.message, "safetensors"));
    }
    write_text("voice.onnx", cases[0][0]);
    check_refusal("speak voice.onnx a --out x.wav", "Git LFS pointer", "git lfs pull");
}

TEST(a_file_that_is_cut_anywhere_is_refused) {
    for (int f = 0; f < 2; f++) {
        int64_t bytes = 0;
        const char *data =
            read_file(test_file(format("fixtures/pytorch/views.%s.pt", forms[f])), &bytes);
        for (int64_t length = bytes - 1; length >= 0; length -= 7)
            refusal_of(data, length);
    }
}

TEST(a_changed_bit_in_an_archive_is_refused_unless_it_was_saved_without_checksums) {
    enum { SUM_AT = 16 }; // in an entry of the directory
    int64_t bytes = 0;
    char *data = read_file(test_file("fixtures/pytorch/views.zip.pt"), &bytes), *end = data + bytes;
    char *places[] = {memmem(data, (size_t)bytes, (float[]){118, 119}, 2 * sizeof(float)),
                      memmem(data, (size_t)bytes, "turned", strlen("turned"))};
    for (int i = 0; i < VF_COUNT(places); i++) {
        CHECK(places[i]);
        *places[i] ^= 1;
        vf_error error = refusal_of(data, bytes);
        CHECK_HAS(error.message, "is damaged: the checksum of its member");
        CHECK_HAS(error.message, i ? "/data.pkl " : "/data/");
        *places[i] ^= 1;
    }

    for (char *entry = data; (entry = memmem(entry, (size_t)(end - entry), "PK\1\2", 4)); entry++)
        memset(entry + SUM_AT, 0, sizeof(uint32_t));
    write_bytes("unsummed.pt", data, (size_t)bytes);
    CHECK(!same_bytes("unsummed.pt", test_file("fixtures/pytorch/views.zip.pt")));
    vf_error error = {0};
    vf_checkpoint voice;
    CHECK_OK(vf_checkpoint_open(&voice, "unsummed.pt", &(vf_log){0}, &error), error);
    check_tensor(&voice, "whole", "[4, 5, 6]", whole);
    vf_checkpoint_close(&voice);
}

#define STREAM_START \
    "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.\x80\x02}."
#define CHECK_REFUSED(pickle, cause)                                                       \
    do {                                                                                   \
        vf_error error = refusal_of(STREAM_START pickle, sizeof(STREAM_START pickle) - 1); \
        CHECK_HAS(error.message, cause);                                                   \
    } while (0)

// A dict with one tensor of this offset, size and stride, and then its storage of two numbers.
#define TENSOR(offset, size, stride)                                             \
    "}U\1wctorch._utils\n_rebuild_tensor_v2\n(("                                 \
    "U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\2NtQ" offset size "\x85" stride \
    "\x85tRs.]U\1ka.\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

TEST(nothing_is_called_and_no_size_is_trusted) {
    CHECK_REFUSED("cbuiltins\nprint\nU\2hi\x85R.].",
                  "names builtins.print, which is not plain data");
    CHECK_REFUSED("c__builtin__\neval\n.].", "names builtins.eval");
    CHECK_REFUSED("\x8c\x05posix\x8c\x06system\x93.].", "names posix.system");
    CHECK_REFUSED("cpathlib\nPath.touch\ncpathlib\nPath\nU\4made\x85R\x85R.].", "no state dict");
    CHECK(!exists("made"));
    CHECK_REFUSED("X\xff\xff\xff\xff", "is cut off");
    CHECK_REFUSED("(N001.].", "is out of order");
    CHECK_REFUSED("Nr\xff\xff\xff\x7f.", "holds too much");
    CHECK_REFUSED("]q\0h\0a.].", "holds no state dict");
    CHECK_REFUSED(TENSOR("K\1", "K\2", "K\1"), "its storage does not hold w");
    CHECK_REFUSED(TENSOR("K\0", "\x8a\x08\0\0\0\0\0\0\0\x7f", "K\4"),
                  "its storage does not hold w");
    CHECK_REFUSED(TENSOR("K\1", "K\2", "J\xff\xff\xff\xff"), "its storage does not hold w");

    static const char sound[] = STREAM_START TENSOR("K\0", "K\2", "K\1");
    write_bytes("sound.pt", sound, sizeof sound - 1);
    check_refusal("speak sound.pt a --out x.wav", "no model that voicefit knows", "names such as");
}

TEST(an_array_of_any_size_is_passed_over) {
    static const char start[] = STREAM_START "B\0\0\0\1", rest[] = "0" TENSOR("K\0", "K\2", "K\1");
    enum { REST_AT = sizeof start - 1 + (1 << 24), BYTES = REST_AT + sizeof rest - 1 };
    char *data = scratch_alloc(BYTES, 1);
    memcpy(data, start, sizeof start - 1);
    memcpy(data + REST_AT, rest, sizeof rest - 1);
    write_bytes("large.pt", data, BYTES);
    vf_error error = {0};
    vf_checkpoint voice;
    CHECK_OK(vf_checkpoint_open(&voice, "large.pt", &(vf_log){0}, &error), error);
    CHECK(vf_tensor_file_find(&voice.weights, "w"));
    vf_checkpoint_close(&voice);
}

TEST(deep_nesting_is_refused_in_little_memory) {
    enum { DEPTH = 1 << 20, START = sizeof STREAM_START - 1 };
    char *data = scratch_alloc(START + DEPTH, 1);
    for (const char *code = "\x85(]2"; *code; code++) {
        memcpy(data, STREAM_START "N", START + 1);
        memset(data + START + 1, *code, DEPTH - 1);
        refusal_of(data, START + DEPTH);
    }
}

TEST(a_checksum_holds_in_whatever_order_the_data_is_written) {
    const int orders[][4] = {{0, 1, 2, 2}, {2, 0, 1, 1}, {0, 2, 1, 0}};
    for (int o = 0; o < VF_COUNT(orders); o++) {
        vf_error error = {0};
        vf_tensor_file file = {0};
        CHECK(vf_checksum_reserve(&file, &error) &&
              vf_safetensors_declare(&file, "", "w", 1, (int64_t[]){3}, &error) &&
              vf_safetensors_create(&file, "file", &error));
        for (int i = 0; i < VF_COUNT(orders[o]); i++)
            CHECK(vf_tensor_file_write(&file, file.tensors.items, orders[o][i], 1,
                                       &(float){(float)i + 1}, &error));
        CHECK(vf_checksum_commit(&file, &error));
        vf_tensor_file_close(&file);
        CHECK_OK(vf_safetensors_open(&file, "file", &error) && vf_checksum_verify(&file, &error),
                 error);
        vf_tensor_file_close(&file);
    }
}

TEST(a_generator_sounds_the_same_with_its_weight_norm_folded_or_parametrised) {
    copy_fixture("voice.safetensors", "ours.safetensors");
    copy_fixture("mel.npy", "mel.npy");
    copy_test_file("fixtures/pytorch/config.json", "theirs/config.json");
    copy_test_file("fixtures/pytorch/folded.pt", "theirs/folded.pt");
    copy_test_file("fixtures/pytorch/g_00000002", "theirs/g_00000002");
    write_text("theirs/g_00000001", "an earlier one");
    voicefit_ok("vocode ours.safetensors mel.npy --out ours.wav");
    voicefit_ok("vocode theirs mel.npy --out parametrised.wav");
    CHECK(same_bytes("ours.wav", "parametrised.wav"));
    CHECK_HAS(voicefit_ok("vocode theirs/folded.pt mel.npy --out folded.wav").err,
              "weight norm folded");
    waveform want = read_sound("ours.wav"), got = read_sound("folded.wav");
    CHECK(got.count == want.count);
    for (int64_t i = 0; i < got.count; i++)
        CHECK_NEAR(got.samples[i], want.samples[i], 1.0 / 32768);

    write_clips("d", 2, 0.5);
    const char *plan = "plan hifigan d --init theirs/g_00000002";
    CHECK_HAS(voicefit_ok("%s", plan).err, "no weights for mpd, which starts fresh");
    write_text("theirs/do_00000002", "PK\3\4");
    check_refusal(plan, "do_00000002 is not a whole zip archive", "copy the file");
}

static void write_coqui_config(const char *scale) {
    write_text("coqui/config.json",
               format("{\"model\": \"hifigan\", \"generator_model\": \"hifigan_generator\", "
                      "\"max_audio_len\": Infinity, \"audio\": {\"mel_fmax\": 8000.0, %s}, "
                      "\"generator_model_params\": {\"resblock_type\": \"2\", "
                      "\"upsample_initial_channel\": 16, \"upsample_factors\": [8, 8, 4], "
                      "\"upsample_kernel_sizes\": [16, 16, 8], \"resblock_kernel_sizes\": [3, 7], "
                      "\"resblock_dilation_sizes\": [[1, 3], [2, 6]]}}",
                      scale));
}

TEST(coquis_hifigan_loads_if_it_takes_the_originals_mels) {
    copy_fixture("voice.safetensors", "ours.safetensors");
    copy_fixture("mel.npy", "mel.npy");
    copy_test_file("fixtures/pytorch/coqui_hifigan.pth", "coqui/best_model.pth");
    const char *vocode = "vocode coqui mel.npy --out coqui.wav";
    check_refusal(vocode, "is Coqui's", "config.json that came with it");

    write_coqui_config("\"spec_gain\": 1.0, \"log_func\": \"np.log\", \"signal_norm\": false");
    voicefit_ok("vocode ours.safetensors mel.npy --out ours.wav");
    voicefit_ok("%s", vocode);
    CHECK(same_bytes("ours.wav", "coqui.wav"));
    check_refusal("plan hifigan . --continue coqui/best_model.pth", "is Coqui's", "--init");
    check_refusal(format("%s --config v1", vocode), "is Coqui's", "config.json that came with it");

    write_coqui_config("\"spec_gain\": 1.0, \"log_func\": \"np.log\"");
    check_refusal(vocode, "audio.signal_norm is not false", "mels of another scale");
    write_coqui_config("\"spec_gain\": 1.0, \"signal_norm\": false");
    check_refusal(vocode, "audio.log_func is not \"np.log\"", "mels of another scale");
}

TEST(coquis_other_models_are_refused_by_name) {
    const char *const models[] = {"glow_tts", "melgan"};
    for (int i = 0; i < VF_COUNT(models); i++) {
        copy_test_file(format("fixtures/pytorch/coqui_%s.pth", models[i]), "model.pth");
        check_refusal("speak model.pth a --out x.wav", format("is Coqui's %s", models[i]),
                      "only VITS, HiFi-GAN");
    }
}

TEST(a_checkpoint_of_pytorch_1_1_speaks_and_starts_a_run) {
    copy_test_file("reference/tacotron2-small/pytorch1.1.pt", "theirs/checkpoint_2");
    copy_test_file("reference/tacotron2-small/config.json", "theirs/config.json");
    CHECK_HAS(voicefit_ok("speak theirs 0.05 --out x.wav --set max_decoder_steps=5").err,
              "taking theirs/config.json as the config");
    write_spoken_clips(3, 0.3, 0);
    outcome run =
        voicefit_ok("train tacotron2 list.txt --init theirs/checkpoint_2 --out run --steps 1");
    CHECK_HAS(run.err, "starting from 29081 weights");
    check_refusal("export theirs --out x.safetensors --set prenet_dim=9",
                  "is [8, 8] there, but [9, 8]", "--config");
    voicefit_ok("export theirs --out x.safetensors");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(strides_offsets_shared_storage_and_every_type_are_read_in_every_form),
        LIST(objects_of_any_class_are_inert_values),
        LIST(what_a_failed_download_leaves_is_refused_as_that),
        LIST(a_file_that_is_cut_anywhere_is_refused),
        LIST(a_changed_bit_in_an_archive_is_refused_unless_it_was_saved_without_checksums),
        LIST(nothing_is_called_and_no_size_is_trusted),
        LIST(an_array_of_any_size_is_passed_over),
        LIST(deep_nesting_is_refused_in_little_memory),
        LIST(a_checksum_holds_in_whatever_order_the_data_is_written),
        LIST(a_generator_sounds_the_same_with_its_weight_norm_folded_or_parametrised),
        LIST(coquis_hifigan_loads_if_it_takes_the_originals_mels),
        LIST(coquis_other_models_are_refused_by_name),
        LIST(a_checkpoint_of_pytorch_1_1_speaks_and_starts_a_run),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
