// The parts of the C standard library that nearly every file uses. Each header of base/ brings
// them.
#pragma once

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For a name, a limit or a remedy that differs between the systems.
#ifdef _WIN32
#define VF_LINUX_OR_WINDOWS(on_linux, on_windows) on_windows
#else
#define VF_LINUX_OR_WINDOWS(on_linux, on_windows) on_linux
#endif
