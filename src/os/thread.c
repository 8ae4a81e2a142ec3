// What is the same on every system.
#include "os/thread.h"

#include "base/strings.h"

// The planner's deepest recursion, with its callers.
#define MIN_COMMAND_STACK_BYTES (448 * VF_KIB)

bool vf_has_enough_stack(vf_error *error) {
    // On a coroutine's stack, which is not the thread's, this comes out huge.
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - vf_stack_end();
    return left >= MIN_COMMAND_STACK_BYTES ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "only %s of stack is left, and voicefit needs %s. %s it from a thread with a "
                   "larger stack.",
                   vf_size_text((int64_t)left).text, vf_size_text(MIN_COMMAND_STACK_BYTES).text,
                   VF_LINUX_OR_WINDOWS("Raise the limit with `ulimit -s 8192`, or call", "Call"));
}
