# shellcheck shell=bash
# For scripts that build from Debian 12's source packages, which fixes their versions. apt checks
# them against its signed index. It is given lists of its own, so the machine's stay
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

# build_packages FOLDER PACKAGE...
# Runs the function build_PACKAGE in each one's unpacked source, once unless that function changes.
# The package's notices and version are left in FOLDER.
build_packages() {
    local apt_state=$1/apt package
    rm -rf "$apt_state"
    for package in "${@:2}"; do
        local stem=$1/$package
        [ "$(cat "$stem.recipe" 2>/dev/null)" != "$(declare -f "build_$package")" ] || continue
        echo "Building $package in ${1#"$PWD"/}" >&2
        rm -rf "$stem.source"
        mkdir -p "$stem.source"
        (
            trap '[ $? = 0 ] || tail -n 30 "$stem.log" >&3' EXIT
            cd "$stem.source" || exit
            debian source --download-only "$package"
            dpkg-source --no-check -x ./*.dsc unpacked
            cd unpacked || exit
            "build_$package"
            cp debian/copyright "$stem.copyright"
            dpkg-parsechangelog -S Version >"$stem.version"
        ) 3>&2 >"$stem.log" 2>&1
        declare -f "build_$package" >"$stem.recipe"
        rm -rf "$stem.source" "$stem.log"
    done
    rm -rf "$apt_state"
}
