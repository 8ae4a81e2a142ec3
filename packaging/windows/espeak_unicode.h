// Comes before each source file of eSpeak NG. It would read paths in the system's code page, and so
// miss its data in a folder such as C:\Users\José. These take them in UTF-8.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

FILE *utf8_fopen(const char *path, const char *mode);
int utf8_stat(const char *path, struct stat *facts);     // only the kind and the size
void *utf8_find_first(const char *pattern, void *entry); // only the name
size_t utf32_length(const uint32_t *text);
