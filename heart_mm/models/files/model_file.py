"""The exported model: one safetensors file that also holds, as JSON, how to build and feed it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, atomic_write
from heart_mm.models.files.weights import Weights, require_finite

FORMAT, FORMAT_KEY = 1, 'heart_mm_format'
ATTACHED = 'attached:'  # leads the key of each weight that a step of the pipeline needs
SETTINGS = ('model', 'pipeline', 'hub_files')


@dataclass
class ModelFile:
    weights: Weights
    model: dict[str, Any] | None  # a base model's config; None for MDETR, which is only a start
    pipeline: list[dict[str, Any]]  # from a video file to the model's input
    hub_files: dict[str, Any] = field(default_factory=dict)  # configs and tokenizers, by name
    attached: dict[str, Weights] = field(default_factory=dict)  # by the same names; only written

    @classmethod
    def read(cls, path: PathLike) -> Self:
        settings = read_settings(path)
        weights = _read_weights(path, lambda key: not key.startswith(ATTACHED))
        return cls(weights, **settings)

    def write(self, path: PathLike) -> None:
        metadata = {FORMAT_KEY: FORMAT} | {name: getattr(self, name) for name in SETTINGS}
        weights = {key: value.contiguous() for key, value in self.weights.items()}
        for name, own in self.attached.items():
            weights |= {f'{ATTACHED}{name}:{key}': x.cpu().contiguous() for key, x in own.items()}
        with atomic_write(path, durable=True) as partial:
            partial.touch()
            mode = partial.stat().st_mode  # safetensors makes its files private, whatever the umask
            try:
                save_file(weights, partial, {key: json.dumps(x) for key, x in metadata.items()})
            except SafetensorError as error:  # as it reports a full disk
                raise OSError(None, str(error)) from None
            partial.chmod(mode)

    def require_model(self, path: PathLike) -> Self:
        if self.model is None:
            raise InputError(
                f'{path}: holds MDETR, which finds no spans. Train a base model from it by '
                'giving it as model.grounder.pretrained.'
            )
        return self


def is_model_file(path: PathLike) -> bool:
    """By content: safetensors opens with 8 bytes of length, and then JSON."""
    if not Path(path).is_file():
        return False
    with open(path, 'rb') as file:
        return file.read(9)[4:] == b'\0\0\0\0{'


def read_attached(path: PathLike, name: str) -> Weights:
    prefix = f'{ATTACHED}{name}:'
    pairs = _read_weights(path, lambda key: key.startswith(prefix)).items()
    return {key.removeprefix(prefix): x for key, x in pairs}


def _read_weights(path: PathLike, is_wanted: Callable[[str], bool]) -> Weights:
    return require_finite({key: x for key, x in load_file(path).items() if is_wanted(key)}, path)


def read_settings(path: PathLike) -> dict[str, Any]:
    try:
        with safe_open(path, 'pt') as file:
            metadata = file.metadata() or {}
        if int(metadata[FORMAT_KEY]) > FORMAT:
            raise InputError(f'{path}: written by a newer heart_mm. Upgrade to read it.')
        settings = {name: json.loads(metadata[name]) for name in SETTINGS}
        return settings | {'hub_files': {**settings['hub_files']}}
    except SafetensorError, KeyError, ValueError, OSError, TypeError, RecursionError:
        raise InputError(
            f'{path}: missing, damaged, or not a model of heart_mm. '
            'Make one with `heart-mm export` or `heart-mm import-weights`.'
        ) from None
