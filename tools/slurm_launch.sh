#!/usr/bin/env bash
# slurm_launch.sh train|test PARTITION JOB_NAME ARGUMENTS: one task for each GPU.
set -euo pipefail
per_node=${GPUS_PER_NODE:-8}
export MASTER_PORT=${PORT:-29500}
# SRUN_ARGS holds several words.
exec srun --partition "${2:?Give PARTITION, JOB_NAME and CONFIG}" --job-name "$3" \
    --gres "gpu:$per_node" --ntasks "${GPUS:-8}" --ntasks-per-node "$per_node" \
    --cpus-per-task "${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "${PYTHON:-python}" -u "$(dirname "$0")/$1.py" --launcher slurm "${@:4}"
