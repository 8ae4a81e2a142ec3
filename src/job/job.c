#include "job/job.h"

bool vf_report_progress(const voicefit_job *job, vf_stopwatch *began, voicefit_event event,
                        int64_t done, int64_t total) {
    double now = vf_seconds_now();
    *began = began->seconds ? *began : (vf_stopwatch){now, done};
    double each = (now - began->seconds) / (double)vf_max(1, done - began->done);
    int64_t resident = vf_resident_bytes();
    const voicefit_progress progress = {
        event, done, total, each * (double)(total - done), resident, .held = resident};
    return !job->on_progress || job->on_progress(job->progress_context, &progress);
}
