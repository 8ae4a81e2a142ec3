#include "hub/settings.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/file.h"
#include "os/module.h"
#include "os/system.h"

#define DEFAULT_TIMEOUT_SECONDS 10.0
#define WHITE_SPACE " \t\r\n"

// The first of these that is set and not empty. `other` may be null.
static const char *variable(const char *name, const char *other) {
    const char *value = vf_env(name);
    return value && *value ? value : other ? variable(other, NULL) : NULL;
}

static bool is_on(const char *name) {
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = variable(name, NULL);
    for (int i = 0; value && i < VF_COUNT(words); i++)
        if (vf_strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static double timeout(const char *name) {
    const char *text = variable(name, NULL);
    double seconds = 0;
    return text && vf_parse_decimal(text, &seconds) && seconds > 0 ? seconds
                                                                   : DEFAULT_TIMEOUT_SECONDS;
}

// "" if it begins with a ~ that cannot be expanded.
static vf_path expanded(const char *path) {
    const char *home = variable("HOME", "USERPROFILE");
    vf_path whole = {""};
    if (*path != '~' || (path[1] && !vf_is_separator(path[1])))
        snprintf(whole.text, sizeof whole.text, "%s", path);
    else if (home)
        snprintf(whole.text, sizeof whole.text, "%s%s", home, path + 1);
    return whole;
}

// The path that was `chosen`, or else that of `name` in $HF_HOME.
static vf_path place_of(const char *chosen, const char *name) {
    const char *home = variable("HF_HOME", NULL), *caches = variable("XDG_CACHE_HOME", NULL);
    if (chosen)
        return expanded(chosen);
    return expanded(home ? vf_path_in(home, "%s", name).text
                         : vf_path_in(caches ? caches : "~/.cache", "huggingface/%s", name).text);
}

// Public files need no token, so a file that cannot be read is passed over.
static void read_token(vf_hub_settings *s) {
    char stored[sizeof s->token] = "";
    const char *text = variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    vf_error ignored = {0};
    vf_file file = {0};
    if (!text &&
        vf_file_open(&file, place_of(variable("HF_TOKEN_PATH", NULL), "token").text, &ignored))
        vf_file_read(&file, 0, stored, vf_min(file.bytes, sizeof stored - 1), &ignored);
    vf_file_close(&file);
    text = text ? text : stored;
    text += strspn(text, WHITE_SPACE);
    snprintf(s->token, sizeof s->token, "%.*s", (int)strcspn(text, WHITE_SPACE), text);
}

static bool read_endpoint(vf_hub_settings *s, vf_error *error) {
    const char *url = variable("HF_ENDPOINT", NULL);
    url = url ? url : "https://huggingface.co";
    size_t bytes = strlen(url);
    while (bytes && url[bytes - 1] == '/')
        bytes--;
    snprintf(s->endpoint, sizeof s->endpoint, "%.*s", (int)bytes, url);
    return (bytes < sizeof s->endpoint &&
            (vf_starts_with(s->endpoint, "https://") || vf_starts_with(s->endpoint, "http://"))) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "$HF_ENDPOINT is not the address of a hub. Write it as https://HOST, or unset "
                   "it.");
}

// The system's libcurl knows where its certificates are. One that came with voicefit does not, and
// has some beside it for a system that has none.
static vf_path certificates(void) {
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch and Gentoo
        "/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat and Fedora
        "/etc/ssl/ca-bundle.pem",             // SUSE
        "/etc/ssl/cert.pem"};
    const char *chosen = variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE");
    chosen = chosen ? chosen : variable("SSL_CERT_FILE", NULL);
    vf_path path = vf_path_in(vf_own_folder().text, "certificates.pem");
    if (!chosen && vf_path_kind_of(path.text) != VF_PATH_FILE)
        chosen = "";
    for (int i = 0; !chosen && i < VF_COUNT(places); i++)
        chosen = vf_path_kind_of(places[i]) == VF_PATH_FILE ? places[i] : NULL;
    if (chosen)
        snprintf(path.text, sizeof path.text, "%s", chosen);
    return path;
}

bool vf_hub_settings_read(vf_hub_settings *s, vf_error *error) {
    *s = (vf_hub_settings){.cache =
                               place_of(variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub"),
                           .is_offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"),
                           .answer_seconds = timeout("HF_HUB_ETAG_TIMEOUT"),
                           .stall_seconds = timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
                           .ca_file = certificates(),
                           .ca_folder = variable("SSL_CERT_DIR", NULL)};
    if (!*s->cache.text)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "there is no folder for downloads, since $HOME is not set. Set HF_HOME to "
                       "one.");
    if (!is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        read_token(s);
    return read_endpoint(s, error);
}
