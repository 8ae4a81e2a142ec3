// One training step. The discriminators do not depend on each other, so each in turn learns from
// the batch and then, updated, tells the generator what it thinks. The generator learns last.
#include "models/hifigan/hifigan.h"

#define MEL_WEIGHT 45.0F

static vf_tensor discriminator_loss(vf_graph *graph, const vf_discriminator *d, int index,
                                    vf_tensor real, vf_tensor fake) {
    vf_tensor loss = vf_new_loss(graph);
    for (int is_real = 1; is_real >= 0; is_real--) {
        vf_tensor score = vf_discriminator_apply(graph, d, is_real ? real : fake).score;
        vf_add_discriminator_loss(graph, loss, score, is_real, d->spec.period ? "mpd" : "msd",
                                  index);
    }
    return loss;
}

static vf_tensor generator_loss(vf_graph *graph, const vf_discriminator *d, vf_tensor real,
                                vf_tensor fake, vf_gan_losses *totals) {
    vf_feature_maps on_real = vf_discriminator_apply(graph, d, real);
    return vf_generator_loss(graph, d, on_real, vf_discriminator_apply(graph, d, fake), totals);
}

static void report_all(vf_optimizer *adamw, vf_gan_losses mpd, vf_gan_losses msd, vf_tensor mel) {
    vf_graph *graph = adamw->graph;
    vf_tensor adversarial = vf_add(graph, mpd.adversarial, msd.adversarial);
    vf_tensor feature = vf_add(graph, mpd.feature, msd.feature);
    vf_report_loss(adamw, "gen_total", vf_add(graph, vf_add(graph, adversarial, feature), mel));
    vf_report_loss(adamw, "disc_total", vf_add(graph, mpd.discriminator, msd.discriminator));
    vf_report_loss(adamw, "mel", mel);
    vf_report_loss(adamw, "disc_mpd", mpd.discriminator);
    vf_report_loss(adamw, "disc_msd", msd.discriminator);
    vf_report_loss(adamw, "adv_mpd", mpd.adversarial);
    vf_report_loss(adamw, "adv_msd", msd.adversarial);
    vf_report_loss(adamw, "feature_mpd", mpd.feature);
    vf_report_loss(adamw, "feature_msd", msd.feature);
}

void vf_hifigan_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const hifigan *h = (const hifigan *)model;
    vf_tensor in[VF_MAX_FIELDS];
    vf_example_inputs(model, graph, lengths, in);
    vf_tensor mel = in[HIFIGAN_MEL], audio = in[HIFIGAN_AUDIO], target = in[HIFIGAN_TARGET];
    vf_optimizer adamw = vf_optimizer_begin(graph, h->config.adam);

    vf_tensor generated = vf_generator_apply(graph, &h->generator, mel, VF_NONE);
    vf_trace(graph, generated, vf_padded_axes(graph, generated), "out/audio");
    vf_autograd generator_tape = vf_autograd_for(graph, h->generator.weights);

    vf_gan_losses mpd = {0}, msd = {0};
    for (int i = 0; i < HIFIGAN_DISCRIMINATORS; i++) {
        const vf_discriminator *d = &h->discriminators[i];
        vf_gan_losses *totals = d->spec.period ? &mpd : &msd;
        vf_tensor real = vf_discriminator_input(graph, d, audio),
                  fake = vf_discriminator_input(graph, d, generated);

        vf_tensor loss = discriminator_loss(graph, d, i % HIFIGAN_PERIODS, real, fake);
        vf_autograd tape = vf_autograd_for(graph, d->weights);
        vf_backward_and_step(&adamw, &tape, loss);
        totals->discriminator = vf_add(graph, totals->discriminator, loss);

        vf_autograd_backward(&generator_tape, generator_loss(graph, d, real, fake, totals),
                             generated);
    }

    vf_tensor generated_mel = vf_log_mel_apply(graph, &h->loss_mel, generated);
    vf_trace(graph, generated_mel, vf_padded_axes(graph, generated_mel), "out/mel");
    vf_tensor mel_loss = vf_new_loss(graph);
    vf_add_l1_loss(graph, mel_loss, MEL_WEIGHT, target, generated_mel);
    vf_backward_and_step(&adamw, &generator_tape, mel_loss);
    report_all(&adamw, mpd, msd, mel_loss);
    vf_optimizer_end(&adamw);
}
