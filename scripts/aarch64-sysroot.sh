#!/usr/bin/env bash
# Unpacks Debian's arm64 builds of the named packages, and of all that they need, in
# build/aarch64-sysroot. apt is given lists and a status of its own, so the machine's packages and
# its list of architectures stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/build/aarch64-sysroot
state=$root/apt

[ "$(cat "$root/packages" 2>/dev/null)" != "$*" ] || exit 0
echo "Unpacking arm64 packages into build/aarch64-sysroot" >&2
rm -rf "$root"
mkdir -p "$state"/{lists,archives}/partial "$root/usr/lib"
ln -s usr/lib "$root/lib"
touch "$state/status"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
"${apt[@]}" update || true # one source without arm64 need not stop it
if ! "${apt[@]}" install -y --download-only --no-install-recommends "$@"; then
    echo "apt's sources must offer arm64. Debian's do; Ubuntu keeps it apart, in its ports archive." >&2
    exit 1
fi
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
done

# An absolute link would lead out to this machine's files.
find "$root" -type l -lname '/*' -print0 | while read -rd '' link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
# Installing would have chosen this one among the alternatives.
libraries=$root/usr/lib/aarch64-linux-gnu
ln -sr "$libraries"/openblas-pthread/libopenblas.so* "$libraries"
ln -sr "$libraries/openblas-pthread/pkgconfig/openblas.pc" "$libraries/pkgconfig"

rm -rf "$state"
echo "$*" >"$root/packages"
