#!/usr/bin/env bash
# Usage: needs.sh TEST WHAT CONDITION [COMMAND...]
# Runs COMMAND if the line of shell CONDITION holds. Otherwise the test is skipped for want of WHAT,
# which ctest says when it ends. If $VOICEFIT_MAY_SKIP is set, a test whose name does not match that
# pattern fails instead.
name=$1 what=$2 condition=$3
shift 3
bash -c "$condition" >/dev/null 2>&1 && exec "$@"
# shellcheck disable=SC2053 # it is a pattern
if [[ $name != ${VOICEFIT_MAY_SKIP:-*} ]]; then
    echo "$name needs $what, and may not be skipped here."
    exit 1
fi
echo "Skipped $name, which needs $what." | tee -a skipped.txt
exit 77
