#!/usr/bin/env bash
# Runs each fuzzer of build/fuzz for so many seconds, side by side. What they learn, and any input
# that fails, stays in build/fuzz/NAME.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD seconds=$1

fuzz() {
    local folder=$root/build/fuzz/$1
    rm -rf "$folder/d"
    mkdir -p "$folder/corpus"
    cd "$folder"
    "$root/build/fuzz/tests/fuzz_$1" -max_total_time="$seconds" -seed=1 -timeout=10 -max_len=4096 \
        corpus "$root/tests/fuzz/seeds/$1" >log 2>&1 || { tail -n 60 log && return 1; }
    echo "$1: $(tail -n 1 log)"
}

running=()
for seeds in tests/fuzz/seeds/*; do
    fuzz "$(basename "$seeds")" &
    running+=($!)
done
status=0
for process in "${running[@]}"; do
    wait "$process" || status=1
done
exit "$status"
