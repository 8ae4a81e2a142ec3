// The commands, and the help that is made from them and from the table of options.
#pragma once

#include "job/options.h"
#include "models/model.h"

typedef struct {
    const char *name, *operands;
    int operand_count;
    const char *out; // what --out names where it is required; otherwise null
    const char *summary, *details, *example;
    bool (*takes_model)(const vf_model_class *type); // null if it takes none
} command;

extern const command commands[VF_COMMAND_COUNT];
void print_overview(FILE *stream);
void print_help(vf_command id);
