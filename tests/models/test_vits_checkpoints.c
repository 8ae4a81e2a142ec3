// VITS in the files of its other trainers. bench/quality/vits_trainers.py exchanges the same files
// with those trainers themselves.
#include "checkpoint/checkpoint.h"
#include "formats/torch.h"
#include "formats/torch_writer.h"
#include "support/datasets.h"
#include "support/runs.h"

#include <sys/stat.h>
#include <unistd.h>

#define NARROW                                                                           \
    "--config tiny --batch-size 2 --set hidden_channels=8 --set inter_channels=4 --set " \
    "filter_channels=8 --set n_layers=1 --set upsample_initial_channel=16 --set "        \
    "segment_size=512 --set phoneme_type=characters "
#define TRAIN "train vits list.txt --threads 1 --validation none "

// Two steps, an export, and one more. The files must bring the run's settings with them.
static void check_round_trip(const char *settings, const char *file) {
    write_spoken_clips(2, 1, 0);
    voicefit_ok(TRAIN NARROW "%s --out straight --steps 3 --save-every 2", settings);
    voicefit_ok("export %s --out theirs/", checkpoint("straight", 2));
    CHECK(unlink(format("theirs/%s.voicefit.json", file)) == 0);
    outcome run = voicefit_ok(TRAIN "--continue theirs --set discriminator_width=0.125 --out "
                                    "continued --steps 3");
    CHECK_HAS(run.err, format("from step 2 of theirs/%s, with its optimizer's state", file));
    check_same_tensors(checkpoint("straight", 3), checkpoint("continued", 3), "", 0);
}

static double number_in(const char *path, const char *key) {
    vf_error error = {0};
    vf_file file = {0};
    vf_torch t;
    CHECK_OK(vf_file_open(&file, path, &error) && vf_torch_open(&t, &file, &error), error);
    double number = vf_py_number(&t.pickle, vf_py_member(&t.pickle, t.root, key));
    vf_torch_close(&t);
    vf_file_close(&file);
    return number;
}

TEST(a_ckpt_goes_on_with_both_of_its_optimizers) {
    check_round_trip("--set learning_rate_d=0.003 --set betas_d=[0.25,0.75]", "epoch=2.ckpt");
    CHECK(number_in("theirs/epoch=2.ckpt", "global_step") == 4);
    CHECK(rename("theirs/epoch=2.ckpt", "theirs/epoch=2-step=4.ckpt") == 0);
    assert_string_equal(voicefit_ok("text theirs hello").out,
                        voicefit_ok("text straight hello").out);
    CHECK(rename("theirs/config.json", "voice.onnx.json") == 0);
    CHECK_HAS(voicefit_ok("speak theirs hello --config voice.onnx.json --out x.wav").err,
              "has no config.json beside it");
}

TEST(the_originals_pair_goes_on_at_the_rate_of_its_epoch) {
    check_round_trip("--set trainer=original --set lr_decay=0.5 --set num_symbols=178 --set "
                     "phoneme_id_map=original --set bos_token=null --set eos_token=null --set "
                     "cleaning_steps=[\"lowercase\",\"whitespace\"]",
                     "G_2.pth");
    CHECK(number_in("theirs/D_2.pth", "iteration") == 3);
    CHECK_HAS(read_file("theirs/config.json", NULL), "basic_cleaners");
    const char *plan = "plan vits list.txt --set discriminator_width=0.125";
    CHECK_HAS(voicefit_ok("%s --continue theirs/D_2.pth", plan).err, "learning rate of 0.00025");
    CHECK(unlink("theirs/D_2.pth") == 0);
    check_refusal(format("%s --continue theirs", plan), "theirs/D_2.pth", "beside it");
    CHECK_HAS(voicefit_ok("%s --init theirs", plan).err, "no weights for model_d.*");
    CHECK_HAS(voicefit_ok("export theirs --out weights.ckpt").err, "but not resume");
}

TEST(no_other_model_has_a_ckpt) {
    write_spoken_clips(2, 1, 0);
    voicefit_ok("train glowtts list.txt " NARROW_GLOWTTS "--out run --steps 1 --validation none");
    check_refusal("export run --out x.ckpt", "glowtts has no such form", ".pth");
    CHECK(!exists("x.ckpt"));
}

