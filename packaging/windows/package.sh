#!/usr/bin/env bash
# Cross-compiles in build/windows, and writes a wheel and a zip to build/packages. `make windows`
# prepares what this needs. Its arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022
export PATH=$PWD/build/python-wheel/bin:$PATH
work=$PWD/build/windows/stage
out=$PWD/build/packages

cmake -B build/windows -G Ninja --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE=packaging/windows/toolchain.cmake \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O2 -DVOICEFIT_MPI=OFF --no-warn-unused-cli "$@"
cmake --build build/windows -j "${JOBS:-$(nproc)}"
rm -rf "$work" "$out"/voicefit-*{win_amd64.whl,windows-x86_64.zip}
mkdir -p "$work" "$out"

# pip supplies the Python sources and the metadata, and the rest is added to those.
pip wheel . --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$work" \
    --config-settings=wheel.{cmake=false,platlib=true}
wheel unpack --dest "$work" "$work"/*.whl >/dev/null
rm "$work"/*.whl
tree=$(echo "$work"/voicefit-*)
cmake --install build/windows --component python --prefix "$tree" >/dev/null
cp -r build/windows-libraries/bin/*espeak-ng* "$tree/voicefit/native"
packaging/wheel/licences.sh "$tree"
wheel pack --dest-dir "$work" "$tree" >/dev/null
mv "$work/$(wheel tags --python-tag py3 --abi-tag none --platform-tag win_amd64 "$work"/*.whl)" "$out"

# The zip is the wheel's native folder, with the manual.
name=${tree##*/}-windows-x86_64
mv "$tree/voicefit/native" "$work/$name"
mv "$tree"/*.dist-info/licenses/bundled "$work/$name/licences"
cp -r README.md CHANGELOG.md LICENSE docs include/voicefit.h "$work/$name"
(cd "$work" && cmake -E tar cf "$out/$name.zip" --format=zip "$name")
rm -r "$work"
cd "$out"
printf 'Made build/packages/%s\n' voicefit-*{win_amd64.whl,windows-x86_64.zip}
