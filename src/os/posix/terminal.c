#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

char **vf_terminal_init(char **arguments) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    return arguments;
}

int vf_read_input_byte(void) {
    return getchar();
}

bool vf_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

bool vf_terminal_can_redraw(FILE *stream) {
    const char *kind = getenv("TERM");
    return vf_is_terminal(stream) && !(kind && strcmp(kind, "dumb") == 0);
}

int vf_terminal_columns(FILE *stream) {
    struct winsize size = {0};
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}
