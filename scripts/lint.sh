#!/usr/bin/env bash
# The linters, on all code, and mypy. `make lint` prepares build/python-lint, and the build that it names.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=build/python-lint/bin
build=$1

find bench include src tests \( -name '*.[ch]' -o -name '*.c[lu]' \) -print0 |
    xargs -0 "$tools/clang-format" --dry-run --Werror
if nvcc --version 2>/dev/null | grep -qE 'release 1[23]\.' && [ ! -e "$build/libvoicefit-cuda.so" ]; then
    echo "nvcc is here, but the CUDA module was not built" >&2
    exit 1
fi
# The CUDA driver can be read only where its headers were found, and so where it was built.
unbuilt=none
[ -e "$build/libvoicefit-cuda.so" ] || unbuilt='*/cuda/*'
grep -q cuda/convolutions.c "$build/compile_commands.json" || [ "$unbuilt" != none ] ||
    unbuilt='*/cuda/convolutions.c'
# One file a process: clang-tidy 14 misjudges va_list in every file after its first.
find src tests -name '*.c' ! -path "$unbuilt" -print0 |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$build" --quiet 2> >(grep -v 'warnings\? generated' >&2)
clang-tidy --quiet bench/peak.c -- -fopenmp -D_GNU_SOURCE 2> >(grep -v 'warnings\? generated' >&2)
scripts/check-layers.sh
shellcheck .ci/run scripts/*.sh
"$tools/ruff" check --quiet bench tests
"$tools/ruff" format --quiet --check bench tests
"$tools/mypy" bench
