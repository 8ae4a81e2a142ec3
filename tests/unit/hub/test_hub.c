// Names, the cache and downloads, against a hub that misbehaves.
#include "hub/hub.h"
#include "os/lock.h"
#include "support/hub.h"
#include "support/runs.h"

#include <unistd.h>

#define WEIGHTS "hf:o/r/w.bin"
#define SERVED "hub/o/r/w.bin"
#define AMY "en/en_US/amy/low/en_US-amy-low.onnx"

enum { LARGE_BYTES = 100000 };

typedef struct {
    const char *path; // null on failure
    vf_error error;
    transcript said;
    int64_t done, stop_at;
} fetched;

static bool watch(void *context, const voicefit_progress *progress) {
    fetched *f = context;
    CHECK(progress->event == VOICEFIT_DOWNLOAD && progress->done <= progress->total);
    f->done = vf_max(f->done, progress->done);
    return !f->stop_at || f->done < f->stop_at;
}

static fetched *fetch_until(const char *name, int64_t stop_at) {
    fetched *f = scratch_alloc(1, sizeof *f);
    f->stop_at = stop_at;
    voicefit_job job = {.log = {note_message, &f->said}, .on_progress = watch};
    job.progress_context = f;
    char *path = vf_hub_resolve(&job, name, &f->error);
    CHECK(!path == (f->error.status != VF_OK));
    f->path = path ? format("%s", path) : NULL;
    vf_free(path);
    return f;
}

static fetched *fetch(const char *name) {
    fetched *f = fetch_until(name, 0);
    CHECK_OK(f->path, f->error);
    return f;
}

static const char *failure(const char *name, vf_status status) {
    const fetched *f = fetch_until(name, 0);
    if (f->error.status != status)
        FAIL("%s gives status %d: %s", name, f->error.status, f->error.message);
    return f->error.message;
}

static void serve_large(const char *path, int seed) {
    write_bytes(path, voiced_sound(LARGE_BYTES / 4, 22050, seed), LARGE_BYTES);
}

static const char *listing(const char *folder) {
    return shell("cd %s && LC_ALL=C ls -A | tr '\\n' ' '", folder).out;
}

static const char *sha256_of(const char *path) {
    return format("%.64s", shell("sha256sum %s", path).out);
}

TEST(a_file_lands_where_huggingface_hub_keeps_it_and_is_fetched_once) {
    serve_large("hub/o/r/a b/w#1.bin", 1);
    write_text("hub/o/r/a b/config.json", "hello\n");
    const fetched *f = fetch("hf:o/r/a b/w#1.bin");
    assert_string_equal(f->path, SNAPSHOT "/a b/w#1.bin");
    CHECK(same_bytes(f->path, "hub/o/r/a b/w#1.bin") && f->done == LARGE_BYTES);
    assert_string_equal(shell("readlink " SNAPSHOT "/a*/config.json").out,
                        "../../../blobs/ce013625030ba8dba906f756967f9e9ca394464a\n");
    CHECK(exists(format("home/hub/models--o--r/blobs/%s", sha256_of("hub/o/r/a*/w*"))));
    assert_string_equal(read_file("home/hub/models--o--r/refs/main", NULL), HUB_COMMIT);

    set_mishaps("{}");
    assert_string_equal(fetch("hf://o/r/a b/w#1.bin")->path, f->path);
    assert_string_equal(fetch("o/r/w.bin")->path, "o/r/w.bin");
    assert_string_equal(hub_requests(), "");
}

TEST(a_folder_gets_only_what_its_model_needs) {
    const char *const names[] = {"README.md",         "config.json", "vocab.json", "model.onnx",
                                 "pytorch_model.bin", "tf_model.h5", "old/a.pth",  "old/b.pth",
                                 "model.safetensors", "one/v.ckpt",  "docs/a.md"};
    for (int i = 0; i < VF_COUNT(names); i++)
        write_text(format("hub/o/r/%s", names[i]), names[i]);
    fetch("hf:o/r/model.safetensors"); // which must not pass for the whole folder
    assert_string_equal(fetch("hf:o/r")->path, SNAPSHOT);
    assert_string_equal(listing(SNAPSHOT), "config.json model.safetensors vocab.json ");
    assert_string_equal(fetch("hf:o/r/one/")->path, SNAPSHOT "/one/v.ckpt");
    CHECK_HAS(failure("hf:o/r/old", VF_BAD_INPUT), "Name one, as in hf:o/r/old/a.pth");
    CHECK_HAS(failure("hf:o/r/docs", VF_BAD_INPUT), "has no weights file");
    CHECK_HAS(failure("hf:o/r/absent", VF_BAD_INPUT), "there is no hf:o/r/absent");
    set_mishaps("{}");
    fetch("hf:o/r");
    fetch("hf:o/r/one");
    assert_string_equal(hub_requests(), "");
}

