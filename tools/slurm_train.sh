#!/usr/bin/env bash
# slurm_train.sh PARTITION JOB_NAME CONFIG [flags of train]
set -euo pipefail
exec bash "$(dirname "$0")/slurm_launch.sh" train "$@"
