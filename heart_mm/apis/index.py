"""Filling, showing and clearing the feature store."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from heart_mm.apis.searchers import open_searcher
from heart_mm.errors import InputError, InputWarning, VideoError, listing_problems
from heart_mm.io.feature_store import LIMIT_VARIABLE, FeatureStore
from heart_mm.io.files import PathLike
from heart_mm.io.formats.table import TABLE_SUFFIXES
from heart_mm.io.formats.tube_file import stream_tube_file
from heart_mm.io.queries import videos_below
from heart_mm.io.stored_video import StoredVideo
from heart_mm.io.validation import segment_within
from heart_mm.models.grounders.zero_shot.searcher import Block, ZeroShotSearcher
from heart_mm.structures import Record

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
    if not isinstance(searcher, ZeroShotSearcher):
        raise InputError(
            f'{weights or config}: only the pretrained detector and models made from it search '
            'stored footage. Give this one to `heart-mm ground`.'
        )
    seconds: dict[tuple[Path, Block], float] = {}
    missing: list[tuple[Record, list[Block]]] = []
    for clip in (x for x in clips if x.video in own):
        try:
            video = searcher.open(clip)
            blocks = searcher.blocks(video, segment_within(clip, len(video)))
        except VideoError as error:
            problems.append(str(error))
            continue
        blocks = [block for block in blocks if (clip.video, block) not in seconds]
        seconds |= {(clip.video, block): block.frames / video.fps for block in blocks}
        missing.append((clip, [x for x in blocks if not searcher.is_stored(video, x)]))

    total, done = sum(seconds[clip.video, x] for clip, blocks in missing for x in blocks), 0.0
    for clip, blocks in (pair for pair in missing if pair[1]):
        try:
            video = searcher.open(clip)
            for block in blocks:
                _require_writable(searcher.store)
                searcher.candidates(video, block)
                done += seconds[clip.video, block]
                on_progress(seconds[clip.video, block] / total)
        except VideoError as error:
            problems.append(str(error))
        _require_writable(searcher.store)
    if searcher.store.written > searcher.store.max_bytes:
        problem = f'The store is too small to keep all of this footage. Raise {LIMIT_VARIABLE}.'
        warnings.warn(problem, InputWarning, stacklevel=1)
    return Indexed(len({path for path, _ in seconds}), sum(seconds.values()), done, problems)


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
