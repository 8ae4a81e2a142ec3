#!/usr/bin/env bash
# From recordings to a spoken sentence, within a small budget. The recordings are Debian's telephone
# prompts: the voice of Allison Smith, CC BY-SA 3.0.
set -euo pipefail
cd "$(dirname "$0")/.."

speech=/usr/share/asterisk/sounds/en_US_f_Allison
demo=build/demo
sentence="Please enter your number, followed by the pound key."
# More threads than this would find too little work in so small a model.
threads=$(($(nproc) < 4 ? $(nproc) : 4))
flags=(--config scripts/prompts.json --language en-us --memory 128M --device cpu --threads "$threads")

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

rm -rf "$demo"
mkdir -p "$demo"
# A line is NAME: TEXT, and a text in brackets describes a tone.
zcat /usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz |
    sed -nE "s#^([[:alnum:]/_-]+): *([^[(<]+)\$#$speech/\\1.wav|\\2#p" >"$demo/prompts.txt"

show build/voicefit prepare "$demo/prompts.txt" --out "$demo/clips" --rate 8000 --max-seconds 6
show build/voicefit plan glowtts "$demo/clips" "${flags[@]}"
show build/voicefit train glowtts "$demo/clips" "${flags[@]}" --out "$demo/voice" \
    --minutes 4 --validate-every 500
show build/voicefit speak "$demo/voice" "$sentence" --device cpu --out "$demo/speech.wav"
echo
echo "Listen to $demo/speech.wav. It says: $sentence"
echo "Open $demo/voice/report.html to see how it learnt."
