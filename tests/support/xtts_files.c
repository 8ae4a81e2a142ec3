#include "support/xtts_files.h"

#include "support/tortoise_files.h"

void write_xtts_vocabulary(const char *path, int more_tokens) {
    const char *const special[] = {"[STOP]", "[UNK]", "[SPACE]", "[en]", "[de]", "[es]", "[START]"};
    json_t *added = json_array(), *vocab = json_object();
    int id = 0;
    for (; id < VF_COUNT(special); id++) {
        json_array_append_new(added, json_pack("{s:i, s:s}", "id", id, "content", special[id]));
        json_object_set_new(vocab, special[id], json_integer(id));
    }
    for (const char *c = "!'(),-./:;?abcdefghijklmnopqrstuvwxyz"; *c; c++)
        json_object_setn_new(vocab, c, 1, json_integer(id++));
    for (int i = 0; i < more_tokens; i++)
        json_object_set_new(vocab, format("more%d", i), json_integer(id++));
    json_t *whole =
        json_pack("{s:o, s:{s:s}, s:{s:o, s:[]}}", "added_tokens", added, "pre_tokenizer", "type",
                  "Whitespace", "model", "vocab", vocab, "merges");
    CHECK(json_dump_file(whole, path, 0) == 0);
    json_decref(whole);
}

void write_xtts_files(void) {
    write_tortoise_files();
    write_xtts_vocabulary("vocab.json", 0);
    write_text(
        "narrow.json",
        "{\"batch_size\": 2, \"grad_accum_steps\": 1, \"lr\": 1e-2, \"max_new_tokens\": 6,\n"
        " \"max_ref_len\": 2, \"gpt_cond_chunk_len\": 1,\n"
        " \"model_args\": {\"gpt_layers\": 2, \"gpt_n_model_channels\": 16, \"gpt_n_heads\": 2,\n"
        "   \"gpt_num_audio_tokens\": 32, \"gpt_start_audio_token\": 30,\n"
        "   \"gpt_stop_audio_token\": 31, \"max_wav_length\": 44100,\n"
        "   \"min_conditioning_length\": 2000, \"max_conditioning_length\": 4000,\n"
        "   \"decoder_input_dim\": 16, \"d_vector_dim\": 8, \"tokenizer_file\": \"vocab.json\",\n"
        "   \"dvae_checkpoint\": \"dvae.safetensors\", \"mel_norm_file\": \"norms.safetensors\"},\n"
        " \"dvae_config\": {\"hidden_dim\": 8, \"codebook_dim\": 6, \"num_resnet_blocks\": 1},\n"
        " \"speaker_encoder\": {\"layers\": [1, 1, 1, 1], \"num_filters\": [8, 8, 8, 8], "
        "\"proj_dim\": 8},\n"
        " \"hifigan_decoder\": {\"upsample_initial_channel_decoder\": 16}}\n");
}
