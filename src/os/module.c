// What is the same on every system.
#include "os/module.h"

#include "base/numbers.h"
#include "os/system.h"

#define MODULE "libvoicefit-%s" VF_LINUX_OR_WINDOWS(".so", ".dll")

bool vf_find_module(const char *name, vf_path *path, char *cause, size_t capacity) {
    // As built; as installed, from the library; and as installed, from the program.
    static const char *const places[] = {"", "voicefit/", VF_MODULES_FROM_PROGRAM "/"};
    vf_path own_folder = vf_own_folder();
    const char *chosen = vf_env("VOICEFIT_MODULES");
    const char *folder = chosen && *chosen ? chosen : own_folder.text;
    // On Windows anybody may make a folder beside ours, so no code is taken from there.
    int count = VF_LINUX_OR_WINDOWS(folder == chosen ? 1 : VF_COUNT(places), 1);
    for (int i = 0; i < count; i++) {
        *path = vf_path_in(folder, "%s" MODULE, places[i], name);
        if (vf_path_kind_of(path->text) != VF_PATH_ABSENT)
            return true;
    }
    if (folder == chosen)
        snprintf(cause, capacity, "$VOICEFIT_MODULES is %s, which has no " MODULE, chosen, name);
    else
        snprintf(cause, capacity, "this voicefit was built without it (it has no " MODULE ")",
                 name);
    return false;
}
