#!/usr/bin/env bash
# Installs voicefit in three ways outside the checkout, uses each as a user would, and removes it:
# the tarball and the .deb that `make package` made, and `make install` in a clone of HEAD.
# $CMAKE_FLAGS go to the clone's build.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
scratch=$(mktemp -d)
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
has_installed_deb=false

clean_up() {
    if $has_installed_deb; then "${as_root[@]}" dpkg --purge voicefit >/dev/null; fi
    rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch"
unset VOICEFIT_MODULES DESTDIR MAKEFLAGS
export VOICEFIT_DEVICE=cpu OCL_ICD_VENDORS=pocl.icd XDG_CACHE_HOME=$scratch/cache

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# quietly COMMAND...: leaves its output in the file `log`, and shows that if it fails.
quietly() {
    "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && fail "$*"; }
}

# same WHAT GOT WANTED
same() {
    diff <(echo "$2") <(echo "$3") >&2 || fail "$1"
}

write_dataset() {
    local speech=/usr/share/asterisk/sounds/en_US_f_Allison
    printf "$speech/%s.wav|%s\n" vm-goodbye Goodbye. auth-thankyou "Thank you." \
        vm-password Password. activated Activated. >clips.txt
}

# trains NAME COMMAND...: the command takes DATA RUN STEPS OUT.wav, as the examples do. Whatever
# the way in, the voice must be the same.
trains() {
    quietly "${@:2}" clips.txt "run-$1" 2 "$1.wav"
    [ -s "run-$1/checkpoints/step-2.safetensors" ] || fail "$1 saved no checkpoint"
    [ -e first.wav ] || cp "$1.wav" first.wav
    cmp first.wav "$1.wav" || fail "$1 speaks differently"
}

# with_program PROGRAM DATA RUN STEPS OUT.wav
with_program() {
    "$1" train glowtts "$2" --out "$3" --steps "$4" --config tiny --memory 256M &&
        "$1" speak "$3" "Hello, world." --out "$5" --memory 256M
}

# The library is named by a relative path, and the folder changes before the module is needed.
finds_modules_from_python() {
    quietly python3 - "$(realpath -s --relative-to=. "$1")" <<'END'
import ctypes, os, sys
library = ctypes.CDLL(os.path.join(".", sys.argv[1]))
os.chdir("/")
library.voicefit_job_new.restype = ctypes.c_void_p
library.voicefit_job_error.restype = ctypes.c_char_p
job = ctypes.c_void_p(library.voicefit_job_new())
if library.voicefit_job_set(job, b"device", b"opencl") or library.voicefit_devices(job, False):
    sys.exit(library.voicefit_job_error(job))
END
}

# finds_modules PROGRAM LIBRARY
finds_modules() {
    quietly "$1" devices --device opencl
    finds_modules_from_python "$2"
}

exported() {
    nm -D --defined-only "$1" | cut -d ' ' -f 3 | sort
}

check_exports() {
    local declared
    declared=$(cc -E -P "$1/include/voicefit.h" | grep -v ^typedef | grep -oE 'voicefit_\w+\(' | tr -d '(' | sort)
    same "the library's symbols are not the header's" "$(exported "$1"/lib*/libvoicefit.so)" "$declared"
    for module in "$1"/lib*/voicefit/*.so; do
        [[ $(exported "$module") =~ ^vf_module_[a-z]+$ ]] || fail "$module exports more than its table"
    done
}

# check_search_paths FILE...: none may load code from the checkout or the working directory.
check_search_paths() {
    objdump -p "$@" | sed -nE 's/^ *R(UN)?PATH +//p' | tr : '\n' | while read -r folder; do
        [[ $folder == /* && $folder != "$checkout"/* ]] || fail "libraries are sought in \"$folder\""
    done
}

# Only with its module do the two make one run.
trains_on_two_ranks() {
    quietly mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
        --mca oob_tcp_if_include lo -n 2 "$1" train glowtts clips.txt --out run-ranks --steps 1 \
        --config tiny --memory 256M --threads 1
    grep -q '2 ranks' "$scratch/log" || fail "mpirun made no run of 2 ranks: $(cat "$scratch/log")"
}

check_header() {
    local strictly=(-fsyntax-only -Wall -Wextra -Wpedantic -Werror "$1/include/voicefit.h")
    quietly cc -x c -std=c99 "${strictly[@]}"
    quietly c++ -x c++ -std=c++11 "${strictly[@]}"
}

check_manual() {
    local page
    page=$(MANWIDTH=1000 man --warnings -M "$1/share/man" voicefit 2>warnings)
    [ ! -s warnings ] || fail "the manual page: $(cat warnings)"
    for word in $("$1/bin/voicefit" train --help | grep -oE -- '--[a-z-]+') \
        $(grep -aoE '\bVOICEFIT_[A-Z]+\b' "$1/bin/voicefit"); do
        grep -qw -- "$word" <<<"$page" || fail "the manual page lacks $word"
    done
}

# Each prints what its shell offers for the end of a line.
bash_offers() {
    bash -c 'source "$1/share/bash-completion/completions/voicefit"
             read -ra COMP_WORDS <<<"$2"
             [[ $2 != *" " ]] || COMP_WORDS+=("")
             COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
             _voicefit
             printf "%s\n" "${COMPREPLY[@]}"' - "$@"
}

fish_offers() {
    # shellcheck disable=SC2016 # the $ are fish's
    XDG_DATA_HOME=$scratch/cache XDG_CONFIG_HOME=$scratch/cache fish --no-config \
        -c 'source $argv[1]/share/fish/vendor_completions.d/voicefit.fish; complete -C $argv[2]' "$@" | cut -f 1
}

zsh_offers() {
    zsh -f "$checkout/tests/e2e/install/complete.zsh" "$1/share/zsh/site-functions" "$2"
}

check_completion() {
    for shell in bash fish zsh; do
        while IFS='|' read -r line wanted; do
            same "$shell completes \"$line\" wrongly" "$("${shell}_offers" "$1" "voicefit $line")" "$wanted"
        done <<'END'
tr|train
train --memory 2G --no-spill gl|glowtts
train glowtts clips.txt --save-e|--save-every
train glowtts clips.txt --config base_|base_blank
check --layout common|commonvoice
speak run Hello --device cu|cuda
END
    done
}

test_build_folder() {
    finds_modules "$checkout/build/voicefit" "$checkout/build/libvoicefit.so"
    check_search_paths "$checkout"/build/{voicefit,*.so}
}

test_tarball() {
    local place="$scratch/moved here"
    tar -xf "$checkout"/build/packages/voicefit-*.tar.gz
    mv voicefit-* "$place"
    ln -s "$place/bin/voicefit" linked
    trains tarball with_program ./linked
    finds_modules ./linked "$place"/lib*/libvoicefit.so.1
    trains_on_two_ranks ./linked
    same "a module is not packed" "$(cd "$place"/lib*/voicefit && echo *)" "$(cd "$checkout/build" && echo libvoicefit-*.so)"
    check_search_paths "$place"/{bin/voicefit,lib*/*.so,lib*/voicefit/*.so}
    check_exports "$place"
    check_header "$place"
    check_manual "$place"
    check_completion "$place"
    quietly cmake -S "$place/share/doc/voicefit/examples" -B example -DCMAKE_PREFIX_PATH="$place"
    quietly cmake --build example
    trains cmake example/train
}

test_deb() {
    if [ -z "${CI:-}" ] && dpkg -s voicefit >/dev/null 2>&1; then
        fail "this would remove the voicefit package that is installed. Remove it yourself first."
    fi
    has_installed_deb=true
    quietly "${as_root[@]}" dpkg --install "$checkout"/build/packages/voicefit_*.deb
    trains deb with_program /usr/bin/voicefit
    finds_modules /usr/bin/voicefit /usr/lib/libvoicefit.so.1
    dpkg-query -W -f '${Depends}' voicefit >depends
    grep -q libsndfile depends || fail "the package does not depend on its libraries"
    ! grep -E 'mpi|opencl|clblast|cublas' depends || fail "the package depends on a module's libraries"
    quietly "${as_root[@]}" dpkg --purge voicefit
    has_installed_deb=false
    [ ! -e /usr/lib/voicefit ] || fail "the package left files behind"
}

# The clone is gone before its program runs. The CUDA module takes long to build, and the packages
# have it.
test_clone() {
    local where=(DESTDIR="$scratch/staged" PREFIX=/opt/tts) place=$scratch/staged/opt/tts
    quietly git clone --depth 1 "file://$checkout" clone
    CCACHE_BASEDIR=$scratch/clone quietly make -C clone install "${where[@]}" \
        CMAKE_FLAGS="${CMAKE_FLAGS:-} -DVOICEFIT_CUDA=OFF"
    rm -rf clone
    trains clone with_program "$place/bin/voicefit"
    local library=("$place"/lib*/libvoicefit.so.1) flags
    finds_modules "$place/bin/voicefit" "${library[0]}"
    read -ra flags < <(PKG_CONFIG_PATH=${library[0]%/*}/pkgconfig pkg-config --cflags --libs voicefit)
    quietly c++ -x c++ "$place/share/doc/voicefit/examples/train.c" -o from-cxx "${flags[@]}"
    quietly cc "$place/share/doc/voicefit/examples/train.c" -o from-c "${flags[@]}"
    LD_LIBRARY_PATH=${library[0]%/*} trains pkg-config ./from-c

    touch "$place/bin/another-program"
    quietly make -C "$checkout" uninstall "${where[@]}"
    same "uninstalling is not exact" "$(cd "$place" && find . ! -type d -o -name voicefit)" ./bin/another-program
}

[ $# -gt 0 ] || set -- build_folder tarball deb clone
write_dataset
for name in "$@"; do
    SECONDS=0
    "test_$name"
    echo "$name: ok in $SECONDS s"
done
echo "install: $# passed, 0 failed"
