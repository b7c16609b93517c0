"""All that a model file may say about its model and its pipeline, with types and bounds.

No setting here is a path, an address or a module. The bounds are far beyond any real model's.
"""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from heart_mm.models.losses.tube import HEAD_WEIGHTS, STCAT_WEIGHTS
from heart_mm.models.precision import PRECISIONS
from heart_mm.text.noun_list import MAX_NOUN

MOST_FRAMES, LONGEST_SIDE, MOST_LAYERS = 10_000, 8192, 100
MOST_PIXELS = 2_000_000_000  # in a clip that has been resized
MOST_STEPS, DEEPEST = 32, 8


def whole(least: int, most: int) -> Any:
    return Annotated[int, Field(ge=least, le=most)]


def real(least: float = -1e6, most: float = 1e6) -> Any:
    return Annotated[float, Field(ge=least, le=most)]


def several(kind: Any, least: int, most: int) -> Any:
    return Annotated[list[kind], Field(min_length=least, max_length=most)]


class Slot(NamedTuple):
    """A setting that is a part itself: one of these kinds, or one of the user's own."""

    kinds: tuple[str, ...]
    default: str | None = None  # the kind, if it states none
    is_optional: bool = False
    is_named: bool = False  # it holds several, by name
    is_required: bool = False  # its default would be downloaded


Share, Number = real(0, 1), real()
Width, Layers = whole(1, 65_536), whole(0, MOST_LAYERS)
Frames, Side, Rate = whole(1, MOST_FRAMES), whole(1, LONGEST_SIDE), real(1e-3, 1000)
Pair = several(Number, 2, 2)
Precision = Literal[*PRECISIONS]  # type: ignore[valid-type]
TermWeights = dict[Literal[*STCAT_WEIGHTS], Number]  # type: ignore[valid-type]
HeadWeights = dict[Literal[*HEAD_WEIGHTS], Number]  # type: ignore[valid-type]
Name = Annotated[str, Field(max_length=4096)]  # of a hub model, whose files must be stored too
Noun = Annotated[str, Field(max_length=MAX_NOUN)]
NotAFile = bool | None  # where weights once came from

TUBE_MODEL = dict(
    loss=Slot(('TubeLoss',), is_optional=True),
    passes=whole(1, 64),
    precision=Precision,
    data_preprocessor=Slot(('ClipPreprocessor', 'RawClipPreprocessor'), is_optional=True),
)
DETR_MODEL = dict(
    TUBE_MODEL,
    backbone=Slot(('FrozenNormResNet', 'SmallConvNet')),
    text_encoder=Slot(('TransformerTextEncoder', 'WordEncoder')),
    width=Width,
    heads=whole(1, 256),
    hidden=Width,
    encoder_layers=Layers,
    decoder_layers=whole(1, MOST_LAYERS),
    dropout=Share,
    head_dropout=Share,
    max_frames=Frames,
    with_cp=bool,
    pretrained=None,
)
OBJECT_MODEL = dict(
    nouns=Slot(('ListedNouns', 'TaggedNouns')),
    words=Slot(('LearnedWords', 'GloVeWords', 'TransformerWords')),
    channels=Width,
    feature_scale=Number | None,
    rank_penalty=Number,
    precision=Precision,
)
COLOURS = dict(mean=several(Number, 3, 3), std=several(real(1e-6), 3, 3))
PROPOSER = dict(count=whole(1, 100), side=whole(32, 4096))

