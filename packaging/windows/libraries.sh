#!/usr/bin/env bash
# Builds voicefit's dependencies for Windows in build/windows-libraries, from Debian's source
# packages. A library is built only once, unless its recipe changes.
set -euo pipefail
cd "$(dirname "$0")/../.."
project=$PWD
prefix=$project/build/windows-libraries
target=x86_64-w64-mingw32
cc=$target-gcc-posix
jobs=${JOBS:-$(nproc)}
# shellcheck source=packaging/debian.sh
. packaging/debian.sh

# Each recipe runs in its package's unpacked source.

# with_cmake OPTIONS...
with_cmake() {
    cmake -G Ninja -B built -DCMAKE_TOOLCHAIN_FILE="$project/packaging/windows/toolchain.cmake" \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" \
        -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "$@"
    cmake --build built -j "$jobs" --target install
}

# compile FLAGS SOURCES...
compile() {
    local flags
    read -ra flags <<<"$1"
    mkdir built
    realpath "${@:2}" | (cd built && xargs -d '\n' -n 4 -P "$jobs" "$cc" -c -O2 -w -DNDEBUG "${flags[@]}")
}

# archive NAME HEADERS...
archive() {
    "$target-ar" rcs "$prefix/lib/lib$1.a" built/*.o
    cp "${@:2}" "$prefix/include"
}

# describe PACKAGE CFLAGS LIBS, for pkg-config
describe() {
    # shellcheck disable=SC2016 # the variable is pkg-config's
    printf 'Name: %s\nDescription:\nVersion: 0\nCflags: -I${pcfiledir}/../../include %s\nLibs: -L${pcfiledir}/.. %s\n' \
        "$@" >"$prefix/lib/pkgconfig/$1.pc"
}

build_zlib() {
    compile -DHAVE_UNISTD_H ./*.c
    archive z zlib.h zconf.h
    describe zlib "" -lz
}

build_libpng1.6() {
    cp scripts/pnglibconf.h.prebuilt pnglibconf.h
    rm pngtest.c
    compile -I../../../include png*.c
    archive png png.h pngconf.h pnglibconf.h
    describe libpng "" "-lpng -lz"
}

build_utf8proc() {
    compile -DUTF8PROC_STATIC utf8proc.c
    archive utf8proc utf8proc.h
    describe libutf8proc -DUTF8PROC_STATIC -lutf8proc
}

build_kissfft() {
    compile -Dkiss_fft_scalar=float kiss_fft.c kiss_fftr.c
    archive kissfft kiss_fft.h kiss_fftr.h
    describe kissfft-float -Dkiss_fft_scalar=float -lkissfft
}

build_protobuf-c() {
    compile "" protobuf-c/protobuf-c.c
    archive protobuf-c --parents protobuf-c/protobuf-c.h
    describe libprotobuf-c "" -lprotobuf-c
}

build_libyaml() {
    with_cmake -DINSTALL_CMAKE_DIR=lib/cmake
    describe yaml-0.1 -DYAML_DECLARE_STATIC -lyaml
}

build_jansson() {
    with_cmake -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON
}

build_libzip() {
    with_cmake -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA}=OFF \
        -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF
    describe libzip -DZIP_STATIC "-lzip -lz"
}

# GNU libiconv, which Debian has only inside this package.
build_node-iconv() {
    sed -i 's/const char\* \* inbuf/char* * inbuf/' support/iconv.h # as POSIX has it
    compile "-I../support -DICONV_CONST= -DENABLE_EXTRA" deps/libiconv/lib/iconv.c support/localcharset.c
    archive iconv support/iconv.h
}

build_libogg() {
    with_cmake -DINSTALL_DOCS=OFF
}

build_libvorbis() {
    with_cmake
}

build_opus() {
    # Its tarball lacks this file, which only sets the type of build.
    touch opus_buildtype.cmake
    with_cmake -DOPUS_STACK_PROTECTOR=OFF -DOPUS_X86_MAY_HAVE_{SSE4_1,AVX}=OFF
}

build_flac() {
    with_cmake -DBUILD_{CXXLIBS,PROGRAMS,EXAMPLES,DOCS}=OFF -DINSTALL_MANPAGES=OFF \
        -DWITH_{ASM,STACK_PROTECTOR,FORTIFY_SOURCE}=OFF
    describe flac -DFLAC__NO_DLL "-lFLAC -logg"
}

build_libsndfile() {
    CFLAGS=-DFLAC__NO_DLL with_cmake -DBUILD_{PROGRAMS,EXAMPLES}=OFF -DENABLE_{MPEG,CPACK}=OFF \
        -DCMAKE_REQUIRE_FIND_PACKAGE_{Vorbis,FLAC,Opus}=ON
    describe sndfile "" "-lsndfile -lFLAC -lvorbisenc -lvorbis -lopus -logg"
}

build_mpg123() {
    ./configure --host=$target CC=$cc --prefix="$prefix" --disable-shared --enable-static --with-audio=dummy
    make -j "$jobs" src/libmpg123/libmpg123.la
    cp src/libmpg123/.libs/libmpg123.a "$prefix/lib"
    cp src/libmpg123/{mpg,fmt}123.h "$prefix/include"
    describe libmpg123 "" "-lmpg123 -lshlwapi"
}

build_libsoxr() {
    with_cmake -DBUILD_TESTS=OFF -DWITH_{OPENMP,LSR_BINDINGS}=OFF
    describe soxr "" -lsoxr
}

# With Windows' own TLS, and so with its certificates.
build_curl() {
    with_cmake -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DENABLE_UNICODE=ON -DBUILD_CURL_EXE=OFF -DCURL_ZLIB=OFF \
        -DCURL_USE_{LIBPSL,LIBSSH2}=OFF -DUSE_LIBIDN2=OFF
    describe libcurl -DCURL_STATICLIB "-lcurl -lws2_32 -lcrypt32 -lbcrypt"
}

# Its kernels for Windows' calling convention take too few arguments, so it is made to generate
# System V's, which is how tile_xsmm.c calls them.
build_libxsmm() {
    sed -i 's/^#if defined(_WIN32).*/#if 0/' src/generator_gemm_sse3_avx_avx2_avx512.c
    sed -i 's/<Windows.h>/<windows.h>/; s/<DbgHelp.h>/<dbghelp.h>/' src/libxsmm_*.c
    echo 'void libxsmm_dnn_init(int arch) {} void libxsmm_dnn_finalize(void) {}' >src/libxsmm_dnn.c
    compile "-O1 -I../include -DLIBXSMM_BUILD=1 -D__BLAS=0" src/generator_*.c \
        src/libxsmm_{main,memory,malloc,hash,sync,timer,gemm,xcopy,dnn,cpuid_x86,generator,trace,math,mhd}.c
    archive xsmm include/libxsmm*.h
}

