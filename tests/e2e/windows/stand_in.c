// Stands for ffmpeg.exe and whisper-cli.exe, and reads its arguments as each of them does.
#include "os/file.h"
#include "os/terminal.h"

static const char *value_of(char **words, const char *option) {
    while (strcmp(*words, option) != 0)
        words++;
    return words[1];
}

// Takes them in Unicode, and decodes NAME to what is in NAME.au.
static int ffmpeg(char **words) {
    vf_error error = {0};
    vf_file decoded;
    char *path = vf_format(&error, "%s.au", value_of(words, "-i") + strlen("file:"));
    bool ok = vf_file_open(&decoded, path, &error);
    char *bytes = ok ? vf_alloc(decoded.bytes, 1, &error) : NULL;
    if (bytes && vf_file_read(&decoded, 0, bytes, decoded.bytes, &error))
        fwrite(bytes, 1, (size_t)decoded.bytes, stdout);
    else
        fprintf(stderr, "%s: Invalid data\r\n", path);
    return error.status;
}

static bool begins_with(const char *path, const char *magic) {
    char found[5] = "";
    FILE *file = fopen(path, "rb");
    if (!file) {
        fprintf(stderr, "failed to open %s\n", path);
        return false;
    }
    fread(found, 1, 4, file);
    fclose(file);
    return strcmp(found, magic) == 0;
}

// Takes them in the system's code page, and hears the same in everything.
static int whisper(char **words) {
    if (!begins_with(value_of(words, "--model"), "lmgg"))
        return 3;
    for (; *words; words++) {
        if (strcmp(*words, "--file") != 0 || !begins_with(words[1], "RIFF"))
            continue;
        char *path = vf_format(&(vf_error){0}, "%s.lrc", value_of(words, "--output-file"));
        FILE *lyrics = fopen(path, "w");
        if (lyrics) {
            fputs("[by:whisper.cpp]\n[00:00.00] It was a day.\n", lyrics);
            fclose(lyrics);
        }
    }
    return 0;
}

int main(int count, char **words) {
    bool is_ffmpeg = count > 1 && strcmp(words[1], "-nostdin") == 0;
    return is_ffmpeg ? ffmpeg(vf_terminal_init(words)) : whisper(words);
}
