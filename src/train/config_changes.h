// How the config of a resumed run may differ from its checkpoint's.
#pragma once

#include "session/session.h"

// Says each difference, and returns the new values by key. Null on failure, and for a change that
// is not allowed.
json_t *vf_config_changes(const vf_session *s);
