#!/usr/bin/env bash
# dist_test.sh CONFIG CHECKPOINT PROCESSES [flags of test]
set -euo pipefail
exec bash "$(dirname "$0")/launch.sh" test "${3:?Give CONFIG, CHECKPOINT and PROCESSES}" "$1" "$2" "${@:4}"
