"""Time the pretrained detector's search of new and of stored footage.

The detector really encodes a clip of ten seconds and a video of a minute. Hours are stored by
repeating that minute's candidates, in entries of their own and of the usual size.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.speed import inputs
from benchmarks.speed.__main__ import measure
from heart_mm.apis.index import clips_of
from heart_mm.apis.searchers import open_searcher
from heart_mm.io.feature_store import FOLDER_VARIABLE, SETTLED_SECONDS, Arrays
from heart_mm.models.grounders.zero_shot.searcher import Block, ZeroShotSearcher
lazy from heart_mm.apis.inferencer import TubeInferencer

HOUR = 3600 * inputs.FPS
SENTENCES = (
    'a dog that runs',
    'a man in a red jacket',
    'the woman in a green coat with a white bag walks left',
    'a child in a yellow hat',
    'a black car that turns',
)


def command(path: Path, sentence: str) -> dict[str, float]:
    return measure([Path(sys.executable).with_name('heart-mm'), 'ground', path, sentence])


def store_by_repeating(minute: Path, path: Path) -> float:
    """Gives the megabytes that it adds."""
    searcher = open_searcher()
    assert isinstance(searcher, ZeroShotSearcher)
    video = searcher.open(*clips_of([minute], []))
    real = searcher.encode(video, (0, len(video) - 1)).candidates._asdict()
    before = sum(searcher.store.sizes().values())

    def repeat(block: Block, _: Any) -> Arrays:
        keys = (block.stops[1] // block.length + np.arange(len(block.stops) - 2)) % len(
            real['boxes']
        )
        own = {name: x[keys] for name, x in real.items()}
        steps = np.arange(block.length) % own['ahead'].shape[-1]
        return own | {name: own[name][..., steps] for name in ('ahead', 'behind')}

    searcher._compute = repeat  # type: ignore[method-assign, assignment]
    time.sleep(SETTLED_SECONDS)
    for video in map(searcher.open, clips_of([path], [])):
        for block in searcher.blocks(video, (0, len(video) - 1)):
            searcher.candidates(video, block)
    return (sum(searcher.store.sizes().values()) - before) / 1e6


def from_python(path: Path) -> list[float]:
    inferencer, seconds = TubeInferencer(), []
    for sentence in ('a first sentence', *SENTENCES):
        start = time.perf_counter()
        inferencer(path, sentence)
        seconds.append(time.perf_counter() - start)
    return seconds[1:]


def rows(clip: Path, folder: Path) -> Iterator[list[str]]:
    def videos(name: str, count: int) -> Path:
        for number in range(count):  # of 3 to 9 seconds
            inputs.looped(
                clip, folder / name / f'{number}.mp4', 90 + 20 * (number % 10) + number % 7 - 3
            )
        return folder / name

    minute = inputs.looped(clip, folder / 'minute.mp4', HOUR // 60)
    footage = {
        '10 seconds': inputs.looped(clip, folder / 'short.mp4', HOUR // 360),
        'A minute': minute,
        'An hour': inputs.looped(clip, folder / 'hour.mp4', HOUR),
        'An hour in 600 videos': videos('hour', 600),
        'Ten hours': inputs.looped(clip, folder / 'ten.mp4', 10 * HOUR),
        'Ten hours in 6,000 videos': videos('ten', 6000),
    }
    cells = {}
    for name, path in footage.items():
        if 'hour' in name:
            first = '', f'{store_by_repeating(minute, path):,.0f}'
        else:
            first = f'{command(path, "a first sentence")["seconds"]:.0f}', ''
        again = [command(path, sentence) for sentence in SENTENCES[:3]]
        seconds, memory = median(x['seconds'] for x in again), max(x['gb'] for x in again)
        cells[name] = [name, *first, f'{seconds:.1f}', f'{memory:.2f}']
    for name, path in footage.items():  # last, as a child's peak memory counts its parent's
        times = from_python(path)
        yield [*cells[name], f'{median(times):.2f}', f'{max(times):.2f}']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'clip', nargs='?', type=Path, help='an MP4 to loop (default: a generated one)'
    )
    clip = parser.parse_args().clip
    titles = 'Footage', 'First command', 'MB stored', 'Later command', 'Its GB', 'Python', 'Slowest'
    print('|', ' | '.join(titles), '|\n' + '|---' * len(titles) + '|')
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder
        for cells in rows(clip or inputs.film(Path(folder, 'clip.mp4')), Path(folder)):
            print('|', ' | '.join(cells), '|', flush=True)


if __name__ == '__main__':
    main()