MODELS = frozendict(
    STCAT=DETR_MODEL,
    TubeDETR=dict(DETR_MODEL, stride=Frames),
    LinkedDetector=dict(
        TUBE_MODEL,
        name=Name,
        matcher=Slot(('Matcher',), 'Matcher', is_optional=True),
        linker=Slot(('Linker',), 'Linker', is_optional=True),
        key_stride=Frames,
        min_keys=Frames,
        trained_layers=Layers,
    ),
    FeatureHead=dict(
        TUBE_MODEL,
        loss=Slot(('HeadLoss',), is_optional=True),
        width=whole(1, 1024),
        channels=Width,
        axes=whole(1, 1024),
        dropout=Share,
        detector=Slot(('PretrainedDetector',), is_required=True),
        text_channels=Width,
        familiar=Share,
    ),
    MILGrounder=dict(
        OBJECT_MODEL,
        losses=Slot(('RankingLoss', 'VisualClusteringLoss'), is_optional=True, is_named=True),
        width=Width,
        dropout=Share,
    ),
    GroundR=dict(OBJECT_MODEL, width=Width),
    LossWeightingGrounder=dict(
        OBJECT_MODEL,
        loss_weighting=bool,
        object_interaction=bool,
        dropout=Share,
        margin=Number,
        ranking_share=Share,
    ),
)
INNER_PARTS = frozendict(
    FrozenNormResNet=dict(depth=Literal[18, 34, 50, 101, 152], pretrained=None),
    SmallConvNet=dict(channels=several(Width, 1, 12)),
    TransformerTextEncoder=dict(name=Name, pretrained=NotAFile),
    WordEncoder=dict(channels=Width, buckets=whole(1, 10_000_000)),
    TubeLoss=dict(weights=TermWeights | None, sigma=Number, outside_weight=Number),
    HeadLoss=dict(weights=HeadWeights | None),
    PretrainedDetector=dict(name=Name),
    DinoV2Encoder=dict(name=Name, cells=whole(1, 4096), precision=Precision),
    ClipPreprocessor=COLOURS,
    RawClipPreprocessor=COLOURS,
    Matcher=dict(sentence_weight=Number, part_weights=Pair, colour_weights=Pair),
    Linker=dict(
        candidates=whole(1, 1000), jump_cost=Number, centre_pull=Number, absent_drop=Number
    ),
    ListedNouns=dict(classes=several(Noun | several(Noun, 0, 1000), 1, 100_000)),
    TaggedNouns={},
    LearnedWords=dict(channels=Width),
    GloVeWords=dict(channels=Width, max_words=whole(1, 10_000_000), pretrained=None),
    TransformerWords=dict(name=Name),
    RankingLoss=dict(
        contextual=bool,
        bag=Literal['frame', 'video'],
        margin=Number,
        weight=Number,
        fixed_weights=bool,
    ),
    VisualClusteringLoss=dict(weight=Number),
    MSERProposals=PROPOSER,
    DetectorProposals=dict(PROPOSER, name=Name, precision=Precision),
)
STEPS = frozendict(
    OpenVideo={},
    OpenStoredVideo={},
    OpenYouCook2Features={},
    SampleKeyFrames=dict(stride=Frames, num_frames=Frames | None),
    LoadFeatures=dict(encoder=Slot(('DinoV2Encoder',)), cache_mb=real(0)),
    SampleClip=dict(num_frames=Frames, crop_prob=Share),
    SampleAtRate=dict(fps=Rate, num_frames=whole(2, MOST_FRAMES), crop_prob=Share, keep_end=bool),
    SampleByClock=dict(fps=Rate, num_frames=Frames | None, at_random=bool),
    DecodeFrames=dict(max_side=Side | None, cache_mb=real(0), disk_cache=None),
    ExtractRegions=dict(proposer=Slot(('MSERProposals', 'DetectorProposals')), disk_cache=None),
    LoadYouCook2Regions=dict(count=whole(1, 100)),
    LoadTube={},
    CleanSentence=dict(words_only=bool),
    RandomFlipClip=dict(prob=Share),
    RandomCropClip=dict(
        prob=Share, short_sides=several(Side, 1, 100), side_range=several(Side, 2, 2)
    ),
    ResizeClip=dict(
        short_side=Side | several(Side, 1, 100) | None,
        max_side=whole(1, 10**6),
        shape=several(Side, 2, 2) | None,
    ),
    StrongView=dict(
        dict.fromkeys(['jitter_prob', 'grey_prob', 'blur_prob', 'hue'], Share),
        **dict.fromkeys(['brightness', 'contrast', 'saturation'], real(0, 10)),
        blur_sigma=several(real(0, 100), 2, 2),
        keep_named_colours=bool,
    ),
    PackTubeInputs={},
)
PARTS: Mapping[str, Any] = MODELS | INNER_PARTS | STEPS

# The orders in which these steps can run, for a model of pixels, of cells and of regions.
PICTURE_STEP = r'(LoadTube|RandomFlipClip|RandomCropClip|ResizeClip|StrongView) '
TUBE_ORDER = rf'OpenVideo Sample\w+ DecodeFrames ({PICTURE_STEP})*PackTubeInputs '
CELL_ORDER = r'OpenStoredVideo Sample\w+ LoadFeatures (LoadTube )?PackTubeInputs '
OBJECT_ORDER = (
    r'(OpenVideo Sample\w+ ExtractRegions|OpenYouCook2Features Sample\w+ LoadYouCook2Regions) '
    r'(LoadTube )?PackTubeInputs '
)
# Where a part of the user's own would most likely take a path.
FILE_SETTINGS = 'pretrained', 'stored', 'disk_cache', 'init_cfg'


