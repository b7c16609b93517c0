#!/usr/bin/env bash
# slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [flags of test]
set -euo pipefail
exec bash "$(dirname "$0")/slurm_launch.sh" test "$@"
