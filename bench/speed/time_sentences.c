// Usage: time_sentences VOICE THREADS
// Speaks each line of standard input into memory, and prints the seconds and the samples.
#include <voicefit.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static voicefit_status time_sentence(voicefit_job *job, voicefit_voice *voice, const char *text) {
    voicefit_audio *audio = NULL;
    double began = seconds_now();
    voicefit_status status = voicefit_voice_speak(job, voice, text, &audio);
    if (audio)
        printf("%.6f %" PRId64 "\n", seconds_now() - began, audio->count);
    fflush(stdout);
    voicefit_audio_free(audio);
    return status;
}

int main(int count, char **words) {
    if (count != 3)
        return VOICEFIT_BAD_INPUT;
    voicefit_job *job = voicefit_job_new();
    voicefit_voice *voice = NULL;
    voicefit_status status = voicefit_job_set(job, "threads", words[2]);
    if (status == VOICEFIT_OK)
        status = voicefit_voice_open(job, words[1], &voice);
    for (char line[1024]; status == VOICEFIT_OK && fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        status = time_sentence(job, voice, line);
    }
    if (status != VOICEFIT_OK)
        fprintf(stderr, "%s\n", voicefit_job_error(job));
    voicefit_voice_close(voice);
    voicefit_job_free(job);
    return (int)status;
}
