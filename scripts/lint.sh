#!/usr/bin/env bash
# The linters, on all code, and mypy. `make lint` prepares build/python-lint, and the build that it names.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=build/python-lint/bin
build=$1

find bench examples include packaging src tests \( -name '*.[ch]' -o -name '*.c[lu]' \) -print0 |
    xargs -0 "$tools/clang-format" --dry-run --Werror
# A file can be read only with the flags that it is built with. `make lint` installs what all need,
# but for the headers of cuBLAS, cuDNN, NCCL and Windows, and what exists only on x86-64.
may_be_absent='/cuda-emulator/libraries/(cu|nccl)|/windows/'
[ "$(uname -m)" = x86_64 ] || may_be_absent+='|/cuda-emulator/|/tile_xsmm[.]c'
sources=()
while read -r source; do
    if grep -qF "/$source\"" "$build/compile_commands.json"; then
        sources+=("$source")
    elif [[ ! $source =~ $may_be_absent ]]; then
        echo "$source is no part of the build in $build" >&2
        exit 1
    fi
done < <(find examples packaging src tests -name '*.c' -printf '%s %p\n' | sort -rn | cut -d ' ' -f 2)
# One file a process: clang-tidy 14 misjudges va_list in every file after its first.
printf '%s\n' "${sources[@]}" |
    xargs -n 1 -P "$(nproc)" clang-tidy -p "$build" --quiet 2> >(grep -v 'warnings\? generated' >&2)
clang-tidy --quiet bench/speed/peak.c -- -fopenmp -D_GNU_SOURCE 2> >(grep -v 'warnings\? generated' >&2)
scripts/check-layers.sh
shellcheck .ci/run scripts/*.sh packaging/*.{bash,sh} packaging/*/*.sh tests/support/*.sh tests/e2e/*/*.sh
"$tools/ruff" check --quiet bench examples python tests
"$tools/ruff" format --quiet --check bench examples python tests
# The package is whole only in the build, where its signatures are written.
"$tools/mypy" bench examples tests/e2e/python/typed.py "$build/python/voicefit"
