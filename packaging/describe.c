// Runs during the build, and is not installed.
#include "describe.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*print)(void);
    } forms[] = {{"manual", print_manual},           {"bash", print_bash_choices},
                 {"zsh", print_zsh_completion},      {"fish", print_fish_completion},
                 {"python", print_python_functions}, {"python-table", print_python_table}};
    for (int i = 0; count == 2 && i < VF_COUNT(forms); i++) {
        if (strcmp(words[1], forms[i].name) == 0) {
            forms[i].print();
            return fflush(stdout) != 0 || ferror(stdout);
        }
    }
    fputs("Usage: describe manual|bash|zsh|fish|python|python-table\n", stderr);
    return 2;
}
