#!/usr/bin/env bash
# Packs what is built into build/packages: a tarball that works wherever it is unpacked and, where
# there is dpkg, a .deb.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=$(build/voicefit --version | cut -d ' ' -f 2)
name=voicefit-$version-linux-$(uname -m)
out=$PWD/build/packages
stage=$out/stage
tree=$stage/debian/voicefit # where dpkg's tools expect it

rm -rf "$stage" "$out"/voicefit{_*.deb,-*-linux-*.tar.gz}
DESTDIR='' cmake --install build --prefix "$tree/usr" --strip >/dev/null
cd "$stage"

# The packages of the libraries that these files are linked with.
needs() {
    dpkg-shlibdeps -O --warnings=0 --ignore-missing-info "$@" | sed -n 's/^shlibs:Depends=//p'
}

# The same for a module, less what the program has; with a comma before each.
module_needs() {
    local module=("$tree"/usr/lib*/voicefit/"libvoicefit-$1.so")
    [ -e "${module[0]}" ] || return 0
    needs "${module[0]}" | sed 's/, /\n/g' | while read -r package rest; do
        [[ ", $depends," =~ ", $package"[,\ ] ]] || printf ', %s' "$package${rest:+ $rest}"
    done
}

describe_package() {
    mkdir "$tree/DEBIAN"
    touch debian/control
    depends=$(needs "$tree/usr/bin/voicefit" "$tree"/usr/lib*/"libvoicefit.so.$version")
    local opencl mpi curl
    opencl=$(module_needs opencl) mpi=$(module_needs mpi) curl=$(module_needs curl)
    cat <<END
Package: voicefit
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The Voicefit project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size "$tree" | cut -f 1)
Section: sound
Priority: optional
Depends: $depends
Recommends: libespeak-ng1$curl${curl:+, ca-certificates}$opencl
Suggests: ffmpeg${opencl:+, opencl-icd}, libcuda.so.1 | libcuda1$mpi${mpi:+, mpi-default-bin}
Description: trains text-to-speech voices in the memory you have
 Voicefit trains VITS, HiFi-GAN, Glow-TTS, Tacotron 2, Deep Voice 3, Tortoise
 and XTTS within a stated memory budget, on the CPU or a GPU. This package has
 the program, the library and its header.
END
}

# From here on the tree follows Debian's own customs.
build_deb() {
    local share=$tree/usr/share
    mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
    mv "$share/doc/voicefit/LICENSE" "$share/doc/voicefit/copyright"
    ln -s copyright "$share/doc/voicefit/LICENSE"
    rm "$share/doc/voicefit/DEPENDENCIES"
    gzip -9n "$share/man/man1/voicefit.1"
    mv control "$tree/DEBIAN"
    echo "libvoicefit ${version%%.*} voicefit (>= $version)" >"$tree/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
    (cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
    dpkg-deb --root-owner-group -Zxz -z2 --build "$tree" "$out" >/dev/null
}

if command -v dpkg-shlibdeps >/dev/null; then
    describe_package >control
    grep -E '^(Depends|Recommends|Suggests):' control >"$tree/usr/share/doc/voicefit/DEPENDENCIES"
else
    echo "This system has no dpkg-shlibdeps, so there will be no .deb." >&2
fi
tar -czf "$out/$name.tar.gz" -C "$tree" --sort=name --owner=0 --group=0 --transform "s,^usr,$name,S" usr
[ ! -e control ] || build_deb
cd "$out"
shopt -s nullglob
rm -r "$stage"
printf 'Made build/packages/%s\n' voicefit{_*.deb,-*-linux-*.tar.gz}
