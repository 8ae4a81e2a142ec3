#include "os/system.h"

#include "base/numbers.h"
#include "os/thread.h"
#include "os/windows/handles.h"

#include <psapi.h>

double vf_seconds_now(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

double vf_seconds_since_1970(void) {
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (double)vf_ticks_since_1970(now) / VF_TICKS_A_SECOND;
}

void vf_sleep(double seconds) {
    Sleep((DWORD)ceil(1000 * seconds));
}

// Windows has no short names for its time zones, so this gives the offset.
void vf_format_local_time(char *text, size_t capacity) {
    SYSTEMTIME t;
    TIME_ZONE_INFORMATION zone = {0};
    GetLocalTime(&t);
    bool is_summer = GetTimeZoneInformation(&zone) == TIME_ZONE_ID_DAYLIGHT;
    long minutes = -(zone.Bias + (is_summer ? zone.DaylightBias : 0));
    snprintf(text, capacity, "%d-%02d-%02d %02d:%02d:%02d %c%02ld%02ld", t.wYear, t.wMonth, t.wDay,
             t.wHour, t.wMinute, t.wSecond, minutes < 0 ? '-' : '+', labs(minutes) / 60,
             labs(minutes) % 60);
}

// A value must outlive the call, as getenv's does, so each that is ever read is kept once.
static const char *kept(const char *text) {
    static vf_mutex lock;
    static struct value {
        struct value *next;
        char text[];
    } * values;
    vf_mutex_lock(&lock);
    struct value *v = values;
    while (v && strcmp(v->text, text) != 0)
        v = v->next;
    if (!v && (v = malloc(sizeof *v + strlen(text) + 1))) {
        memcpy(v->text, text, strlen(text) + 1);
        v->next = values;
        values = v;
    }
    vf_mutex_unlock(&lock);
    return v ? v->text : NULL;
}

// The C library's copy of the environment is in a code page, and misses a caller's changes.
const char *vf_env(const char *name) {
    vf_wide_text key = vf_wide(name);
    DWORD capacity = GetEnvironmentVariableW(key.text, NULL, 0);
    wchar_t *wide = capacity ? calloc(capacity, sizeof *wide) : NULL;
    if (!wide)
        return NULL;
    GetEnvironmentVariableW(key.text, wide, capacity);
    char *text = vf_narrow_copy(wide);
    const char *value = text ? kept(text) : NULL;
    free(text);
    free(wide);
    return value;
}

void vf_set_env(const char *name, const char *value) {
    SetEnvironmentVariableW(vf_wide(name).text, value ? vf_wide(value).text : NULL);
}

int vf_process_id(void) {
    return (int)GetCurrentProcessId();
}

// Where Windows has the registers, a thread gets them when it first uses them.
bool vf_enable_amx(void) {
    const DWORD64 tile_state = 3 << 17;
    return (GetEnabledXStateFeatures() & tile_state) == tile_state;
}

static MEMORYSTATUSEX machine_memory(void) {
    MEMORYSTATUSEX status = {sizeof status};
    GlobalMemoryStatusEx(&status);
    return status;
}

int64_t vf_machine_bytes(void) {
    return (int64_t)machine_memory().ullTotalPhys;
}

vf_process_memory vf_process_memory_now(void) {
    PROCESS_MEMORY_COUNTERS counters = {0};
    GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    int64_t resident = (int64_t)counters.WorkingSetSize;
    return (vf_process_memory){resident, (int64_t)counters.PeakWorkingSetSize,
                               vf_min(resident, (int64_t)counters.PagefileUsage)};
}

// What the job object that holds this process lets it commit, as in a container.
static int64_t job_limit_bytes(void) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL);
    DWORD limits = job.BasicLimitInformation.LimitFlags;
    return vf_min(limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY ? (int64_t)job.ProcessMemoryLimit
                                                           : INT64_MAX,
                  limits & JOB_OBJECT_LIMIT_JOB_MEMORY ? (int64_t)job.JobMemoryLimit : INT64_MAX);
}

// Memory must be both free and within the commit limit, which is lower where the paging file is
// small.
vf_resources vf_system_resources(const char *root, int64_t ignored_bytes) {
    (void)root;
    MEMORYSTATUSEX machine = machine_memory();
    int64_t own = vf_max(0, vf_process_memory_now().anonymous - ignored_bytes);
    int64_t available =
        own + vf_min((int64_t)machine.ullAvailPhys, (int64_t)machine.ullAvailPageFile);
    int64_t allowed = vf_max(0, job_limit_bytes() - ignored_bytes);
    return (vf_resources){.bytes = vf_min(available, allowed),
                          .in_container = allowed < available,
                          .cores = vf_allowed_core_count()};
}
