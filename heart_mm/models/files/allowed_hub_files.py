"""What a model file may hold of a model from transformers: a config of sizes, and a tokenizer."""

import base64
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tokenizers import Tokenizer
lazy from transformers import AutoConfig

from heart_mm.models.files.allowed_parts import MOST_LAYERS

WORD = re.compile(r'[\w.+-]{0,64}')  # which is no address, and no path below a folder
LARGEST, MOST_CLASSES, LONGEST_SIDE = 1_000_000, 25_000, 4096
MOST_PATCHES = 100  # along a side; OWLv2 has up to 72
REPEATS = re.compile(r'layer(?!_norm|drop)|depth|block|stage|group|network')
DETECTORS = 'LinkedDetector', 'PretrainedDetector'
IMAGE_MODELS = frozendict(DetectorProposals=['detr'], DinoV2Encoder=['dinov2'])
MODEL_TYPES = IMAGE_MODELS | {kind: ['owlvit', 'owlv2'] for kind in DETECTORS}
# Those that run as a text encoder. Of the rest, MRA and YOSO download kernels, and FNet makes
# tables that are not among its weights.
TEXT_MODELS = (  # noqa: SIM905
    'albert bart bert big_bird camembert clip_text_model convbert data2vec-text deberta '
    'deberta-v2 distilbert electra ernie eurobert gte ibert jina_embeddings_v3 mbart '
    'megatron-bert mobilebert modernbert mpnet nomic_bert nystromformer rembert roberta '
    'roberta-prelayernorm roc_bert roformer xlm-roberta xlm-roberta-xl'
).split()
INNER_CONFIGS = 'text_config', 'vision_config', 'backbone_config'
INNER_TYPES = re.compile(r'owl(vit|v2)_(text|vision)_model|timm_backbone|resnet')
UNREAD = 'id2label', 'label2id', 'task_specific_params'
# timm reads a file or a hub that its other arguments name.
FILE_SETTING = re.compile('file|path|url|repo|checkpoint|pretrained|kwargs|_cfg')
# A tokenizer's stages, and the key under which each lists its steps.
STAGES = frozendict(
    normalizer='normalizers', pre_tokenizer='pretokenizers', post_processor='processors'
)
REPEATED_STEPS = frozendict(Replace=4, Split=8)
LONGEST_INSERT, LONGEST_MAPPING, MOST_ADDED = 4, 64, 8  # characters, bytes and tokens


def check_hub_files(files: Any, kind: str, place: str) -> None:
    """Raises `ValueError` unless they are plain, and whole for a part of that `kind`."""
    needed = {'config'} if kind in IMAGE_MODELS else {'config', 'tokenizer'}
    if (
        not isinstance(files, dict)
        or files.keys() != needed
        or not isinstance(files['config'], dict)
    ):
        raise ValueError(f'{place} is not stored in the file, and would be downloaded')
    config = files['config']
    if config.get('model_type') not in MODEL_TYPES.get(kind, TEXT_MODELS):
        raise ValueError(
            f'{place} is a {config.get("model_type")!r:.60}, which {kind} does not take'
        )
    if kind == 'DetectorProposals' and not isinstance(config.get('backbone_config'), dict):
        raise ValueError(f'{place} has no backbone_config, which would be downloaded')
    _check_config(config, place)
    try:
        typed = AutoConfig.for_model(**config)
        vision = getattr(typed, 'vision_config', None) if kind in DETECTORS else None
        patches = vision.image_size // vision.patch_size if vision else 0
    except Exception as error:  # a setting of the wrong type raises nearly anything
        reason = ' '.join(str(error).split())
        raise ValueError(f'{place} has a config that cannot be used ({reason:.200})') from None
    if patches > MOST_PATCHES:  # attention costs the square of their number
        raise ValueError(f'{place} has {patches} patches along a side, over {MOST_PATCHES}')
    if 'tokenizer' in needed and not _is_sound_tokenizer(files['tokenizer'], typed, kind):
        raise ValueError(f'{place} has a tokenizer that is damaged, or of another model')


def _is_sound_tokenizer(text: Any, config: Any, kind: str) -> bool:
    try:
        content = json.loads(text)
        if not all(_is_bounded([*_steps(content.get(x), key)]) for x, key in STAGES.items()):
            return False
        tokenizer = Tokenizer.from_str(text)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        sample = 'a word \N{SNOWMAN}'  # which may need the token for unknown ones
        ids = tokenizer.encode(sample).ids
        added = len(ids) - len(tokenizer.encode(sample, add_special_tokens=False).ids)
        words = max([*tokenizer.get_vocab().values(), *ids]) + 1
        vocab_size = getattr(config, 'text_config', config).vocab_size
        # A detector's phrases each stand between a first and a last token.
        is_framed = kind not in DETECTORS or len(tokenizer.encode('').ids) == 2
        return words <= vocab_size and added <= MOST_ADDED and is_framed
    except BaseException as error:  # it has no exception of its own, and Rust's panic is none
        if isinstance(error, Exception) or type(error).__name__ == 'PanicException':
            return False
        raise


def _steps(stage: dict[str, Any] | None, key: str) -> Iterator[dict[str, Any]]:
    if stage is not None and stage['type'] == 'Sequence':
        yield from (*_steps(step, key) for step in stage[key])
    elif stage is not None:
        yield stage


def _is_bounded(steps: list[dict[str, Any]]) -> bool:
    """Each step may lengthen what the one before it gave, so a few could fill any memory."""
    counts = Counter(step['type'] for step in steps)
    inserts = [step.get(key) or '' for step in steps for key in ('content', 'prepend')]
    maps = [base64.b64decode(step.get('precompiled_charsmap') or '') for step in steps]
    # SentencePiece's map is the size of a trie, the trie, and then what it maps to.
    mapped = [*x[4 + int.from_bytes(x[:4], 'little') :].split(b'\0') for x in maps]
    return (
        all(count <= REPEATED_STEPS.get(name, 1) for name, count in counts.items())
        and all(len(x) <= LONGEST_INSERT for x in inserts)
        and all(len(x) <= LONGEST_MAPPING for x in mapped)
    )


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
    most = _most(key) or (math.inf if isinstance(value, float) else LARGEST)
    values = value if isinstance(value, list) and len(value) <= MOST_LAYERS else [value]
    return all(
        WORD.fullmatch(x)
        if isinstance(x, str)
        else isinstance(x, int | float) and abs(x) < most + 1
        for x in values
    )


def _most(key: str) -> int | None:
    if REPEATS.search(key):
        return MOST_LAYERS
    if key.endswith(('labels', 'classes')):  # each gets a name
        return MOST_CLASSES
    return LONGEST_SIDE if key == 'image_size' else None
