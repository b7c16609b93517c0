"""Filling, showing and clearing the feature store."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from heart_mm.apis.searchers import open_searcher
from heart_mm.errors import InputError, InputWarning, VideoError, listing_problems
from heart_mm.io.feature_store import LIMIT_VARIABLE, FeatureStore
from heart_mm.io.files import PathLike
from heart_mm.io.formats.table import TABLE_SUFFIXES
from heart_mm.io.formats.tube_file import stream_tube_file
from heart_mm.io.queries import videos_below
from heart_mm.io.stored_video import Part, StoredVideo
from heart_mm.io.validation import segment_within
from heart_mm.models.grounders.zero_shot.searcher import Block, ZeroShotSearcher
from heart_mm.structures import Record
lazy from heart_mm.datasets.filling import parts_of
lazy from heart_mm.datasets.transforms import OpenStoredVideo
lazy from heart_mm.datasets.transforms.text import SentenceTransform

TUBE_SUFFIXES = '.jsonl', '.json', *TABLE_SUFFIXES


class Indexed(NamedTuple):
    videos: int
    seconds: float  # of footage
    new_seconds: float  # those that were not stored before
    problems: list[str]


def index(
    paths: Sequence[PathLike],
    config: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    options: Mapping[str, Any] | None = None,
    shard: tuple[int, int] = (1, 1),
    on_progress: Callable[[float], object] = lambda share: None,
) -> Indexed:
    """Encode what the store lacks of videos, folders of them, and the clips of tube files.

    Args:
        shard: I and N, to take only the I-th of every N videos.
        on_progress: is told each share of the encoding that has just been done.
        The others are `TubeInferencer`'s.
    """
    problems: list[str] = []
    clips = clips_of(paths, problems)
    own = set(list(dict.fromkeys(x.video for x in clips))[shard[0] - 1 :: shard[1]])
    searcher = open_searcher(config, weights, device, options)
    clips = [clip for clip in clips if clip.video in own]
    if isinstance(searcher, ZeroShotSearcher):
        store, parts = searcher.store, list(_detector_parts(searcher, clips, problems))
    elif steps := _steps_on_cells(searcher):
        store, parts = steps[0].store, list(parts_of(steps, clips, problems))
    else:
        raise InputError(
            f'{weights or config}: only the pretrained detector and models made from it search '
            'stored footage. Give this one to `heart-mm ground`.'
        )
    new, done, failed = [part for part in parts if part.missing], 0.0, set()
    total = sum(part.seconds for part in new)
    for part in (part for part in new if part.record.video not in failed):
        _require_writable(store)
        try:
            part.encode()
        except VideoError as error:
            problems.append(str(error))
            failed.add(part.record.video)
        else:
            done += part.seconds
        on_progress(part.seconds / total)
    if new:
        _require_writable(store)
    if store.written > store.max_bytes:
        problem = f'The store is too small to keep all of this footage. Raise {LIMIT_VARIABLE}.'
        warnings.warn(problem, InputWarning, stacklevel=1)
    videos = len({part.record.video for part in parts})
    return Indexed(videos, sum(part.seconds for part in parts), done, problems)


def _steps_on_cells(searcher: Any) -> list[Any]:
    steps = [x for x in searcher.pipeline.transforms if not isinstance(x, SentenceTransform)]
    return steps if isinstance(steps[0], OpenStoredVideo) else []


def _detector_parts(
    searcher: ZeroShotSearcher, clips: list[Record], problems: list[str]
) -> Iterator[Part]:
    opened = lru_cache(maxsize=1)(lambda number: searcher.open(clips[number]))
    listed: set[tuple[Path, Block]] = set()

    def encode(number: int, block: Block) -> None:
        searcher.candidates(opened(number), block)

    for number, clip in enumerate(clips):
        try:
            video = opened(number)
            blocks = searcher.blocks(video, segment_within(clip, len(video)))
        except VideoError as error:
            problems.append(str(error))
            continue
        for block in (x for x in blocks if (clip.video, x) not in listed):
            listed.add((clip.video, block))
            missing = not searcher.is_stored(video, block)
            yield Part(clip, block.frames / video.fps, missing, partial(encode, number, block))


def stored_sizes(paths: Sequence[PathLike], problems: list[str]) -> dict[Path, tuple[str, int]]:
    """Each video's group in the store, and its bytes there."""
    store = FeatureStore.default()
    sizes, found = store.sizes(), {}
    for clip in clips_of(paths, problems):
        try:
            group = StoredVideo(clip, store).digest
            found[clip.video] = group, sizes.get(group, 0)
        except VideoError as error:
            problems.append(str(error))
    return found


def clips_of(paths: Sequence[PathLike], problems: list[str]) -> list[Record]:
    records: list[Record] = []
    for path in map(Path, paths):
        with listing_problems(problems):
            if path.suffix.lower() in TUBE_SUFFIXES and not path.is_dir():
                records += stream_tube_file(path)
            elif not path.exists():
                raise InputError(f'{path}: no such file or folder. Check the path.')
            else:
                records += [Record('', video, '-') for video in videos_below(path) or [path]]
    if not records:
        raise InputError('\n'.join(problems or ['No videos are listed. Give some.']))
    return list({record.clip: record.unlabelled() for record in records}.values())


def _require_writable(store: FeatureStore) -> None:
    if store.failure:
        raise InputError('Indexing has stopped, since nothing more can be stored.')
