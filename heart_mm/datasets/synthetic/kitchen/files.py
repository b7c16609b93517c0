import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from heart_mm.datasets.synthetic.kitchen.scenes import FRAMES, draw_table, draw_things, paint
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import with_noun, write_tube_file
from heart_mm.io.video import write_video
from heart_mm.structures import Record, Tube

VERSION = 1  # part of the folder's name: raise it with any change to the videos
FPS = 4
SENTENCES = (
    ('pick up the {}', 'wash the {} well', 'the {} slides away'),
    ('put the {} beside the {}', 'move the {} towards the {}', 'take the {} and then the {}'),
    ('push the {} past the {} and the {}', 'lay the {} between the {} and the {}'),
)


def generate(root: PathLike, split: str, videos: int) -> Path:
    """The tube file of one split, made now unless it is already there."""
    folder = Path(root, f'v{VERSION}-{split}-{videos}')
    tube_file = folder / 'tubes.jsonl'
    if not tube_file.exists():  # it is written last
        numbers = tqdm(range(videos), f'Generating {split} videos', delay=2, disable=None)
        paths = (folder / f'kitchen-{split}-{number}.mp4' for number in numbers)
        write_tube_file(tube_file, [*_film(path) for path in paths])
    return tube_file


def _film(video: Path) -> list[Record]:
    """Write one video, which depends only on its name, and give a record for each named thing."""
    rng = np.random.default_rng(zlib.crc32(video.stem.encode()))
    things, table = draw_things(rng), draw_table(rng)
    write_video(video, (paint(table, things, frame) for frame in range(FRAMES)), FPS)
    named = rng.permutation(len(things))[: rng.integers(len(SENTENCES)) + 1]
    query = str(rng.choice(SENTENCES[len(named) - 1])).format(*(things[i].noun for i in named))
    records = []
    for thing in (things[i] for i in named):
        tube = Tube.from_track(thing.span[0], thing.boxes[thing.span[0] : thing.span[1] + 1])
        record = Record(f'{video.stem}-{thing.noun}', video, query, (0, FRAMES - 1), tube)
        records.append(with_noun(record, thing.noun))
    return records
