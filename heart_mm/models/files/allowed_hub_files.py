"""What a model file may hold of a model from transformers: a config of sizes, and a tokenizer."""

import math
import re
from typing import Any

from tokenizers import Tokenizer
lazy from transformers.models.auto.modeling_auto import (
    MODEL_FOR_MASKED_LM_MAPPING_NAMES as MASKED_TEXT_MODELS,
)
lazy from transformers.models.auto.modeling_auto import (
    MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES as TEXT_MODELS,
)

from heart_mm.models.files.allowed_parts import MOST_LAYERS

WORD = re.compile(r'[\w.+-]{0,64}')  # which is no address, and no path below a folder
LARGEST = 1_000_000
REPEATS = re.compile(r'layer(?!_norm|drop)|depth|block|stage|group|network')
MODEL_TYPES = frozendict(DetectorProposals=['detr'], LinkedDetector=['owlvit', 'owlv2'])
INNER_CONFIGS = 'text_config', 'vision_config', 'backbone_config'
INNER_TYPES = re.compile(r'owl(vit|v2)_(text|vision)_model|timm_backbone|resnet')
UNREAD = 'id2label', 'label2id', 'task_specific_params'
# timm reads a file or a hub that its other arguments name.
FILE_SETTING = re.compile('file|path|url|repo|checkpoint|pretrained|kwargs|_cfg')


def check_hub_files(files: Any, kind: str, place: str) -> None:
    """Raises `ValueError` unless they are plain, and whole for a part of that `kind`."""
    needed = {'config'} if kind == 'DetectorProposals' else {'config', 'tokenizer'}
    if (
        not isinstance(files, dict)
        or files.keys() != needed
        or not isinstance(files['config'], dict)
    ):
        raise ValueError(f'{place} is not stored in the file, and would be downloaded')
    config = files['config']
    if config.get('model_type') not in MODEL_TYPES.get(kind, [*TEXT_MODELS, *MASKED_TEXT_MODELS]):
        raise ValueError(
            f'{place} is a {config.get("model_type")!r:.60}, which {kind} does not take'
        )
    if kind == 'DetectorProposals' and not isinstance(config.get('backbone_config'), dict):
        raise ValueError(f'{place} has no backbone_config, which would be downloaded')
    _check_config(config, place)
    if 'tokenizer' in needed:
        try:
            words = max(Tokenizer.from_str(files['tokenizer']).get_vocab().values()) + 1
            is_sound = words <= config.get('text_config', config)['vocab_size']
        except Exception:  # it has no exception of its own
            is_sound = False
        if not is_sound:
            raise ValueError(f'{place} has a tokenizer that is damaged, or of another model')


def _check_config(config: dict[str, Any], place: str, depth: int = 0) -> None:
    for key, value in config.items():
        if not value or (key in UNREAD and isinstance(value, dict)):
            continue
        if not _is_allowed(key, value, depth):
            raise ValueError(f'{place}.{key:.60} may not be {value!r:.60}')
        if isinstance(value, dict):
            _check_config(value, f'{place}.{key}', depth + 1)


def _is_allowed(key: str, value: Any, depth: int) -> bool:
    if key.startswith('_') or key.endswith('_implementation') or (key == 'backbone' and not depth):
        return False
    if FILE_SETTING.search(key) and ('pretrained' in key or not isinstance(value, int | float)):
        return False
    if key in INNER_CONFIGS or (depth and key == 'model_type'):
        kind = value.get('model_type') if isinstance(value, dict) else value
        return depth < 2 and bool(INNER_TYPES.fullmatch(str(kind)))
    if isinstance(value, dict):
        return depth < 2
    most: float = MOST_LAYERS if REPEATS.search(key) else 4096 if key == 'image_size' else LARGEST
    most = math.inf if isinstance(value, float) else most
    values = value if isinstance(value, list) and len(value) <= MOST_LAYERS else [value]
    return all(
        WORD.fullmatch(x)
        if isinstance(x, str)
        else isinstance(x, int | float) and abs(x) < most + 1
        for x in values
    )
