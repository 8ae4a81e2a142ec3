#include "support/tortoise_files.h"

#include "models/tortoise/tortoise.h"
#include "support/runs.h"
#include "support/sessions.h"

// Ids 3 to 13 are marks and 14 to 39 letters, as in Tortoise's own.
static void write_tokenizer(void) {
    const char *tokens = "\"[STOP]\": 0, \"[UNK]\": 1, \"[SPACE]\": 2";
    const char *characters = "!'(),-./:;?abcdefghijklmnopqrstuvwxyz";
    for (int i = 0; characters[i]; i++)
        tokens = format("%s, \"%c\": %d", tokens, characters[i], 3 + i);
    write_text("tokenizer.json",
               format("{\"pre_tokenizer\": {\"type\": \"Whitespace\"}, \"model\": {\"vocab\": {%s, "
                      "\"he\": 40, \"th\": 41, \"the\": 42, \"ee\": 43, \"e.\": 44}, "
                      "\"merges\": [\"h e\", \"t h\", [\"t\", \"he\"], \"e e\", \"e .\"]}}",
                      tokens));
}

void write_dvae(const char *path, const char *config, int seed) {
    vf_session s;
    open_session(&s, "tortoise", config);
    vf_params store = {.error = s.error};
    tortoise *t = (tortoise *)s.model;
    vf_dvae_declare_encoder(&t->encoder, t->config.dvae, &store);
    vf_dvae_declare_decoder(&t->decoder, t->config.dvae, &t->encoder, &store);
    given_tensor *tensors = scratch_alloc(store.count + 1, sizeof *tensors);
    for (int i = 0; i < store.count; i++) {
        vf_param *slot = &store.items[i];
        float *values = scratch_alloc(vf_elements(slot->shape), sizeof *values);
        slot->init_args.gain =
            slot->axes.rank == 3 ? 3 : slot->init_args.gain; // or all codes are alike
        for (int64_t row = 0; row < slot->shape.rows; row++)
            slot->init(slot, (uint64_t)seed, row, values + row * slot->shape.channels);
        tensors[i] =
            (given_tensor){slot->name + strlen(VF_DVAE_PREFIX), slot->axes.rank, .values = values};
        memcpy(tensors[i].sizes, slot->axes.sizes, sizeof slot->axes.sizes);
    }
    write_tensors(path, tensors);
    vf_params_free(&store);
    close_session(&s);
}

void write_tortoise_files(void) {
    float norms[VF_DVAE_BANDS];
    for (int band = 0; band < VF_DVAE_BANDS; band++)
        norms[band] = -2 - (float)band / 16;
    write_tensors("norms.safetensors", (given_tensor[]){{"norms", 1, {VF_DVAE_BANDS}, norms}, {0}});
    write_tokenizer();
    write_text("dvae.yaml",
               "path: {pretrain_model_dvae: dvae.safetensors}\n"
               "networks: {dvae: {kwargs: {hidden_dim: 8, codebook_dim: 6, num_tokens: 30,\n"
               "                           num_resnet_blocks: 1}}}\n");
    write_text("narrow.yaml",
               "datasets:\n"
               "  train: {max_wav_length: 44100, conditioning_length: 4000,\n"
               "          tokenizer_vocab: tokenizer.json}\n"
               "steps:\n"
               "  gpt_train:\n"
               "    optimizer_params: {lr: 1e-2}\n"
               "    injectors:\n"
               "      paired_to_mel: {mel_norm_file: norms.safetensors}\n"
               "      to_codes: {dvae_config: dvae.yaml}\n"
               "networks:\n"
               "  gpt:\n"
               "    kwargs: {layers: 2, model_dim: 16, heads: 2, number_mel_codes: 32,\n"
               "             start_mel_token: 30, stop_mel_token: 31}\n"
               "preview: {max_codes: 12}\n");
    write_dvae("dvae.safetensors", "narrow.yaml", 1);
}
