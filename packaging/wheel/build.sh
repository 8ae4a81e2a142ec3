#!/usr/bin/env bash
# Writes the manylinux wheel to build/packages. `make wheel` installs what this needs.
# Its arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022
work=$PWD/build/wheel
libraries=$work/libraries
bundle=$work/bundle # what lies beside the program
export PATH=$PWD/build/python-wheel/bin:$PATH

add_espeak() {
    cp -r "$libraries/native/." "$bundle"
}

# Mozilla's alone, and none that this machine has added.
add_certificates() {
    awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$bundle/certificates.pem"
}

add_whisper() {
    local library
    install -D build/whisper/bin/whisper-cli "$bundle/whisper/bin/whisper-cli"
    for library in build/whisper/lib/lib{whisper,ggml*}.so.[0-9]; do
        install -D "$library" "$bundle/whisper/lib/${library##*/}"
    done
}

packaging/wheel/libraries.sh
rm -rf "$bundle" "$work"/{built,repaired,unpacked}
mkdir -p "$bundle" build/packages
add_espeak
add_certificates
if scripts/install-whisper.sh --program; then
    add_whisper
else
    echo "Going on without whisper.cpp, so this wheel will not transcribe by itself." >&2
fi

# A cluster's MPI has to be built for.
options=(-DVOICEFIT_BUNDLE="$bundle" -DVOICEFIT_MPI=OFF -UVOICEFIT_CUDA_ARCHITECTURES "$@")
PKG_CONFIG_PATH=$libraries/lib/pkgconfig pip wheel . --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --wheel-dir "$work/built" --config-settings=build-dir="$work/cmake" \
    --config-settings=cmake.args="$(IFS=';' && echo "${options[*]}")"

# It copies in the libraries that not every Linux has, and finds the oldest tag that is true.
auditwheel repair --wheel-dir "$work/repaired" "$work"/built/*.whl 2>"$work/auditwheel.log" ||
    { cat "$work/auditwheel.log" >&2 && exit 1; }
wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl >/dev/null
packaging/wheel/licences.sh "$work"/unpacked/*
rm -f build/packages/voicefit-*linux*.whl
wheel pack --dest-dir build/packages "$work"/unpacked/*
