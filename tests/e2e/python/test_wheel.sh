#!/usr/bin/env bash
# Installs the Python package outside the checkout, and uses it: from the wheel that `make wheel`
# made, from a git URL of HEAD, by the notebook, and in a bare Debian root, which needs root or sudo.
# Arguments choose among those. $PYTHON is the interpreter, and $CMAKE_ARGS go to the build from git.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
tests=$checkout/tests/e2e/python
wheel=$(echo "$checkout"/build/packages/voicefit-*manylinux*.whl)
scratch=$(mktemp -d)
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
trap '"${as_root[@]}" rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch"
unset VOICEFIT_MODULES PYTHONPATH MAKEFLAGS
export PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# environment NAME REQUIREMENTS...
environment() {
    "${PYTHON:-python3}" -m venv "$1"
    "$1/bin/pip" install --quiet --no-compile "${@:2}"
}

# Whatever the way in, eSpeak NG must read alike.
passes() {
    "$1/bin/python" "$tests/test_package.py"
    "$1/bin/python" "$tests/test_installed.py"
    local language
    for language in en-us de ru cmn; do
        "$1/bin/voicefit" text vits "Dr. Müller, 1,234.5 мир 你好?" --language $language 2>/dev/null
    done >phonemes
    [ -e first-phonemes ] || cp phonemes first-phonemes
    diff first-phonemes phonemes || fail "$1 reads differently"
}

test_wheel() {
    [[ $wheel =~ -py3-none-manylinux_2_([0-9]+)_ && ${BASH_REMATCH[1]} -le 34 ]] ||
        fail "$wheel would not install with glibc 2.34"
    # Deeper than the 160 bytes that eSpeak NG usually takes.
    local folder
    folder=$scratch/$(printf 'é%.0s' {1..80})
    environment "$folder" "$wheel"
    passes "$folder"
}

test_git() {
    environment git pip
    # Without any of pkg-config's libraries.
    ! PKG_CONFIG_LIBDIR=/nowhere git/bin/pip install "git+file://$checkout" >log 2>&1 || fail "it built of nothing"
    local package
    for package in $("$checkout/scripts/install.sh" --list libraries); do
        grep -q "$package" log || fail "a failed build does not name $package"
    done
    git/bin/pip install --quiet --no-compile "git+file://$checkout"
    passes git
}

test_notebook() {
    environment jupyter -r "$tests/requirements.txt" numpy
    # The test has the wheel apart, so that the notebook must install it.
    jupyter/bin/pip install --quiet --no-deps --target apart "$wheel"
    PYTHONPATH=$scratch/apart jupyter/bin/python "$tests/test_notebook.py" "$wheel"
}

# Debian's essential packages, and Python without even pip.
test_bare_root() {
    local archive=$checkout/build/wheel/bare-root.tar
    if [ ! -e "$archive" ]; then
        "${as_root[@]}" debootstrap --variant=minbase --include=python3 bookworm made "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >log
        "${as_root[@]}" tar -C made -c --exclude='*.deb' . >"$archive.partial"
        mv "$archive.partial" "$archive"
    fi
    mkdir -p root/test/{e2e,reference,support}
    "${as_root[@]}" tar -C root -xf "$archive"
    cp -r "$tests" root/test/e2e
    cp -r "$checkout/tests/reference/hifigan-small" root/test/reference
    cp "$checkout/tests/support/hub_server.py" root/test/support
    "${PYTHON:-python3}" -m pip download --quiet --dest root/test --only-binary :all: --python-version 3.11 pip numpy
    cp "$wheel" root/test
    (cd root/test && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=hub \
        -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca 2>/dev/null && cat key ca >pem)
    # shellcheck disable=SC2016 # it is expanded inside
    "${as_root[@]}" env -i PATH=/usr/sbin:/usr/bin VOICEFIT_TEST_CERTIFICATES=/test \
        unshare --mount-proc --root=root bash -ec '
            python3 -m venv --without-pip /v
            PYTHONPATH=$(echo /test/pip-*.whl) /v/bin/python -m pip install --quiet --no-compile --no-index --find-links /test voicefit
            /v/bin/python /test/e2e/python/test_package.py
            /v/bin/python /test/e2e/python/test_installed.py'
}

[ $# -gt 0 ] || set -- wheel git notebook bare_root
for name in "$@"; do
    SECONDS=0
    "test_$name"
    echo "$name: ok in $SECONDS s"
done
echo "wheel: $# passed, 0 failed"
