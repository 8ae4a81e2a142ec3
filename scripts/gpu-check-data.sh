#!/usr/bin/env bash
# Made-up data for gpu-check.sh, which sources this. It needs no Python, since a lent machine may
# have none. Memory and time follow the lengths of clips and texts, not what they say.

rate=22050

# little_endian BYTES NUMBER
little_endian() {
    local i
    for ((i = 0; i < $1; i++)); do printf '%b' "$(printf '\\x%02x' $(($2 >> 8 * i & 255)))"; done
}

# wav_of_noise SAMPLES
wav_of_noise() {
    printf RIFF && little_endian 4 $((36 + 2 * $1)) && printf 'WAVEfmt ' && little_endian 4 16
    little_endian 2 1 && little_endian 2 1 # PCM, mono
    little_endian 4 $rate && little_endian 4 $((2 * rate)) && little_endian 2 2 && little_endian 2 16
    printf data && little_endian 4 $((2 * $1)) && head -c $((2 * $1)) /dev/urandom
}

# write_clips FOLDER COUNT SAMPLES LETTERS [SPEAKERS]
write_clips() {
    local i text=""
    while ((${#text} < $4)); do text+="the grey cat sat on a red mat, and a dog ran off. "; done
    mkdir -p "$1"
    for ((i = 0; i < $2; i++)); do
        wav_of_noise "$3" >"$1/$i.wav"
        echo "$i.wav|${5:+p$((225 + i % $5))|}${text:0:$4-1}."
    done >"$1/list.txt"
}

# A safetensors file of float32, whose bytes all are one character: safetensors CHARACTER NAME:SIZES...
safetensors() {
    local tensor sizes header="" start end=0
    for tensor in "${@:2}"; do
        sizes=${tensor#*:}
        start=$end end=$((end + 4 * ${sizes//,/*}))
        header+=",\"${tensor%:*}\":{\"dtype\":\"F32\",\"shape\":[$sizes],\"data_offsets\":[$start,$end]}"
    done
    header="{${header#,}}"
    little_endian 8 ${#header} && printf %s "$header" && head -c $end /dev/zero | tr '\0' "$1"
}

# Writes what a user of Tortoise or XTTS supplies, and prints the settings that name it. The DVAE is
# narrow, since it runs only before the first step: write_gpt_files FOLDER CODES DVAE_SECTION
write_gpt_files() {
    local token id=0 vocabulary="" added="" layer tensors=("codebook.embed:8,$2")
    for token in '[STOP]' '[UNK]' '[SPACE]' '[en]' '[START]' ',' . {a..z}; do
        [[ $token != \[* ]] || added+=",{\"id\":$id,\"content\":\"$token\"}"
        vocabulary+=",\"$token\":$((id++))"
    done
    printf '{"added_tokens":[%s],"pre_tokenizer":{"type":"Whitespace"},"model":{"vocab":{%s},"merges":[]}}' \
        "${added#,}" "${vocabulary#,}" >"$1/tokenizer.json"
    safetensors '\300' norms:80 >"$1/norms.safetensors" # each about -6
    for layer in 0.0:8,80,3 1.0:16,8,3 2.net.{0,2}:16,16,3 2.net.4:16,16,1 3:8,16,1; do
        tensors+=("encoder.${layer/:/.weight:}")
        layer=${layer%%,*}
        tensors+=("encoder.${layer/:/.bias:}")
    done
    safetensors '\0' "${tensors[@]}" >"$1/dvae.safetensors"
    printf '%s\n' "tokenizer=$1/tokenizer.json" "mel_norms=$1/norms.safetensors" "dvae=$1/dvae.safetensors" \
        "$3".{hidden_dim=8,codebook_dim=8,num_resnet_blocks=1}
}
