// The commands and flags, and the help that is made from them.
#ifndef VF_CLI_USAGE_H
#define VF_CLI_USAGE_H

#include <stdbool.h>
#include <stdio.h>

typedef enum {
    CHECK,
    PREPARE,
    PLAN,
    TRAIN,
    SPEAK,
    TEXT,
    VOCODE,
    MELS,
    EXPORT,
    REPLAY,
    DEVICES,
    COMMAND_COUNT
} command_id;

typedef struct {
    const char *name, *operands;
    int operand_count;
    const char *out; // what --out names where it is required; otherwise null
    const char *summary, *details, *example;
} command;

typedef struct {
    const char *name;
    const char *value; // null for a switch
    unsigned commands; // a bit for each command_id
    const char *help;
} flag;

extern const command commands[COMMAND_COUNT];
extern const flag flags[]; // up to one without a name

static inline bool takes(command_id id, const flag *f) {
    return f->commands >> id & 1;
}

void print_overview(FILE *stream);
void print_help(command_id id);

#endif
