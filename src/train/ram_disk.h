// A run whose folder is on a RAM disk, such as tmpfs. What it writes there counts as memory.
#pragma once

#include "session/session.h"

// The most that its files will take. These two are 0 for a folder on any other disk.
int64_t vf_ram_disk_bytes(const vf_session *s);
// The part of that which its checkpoints take already.
int64_t vf_ram_disk_bytes_taken(const vf_session *s);

void vf_mention_ram_disk(const vf_session *s);
