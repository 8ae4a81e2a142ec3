// How the config of a resumed run may differ from its checkpoint's.
#ifndef VF_TRAIN_RUN_CONFIG_CHANGES_H
#define VF_TRAIN_RUN_CONFIG_CHANGES_H

#include "train/session/session.h"

// Says each difference, and returns the new values by key. Null on failure, and for a change that
// is not allowed.
json_t *vf_config_changes(const vf_session *s);

#endif
