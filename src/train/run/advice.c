#include "train/run/advice.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

// All of it or none, since a word that is cut short would leave its quote open.
static void add_word(vf_argument *command, const char *before, const char *word) {
    char *end = strchr(command->text, 0);
    int room = (int)(command->text + sizeof command->text - end);
    if (snprintf(end, (size_t)room, " %s%s", before, vf_shell_word(word).text) >= room)
        *end = 0;
}

vf_argument vf_splitting_command(const vf_options *o, const char *data, int most_seconds) {
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", most_seconds);
    const struct {
        const char *flag, *value;
    } flags[] = {{"--out ", "DIR"},
                 {"--max-seconds ", seconds},
                 {"--layout ", o->hints.layout ? vf_layout_name(o->hints.layout) : NULL},
                 {"--encoding ", o->hints.encoding},
                 {"--audio-dir ", o->hints.audio_folder},
                 {"--text-column ", o->hints.text_column},
                 {"--language ", o->recipe.language}};
    vf_argument command = {"voicefit prepare"};
    add_word(&command, *data == '-' ? "./" : "", data);
    for (int i = 0; i < VF_COUNT(flags); i++)
        if (flags[i].value)
            add_word(&command, flags[i].flag, flags[i].value);
    return command;
}
