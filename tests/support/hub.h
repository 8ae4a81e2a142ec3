// A hub on this machine, served by hub_server.py, and an empty cache in the folder `home`.
#pragma once

#include "support/testing.h"

#define HUB_COMMIT "cccccccccccccccccccccccccccccccccccccccc"
#define SNAPSHOT "home/hub/models--o--r/snapshots/" HUB_COMMIT

#define LIST_WITH_HUB(name) cmocka_unit_test_setup_teardown(name, enter_hub, leave_hub)
int enter_hub(void **state);
int leave_hub(void **state);

void start_hub(const char *certificate); // "" for plain HTTP
void stop_hub(void);                     // $HF_ENDPOINT then refuses connections
const char *address_of(const char *server);

void set_mishaps(const char *json); // and forgets the requests so far
const char *hub_requests(void);
