#!/usr/bin/env bash
# Adds to an unpacked wheel the licence of all that it carries, and a list of where each source is.
# It fails on a library that is not in the table below, so that someone reads its licence first.
set -euo pipefail
tree=$(realpath "$1")
cd "$(dirname "$0")/../.."
info=$(echo "$tree"/*.dist-info)
folder=$info/licenses/bundled
list=$folder/README.txt

# By Debian's source package; of the library, and not of its tools.
declare -A licence_of=(
    [bzip2]=bzip2-1.0.6 [ca-certificates]=MPL-2.0 [clblast]=Apache-2.0 [curl]=curl [espeak-ng]=GPL-3.0-or-later
    [flac]=BSD-3-Clause [gcc-12]="GPL-3.0-or-later WITH GCC-exception-3.1" [jansson]=MIT [kissfft]=BSD-3-Clause
    [lame]=LGPL-2.0-or-later [libogg]=BSD-3-Clause [libpng1.6]=libpng-2.0 [libsndfile]=LGPL-2.1-or-later
    [libsoxr]=LGPL-2.1-or-later [libvorbis]=BSD-3-Clause [libxsmm]=BSD-3-Clause [libyaml]=MIT [libzip]=BSD-3-Clause
    [mpg123]=LGPL-2.1-only [ocl-icd]=BSD-2-Clause [openblas]=BSD-3-Clause [openssl]=Apache-2.0 [opus]=BSD-3-Clause
    [protobuf-c]=BSD-2-Clause [utf8proc]=MIT [whisper.cpp]=MIT [zlib]=Zlib
    [khronos-opencl-headers]=Apache-2.0 [mingw-w64]="ZPL-2.1 AND MIT AND BSD-3-Clause" [node-iconv]=LGPL-2.0-or-later
)
licences=(MIT)

# add NAME VERSION TEXT [SOURCE]
add() {
    [ -n "${licence_of[$1]:-}" ] || { echo "licences.sh: read the licence of $1, and add it to the table." >&2 && exit 1; }
    [ ! -e "$folder/$1.txt" ] || return 0
    cp "$3" "$folder/$1.txt"
    licences+=("${licence_of[$1]}")
    printf '%s %s: %s\n    %s\n' "$1" "$2" "${licence_of[$1]}" "${4:-https://snapshot.debian.org/package/$1/$2/}" >>"$list"
}

add_package() {
    local name version
    read -r name version < <(dpkg-query -W -f '${source:Package} ${source:Version}\n' "$1")
    add "$name" "$version" "/usr/share/doc/${1%:*}/copyright"
}

# auditwheel has put a hash into each name, as in libogg-0123abcd.so.0.8.5.
owners_of_libraries() {
    local path
    for path in "$tree"/voicefit.libs/*; do
        dpkg-query -S "*/$(uname -m)-linux-gnu/$(basename "$path" | sed -E 's/-[0-9a-f]{8}\./\./')" | sed 's/: .*//'
    done | sort -u
}

add_whisper() {
    local record=(build/whisper/conda-meta/whisper.cpp-*.json) version package
    read -r version package < <(python3 -c 'import json, sys; r = json.load(sys.stdin)
print(r["version"], r["extracted_package_dir"])' <"${record[0]}")
    add whisper.cpp "$version" "$package/info/licenses/LICENSE" "https://github.com/ggml-org/whisper.cpp/tree/v$version"
}

# What a libraries.sh has built in a folder.
add_built() {
    local path
    for path in "$1"/*.copyright; do
        add "$(basename "$path" .copyright)" "$(cat "${path%.copyright}.version")" "$path"
    done
}

add_for_linux() {
    cat >>"$list" <<'END'
All are unchanged but eSpeak NG, whose change and build are in libraries.sh. The libraries under the
LGPL are separate files in voicefit.libs, and may be replaced.

END
    cp packaging/wheel/libraries.sh "$folder"
    add_built build/wheel/libraries
    owners=$(owners_of_libraries)
    [ "$(uname -m)" != x86_64 ] || owners+=" libxsmm-dev" # which is linked in
    for package in $owners ca-certificates; do
        add_package "$package"
    done
    [ ! -e "$tree/voicefit/native/whisper" ] || add_whisper
}

add_for_windows() {
    cat >>"$list" <<'END'
Their builds and changes are in libraries.sh and espeak_unicode.c. node-iconv supplies only GNU
libiconv. The libraries under the LGPL are linked in: `make windows`, in voicefit's source, links
it again with other versions of them.

END
    cp packaging/windows/{libraries.sh,espeak_unicode.[ch]} "$folder"
    add_built build/windows-libraries
    add_package mingw-w64-common # with GCC's, the runtime that is linked in
    add_package gcc-12-base
}

# No library of NVIDIA's is carried, but its compiler leaves some of one in the kernels.
add_cuda() {
    cp build/python-cuda/lib/*/site-packages/nvidia_cuda_nvrtc*/licenses/License.txt "$folder/nvidia-cuda.txt"
    cat >>"$list" <<'END'

The CUDA kernels were compiled by NVRTC, which inlines functions such as expf from its runtime
library, libdevice. NVIDIA's terms for that are in nvidia-cuda.txt.
END
}

mkdir -p "$folder"
cat >"$list" <<'END'
Voicefit's own code is under the MIT licence. This package also carries the software below, each
with its licence, a file of its notices in this folder, and the address of its source. Because of
eSpeak NG, the whole may be passed on only under the terms of the GPL, version 3 or later.

END
if [ -e "$tree/voicefit/native/voicefit.exe" ]; then add_for_windows; else add_for_linux; fi
! compgen -G "$tree/voicefit/native/libvoicefit-cuda.*" >/dev/null || add_cuda

# Debian's notices refer to these in place of quoting them.
grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$folder"/*.txt | sort -u | while read -r text; do
    [ ! -e "$text" ] || cp "$text" "$folder"
done

fields="License-Expression: $(printf '%s\n' "${licences[@]// AND /$'\n'}" | sort -u | sed -z 's/\n/ AND /g; s/ AND $//')"
for path in "$folder"/*; do
    fields+="\nLicense-File: bundled/${path##*/}"
done
sed -i "0,/^License-Expression:.*/s||$fields|" "$info/METADATA"
