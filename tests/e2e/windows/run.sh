#!/usr/bin/env bash
# The tests of `make test-windows`, within scripts/wine.sh. Most are Linux's, with voicefit.exe as
# their program.
set -euo pipefail
cd "$(dirname "$0")/../../../build/tests"

./test_windows
./test_reference '*_at_an_ample_and_the_least_budget' --skip 'with_dropout_*'
for isa in avx2 baseline; do
    VOICEFIT_ISA=$isa ./test_reference 'hifigan_small_*' 'glowtts_small_*'
done
./test_budget 'a_small_model_*' 'glowtts_stays_*' 'speech_of_any_length_*'
./test_clone 'recordings_become_*' 'hub_gives_*'

cd ../..
if ! command -v micromamba >/dev/null; then
    echo "Skipped the wheel, since Python for Windows comes from conda-forge, by micromamba."
    exit
fi
python=$PWD/build/python-windows
[ -e "$python/python.exe" ] || micromamba create -q -y -p "$python" --platform win-64 -c conda-forge python=3.11
# NumPy 2 calls functions that Wine 8 lacks.
build/python-wheel/bin/pip install --quiet --disable-pip-version-check --upgrade --no-compile --only-binary=:all: \
    --platform win_amd64 --python-version 3.11 --target "$VOICEFIT_WINDOWS/site" 'numpy<2' build/packages/*win_amd64.whl
# Python wants its standard streams to be pipes or a console.
: | PYTHONPATH="Z:$VOICEFIT_WINDOWS/site;Z:$PWD/tests/e2e/python" \
    wine "$python/python.exe" -B tests/e2e/windows/test_wheel.py 2>&1 | cat
