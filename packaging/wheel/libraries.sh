#!/usr/bin/env bash
# Builds the two libraries of which the Linux wheel cannot take Debian's binaries, since each of
# those needs some thirty others. They go to build/wheel/libraries, once unless a recipe changes.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=$PWD/build/wheel/libraries
jobs=${JOBS:-$(nproc)}
# shellcheck source=packaging/debian.sh
. packaging/debian.sh

# Without sound output. Its own name and symbols keep it apart from any other in the process, and
# its data may lie as deep as a virtual environment does. Without the headers in compat it would
# ask the locale what a letter is, and spell out every word with an accent.
build_espeak-ng() {
    sed -i -E 's/(define N_PATH_HOME +)160/\14096/' src/libespeak-ng/speech.h
    grep -q 'N_PATH_HOME *4096' src/libespeak-ng/speech.h
    printf '#define %s 1\n' HAVE_{{ENDIAN,STDINT,UNISTD}_H,MKSTEMP} INCLUDE_KLATT >config.h
    echo "#define PACKAGE_VERSION \"$(dpkg-parsechangelog -S Version | grep -o '^[0-9.]*')\"" >>config.h
    rm src/libespeak-ng/{sPlayer,mbrowrap,espeak_command,event,fifo}.c
    printf '%s\n' src/{libespeak-ng,ucd-tools/src}/*.c |
        xargs -n 4 -P "$jobs" cc -c -O2 -w -fPIC -fvisibility=hidden -DLIBESPEAK_NG_EXPORT \
            -I. -Isrc/include -Isrc/include/compat -Isrc/ucd-tools/src/include
    cc -shared -s -Wl,-Bsymbolic,-z,defs,-soname,libvoicefit-espeak-ng.so -o "$prefix/native/libespeak-ng.so.1" ./*.o -lm
    debian download espeak-ng-data
    dpkg-deb -x espeak-ng-data_*.deb data
    cp -rL data/usr/lib/*/espeak-ng-data "$prefix/native"
}

# Only HTTP and HTTPS, and with no place for certificates: src/hub/settings.c finds those.
build_curl() {
    cmake -B built -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_C_FLAGS=-O2 \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_{SHARED_LIBS,CURL_EXE,TESTING}=OFF -DHTTP_ONLY=ON \
        -DCURL_USE_OPENSSL=ON -DCURL_{ZLIB,USE_LIBPSL,USE_LIBSSH2}=OFF -DUSE_LIBIDN2=OFF -DCURL_CA_{BUNDLE,PATH}=none \
        -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS,MIME,NETRC,NTLM}=ON
    cmake --build built -j "$jobs" --target install
    sed -i 's/^Libs:.*/& -lssl -lcrypto/' "$prefix/lib/pkgconfig/libcurl.pc"
}

mkdir -p "$prefix/native"
build_packages "$prefix" espeak-ng curl
