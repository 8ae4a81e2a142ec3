#include "os/terminal.h"

#include "base/numbers.h"
#include "os/windows/wide.h"

#include <fcntl.h>
#include <io.h>

// The C library's parser of the command line, which its headers do not declare.
int wide_arguments(int *count, wchar_t ***arguments, wchar_t ***environment, int expands_wildcards,
                   int *new_mode) __asm__("__wgetmainargs");

// The console is the shell's too, so it is left as it was found.
static struct {
    UINT code_page;
    DWORD mode;
} found;

static HANDLE handle_of(FILE *stream) {
    return LongToHandle((long)_get_osfhandle(_fileno(stream)));
}

static void restore_console(void) {
    fflush(NULL);
    SetConsoleOutputCP(found.code_page);
    SetConsoleMode(handle_of(stderr), found.mode);
}

static char **arguments_in_utf8(char **narrow) {
    wchar_t **wide = NULL, **environment = NULL;
    int count = 0;
    if (wide_arguments(&count, &wide, &environment, false, &(int){0}) != 0)
        return narrow;
    for (int i = 0; i < count && narrow[i]; i++)
        narrow[i] = vf_narrow_copy(wide[i]);
    return narrow;
}

static void pass_bytes_unchanged(FILE *stream) {
    _setmode(_fileno(stream), _O_BINARY);
    setvbuf(stream, NULL, _IOFBF, 4 * VF_KIB); // so that a character's bytes arrive together
}

char **vf_terminal_init(char **arguments) {
    pass_bytes_unchanged(stdin);
    pass_bytes_unchanged(stdout);
    pass_bytes_unchanged(stderr);
    found.code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    if (GetConsoleMode(handle_of(stderr), &found.mode))
        SetConsoleMode(handle_of(stderr), found.mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    atexit(restore_console);
    return arguments_in_utf8(arguments);
}

// Empty at the end of input, which is Ctrl-Z or Ctrl-C.
static vf_path read_typed_text(void) {
    enum { CHARACTERS = VF_MAX_PATH_BYTES / 4, CONTROL_Z = 26 };
    wchar_t text[CHARACTERS + 2] = L"";
    DWORD count = 0;
    ReadConsoleW(handle_of(stdin), text, CHARACTERS, &count, NULL);
    if (count && IS_HIGH_SURROGATE(text[count - 1]) &&
        ReadConsoleW(handle_of(stdin), text + count, 1, &(DWORD){0}, NULL))
        count++;
    text[*text == CONTROL_Z ? 0 : count] = 0;
    return vf_narrow(text);
}

// A console gives what is typed faithfully only as UTF-16.
int vf_read_input_byte(void) {
    static vf_path typed;
    static const char *next = "";
    static int is_typed = -1;
    is_typed = is_typed < 0 ? vf_is_terminal(stdin) : is_typed;
    if (!is_typed)
        return getchar();
    if (!*next) {
        typed = read_typed_text();
        next = typed.text;
    }
    return *next ? (unsigned char)*next++ : EOF;
}

// _isatty would take NUL for one.
bool vf_is_terminal(FILE *stream) {
    return GetConsoleMode(handle_of(stream), &(DWORD){0});
}

bool vf_terminal_can_redraw(FILE *stream) {
    DWORD mode = 0;
    return GetConsoleMode(handle_of(stream), &mode) && mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING;
}

int vf_terminal_columns(FILE *stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    return GetConsoleScreenBufferInfo(handle_of(stream), &screen)
               ? screen.srWindow.Right - screen.srWindow.Left + 1
               : 80;
}
