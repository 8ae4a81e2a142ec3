#include "train/speech/inverter.h"

bool vf_inverter_open(vf_inverter *inverter, const vf_model *model, int64_t most_frames,
                      vf_error *error) {
    *inverter = (vf_inverter){0};
    if (model->linear)
        inverter->lws = vf_lws_open(*model->linear, most_frames, error);
    else
        inverter->griffin_lim = vf_griffin_lim_open(model->features, most_frames, error);
    return inverter->lws || inverter->griffin_lim;
}

void vf_inverter_close(vf_inverter *inverter) {
    vf_griffin_lim_close(inverter->griffin_lim);
    vf_lws_close(inverter->lws);
    *inverter = (vf_inverter){0};
}

int64_t vf_inverter_host_bytes(const vf_inverter *inverter) {
    return inverter->lws ? vf_lws_host_bytes(inverter->lws)
                         : vf_griffin_lim_host_bytes(inverter->griffin_lim);
}

const float *vf_invert_spectrogram(vf_inverter *inverter, const float *frames, int64_t count) {
    return inverter->lws ? vf_lws_run(inverter->lws, frames, count)
                         : vf_griffin_lim_run(inverter->griffin_lim, frames, count);
}
