#!/usr/bin/env bash
# Checks a card in under ten minutes: every op, the reference cases, measured against planned memory,
# and each model's step and profile, beside PyTorch's step if that is installed. It installs nothing
# and needs no network. docs/performance.md has the method.
#
# Usage: gpu-check.sh [DEVICE]    (default: the GPU that voicefit would choose)
#
# GPU_CHECK_OUT      the folder for report.md and each part's log (default: build/gpu-check)
# GPU_CHECK_SECONDS  the limit on all parts together, to which each part's own is scaled (default: 570)
# GPU_CHECK_FLAGS    more flags for each model's run, such as --memory 2G
# GPU_CHECK_SKIP     a pattern for the names of reference cases to leave out
# GPU_CHECK_PYTHON   the Python that has PyTorch (default: that of `make bench`, or else python3)
# GPU_CHECK_TINY     if set, tiny models, to try this script
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
# shellcheck source=scripts/gpu-check-data.sh
source scripts/gpu-check-data.sh

export LC_ALL=C VOICEFIT_PROGRAM=${VOICEFIT_PROGRAM:-$PWD/build/voicefit} VOICEFIT_TESTS_FOLDER=$PWD/tests
build=$(dirname "$VOICEFIT_PROGRAM")
export VOICEFIT_MODULES=$build
out=${GPU_CHECK_OUT:-$build/gpu-check}
usual_seconds=570
all_seconds=${GPU_CHECK_SECONDS:-$usual_seconds}
read -ra more_flags <<<"${GPU_CHECK_FLAGS:-}"
python=${GPU_CHECK_PYTHON:-$(command -v build/python-bench/bin/python || echo python3)}

# Clips, symbols, frames and layers, as bench/peers takes them, and the preset.
models=(hifigan glowtts tacotron2 deepvoice3 vits tortoise xtts)
declare -A shapes=([hifigan]="16 0 32 0 v1" [glowtts]="32 301 860 0 base_blank"
    [tacotron2]="16 120 560 0 default" [deepvoice3]="16 180 1200 0 vctk"
    [vits]="8 251 603 0 medium" [tortoise]="8 120 1000 30 default" [xtts]="3 100 600 30 default")
steps=5 small_budget=2G
if [ -n "${GPU_CHECK_TINY:-}" ]; then
    for model in "${models[@]}"; do shapes[$model]="2 21 40 1 tiny"; done
    shapes[hifigan]="2 0 4 0 tiny" shapes[xtts]="2 21 48 1 tiny"
    steps=2 small_budget=min
fi

# Runs a command with its output in a log, and sets `result`: part NAME SECONDS COMMAND...
part() {
    local log=$out/$1.log left=$((all_seconds - SECONDS)) limit=$((1 + $2 * all_seconds / usual_seconds))
    ((limit < left)) || limit=$left
    : >"$log"
    result="FAILED: no time was left"
    ((limit > 0)) || return
    echo "$1, for at most $limit s" >&2
    timeout --kill-after=2 "$limit" "${@:3}" >"$log" 2>&1 </dev/null &
    running=$!
    wait $running 2>/dev/null
    case $? in
    0) result=passed ;;
    124 | 137) result="FAILED: killed, or stopped after $limit s" ;;
    *) result="FAILED: $(grep -m 1 FAILED "$log" || tail -n 1 "$log" | cut -c 1-300)" ;;
    esac
    running=""
}

# row CHECK RESULT [VOICEFIT PYTORCH RATIO PROFILE]
row() {
    local cells=("$1" "$2" "${3:-}" "${4:-}" "${5:-}" "${6:-}")
    printf '| %s ' "${cells[@]//|/\\|}" && echo '|'
}

# The least or the greatest number under a key in lines of JSON: extreme head|tail KEY FILE
extreme() {
    sed -n "s/.*\"$2\": \([0-9.e-]*\).*/\1/p" "$3" 2>/dev/null | sort -g | "$1" -n 1
}

# cost SECONDS [BYTES]
cost() {
    [ -z "$1" ] || printf '%.3f s%s' "$1" "${2:+, $((${2:-0} >> 20)) MiB}"
}

