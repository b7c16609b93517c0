"""Checkpoint files. Reading one runs no code from it, and writing one is all or nothing."""

from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.fileio import LocalBackend, register_backend
from mmengine.logging import print_log
from mmengine.runner.checkpoint import CheckpointLoader, load_from_local
from torch import Tensor

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, atomic_write
from heart_mm.models.files.download import WEB, download
from heart_mm.models.files.model_file import FORMAT_KEY, ModelFile, is_model_file
from heart_mm.models.files.torch_files import read_torch_file
from heart_mm.models.files.weights import Weights, evaluated_weights, is_weights, require_finite

FORMAT = 1


@register_backend('heart_mm_atomic')
class AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: PathLike) -> None:
        with atomic_write(filepath, durable=True) as partial:
            partial.write_bytes(obj)


@CheckpointLoader.register_scheme('', force=True)
def load_from_local_or_model_file(filename: str, map_location: Any) -> dict[str, Any]:
    """Lets `load_from`, and with it MMAction2's own tools, take an exported model."""
    if is_model_file(filename):
        return read_checkpoint(filename)
    return load_from_local(filename, map_location)


@CheckpointLoader.register_scheme(WEB, force=True)
def load_from_web(filename: str, map_location: Any) -> dict[str, Any]:
    """MMEngine's own loader would unpickle anything."""
    path = download(filename, hint := 'Give a local file.')
    return read_checkpoint(path) if is_model_file(path) else read_torch_file(path, hint)


def read_checkpoint(path: PathLike) -> dict[str, Any]:
    if not Path(path).is_file():
        raise InputError(f'{path}: no such checkpoint. Check the path.')
    if is_model_file(path):
        return {'meta': {}, 'state_dict': ModelFile.read(path).require_model(path).weights}
    hint = (
        'Give the last.pth or source.pth of a training run, or an exported model. '
        "The authors' own checkpoints go through `heart-mm import-weights` first."
    )
    checkpoint = read_torch_file(path, hint)
    if not isinstance(checkpoint, dict) or not is_weights(checkpoint.get('state_dict')):
        raise InputError(f'{path}: holds no state_dict. {hint}')
    if checkpoint.get('meta', {}).get(FORMAT_KEY, FORMAT) > FORMAT:
        raise InputError(f'{path}: written by a newer heart_mm. Upgrade to read it.')
    return checkpoint


def read_grounder_weights(path: PathLike) -> dict[str, Tensor]:
    """The base model of a checkpoint that has finished its source stage."""
    checkpoint = read_checkpoint(path)
    meta = checkpoint.get('meta', {})
    if meta.get('iter', 0) < meta.get('source_steps', 0):
        raise InputError(
            f'{path} stopped at step {meta["iter"]} of {meta["source_steps"]} in its source stage. '
            'Finish that run with --resume, or give its source.pth.'
        )
    return require_finite(evaluated_weights(checkpoint['state_dict']), path)


@master_only
def write_grounder_weights(path: PathLike, weights: dict[str, Tensor], **meta: Any) -> None:
    state_dict = {key: value.cpu() for key, value in weights.items()}
    torch.save({'meta': {FORMAT_KEY: FORMAT, **meta}, 'state_dict': state_dict}, file := BytesIO())
    AtomicBackend().put(file.getvalue(), path)


def log_start(path: PathLike, loaded: Weights, untrained: Weights) -> None:
    lacking = f'; it lacks {", ".join(untrained)}' if untrained else ''
    print_log(
        f'Loaded {len(loaded)} tensors of the base model from {path}{lacking}. '
        'The optimiser, the schedule and the order of the data start anew.',
        'current',
    )
