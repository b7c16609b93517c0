#!/usr/bin/env bash
# slurm_launch.sh train|test PARTITION JOB_NAME ARGUMENTS: one task for each GPU.
# With GPUS_PER_NODE=0 it asks for none, and GPUS is the number of tasks.
set -euo pipefail
per_node=${GPUS_PER_NODE:-8}
gpus=
((per_node == 0)) || gpus="--gres gpu:$per_node --ntasks-per-node $per_node"
export MASTER_PORT=${PORT:-29500}
# SRUN_ARGS and gpus hold several words.
exec srun --partition "${2:?Give PARTITION, JOB_NAME and CONFIG}" --job-name "$3" \
    --ntasks "${GPUS:-8}" $gpus --cpus-per-task "${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
    ${SRUN_ARGS:-} "${PYTHON:-python}" -u "$(dirname "$0")/$1.py" --launcher slurm "${@:4}"
