import zlib
from pathlib import Path

import numpy as np

from heart_mm.datasets.synthetic.shapes.domains import DOMAINS
from heart_mm.datasets.synthetic.shapes.scenes import FRAMES, draw_ground, draw_shapes, paint
from heart_mm.datasets.synthetic.shapes.sentences import describe
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import write_tube_file
from heart_mm.io.video import write_video
from heart_mm.structures import Record, Tube

VERSION = 2  # part of the folder's name: raise it with any change to the videos
FPS = 8


def generate(root: PathLike, domain: str, split: str, videos: int) -> Path:
    """The tube file of one domain and split, made now unless it is already there."""
    if domain not in DOMAINS:
        raise InputError(
            f'The generated benchmark has no domain {domain!r}. Use one of {list(DOMAINS)}.'
        )
    folder = Path(root, f'v{VERSION}-{domain}-{split}-{videos}')
    tube_file = folder / 'tubes.jsonl'
    if not tube_file.exists():  # it is written last
        paths = (folder / f'{domain}-{split}-{number}.mp4' for number in range(videos))
        write_tube_file(tube_file, [*_film(path, domain) for path in paths])
    return tube_file


def _film(video: Path, domain_name: str) -> list[Record]:
    """Write one video, which depends only on its name, and give a record for each shape."""
    rng, domain = np.random.default_rng(zlib.crc32(video.stem.encode())), DOMAINS[domain_name]
    shapes, ground = draw_shapes(rng, domain), draw_ground(rng, domain)
    write_video(video, (paint(ground, shapes, frame) for frame in range(FRAMES)), FPS)
    records = []
    for shape in shapes:
        (kind, query), (first, last) = describe(rng, shape, domain.reworded), shape.span
        tube = Tube.from_track(first, shape.boxes[first : last + 1])
        name = f'{video.stem}-{shape.colour}'
        records.append(Record(name, video, query, (0, FRAMES - 1), tube, kind))
    return records