# A library of its own, with its data, since it is loaded on demand. Like the one on Linux, it is
# made to take paths in UTF-8, and wide text in UTF-32.
build_espeak-ng() {
    sed -i 's/N_PATH_HOME  230/N_PATH_HOME 1024/' src/libespeak-ng/speech.h
    sed -i 's/wchar_t/uint32_t/g; s/wcslen/utf32_length/' src/libespeak-ng/encoding.c src/include/espeak-ng/encoding.h
    printf '#define %s\n' 'PACKAGE_VERSION "1.51"' 'HAVE_STDINT_H 1' 'HAVE_UNISTD_H 1' INCLUDE_KLATT >config.h
    rm src/libespeak-ng/{sPlayer,mbrowrap,espeak_command,event,fifo}.c
    sed -i -E 's/\b(fopen|stat)\(/utf8_\1(/g; s/FindFirstFileA\(/utf8_find_first(/' src/libespeak-ng/*.c
    cp "$project"/packaging/windows/espeak_unicode.h .
    compile "-I.. -I../src/include -I../src/include/compat -I../src/ucd-tools/src/include -DWIN32_LEAN_AND_MEAN \
        -DLIBESPEAK_NG_EXPORT -include espeak_unicode.h" src/{libespeak-ng,ucd-tools/src}/*.c
    "$cc" -shared -static -s -O2 -I"$project/src" -o "$prefix/bin/libespeak-ng.dll" built/*.o \
        "$project"/{packaging/windows/espeak_unicode.c,src/os/windows/wide.c}
    cp -r src/include/espeak-ng "$prefix/include"
    debian download espeak-ng-data
    dpkg-deb -x espeak-ng-data_*.deb data
    cp -rL data/usr/lib/*/espeak-ng-data "$prefix/bin"
}

# Only the headers, and the names to link by. OpenCL.dll comes with a card's driver.
build_khronos-opencl-headers() {
    cp -r CL "$prefix/include"
    (echo EXPORTS && grep -o '^cl[A-Z][A-Za-z0-9]*' CL/cl.h | sort -u) >OpenCL.def
    "$target-dlltool" --dllname OpenCL.dll --input-def OpenCL.def --output-lib "$prefix/lib/libOpenCL.a"
}

mkdir -p "$prefix"/{bin,include,lib/pkgconfig}
build_packages "$prefix" zlib libpng1.6 utf8proc kissfft protobuf-c libyaml jansson libzip node-iconv libogg \
    libvorbis opus flac libsndfile mpg123 libsoxr curl libxsmm espeak-ng khronos-opencl-headers
