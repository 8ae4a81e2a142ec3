#include "base/strings.h"
#include "models/vits/import.h"

// Replaces the first `from` in a name. A # there stands for a number n. In `to`, # is n, % is 2n,
// and & is 2n - 1 unless n is 0: these ports do not count the flips between their flows.
typedef struct {
    const char *from, *to;
} rule;

static const rule text_encoder[] = {{".embed_tokens.", ".emb."},
                                    {".project.", ".proj."},
                                    {".layers.#.attention.", ".attn_layers.#."},
                                    {".layers.#.layer_norm.", ".norm_layers_1.#."},
                                    {".layers.#.feed_forward.", ".ffn_layers.#."},
                                    {".layers.#.final_layer_norm.", ".norm_layers_2.#."},
                                    {".q_proj.", ".conv_q."},
                                    {".k_proj.", ".conv_k."},
                                    {".v_proj.", ".conv_v."},
                                    {".out_proj.", ".conv_o."},
                                    {0}};

static const rule wavenets[] = {{".flows.#.", ".flows.%."}, {".conv_pre.", ".pre."},
                                {".conv_proj.", ".proj."},  {".conv_post.", ".post."},
                                {".wavenet.", ".enc."},     {0}};

static const rule durations[] = {{"flows.#.", "flows.&."},
                                 {"conv_pre.", "pre."},
                                 {"conv_proj.", "proj."},
                                 {"conv_dds.", "convs."},
                                 {".convs_dilated.", ".convs_sep."},
                                 {".convs_pointwise.", ".convs_1x1."},
                                 {".translation", ".m"},
                                 {".translate", ".m"},
                                 {".log_scale", ".logs"},
                                 {0}};

static const rule decoder[] = {{".upsampler.", ".ups."}, {".cond_layer.", ".cond."}, {0}};

static const struct {
    const char *theirs, *ours;
    const rule *rules;
} networks[] = {{"text_encoder.", VITS_G "enc_p.", text_encoder},
                {"posterior_encoder.", VITS_G "enc_q.", wavenets},
                {"flow.", VITS_G "flow.", wavenets},
                {"duration_predictor.", VITS_G "dp.", durations},
                {"waveform_decoder.", VITS_G "dec.", decoder},
                {"decoder.", VITS_G "dec.", decoder},
                {"emb_g.", VITS_G "emb_g."},
                {"embed_speaker.", VITS_G "emb_g."},
                {"disc.nets.", VITS_D "discriminators."}};

// Where the match at `text` ends, or null if there is none.
static const char *match(const char *text, const char *pattern, int *number) {
    enum { MAX_DIGITS = 4 };
    for (; *pattern; pattern++) {
        size_t digits = *pattern == '#' ? strspn(text, "0123456789") : 0;
        if (digits ? digits > MAX_DIGITS : *text != *pattern)
            return NULL;
        if (digits)
            *number = (int)strtol(text, NULL, 10);
        text += digits ? digits : 1;
    }
    return text;
}

// Takes over `name`, which may be null after a failure, as the result may be.
static char *apply(rule r, char *name, vf_error *error) {
    for (const char *at = name; at && *at; at++) {
        int n = 0;
        const char *rest = match(at, r.from, &n), *mark = strpbrk(r.to, "#%&");
        if (!rest)
            continue;
        int start = (int)(at - name);
        if (mark && *mark != '#')
            n = 2 * n - (*mark == '&' && n);
        char *renamed = mark ? vf_format(error, "%.*s%.*s%d%s%s", start, name, (int)(mark - r.to),
                                         r.to, n, mark + 1, rest)
                             : vf_format(error, "%.*s%s%s", start, name, r.to, rest);
        vf_free(name);
        return renamed;
    }
    return name;
}

// Hugging Face has matrices for the attention's 1x1 kernels, and Coqui pads some norms' vectors.
static void reshape(vf_file_tensor *t) {
    if (t->rank == 2 && strstr(t->name, ".attn_layers.") && vf_ends_with(t->name, ".weight")) {
        t->sizes[2] = t->strides[2] = 1;
        t->rank = 3;
    } else if (t->rank == 3 && strstr(t->name, ".norm") && t->sizes[1] == t->elements) {
        t->sizes[0] = t->sizes[1];
        t->strides[0] = t->strides[1];
        t->rank = 1;
    }
}

static bool rename_tensor(vf_file_tensor *tensor, vf_error *error) {
    int n = 0;
    while (n < VF_COUNT(networks) && !vf_starts_with(tensor->name, networks[n].theirs))
        n++;
    if (n == VF_COUNT(networks))
        return true;
    char *name =
        vf_format(error, "%s%s", networks[n].ours, tensor->name + strlen(networks[n].theirs));
    for (const rule *r = networks[n].rules; r && r->from; r++)
        name = apply(*r, name, error);
    if (name && strstr(name, ".norm"))
        name =
            apply((rule){".bias", ".beta"}, apply((rule){".weight", ".gamma"}, name, error), error);
    if (!name)
        return false;
    vf_free(tensor->name);
    tensor->name = name;
    reshape(tensor);
    return true;
}

bool vf_vits_rename_upstream(vf_tensor_file *weights, vf_error *error) {
    if (!vf_tensor_file_has_prefix(weights, "text_encoder.") ||
        !vf_tensor_file_has_prefix(weights, "flow.flows."))
        return true;
    for (int i = 0; i < weights->tensors.count; i++)
        if (!rename_tensor(&weights->tensors.items[i], error))
            return false;
    return true;
}
