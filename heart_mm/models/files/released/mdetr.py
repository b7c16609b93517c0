"""MDETR (Kamath et al., ICCV 2021), the image model that STCAT and TubeDETR start from."""

from pathlib import Path

from heart_mm.errors import InputError
from heart_mm.models.files.download import WEB, download
from heart_mm.models.files.model_file import ModelFile, is_model_file
from heart_mm.models.files.released.files import read_released
from heart_mm.models.files.released.keys import MDETR_KEYS
from heart_mm.models.files.weights import Weights

SETTING = 'model.grounder.pretrained'
BY_HAND = (
    f'Fetch it on a machine that can, and set {SETTING} to the file. '
    'None there starts from ImageNet, which scores far lower.'
)


def convert_mdetr(released: Weights) -> Weights:
    """The parts that a video model can use, under the names that `TubeDETR` gives them."""
    weights = MDETR_KEYS.convert(released)
    return {key: x[:1] if key == 'query' else x for key, x in weights.items()}  # 1 query of 100


def read_mdetr(source: str) -> Weights:
    """From the authors' file, a URL of it, or what `import-weights` made of it."""
    path = download(source, BY_HAND) if source.startswith(WEB) else Path(source)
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
