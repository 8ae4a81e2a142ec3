// The flags that a run remembers, as a JSON object. Under a flag's name is its text, true for a
// switch, or a list of texts for one that may be repeated. Paths are absolute.
#pragma once

#include "job/options.h"

// Removes those that `given` names with --forget, or excludes.
void vf_flags_forget(json_t *flags, const vf_options *given);
// The flags with those of `given` in their place, as a new object. Null on failure.
json_t *vf_flags_merge(const json_t *flags, const vf_options *given, vf_error *error);
// Says which flags are taken over, and which change. With `has_config`, those that only make a
// config are passed over.
void vf_flags_announce(const json_t *before, const json_t *after, const vf_options *given,
                       bool has_config, const vf_log *log);

// The options of the flags, and then those of `given`. With `has_config`, the run's checkpoint
// stands for the flags that made its config, and for a --config given again. vf_options_free is due
// even after a failure.
bool vf_flags_to_options(const json_t *flags, const vf_options *given, bool has_config,
                         vf_options *options, vf_error *error);

// Removes those whose effect a whole config file holds.
void vf_forget_config_flags(json_t *flags);

// Of the flags that ranks may differ in.
uint64_t vf_machine_flags_digest(const json_t *flags);
void vf_forget_machine_flags(json_t *flags);

// Updates the paths that have moved along with the run's folder. Both folders are absolute.
bool vf_flags_relocate(json_t *flags, const char *old_folder, const char *folder, vf_error *error);