TEST(a_piper_voice_comes_with_its_json_and_a_slip_gets_suggestions) {
    serve_large("hub/rhasspy/piper-voices/" AMY, 1);
    write_text("hub/rhasspy/piper-voices/" AMY ".json", "{}");
    CHECK_HAS(failure("piper:amy", VF_BAD_INPUT), "Write piper:LANGUAGE-NAME-QUALITY");
    write_text("hub/rhasspy/piper-voices/voices.json",
               "{\"de_DE-eva_k-x_low\": {}, \"en_US-amy-low\": {}, \"en_US-ryan-high\": {}}");
    const char *path = fetch("piper:en_US-amy-low")->path;
    CHECK_HAS(path, "/" AMY);
    CHECK(exists(format("%s.json", path)) &&
          !strstr(hub_requests(), "GET /rhasspy/piper-voices/resolve/" HUB_COMMIT "/voices.json"));
    const char *const slips[] = {"piper:en_US-amy-lo", "piper:amy", "piper:en_GB-amy-medium"};
    for (int i = 0; i < VF_COUNT(slips); i++)
        CHECK_HAS(failure(slips[i], VF_BAD_INPUT), "Did you mean piper:en_US-amy-low?");
    stop_hub();
    CHECK_HAS(failure(slips[0], VF_BAD_INPUT), "Did you mean piper:en_US-amy-low?");
    CHECK_HAS(failure("piper:en_US-ryan-high", VF_FAILED), "is not in the cache");
}

TEST(dropped_connections_are_resumed) {
    serve_large(SERVED, 1);
    set_mishaps("{\"drop\": 15000}");
    CHECK(same_bytes(fetch(WEIGHTS)->path, SERVED));
    CHECK_HAS(hub_requests(), "store GET /files/" SERVED " bytes=90000-");
}

TEST(a_stall_is_given_up_and_resumed) {
    serve_large(SERVED, 1);
    set_mishaps("{\"stall_at\": 30000}");
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5", true);
    const fetched *f = fetch(WEIGHTS);
    CHECK(same_bytes(f->path, SERVED));
    CHECK_HAS(f->said.text, "nothing came for 0.5 s");
    CHECK_HAS(hub_requests(), "bytes=30000-");

    set_mishaps("{\"silent\": 1}");
    setenv("HF_HUB_ETAG_TIMEOUT", "0.2", true);
    CHECK_HAS(failure("hf:o/r/other.bin", VF_FAILED), "nothing came for 0.2 s");
}

TEST(a_later_command_goes_on_where_one_failed_or_was_stopped) {
    serve_large(SERVED, 1);
    set_mishaps("{\"stall_at\": 20000}");
    CHECK_HAS(fetch_until(WEIGHTS, 20000)->error.message, "stopped on request");
    set_mishaps("{\"end_at\": 50000}");
    CHECK_HAS(failure(WEIGHTS, VF_FAILED), "broke off at 48.8 KiB");
    CHECK_HAS(hub_requests(), "bytes=20000-");
    CHECK(!exists(SNAPSHOT "/w.bin"));
    set_mishaps("{\"no_ranges\": 1}");
    CHECK(same_bytes(fetch(WEIGHTS)->path, SERVED));
    CHECK_HAS(hub_requests(), "bytes=50000-");
}