def check_settings(model: Any, pipeline: Any) -> None:
    """Raises `ValueError`, which names the setting, at the first that is not allowed."""
    _check_part(model, Slot(tuple(MODELS)), 'model', 0)
    if not isinstance(pipeline, list) or not 0 < len(pipeline) <= MOST_STEPS:
        raise ValueError(f'the pipeline is not a list of 1 to {MOST_STEPS} steps')
    for number, step in enumerate(pipeline):
        _check_part(step, Slot(tuple(STEPS)), f'pipeline.{number}', 0)
    names = [step['type'] for step in pipeline]
    if set(names) <= set(STEPS):
        order = (
            ''.join(f'{name} ' for name in names[:-1] if name != 'CleanSentence') + f'{names[-1]} '
        )
        own = CELL_ORDER if model['type'] == 'FeatureHead' else TUBE_ORDER
        own = OBJECT_ORDER if 'nouns' in model else own
        orders = [own] if model['type'] in MODELS else [TUBE_ORDER, CELL_ORDER, OBJECT_ORDER]
        if not any(re.fullmatch(x, order) for x in orders):
            raise ValueError(f'the steps {", ".join(names)} do not lead from a video to this model')
    frames = _most_frames(pipeline)
    for step in (step for step in pipeline if step['type'] == 'ResizeClip'):
        if frames * _most_pixels(step) > MOST_PIXELS:
            raise ValueError(f'a resized clip would have over {MOST_PIXELS:,} pixels')


def _most_frames(pipeline: list[dict[str, Any]]) -> int:
    return max((x.get('num_frames') or 1 for x in pipeline if x['type'] in STEPS), default=1)


def _most_pixels(resize: dict[str, Any]) -> int:
    sides = resize.get('short_side') or 1
    short = min(
        max(sides) if isinstance(sides, list) else sides, long := resize.get('max_side', 720)
    )
    return math.prod(resize.get('shape') or (short, min(long, 4 * short)))


def parts_in(cfg: Any) -> Iterator[dict[str, Any]]:
    """Every dict in `cfg` that has a type."""
    if isinstance(cfg, dict) and 'type' in cfg:
        yield cfg
    if isinstance(cfg, dict | list | tuple):
        for value in list(cfg.values() if isinstance(cfg, dict) else cfg):
            yield from parts_in(value)


def _check_part(part: Any, slot: Slot, place: str, depth: int) -> None:
    if slot.is_named and isinstance(part, dict):
        for name, inner in part.items():
            _check_part(inner, slot._replace(is_named=False), f'{place}.{name}', depth + 1)
        return
    if part is None and slot.is_optional and not slot.is_named:
        return
    kind = part.get('type', slot.default) if isinstance(part, dict) else None
    if not isinstance(kind, str) or (kind in PARTS and kind not in slot.kinds):
        raise ValueError(f'{place} is not one of {", ".join(slot.kinds)}')
    if not kind.isidentifier():
        raise ValueError(f'{place} needs the part {kind!r:.60}, which is not registered')
    for key, allowed in PARTS.get(kind, {}).items():
        if isinstance(allowed, Slot) and allowed.is_required and key not in part:
            raise ValueError(f'{place} lacks the setting {key!r}')
    for key, value in ((key, value) for key, value in part.items() if key != 'type'):
        if kind not in PARTS:
            _check_plain({key: value}, place, depth)
        elif key not in PARTS[kind]:
            raise ValueError(f'{place} has the setting {key!r:.60}, which {kind} may not have')
        elif isinstance(allowed := PARTS[kind][key], Slot):
            _check_part(value, allowed, f'{place}.{key}', depth + 1)
        else:
            try:
                _adapter(kind, key).validate_python(value, strict=True)
            except ValidationError as error:
                reason = error.errors()[0]['msg'].lower()
                raise ValueError(f'{place}.{key} is {value!r:.60} ({reason})') from None


@cache
def _adapter(kind: str, key: str) -> TypeAdapter[Any]:
    return TypeAdapter(PARTS[kind][key])


def _check_plain(value: Any, place: str, depth: int) -> None:
    """The settings of a part of the user's own, whose meaning only that part knows."""
    if depth > DEEPEST:
        raise ValueError(f'{place} is nested too deeply')
    if isinstance(value, dict) and 'type' in value:
        _check_part(value, Slot(tuple(PARTS)), place, depth + 1)
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if str(key).startswith('_') or (
                key in FILE_SETTINGS and not isinstance(inner, NotAFile)
            ):
                raise ValueError(f'{place} has the setting {key!r:.60}, which no part may have')
            _check_plain(inner, f'{place}.{key}', depth + 1)
    elif value is not None and type(value) not in (str, bool, int, float):
        raise ValueError(f'{place} is not plain data')