TEST(old_pipers_settings_may_hold_paths) {
    static const char path[] = "cpathlib\nPosixPath\nU\4data\x85R";
    vf_error error = {0};
    vf_torch_writer w = {&error};
    vf_put_begin(&w, VF_PUT_DICT);
    vf_put_text(&w, "state_dict");
    vf_put_begin(&w, VF_PUT_DICT);
    vf_put_text(&w, "model_g.enc_p.emb.weight");
    vf_put_tensor(&w, "embedding", VF_FILE_F32, 1, (int64_t[]){1});
    vf_put_end(&w, VF_PUT_DICT);
    vf_put_text(&w, "hyper_parameters");
    vf_put_begin(&w, VF_PUT_DICT);
    vf_put_members(&w, json_pack("{s:b, s:i, s:s}", "use_sdp", 0, "resblock", 1, "quality", "low"));
    vf_put_text(&w, "dataset_dir");
    vf_buffer_format(&w.pickle, &error, "%s", path);
    vf_put_end(&w, VF_PUT_DICT);
    vf_put_end(&w, VF_PUT_DICT);
    CHECK_OK(vf_torch_create(&w, "old.ckpt") &&
                 vf_tensor_file_write(&w.file, w.file.tensors.items, 0, 1, (float[]){1}, &error) &&
                 vf_file_commit(&w.file.file, &error),
             error);
    vf_torch_writer_close(&w);

    vf_checkpoint voice;
    vf_config config;
    const vf_log quiet = {0};
    CHECK_OK(vf_checkpoint_open(&voice, "old.ckpt", &quiet, &error), error);
    CHECK_OK(vf_config_begin(&config, voice.type->config, &quiet, &error) &&
                 vf_checkpoint_overlay_config(&voice, &config),
             error);
    assert_string_equal(vf_config_text(&config, "trainer"), "piper");
    assert_string_equal(vf_config_text(&config, "resblock"), "2");
    CHECK(json_is_false(vf_config_value(&config, "use_sdp")));
    vf_config_free(&config);
    vf_checkpoint_close(&voice);
}

TEST(the_ports_tensors_get_pipers_names_and_shapes) {
    static const float zeros[4];
    static const struct {
        given_tensor theirs;
        const char *ours, *sizes;
    } cases[] = {
        {{"text_encoder.embed_tokens.weight", 2, {2, 2}}, "model_g.enc_p.emb.weight", "[2, 2]"},
        {{"text_encoder.encoder.layers.11.attention.out_proj.weight", 2, {2, 2}},
         "model_g.enc_p.encoder.attn_layers.11.conv_o.weight",
         "[2, 2, 1]"},
        {{"text_encoder.encoder.layers.0.final_layer_norm.bias", 1, {2}},
         "model_g.enc_p.encoder.norm_layers_2.0.beta",
         "[2]"},
        {{"flow.flows.3.wavenet.in_layers.1.parametrizations.weight.original0", 1, {2}},
         "model_g.flow.flows.6.enc.in_layers.1.weight_g",
         "[2]"},
        {{"duration_predictor.post_flows.0.translate", 1, {2}}, "model_g.dp.post_flows.0.m", "[2]"},
        {{"duration_predictor.flows.4.conv_dds.convs_dilated.2.bias", 1, {2}},
         "model_g.dp.flows.7.convs.convs_sep.2.bias",
         "[2]"},
        {{"duration_predictor.norm_1.gamma", 3, {1, 4, 1}}, "model_g.dp.norm_1.gamma", "[4]"},
        {{"decoder.conv_pre.bias", 1, {2}}, "model_g.dec.conv_pre.bias", "[2]"},
        {{"waveform_decoder.cond_layer.bias", 1, {2}}, "model_g.dec.cond.bias", "[2]"},
        {{"disc.nets.5.conv_post.bias", 1, {1}}, "model_d.discriminators.5.conv_post.bias", "[1]"}};
    given_tensor tensors[VF_COUNT(cases) + 1] = {0};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        tensors[i] = cases[i].theirs;
        tensors[i].values = zeros;
    }
    write_tensors("blob", tensors);
    CHECK(mkdir("mms", 0777) == 0 && symlink("../blob", "mms/model.safetensors") == 0);

    vf_error error = {0};
    vf_checkpoint voice;
    CHECK_OK(vf_checkpoint_open(&voice, "mms", &(vf_log){0}, &error), error);
    assert_string_equal(voice.type->name, "vits");
    for (int i = 0; i < VF_COUNT(cases); i++) {
        const vf_file_tensor *found = vf_tensor_file_find(&voice.weights, cases[i].ours);
        CHECK(found != NULL);
        assert_string_equal(vf_sizes_text(found->rank, found->sizes).text, cases[i].sizes);
    }
    vf_checkpoint_close(&voice);

    write_text("mms/config.json", "{\"model_type\": \"vits\", \"vocab_size\": 3}");
    check_refusal("text mms ab", "no vocab.json", "Copy it");
    write_text("mms/vocab.json", "{\"_\": 0, \"b\": 1, \"a\": 2}");
    write_text("mms/tokenizer_config.json",
               "{\"phonemize\": false, \"model_max_length\": 1000000000000000019884624838656}");
    CHECK_HAS(voicefit_ok("text mms Ab").out, "0 2 0 1 0");
    write_text("mms/config.json", "{\"model_type\": \"vits\", \"wavenet_dilation_rate\": 2}");
    check_refusal("text mms ab", "wavenet_dilation_rate is not 1", "usual network");
    write_text("mms/config.json",
               "{\"model_args\": {\"use_d_vector_file\": true}, \"max_audio_len\": Infinity}");
    check_refusal("text mms ab", "use_d_vector_file is not false", "usual network");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_ckpt_goes_on_with_both_of_its_optimizers),
        LIST(the_originals_pair_goes_on_at_the_rate_of_its_epoch),
        LIST(no_other_model_has_a_ckpt),
        LIST(old_pipers_settings_may_hold_paths),
        LIST(the_ports_tensors_get_pipers_names_and_shapes),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
