#!/usr/bin/env bash
# Installs what is missing from the named groups, which `packages_of` lists.
# System packages come from apt; Python ones go into a virtual environment under build/.
# `install.sh --list GROUP` only prints the system packages.
set -euo pipefail
cd "$(dirname "$0")/.."

packages_of() {
    case $1 in
    build)
        echo gcc make cmake pkg-config protobuf-c-compiler && packages_of libraries
        # For downloads. Debian's three sets of libcurl's headers exclude each other, and any will do.
        echo libssl-dev ca-certificates
        pkg-config --exists libcurl 2>/dev/null || echo libcurl4-openssl-dev
        if [ "$(uname -m)" = x86_64 ]; then echo libxsmm-dev; else packages_of cblas; fi
        ;;
    libraries)
        echo libc6-dev libsndfile1-dev libflac-dev libsoxr-dev libjansson-dev libkissfft-dev libmpg123-dev
        echo libutf8proc-dev libespeak-ng-dev libzip-dev zlib1g-dev libyaml-dev libpng-dev libprotobuf-c-dev
        ;;
    package) echo dpkg-dev && packages_of opencl && packages_of mpi ;;
    wheel) echo python3-venv dpkg-dev && packages_of opencl ;;
    wheel-test) echo git python3-venv debootstrap openssl ;;
    install-test) echo git g++ python3 man-db zsh fish && packages_of speech ;;
    aarch64) echo make cmake pkg-config protobuf-c-compiler gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user ;;
    windows) echo g{cc,++}-mingw-w64-x86-64-posix ninja-build dpkg-dev debian-archive-keyring ;;
    wine) echo wine wine64 ;;
    ccache) echo ccache ;;
    test) echo libcmocka-dev locales ffmpeg python3-torch python3-numpy && packages_of prompts ;;
    prompts) echo asterisk-core-sounds-{en,es,ru}{,-wav} ;;
    catalogues) echo libgtk-3-common libglib2.0-data ;;
    viewers) echo chromium fonts-dejavu-core python3-venv ;;
    opencl) echo ocl-icd-opencl-dev libclblast-dev ;;
    pocl) echo pocl-opencl-icd ;;
    mpi) echo libopenmpi-dev openmpi-bin ;;
    cblas) echo libopenblas-dev ;;
    speech) echo asterisk-core-sounds-en{,-wav} ;;
    demo) echo ffmpeg asterisk-core-sounds-en-g722 ;;
    fuzz) echo clang libclang-rt-dev libomp-dev ;;
    lint) echo clang-tidy libomp-dev shellcheck python3-venv ;;
    cuda | bench | bench-gpu-counts | bench-piper | bench-vits-trainers) echo python3-venv ;;
    bench-cloning) echo python3-venv ffmpeg festvox-ru asterisk-core-sounds-en{,-wav,-g722} ;;
    bench-data) echo python3-venv asterisk-core-sounds-{en,es,fr,it,ru}{,-wav} ;;
    whisper) echo curl ca-certificates ;;
    *)
        echo "install.sh: there is no group $1" >&2
        return 2
        ;;
    esac
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt. If the build fails, install its own versions of: $*" >&2
        return
    fi
    local missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            echo "As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
    fi
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, and need not stop the install.
    "${as_root[@]}" apt-get update -qq || true
    # Slim systems leave out documents, such as the prompts' transcripts, and message catalogues.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --no-remove \
        -o 'Dpkg::Options::=--path-include=/usr/share/doc/asterisk-core-sounds-*' \
        -o 'Dpkg::Options::=--path-include=/usr/share/locale/*/LC_MESSAGES/g*0.mo' "${missing[@]}"
}

# install_python NAME REQUIREMENTS [PIP FLAGS]
install_python() {
    local environment=build/python-$1 requirements=$2 installed
    installed=$environment/$(basename "$requirements")
    cmp -s "$requirements" "$installed" && return
    echo "Installing $requirements into $environment" >&2
    [ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --disable-pip-version-check -r "$requirements" "${@:3}"
    cp "$requirements" "$installed"
}

if [ "${1:-}" = --list ]; then
    packages_of "$2"
    exit
fi
names=$(for group in "$@"; do packages_of "$group" || exit; done | xargs)
read -ra packages <<<"$names"
install_packages "${packages[@]}"
for group in "$@"; do
    case $group in
    viewers) install_python viewers tests/e2e/viewers/requirements.txt ;;
    aarch64)
        (packages_of libraries && packages_of cblas && echo libcmocka-dev libgomp1) |
            xargs scripts/aarch64-sysroot.sh
        ;;
    cuda) install_python cuda src/backend/gpu/cuda/requirements.txt ;;
    wheel) install_python wheel packaging/wheel/requirements.txt ;;
    lint) install_python lint scripts/lint-requirements.txt ;;
    bench)
        install_python bench bench/requirements.txt
        # What these depend on serves only their text and audio, which the peers do not use.
        install_python bench bench/bare-requirements.txt --no-deps
        ;;
    bench-vits-trainers) install_python bench-vits-trainers bench/vits-trainers-requirements.txt ;;
    bench-cloning)
        install_python bench-cloning bench/cloning-requirements.txt
        # Resemblyzer asks for a voice detector that no longer builds; its wheels are above.
        install_python bench-cloning bench/cloning-bare-requirements.txt --no-deps
        ;;
    bench-piper) install_python bench-piper bench/piper-requirements.txt ;;
    bench-gpu-counts)
        install_python bench-gpu-counts bench/gpu-counts-requirements.txt
        # PyPI's are too new to read Pascal's code.
        [ -d build/cuda-tools ] || ! command -v micromamba >/dev/null ||
            micromamba create -q -y -p "$PWD/build/cuda-tools" -c conda-forge cuda-{nvdisasm,cuobjdump}=12.9
        ;;
    bench-data) install_python bench-data bench/data-requirements.txt ;;
    esac
done