# Sets `arguments` to those that make a model train at its shape, as bench/speed/workloads.py does.
prepare_model() {
    local clips symbols frames layers preset folder=$scratch/$1 speakers="" settings=() setting
    read -r clips symbols frames layers preset <<<"${shapes[$1]}"
    local samples=$((frames * 256 - 5)) letters=$symbols
    arguments=("$1" "$folder/list.txt" --config "$preset" --batch-size "$clips" --validation none
        --device "$device" --allow random-weights --allow little-speech)
    mkdir -p "$folder"
    case $1 in
    hifigan) samples=$rate letters=15 settings=("segment_size=$((frames * 256))") ;;
    glowtts) letters=$((symbols / 2)) settings=(train.ddi=false) ;;
    tacotron2) settings=(guided_attention_weight=0) ;;
    deepvoice3) samples=$((samples - 3 * 256)) letters=$((symbols - 1)) speakers=16 ;;
    vits) samples=$((samples + 10)) letters=$(((symbols - 3) / 2)) settings=(phoneme_type=text) ;;
    tortoise)
        mapfile -t settings < <(write_gpt_files "$folder" 8192 \
            steps.gpt_train.injectors.to_codes.dvae_config.networks.dvae.kwargs)
        settings+=("networks.gpt.kwargs.layers=$layers" "datasets.train.max_wav_length=$samples"
            train.mega_batch_factor=1)
        ;;
    xtts)
        mapfile -t settings < <(write_gpt_files "$folder" 1024 dvae_config)
        letters=$((symbols - 1)) settings+=("model_args.gpt_layers=$layers" grad_accum_steps=1)
        ;;
    esac
    for setting in "${settings[@]}"; do arguments+=(--set "$setting"); done
    [ -e "$folder/list.txt" ] || write_clips "$folder" "$clips" "$samples" "$letters" $speakers
}

# Leaves the run's metrics beside its log: train NAME MODEL FLAG...
train() {
    prepare_model "$2"
    part "$1" 60 "$VOICEFIT_PROGRAM" train "${arguments[@]}" --out "$scratch/run" "${@:3}"
    cat "$scratch/run/metrics.jsonl" >"$out/$1.jsonl" 2>/dev/null
    rm -rf "$scratch/run"
    if grep -q '"skipped"' "$out/$1.jsonl"; then result="FAILED: a step was not finite"; fi
    if grep -q "more than was planned" "$out/$1.log"; then result="FAILED: over its plan"; fi
}

check_ops() {
    part self-test 120 "$VOICEFIT_PROGRAM" devices --test --device "$device"
    local libraries
    libraries=$(awk '$1 ~ /^(cuBLAS|cuDNN|CLBlast)$/ { $1 = $1; printf "%s%s", comma, $0; comma = "; " }' \
        "$out/self-test.log")
    row Libraries "${libraries:-none}"
    row Self-test "$result"
}

check_reference_cases() {
    part reference 180 env VOICEFIT_DEVICE="$device" "$build/tests/test_reference" --skip "${GPU_CHECK_SKIP:-none}"
    row "Reference cases" "$result" "$(grep -c '^\[ *OK \]' "$out/reference.log") passed"
}

check_budget() {
    train budget hifigan --steps 2 --memory "$small_budget"
    local figures
    figures=$(sed -n 's/.*device memory: \(.* allowed\).*/\1/p' "$out/budget.log" | tail -n 1)
    row "hifigan with --memory $small_budget" "$result" "${figures:-no figure from the driver}"
}

declare -A results

time_step() {
    train "$1-$2" "$1" --steps "$steps" --precision "$2" "${more_flags[@]}"
    results[$1-$2]=$result
}

profile_step() {
    train "$1-$2-profile" "$1" --steps 2 --precision "$2" --profile "${more_flags[@]}"
    [ "${results[$1-$2]}" != passed ] || results[$1-$2]=${result/FAILED:/FAILED in its profile:}
}

