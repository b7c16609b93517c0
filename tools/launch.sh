#!/usr/bin/env bash
# launch.sh train|test PROCESSES ARGUMENTS: the processes of one node, under torchrun.
set -euo pipefail
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" --nproc-per-node "$2" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    "$(dirname "$0")/$1.py" --launcher pytorch "${@:3}"
