#!/usr/bin/env bash
# dist_train.sh CONFIG PROCESSES [flags of train]
set -euo pipefail
exec bash "$(dirname "$0")/launch.sh" train "${2:?Give CONFIG and PROCESSES}" "$1" "${@:3}"