# A peer that fails, or lacks a package, is no fault of voicefit's.
time_peer() {
    local flags=() shape=${shapes[$1]% *} visible=()
    [ "$2" != bf16 ] || flags+=(--bf16)
    [ "$device" = cpu ] || flags+=(--gpu)
    [[ $device != cuda:* ]] || visible=("CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-${device#*:}}")
    # shellcheck disable=SC2086 # four numbers
    part "$1-$2-pytorch" 45 env "${visible[@]}" "$python" -m bench.peers "$1" $shape --threads "$(nproc)" \
        --steps 3 "${flags[@]}"
    results[$1-$2-pytorch]=${result/FAILED:/not timed:}
}

# The three ops that take longest, from a table whose last five columns are numbers.
slowest_ops() {
    grep -s -A 3 '^op  *calls' "$1" | sed -n '2,$s/^\(.\{46\}\) *[0-9]* *[0-9.]* *\([0-9.]*%\).*/\1 \2/p' |
        tr -s ' ' | paste -s -d ';' | sed 's/;/; /g'
}

report_step() {
    local name=$1-$2 ours theirs ratio=""
    ours=$(extreme head seconds "$out/$name.jsonl")
    theirs=$(extreme head seconds "$out/$name-pytorch.log")
    [ -z "$ours" ] || [ -z "$theirs" ] || ratio=$(awk "BEGIN { printf \"%.2f\", $theirs / $ours }")
    theirs=$(cost "$theirs" "$(extreme tail device_bytes "$out/$name-pytorch.log")")
    row "$1, ${shapes[$1]%% *} clips, $2" "${results[$name]}" \
        "$(cost "$ours" "$(extreme tail device_bytes "$out/$name.jsonl")")" \
        "${theirs:-${results[$name-pytorch]:-}}" "$ratio" "$(slowest_ops "$out/$name-profile.log")"
}

# Calls a function for each model in each precision.
for_steps() {
    local model precision
    for model in "${models[@]}"; do
        for precision in "${@:2}"; do "$1" "$model" "$precision"; done
    done
}

# Voicefit's own parts come first, since the time may run out.
check_steps() {
    local precisions=(fp32)
    prepare_model hifigan
    part tensor-cores 20 "$VOICEFIT_PROGRAM" plan "${arguments[@]}" --precision tf32
    [ "$result" != passed ] || grep -q "no tensor cores" "$out/tensor-cores.log" || precisions+=(bf16)
    for_steps time_step "${precisions[@]}"
    for_steps profile_step "${precisions[-1]}"
    part pytorch 30 "$python" -c \
        "import torch; assert '$device' == 'cpu' or torch.cuda.is_available(), 'no GPU'; print(torch.__version__)"
    if [ "$result" = passed ]; then
        row PyTorch "$(tail -n 1 "$out/pytorch.log")"
        for_steps time_peer "${precisions[@]}"
    else
        row PyTorch "${result/FAILED:/none:}"
    fi
    for_steps report_step "${precisions[@]}"
}

write_report() {
    row Check Result voicefit PyTorch Ratio "Slowest ops"
    row --- --- --- --- --- ---
    row Version "$("$VOICEFIT_PROGRAM" --version | head -n 1)"
    row System "$(uname -srm), $(nproc) cores"
    row "Card and driver" "$(grep -m 1 -A 1 "^$device" <<<"$devices" | tr -s ' \n' ' ')"
    check_ops
    check_reference_cases
    check_budget
    check_steps
    row Time "$SECONDS s"
}

devices=$(timeout 30 "$VOICEFIT_PROGRAM" devices) || exit
device=${1:-$(awk '/, the default$/ && $1 != "cpu" { print $1 }' <<<"$devices")}
if [ -z "$device" ]; then
    echo "There is no GPU to check. Install its driver, or name a device: make gpu-check DEVICE=opencl" >&2
    exit 2
fi
scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}") && mkdir -p "$out" || exit 1
running=""
trap '[ -z "$running" ] || { kill "$running" && wait; }; rm -rf "$scratch"' EXIT
for model in "${models[@]}"; do rm -f "$out/$model"-{fp32,bf16}{,-profile,-pytorch}.{log,jsonl}; done

write_report >"$out/report.md"
echo && cat "$out/report.md" && echo
echo "This table is in $out/report.md, beside each part's log. Paste it into a bug report."
! grep -q '^|[^|]*| FAILED' "$out/report.md"
