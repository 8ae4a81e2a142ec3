#!/usr/bin/env bash
# Trains a tiny vocoder on Debian's telephone prompts (the voice of Allison Smith, CC BY-SA 3.0),
# within a small budget, and resynthesises one of them.
set -euo pipefail
cd "$(dirname "$0")/.."

speech=/usr/share/asterisk/sounds/en_US_f_Allison
run=build/demo
# More threads than this would find too little work in so small a model.
threads=$(($(nproc) < 4 ? $(nproc) : 4))
flags=(--config tiny --memory 96M --device cpu --threads "$threads")

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

rm -rf "$run"
show build/voicefit plan hifigan "$speech" "${flags[@]}"
show build/voicefit train hifigan "$speech" "${flags[@]}" --out "$run" \
    --steps 2000 --minutes 2.5 --validate-every 200
show build/voicefit vocode "$run" "$speech/vm-intro.wav" --device cpu --out "$run/vm-intro.wav"
echo
echo "Listen to $run/vm-intro.wav. After so short a run it is rough, but it follows the recording."
