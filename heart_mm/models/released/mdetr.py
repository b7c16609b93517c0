"""MDETR (Kamath et al., ICCV 2021), the image model that STCAT and TubeDETR start from."""

import hashlib
from http.client import HTTPException
from pathlib import Path

import torch

from heart_mm.errors import InputError
from heart_mm.models.model_file import ModelFile, is_model_file
from heart_mm.models.released.files import read_released
from heart_mm.models.released.keys import MDETR_KEYS
from heart_mm.models.weights import Weights

SETTING = 'model.grounder.pretrained'


def convert_mdetr(released: Weights) -> Weights:
    """The parts that a video model can use, under the names that `TubeDETR` gives them."""
    weights = MDETR_KEYS.convert(released)
    return {key: x[:1] if key == 'query' else x for key, x in weights.items()}  # 1 query of 100


def read_mdetr(source: str) -> Weights:
    """From the authors' file, a URL of it, or what `import-weights` made of it."""
    path = _download(source) if source.startswith(('http://', 'https://')) else Path(source)
    if is_model_file(path):
        imported = ModelFile.read(path)
        if imported.model is None:
            return imported.weights
    elif (released := read_released(path)).model == 'MDETR':
        return convert_mdetr(released.weights)
    raise InputError(
        f"{source}: holds a video model, and {SETTING} takes MDETR's. "
        'Give it as load_from or --source-checkpoint, after `heart-mm import-weights`.'
    )


def _download(url: str) -> Path:
    """Into torch's cache, once. Two addresses that end in one name do not share a file."""
    digest = hashlib.sha256(url.encode()).hexdigest()[:8]
    name = url.partition('?')[0].rpartition('/')[2]
    path = Path(torch.hub.get_dir(), 'checkpoints', f'{digest}-{name}')
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path))
        except (OSError, HTTPException) as error:
            raise InputError(
                f'Cannot download {url} ({error}). Fetch it on a machine that can, and set '
                f'{SETTING} to the file. None there starts from ImageNet, which scores far lower.'
            ) from None
        try:
            read_released(path)
        except InputError as error:  # kept, a cut-off download would fail every later run too
            path.unlink()
            raise InputError(str(error).replace(str(path), url)) from None
    return path
