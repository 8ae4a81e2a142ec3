#!/usr/bin/env bash
# Usage: wine.sh COMMAND...
# Unpacks the zip of `make windows` in a folder with accents and Chinese letters, and runs COMMAND
# while Wine is ready. $VOICEFIT_PROGRAM then runs voicefit.exe, which is in $VOICEFIT_WINDOWS.
set -euo pipefail
cd "$(dirname "$0")/.."
export WINEPREFIX=$PWD/build/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
export LC_ALL=C.UTF-8 # in which Wine then reads the names of files
export VOICEFIT_WINDOWS="$WINEPREFIX/Programmes à 试用" VOICEFIT_PROGRAM=$WINEPREFIX/voicefit

rm -rf "$VOICEFIT_WINDOWS"
mkdir -p "$VOICEFIT_WINDOWS"
(cd "$VOICEFIT_WINDOWS" && cmake -E tar xf "$OLDPWD"/build/packages/voicefit-*-windows-x86_64.zip && mv ./*/* .)
# The test programs name Linux's modules.
cat >"$VOICEFIT_PROGRAM" <<'END'
#!/bin/sh
unset VOICEFIT_MODULES
exec wine "$VOICEFIT_WINDOWS/voicefit.exe" "$@"
END
chmod +x "$VOICEFIT_PROGRAM"

# Left to itself, Wine would stop after each command, and take seconds to start again.
wineserver --persistent
trap 'wineserver --kill' EXIT
wineboot >/dev/null 2>&1
"$@"
