#!/usr/bin/env bash
# Installs what `voicefit prepare --transcribe` needs: conda-forge's whisper.cpp in build/whisper, and
# OpenAI's Whisper in build/whisper-SIZE, from $HF_ENDPOINT or else Hugging Face.
# Usage: install-whisper.sh [SIZE]    (tiny unless given; base and small hear better)
#        install-whisper.sh --program (no model)
set -euo pipefail
cd "$(dirname "$0")/.."

size=${1:-tiny}
environment=$PWD/build/whisper
model=build/whisper-$size
hub=${HF_ENDPOINT:-https://huggingface.co}

fail() {
    echo "install-whisper.sh: $*" >&2
    exit 1
}

install_program() {
    "$environment/bin/whisper-cli" --help >/dev/null 2>&1 && return
    local installer
    installer=$(type -P micromamba || type -P mamba || type -P conda) ||
        fail "whisper.cpp comes from conda-forge, which takes micromamba, mamba or conda. Install one" \
            "(https://mamba.readthedocs.io, or https://conda-forge.org/download) and run this again."
    echo "Installing whisper.cpp into build/whisper" >&2
    rm -rf "$environment" # what an interrupted install left
    "$installer" create --yes --quiet --prefix "$environment" \
        --override-channels --channel conda-forge 'whisper.cpp>=1.8'
}

download() {
    local file=$model/$1 url=${hub%/}/openai/whisper-$size/resolve/main/$1
    [ -s "$file" ] && return
    command -v curl >/dev/null || fail "the model is downloaded with curl. Install it and run this again."
    echo "Downloading $file" >&2
    if ! curl --fail --location --silent --show-error --create-dirs --output "$file.partial" "$url"; then
        rm -f "$file.partial"
        fail "cannot download $url. Check the size's name and the network, or set HF_ENDPOINT to a mirror."
    fi
    mv "$file.partial" "$file"
}

if [ "$*" = --program ]; then
    install_program
    exit
fi
[[ $# -le 1 && $size =~ ^[a-z][a-z0-9.-]*$ ]] || fail "give one size, such as tiny, base, small or small.en."
install_program
for name in config.json vocab.json model.safetensors; do
    download "$name"
done
echo "Ready: voicefit prepare --transcribe $model" >&2
