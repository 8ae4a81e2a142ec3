// Trains a small Glow-TTS in 256 MiB, and has it say a sentence.
//
//     cc train.c -o train $(pkg-config --cflags --libs voicefit)
//     ./train LJSpeech-1.1 run 2000 hello.wav
#include <voicefit.h>

#include <inttypes.h>
#include <stdio.h>

static void print_message(void *stream, const char *message) {
    fprintf((FILE *)stream, "%s\n", message);
}

static bool print_step(void *stream, const voicefit_progress *progress) {
    if (progress->event == VOICEFIT_STEP)
        fprintf((FILE *)stream, "step %" PRId64 ": %s %.4f, %" PRId64 " MiB\n", progress->done,
                progress->losses[0].name, progress->losses[0].value, progress->held >> 20);
    return true; // false would save the run and stop
}

int main(int count, char **words) {
    if (count != 5) {
        fputs("Usage: train DATA RUN STEPS OUT.wav\n", stderr);
        return VOICEFIT_BAD_INPUT;
    }
    voicefit_job *job = voicefit_job_new();
    voicefit_job_on_message(job, print_message, stderr);
    voicefit_job_on_progress(job, print_step, stdout);

    voicefit_status status = voicefit_job_set(job, "memory", "256M");
    if (status == VOICEFIT_OK)
        status = voicefit_job_set(job, "config", "tiny");
    if (status == VOICEFIT_OK)
        status = voicefit_job_set(job, "steps", words[3]);
    if (status == VOICEFIT_OK)
        status = voicefit_train(job, "glowtts", words[1], words[2]);
    if (status == VOICEFIT_OK)
        status = voicefit_speak(job, words[2], "Hello, world.", words[4]);

    if (status != VOICEFIT_OK)
        print_message(stderr, voicefit_job_error(job));
    voicefit_job_free(job);
    return (int)status;
}
