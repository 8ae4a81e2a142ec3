// The Python package's signatures and docstrings. The bodies are in python/voicefit/.
#include "describe.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "cli/usage.h"
#include "voicefit.h"

#include <ctype.h>

enum { WIDTH = 88, INDENT = 4 };

static const struct {
    const char *type, *meaning;
} results[VF_COMMAND_COUNT] = {
    [VF_CHECK_COMMAND] = {"Any", "the dict of `check --json`, or with `list` a Clip for each."},
    [VF_PLAN_COMMAND] = {"Json", "the dict of `plan --json`. DoesNotFit has it too, as `plan`."},
    [VF_SPEAK_COMMAND] = {"Audio | None", "the audio, if there is no `out`."},
    [VF_VOCODE_COMMAND] = {"Audio | None", "the audio, if there is no `out`."},
    [VF_TEXT_COMMAND] = {"Spelling", "the text as it is read, and its ids."},
    [VF_REPLAY_COMMAND] = {"list[Json]", "each step's metrics."},
    [VF_DEVICES_COMMAND] = {"list[Device]", "the devices."},
};

typedef struct {
    const char *name, *type, *absent, *help;
} keyword;

static const keyword own_keywords[] = {
    {"on_progress", "Callable[[Progress], object] | None", "None",
     "gets each Progress, in place of the bar; it may return False to stop"},
    {"on_message", "Callable[[str], object] | None", "None",
     "gets each remark and warning, in place of standard error"},
    {"quiet", "bool", "False", "show neither the bar nor the messages"},
};

// What only Python has to say of a flag.
static const keyword special_flags[] = {
    {"json", "bool", "False", "changes nothing, since the result is always a dict"},
    {"list", "bool", "False", "return each usable clip instead"},
    {"set", "Settings | None", "None", "config keys to override: a dict, or texts as KEY=VALUE"},
};

static bool is_one_of(const char *word, const char *words) {
    vf_phrase spaced;
    snprintf(spaced.text, sizeof spaced.text, " %s ", word);
    return strstr(words, spaced.text) != NULL;
}

// By its form in help.
static const char *type_of(const vf_option *o) {
    if (vf_is_repeatable(o))
        return "str | Iterable[str] | None";
    if (strcmp(o->name, "speaker") == 0)
        return "Speaker | None";
    if (is_one_of(o->value, " N HZ RANK 32|8 "))
        return "int | None";
    if (is_one_of(o->value, " M S X Y "))
        return "float | None";
    if (is_one_of(o->value, " SIZE N|all NAME|N NAME|N|none "))
        return "str | int | None";
    bool is_path = o->traits & VF_IS_PATH || is_one_of(o->value, " PATH DIR FILE VOICE WHISPER ");
    return is_path ? "StrPath | None" : "str | None";
}

static keyword keyword_for(const vf_option *o) {
    for (int i = 0; i < VF_COUNT(special_flags); i++)
        if (strcmp(o->name, special_flags[i].name) == 0)
            return special_flags[i];
    return (keyword){o->name, o->value ? type_of(o) : "bool", o->value ? "None" : "False", o->help};
}

// A function, or the constructor of Voice.
typedef struct {
    vf_command command;
    const char *omitted; // flags, each between spaces
    int indent;          // of its body
} function;

static void print_name(const char *name) {
    for (const char *c = name; *c; c++)
        putchar(*c == '-' ? '_' : *c);
    if (is_one_of(name, " continue ")) // which Python reserves
        putchar('_');
}

