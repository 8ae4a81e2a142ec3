#!/usr/bin/env bash
# Checks a real card: every op, the reference cases, measured against planned memory, and the time
# of a step, beside PyTorch's if that is installed. It installs nothing and needs no network.
#
# Usage: gpu-check.sh [DEVICE]    (default: the GPU that voicefit would choose)
# GPU_CHECK_FLAGS adds to the flags of the training run; GPU_CHECK_SKIP is a pattern for the names of
# reference tests to leave out.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
export VOICEFIT_PROGRAM=$PWD/build/voicefit VOICEFIT_MODULES=$PWD/build VOICEFIT_TESTS_FOLDER=$PWD/tests
read -ra more_flags <<<"${GPU_CHECK_FLAGS:-}"

devices=$(build/voicefit devices) || exit
echo "$devices"
device=${1:-$(awk '/, the default$/ && $1 != "cpu" { print $1 }' <<<"$devices")}
if [ -z "$device" ]; then
    echo "There is no GPU to check. Install its driver, or name a device: make gpu-check DEVICE=opencl" >&2
    exit 2
fi

scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
# What is in the clips changes neither memory nor time.
mkdir "$scratch/clips"
for i in {1..17}; do cp tests/fixtures/format-1/original.wav "$scratch/clips/$i.wav"; done

check_ops() {
    build/voicefit devices --test --device "$device"
}

check_reference_cases() {
    VOICEFIT_DEVICE=$device build/tests/test_reference --skip "${GPU_CHECK_SKIP:-none}"
}

check_memory() {
    build/voicefit train hifigan "$scratch/clips" --out "$scratch/run" --device "$device" --memory 3G \
        --steps 20 "${more_flags[@]}" 2>&1 | tee "$scratch/log" || return
    grep -q "device memory:" "$scratch/log" || echo "This driver does not tell how much memory is in use."
    ! grep -q "more than was planned" "$scratch/log"
}

check_speed() {
    sed -n 's/.*"seconds": \([0-9.]*\).*/\1/p' "$scratch/run/metrics.jsonl" | sort -g |
        sed -n '1s/.*/The best step took & s./p' | grep . || return
    if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
        python3 -m bench.speed build/voicefit table hifigan --peers original --device "$device" --budget-mib 3072 --steps 20
    else
        echo "There is no PyTorch for a GPU here to compare with."
    fi
}

passed=0 failed=0
tally() {
    if [ "$1" = 0 ]; then passed=$((passed + 1)); else failed=$((failed + 1)) && echo "FAILED"; fi
    echo
}

check_ops
tally $?
check_reference_cases
tally $?
check_memory
tally $?
check_speed
tally $?
echo "gpu-check of $device took $SECONDS s: $passed passed, $failed failed"
[ "$failed" = 0 ]
