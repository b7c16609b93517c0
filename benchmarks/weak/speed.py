"""Time weak grounding on your own clips: a few of them, and then far more of the same.

Run: python -m benchmarks.weak.speed TUBES...
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from heart_mm.apis.configs import load_config
from heart_mm.datasets.object_datasets import ObjectDataset
from heart_mm.io.feature_store import FOLDER_VARIABLE
from heart_mm.io.formats.tube_file import read_tube_file, write_tube_file
from heart_mm.io.video import Video, write_video
from heart_mm.structures import Record
from heart_mm.visualization.render import render_output, render_tubes

CONFIG = 'weak/contextual_mil'
FEW, MANY = 8, 10_000  # videos, and sentences
SIZE, FPS = (640, 360), 25  # of all the videos joined

Row = tuple[str, str, float]


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def command(*arguments: Any) -> None:
    program = Path(sys.executable).with_name('heart-mm')
    subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def extract(records: list[Record], cache: Path) -> None:
    """The regions of every frame that grounding samples, with the detector's loading."""
    write_tube_file(path := cache.with_suffix('.jsonl'), {x.video: x for x in records}.values())
    pipeline = load_config(CONFIG).test_pipeline
    pipeline[2].disk_cache = str(cache)
    dataset = ObjectDataset(ann_file=str(path), labelled=False, pipeline=pipeline)
    for index in range(len(dataset)):
        dataset[index]


def train(records: list[Record], folder: Path, cache: Path, epochs: int) -> None:
    write_tube_file(path := folder.with_suffix('.jsonl'), records)
    dataset = 'train_dataloader.dataset.target'
    options = f'{dataset}.ann_file={path}', f'{dataset}.pipeline.2.disk_cache={cache}'
    epochs_option = f'train_cfg.training.epochs={epochs}'
    command('train', CONFIG, '--work-dir', folder, '--cfg-options', *options, epochs_option)


def in_segments(records: list[Record], count: int) -> list[Record]:
    """Each sentence many times over, about other parts of its video."""
    rng, lengths = np.random.default_rng(0), {x.video: len(Video(x.video)) for x in records}
    many = []
    for number, record in enumerate(islice(cycle(records), count)):
        length = lengths[record.video]
        first, short = rng.integers(length // 3 + 1, size=2).tolist()
        segment = first, length - 1 - short
        many.append(
            replace(record, id=str(number), query=f'{record.query} {number}', segment=segment)
        )
    return many


def rows(records: list[Record], folder: Path) -> Iterator[Row]:
    videos = list(dict.fromkeys(record.video for record in records))
    few = [record for record in records if record.video in videos[:FEW]]
    for name, own in {'few': few, 'all': records}.items():
        seconds = timed(extract, own, folder / name)
        groups = list(folder.glob(f'{name}/features/[0-9a-f]*/'))
        frames = sum(len(list(group.iterdir())) - 1 for group in groups)  # one tells of the video
        yield 'Extraction', f'{frames:,} sampled frames', seconds
    cache, many = folder / 'all', in_segments(records, MANY)
    seconds = timed(train, records, folder / 'run', cache, 30)
    yield 'Training', f'{len(records)} sentences, 30 epochs', seconds
    yield 'Training', f'{MANY:,} sentences, 1 epoch', timed(train, many, folder / 'many', cache, 1)

    joined = folder / 'joined.mp4'
    write_video(joined, (cv2.resize(x, SIZE) for video in videos for x in Video(video)), FPS)
    sentences = [record.query for record in few[:3]]
    for video in (videos[0], joined):
        out, size = folder / f'{video.stem}-found.jsonl', f'{len(Video(video)):,} frames'
        model = '--checkpoint', folder / 'run/last.pth'
        yield 'Grounding', size, timed(command, 'ground', video, *sentences, *model, '--out', out)
        found = read_tube_file(out)
        yield (
            'Rendering',
            size,
            timed(render_tubes, render_output(folder / 'shown.mp4', found), found),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('tubes', nargs='+', type=Path, help='tube files or CSVs; no label is read')
    files = [read_tube_file(x.absolute(), with_answers=False) for x in parser.parse_args().tubes]
    records = [replace(x, id=f'{i}-{x.id}') for i, own in enumerate(files) for x in own]
    print('| Work | Input | Seconds |\n|---|---|---|')
    with tempfile.TemporaryDirectory() as folder:
        os.environ[FOLDER_VARIABLE] = folder  # grounding finds nothing stored
        for name, size, seconds in rows(records, Path(folder)):
            print(f'| {name} | {size} | {seconds:.3g} |', flush=True)


if __name__ == '__main__':
    main()
