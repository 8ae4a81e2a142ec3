#!/usr/bin/env bash
# Copies what is built to $PREFIX, under $DESTDIR if that is set, or removes it from there. The list
# of its files stays with them, so removing needs no build.
# Usage: deploy.sh install|uninstall
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

prefix=${PREFIX:?}
prefix=$(realpath -ms -- "${prefix/#\~\//$HOME/}") # make and sh leave a ~ as it is
root=${DESTDIR:+$(realpath -ms -- "$DESTDIR")}$prefix
list=share/voicefit/installed-files

remove_files() (
    cd "$root"
    mapfile -t files <"$list"
    rm -f -- "${files[@]}" "$list"
    # Folders that other programs share stay.
    printf '%s\n' "${files[@]}" "$list" | sed -nE 's#^(.*/voicefit)/.*#\1#p' | sort -u |
        while read -r folder; do [ ! -d "$folder" ] || find "$folder" -type d -empty -delete; done
)

case $1 in
install)
    if ! mkdir -p "$root/${list%/*}" || [ ! -w "$root/${list%/*}" ]; then
        echo "Cannot write in $root. Use sudo, or another place: make install PREFIX=~/.local" >&2
        exit 1
    fi
    [ ! -f "$root/$list" ] || remove_files # so that no older module stays behind
    cmake --install build --prefix "$prefix" --strip >/dev/null
    mkdir -p "$root/${list%/*}"
    while read -r file || [ "$file" ]; do
        echo "${file#"${prefix%/}"/}"
    done <build/install_manifest.txt >"$root/$list"
    rm build/install_manifest.txt # which may be root's, and would then stop a later install
    echo "Installed ${root%/}/bin/voicefit"
    ;;
uninstall)
    if [ ! -f "$root/$list" ]; then
        echo "\`make install\` has put nothing in $root. Give the PREFIX that it was given." >&2
        exit 1
    fi
    remove_files
    echo "Removed voicefit from $root"
    ;;
esac
# The loader finds a library in /usr/local/lib only through its cache.
if [[ -z ${DESTDIR:-} && $prefix =~ ^/usr(/local)?$ && $(id -u) == 0 ]]; then ldconfig; fi
