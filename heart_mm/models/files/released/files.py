"""Reading an authors' checkpoint, without running code from it."""

from typing import Any, NamedTuple

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.models.files.torch_files import read_torch_file
from heart_mm.models.files.weights import Weights, is_weights

# Only these models have such a key. TubeDETR has all of MDETR's that it uses, so it comes first.
MARKS = frozendict(STCAT='ground_encoder.', TubeDETR='sted_embed.', MDETR='transformer.resizer.')
HINT = 'Give a checkpoint of STCAT, TubeDETR or MDETR, as their code saves it.'


class Released(NamedTuple):
    model: str  # a key of MARKS
    entry: str  # the part of the file that the weights are from
    weights: Weights
    args: dict[str, Any]  # the authors' command line, if the file has it


def read_released(path: PathLike) -> Released:
    """The averaged weights if the file has them, since the published scores are theirs."""
    content = read_torch_file(path, 'Download it again.')
    content = content if isinstance(content, dict) else {}
    entries = [
        name for name in ('model_ema', 'model') if content.get(name) and is_weights(content[name])
    ]
    if not entries and not (content and is_weights(content)):
        raise InputError(f'{path}: holds no weights under "model" or "model_ema". {HINT}')
    entry = entries[0] if entries else 'top level'
    weights = {k.removeprefix('module.'): x for k, x in content.get(entry, content).items()}
    model = next((m for m, mark in MARKS.items() if any(k.startswith(mark) for k in weights)), None)
    if model is None:
        raise InputError(f'{path}: its keys, such as {min(weights)}, are of another model. {HINT}')
    args = content.get('args')
    return Released(model, entry, weights, vars(args) if hasattr(args, '__dict__') else args or {})
