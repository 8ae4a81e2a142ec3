# shellcheck shell=bash
# For scripts that build from Debian 12's source packages, which fixes their versions. apt checks
# them against its signed index. It is given lists of its own, in $apt_state, so the machine's stay
# as they are.

# debian APT-GET-ARGUMENTS...
debian() {
    local state=${apt_state:?} mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
    local apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::State="$state" -o Dir::Cache="$state"
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    if [ ! -d "$state" ]; then
        mkdir -p "$state/lists/partial"
        printf "%s [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s bookworm main\n" \
            {deb,"$mirror",deb-src,"$mirror"} >"$state/sources.list"
        "${apt[@]}" update
    fi
    "${apt[@]}" "$@"
}

# Unpacks a source package in the working folder, and enters it.
enter_source() {
    debian source --download-only "$1"
    dpkg-source --no-check -x ./*.dsc unpacked
    cd unpacked || return
}