static void print_wrapped(const char *text, int indent) {
    for (int column = 0; *text;) {
        int length = (int)strcspn(text, " ");
        if (column && column + 1 + length > WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column ? 1 : indent, "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_parameter(keyword k, int indent) {
    printf("%*s", indent, "");
    print_name(k.name);
    printf(": %s = %s,\n", k.type, k.absent);
}

static void print_help_of(keyword k, int indent) {
    printf("%*s", indent + INDENT, "");
    print_name(k.name);
    puts(":");
    print_wrapped(k.help, indent + 2 * INDENT);
}

static void print_each_keyword(function f, void (*print)(keyword, int indent)) {
    for (const vf_option *o = vf_option_table; o->name; o++)
        if (vf_takes(f.command, o) && !is_one_of(o->name, f.omitted))
            print(keyword_for(o), f.indent);
    for (int i = 0; i < VF_COUNT(own_keywords); i++)
        print(own_keywords[i], f.indent);
}

static const char *operand_type(const char *operand) {
    return vf_starts_with(operand, "TEXT")    ? "str | bytes"
           : vf_starts_with(operand, "INPUT") ? "Data | Array"
           : vf_starts_with(operand, "DATA") || vf_starts_with(operand, "RECORDINGS") ? "Data"
                                                                                      : "StrPath";
}

// BATCH.safetensors becomes batch.
static void print_operands(const command *c) {
    for (const char *operand = c->operands; *operand; operand += strspn(operand, " ")) {
        printf("%*s", INDENT, "");
        for (const char *letter = operand; isupper((unsigned char)*letter); letter++)
            putchar(tolower((unsigned char)*letter));
        printf(": %s,\n", operand_type(operand));
        operand += strcspn(operand, " ");
    }
}

static void print_signature(function f, const char *out, const char *result) {
    const command *c = &commands[f.command];
    printf("def %s(\n", c->name);
    print_operands(c);
    if (c->out)
        printf("    out: %s,\n", out);
    puts("    *,");
    print_each_keyword(f, print_parameter);
    printf(") -> %s:", result);
}

static void print_overload(function f, const char *out, const char *result) {
    puts("@overload");
    print_signature(f, out, result);
    puts(" ...");
}

static void print_function(vf_command id) {
    const command *c = &commands[id];
    const function f = {id, c->out ? " out " : "", INDENT};
    const char *result = results[id].type;
    puts("\n");
    if (id == VF_SPEAK_COMMAND || id == VF_VOCODE_COMMAND) {
        print_overload(f, "None = None", "Audio");
        print_overload(f, "StrPath", "None");
    }
    print_signature(f, result ? "StrPath | None = None" : "StrPath", result ? result : "Path");
    printf("\n    \"\"\"%c%s.\n\n", toupper((unsigned char)*c->summary), c->summary + 1);
    print_wrapped(c->details, INDENT);
    puts("\n    Keywords:");
    print_each_keyword(f, print_help_of);
    printf("\n    Returns %s\n    \"\"\"\n    return _commands.%s(**locals())\n",
           results[id].meaning ? results[id].meaning : "the path of `out`.", c->name);
}

static void print_voice(void) {
    const function f = {VF_SPEAK_COMMAND, " out force encoding profile ", 2 * INDENT};
    puts("\n\nclass Voice(LoadedVoice):\n"
         "    \"\"\"A voice that is loaded once, and speaks many times within its budget.\"\"\"\n\n"
         "    def __init__(\n        self,\n        voice: StrPath,\n        *,");
    print_each_keyword(f, print_parameter);
    puts("    ) -> None:\n"
         "        \"\"\"Loads a run folder, a checkpoint, an export, piper:NAME or "
         "hf:OWNER/REPO.\n\n"
         "        Keywords:");
    print_each_keyword(f, print_help_of);
    puts("        \"\"\"\n        LoadedVoice.__init__(**locals())");
}

#define NOTICE "\"\"\"Made from the table of options, by packaging/python.c.\"\"\"\n\n"

void print_python_functions(void) {
    puts(NOTICE "from __future__ import annotations\n\n"
                "from collections.abc import Callable, Iterable\n"
                "from pathlib import Path\n"
                "from typing import Any, overload\n\n"
                "from . import _commands\n"
                "from ._arguments import Array, Data, Settings, Speaker, StrPath\n"
                "from ._results import Audio, Device, Json, Progress, Spelling\n"
                "from ._voice import LoadedVoice");
    for (vf_command id = 0; id < VF_COMMAND_COUNT; id++)
        print_function(id);
    print_voice();
}

static bool is_switch(const vf_option *o) {
    return !o->value;
}

static bool is_size(const vf_option *o) {
    return o->value && strcmp(o->value, "SIZE") == 0;
}

static void print_set(const char *name, bool (*has)(const vf_option *)) {
    printf("%s = {\n", name);
    for (const vf_option *o = vf_option_table; o->name; o++)
        if (o->parse && has(o))
            printf("    \"%s\",\n", o->name);
    puts("}");
}

void print_python_table(void) {
    puts(NOTICE "VERSION = \"" VOICEFIT_VERSION "\"");
    print_set("SWITCHES", is_switch);
    print_set("SIZES", is_size);
    print_set("REPEATABLE", vf_is_repeatable);
}
