#include "support/hub.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t server;

void set_mishaps(const char *json) {
    write_text("mishaps", json);
    write_text("requests", "");
}

const char *hub_requests(void) {
    return read_file("requests", NULL);
}

const char *address_of(const char *name) {
    return json_string_value(json_object_get(parse_json(read_file("addresses", NULL)), name));
}

void start_hub(const char *certificate) {
    unlink("addresses");
    server = program_start(
        format("python3 -B -S %s %s", quoted(test_file("support/hub_server.py")), certificate));
    while (!exists("addresses")) {
        CHECK(waitpid(server, NULL, WNOHANG) == 0);
        usleep(5000);
    }
    setenv("HF_ENDPOINT", address_of("hub"), true);
}

void stop_hub(void) {
    if (server && kill(server, SIGKILL) == 0)
        waitpid(server, NULL, 0);
    server = 0;
}

// The user's own token, cache and proxy must play no part.
static void forget_variables(void) {
    static const char *const parts[] = {"HF_",    "HUGGING",   "TRANSFORMERS_",
                                        "_PROXY", "CA_BUNDLE", "SSL_CERT"};
    for (char **entry = environ; *entry;) {
        const char *name = format("%.*s", (int)strcspn(*entry, "="), *entry);
        bool is_related = false;
        for (int i = 0; i < VF_COUNT(parts); i++)
            is_related = is_related || strcasestr(name, parts[i]);
        entry = is_related && unsetenv(name) == 0 ? environ : entry + 1;
    }
}

int enter_hub(void **state) {
    if (enter_scratch(state) != 0)
        return -1;
    forget_variables();
    setenv("HF_HOME", "home", true);
    setenv("VOICEFIT_MODULES", BUILD_FOLDER, true);
    set_mishaps("{}");
    start_hub("");
    return 0;
}

int leave_hub(void **state) {
    stop_hub();
    return leave_scratch(state);
}