TEST(wrong_bytes_never_enter_the_cache) {
    serve_large(SERVED, 1);
    write_text("hub/o/r/small.json", "small");
    const char *const cases[][2] = {{"{\"wrong\": 1}", WEIGHTS},
                                    {"{\"extra\": 50000}", WEIGHTS},
                                    {"{\"wrong_small\": 1}", "hf:o/r/small.json"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        set_mishaps(cases[i][0]);
        CHECK_HAS(failure(cases[i][1], VF_FAILED), "other bytes than the hub's hash");
        assert_string_equal(listing("home/hub/models--o--r/blobs"), "");
    }
    set_mishaps("{}");
    write_text(format("home/hub/models--o--r/blobs/%s.incomplete", sha256_of(SERVED)), "damaged");
    CHECK(same_bytes(fetch(WEIGHTS)->path, SERVED));
}

TEST(the_token_goes_to_the_hub_alone) {
    serve_large(SERVED, 1);
    write_text("hub/o/r/config.json", "{}");
    write_text("home/token", "stored\n");
    set_mishaps("{\"back\": 1}");
    fetch(WEIGHTS);
    CHECK_HAS(hub_requests(), "hub GET /o/r/resolve/" HUB_COMMIT "/w.bin None Bearer stored\n");
    CHECK_HAS(hub_requests(), "hub GET /o/r/cached/" HUB_COMMIT "/config.json None Bearer stored");
    CHECK_HAS(hub_requests(), "store GET /files/" SERVED " None None\n");
    CHECK_HAS(hub_requests(), "hub GET /back/" SERVED " None None\n");

    set_mishaps("{\"status\": 401}");
    setenv("HF_TOKEN", "given", true);
    const char *message = failure("hf:o/private", VF_BAD_INPUT);
    CHECK(strstr(message, "your token is valid") && !strstr(message, "given"));
    CHECK_HAS(hub_requests(), "Bearer given\n");
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", true);
    CHECK_HAS(failure("hf:o/private", VF_BAD_INPUT), "set HF_TOKEN");
}

TEST(no_name_leads_outside_the_cache) {
    const char *const names[] = {
        "hf:",         "hf:o",      "hf:../r",         "hf:o/..",    "hf:o/r/../w", "hf:o/r//w",
        "hf:o/r/a/..", "hf:o--x/r", "hf:o/r/a\\..\\w", "hf:o/r/C:w", "hf:o/r?x",    "hf:/o/r"};
    for (int i = 0; i < VF_COUNT(names); i++)
        CHECK_HAS(failure(names[i], VF_BAD_INPUT), "does not name a");
    assert_string_equal(hub_requests(), "");
    CHECK_HAS(failure("piper:..-..-..", VF_BAD_INPUT), "not the name of a Piper voice");

    serve_large(SERVED, 1);
    const char *const lies[] = {"{\"commit\": \"../../../../out\"}", "{\"etag\": \"../../../out\"}",
                                "{\"etag\": \"" HUB_COMMIT "/../../out\"}"};
    for (int i = 0; i < VF_COUNT(lies); i++) {
        set_mishaps(lies[i]);
        CHECK_HAS(failure(WEIGHTS, VF_FAILED), "lacks a valid commit, hash or size");
    }
    CHECK(!exists("home"));
    set_mishaps("{\"listed\": [\"../model.safetensors\", \"/model.safetensors\", "
                "\"..\\\\x.safetensors\"]}");
    assert_string_equal(fetch("hf:o/r")->path, SNAPSHOT "/w.bin");
    write_text("home/hub/models--o--r/refs/main", "../../../../hub/o/r/././././././././././");
    assert_string_equal(fetch(WEIGHTS)->path, SNAPSHOT "/w.bin");
}

TEST(bad_redirects_and_a_busy_hub_are_explained) {
    serve_large(SERVED, 1);
    set_mishaps("{\"loop\": 1}");
    CHECK_HAS(failure(WEIGHTS, VF_FAILED), "redirects without end");
    set_mishaps(
        format("{\"location\": \"file://%s/" SERVED "\"}", getcwd(scratch_alloc(4096, 1), 4096)));
    CHECK_HAS(failure(WEIGHTS, VF_FAILED), "an address that is not https");
    set_mishaps("{\"status\": 503}");
    CHECK_HAS(failure(WEIGHTS, VF_FAILED), "HTTP status 503");
    assert_string_equal(shell("wc -l <requests").out, "3\n");
}

TEST(without_a_network_the_cache_serves_and_what_it_lacks_is_explained) {
    serve_large(SERVED, 1);
    serve_large("hub/o/r/later.bin", 2);
    fetch(WEIGHTS);
    set_mishaps("{\"commit\": \"dddddddddddddddddddddddddddddddddddddddd\"}");
    CHECK_HAS(fetch("hf:o/r/later.bin")->path, "/snapshots/ddd");

    set_mishaps("{}");
    setenv("HF_HUB_OFFLINE", "TRUE", true);
    assert_string_equal(fetch(WEIGHTS)->path, SNAPSHOT "/w.bin");
    CHECK_HAS(failure("hf:o/r/new.bin", VF_BAD_INPUT), "$HF_HUB_OFFLINE forbids");
    assert_string_equal(hub_requests(), "");
    unsetenv("HF_HUB_OFFLINE");
    stop_hub();
    CHECK_HAS(fetch(WEIGHTS)->said.text, "is out of reach");
    CHECK_HAS(failure("hf:o/r/new.bin", VF_FAILED), "not in the cache home/hub, and cannot be had");
    setenv("VOICEFIT_MODULES", ".", true);
    CHECK_HAS(failure("hf:o/r/new.bin", VF_FAILED), "Install libcurl");
}

TEST(the_variables_choose_the_cache_and_the_proxy) {
    write_text("hub/o/r/a.json", "{}");
    const char *home = format("%s", getenv("HOME") ? getenv("HOME") : "");
    const char *const cases[][3] = {{"HOME", "h", "h/.cache/huggingface/hub/models--o--r/"},
                                    {"XDG_CACHE_HOME", "x", "x/huggingface/hub/models--o--r/"},
                                    {"HF_HOME", "~/hf", "h/hf/hub/models--o--r/"},
                                    {"HF_HUB_CACHE", "c", "c/models--o--r/"}};
    unsetenv("HF_HOME");
    unsetenv("XDG_CACHE_HOME");
    setenv("http_proxy", address_of("store"), true);
    for (int i = 0; i < VF_COUNT(cases); i++) {
        setenv(cases[i][0], cases[i][1], true);
        CHECK(strncmp(fetch("hf:o/r/a.json")->path, cases[i][2], strlen(cases[i][2])) == 0);
    }
    setenv("HOME", home, true);
    CHECK_HAS(hub_requests(), format("store HEAD %s/o/r/resolve/main/a.json", address_of("hub")));
    setenv("HF_ENDPOINT", "file:///", true);
    CHECK_HAS(failure(WEIGHTS, VF_BAD_INPUT), "$HF_ENDPOINT is not the address of a hub");
}

TEST(https_needs_a_trusted_certificate_and_is_never_left) {
    write_text("hub/o/r/a.json", "{}");
    serve_large(SERVED, 1);
    CHECK(
        shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj "
              "/CN=hub -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca && cat key ca >pem")
            .status == 0);
    stop_hub();
    start_hub("pem");
    CHECK_HAS(failure("hf:o/r/a.json", VF_FAILED), "certificate");
    setenv("SSL_CERT_FILE", "ca", true);
    fetch("hf:o/r/a.json");
    CHECK_HAS(failure(WEIGHTS, VF_FAILED), "an address that is not https");
    CHECK(!strstr(hub_requests(), "store"));
}

static bool release_lock(void *lock, const voicefit_progress *progress) {
    (void)progress;
    if (((vf_file *)lock)->path && strstr(hub_requests(), "GET"))
        FAIL("it downloads without the lock");
    static int calls;
    if (++calls > 20)
        vf_file_close(lock);
    return true;
}

TEST(a_download_waits_for_the_holder_of_its_lock) {
    serve_large(SERVED, 1);
    const char *path = format("home/hub/.locks/models--o--r/%s.lock", sha256_of(SERVED));
    write_text(path, "");
    vf_error error = {0};
    vf_file lock;
    CHECK_OK(vf_lock_try(&lock, path, &error), error);
    transcript said = {""};
    voicefit_job job = {
        .log = {note_message, &said}, .on_progress = release_lock, .progress_context = &lock};
    vf_free(vf_hub_resolve(&job, WEIGHTS, &error));
    CHECK_OK(same_bytes(SNAPSHOT "/w.bin", SERVED), error);
    CHECK_HAS(said.text, "waiting for another process");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST_WITH_HUB(a_file_lands_where_huggingface_hub_keeps_it_and_is_fetched_once),
        LIST_WITH_HUB(a_folder_gets_only_what_its_model_needs),
        LIST_WITH_HUB(a_piper_voice_comes_with_its_json_and_a_slip_gets_suggestions),
        LIST_WITH_HUB(dropped_connections_are_resumed),
        LIST_WITH_HUB(a_stall_is_given_up_and_resumed),
        LIST_WITH_HUB(a_later_command_goes_on_where_one_failed_or_was_stopped),
        LIST_WITH_HUB(wrong_bytes_never_enter_the_cache),
        LIST_WITH_HUB(the_token_goes_to_the_hub_alone),
        LIST_WITH_HUB(no_name_leads_outside_the_cache),
        LIST_WITH_HUB(bad_redirects_and_a_busy_hub_are_explained),
        LIST_WITH_HUB(without_a_network_the_cache_serves_and_what_it_lacks_is_explained),
        LIST_WITH_HUB(the_variables_choose_the_cache_and_the_proxy),
        LIST_WITH_HUB(https_needs_a_trusted_certificate_and_is_never_left),
        LIST_WITH_HUB(a_download_waits_for_the_holder_of_its_lock),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
