"""A generated benchmark in two domains, written as real videos and tube files.

Three shapes of different colours drift about, and each lights up for a while. A sentence names
one of them; its tube is that shape while it is lit. The source has plain, dark backgrounds. The
target has the same shapes and sentences on light, striped ones, which no colour jitter imitates.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from heart_mm.datasets.formats.tube_file import write_tube_file
from heart_mm.datasets.video import write_video
from heart_mm.errors import InputError
from heart_mm.files import PathLike
from heart_mm.structures import Record, Tube

VERSION = 1  # part of the folder's name: raise it with any change to the videos
DOMAINS = ('source', 'target')
FRAMES, SIDE, FPS = 24, 96, 8
COLOURS = {
    'red': (220, 45, 40),
    'green': (45, 190, 60),
    'blue': (55, 90, 235),
    'yellow': (225, 205, 40),
    'purple': (180, 60, 210),
}
FORMS = ('square', 'disc', 'diamond')


@dataclass
class Shape:
    colour: str
    form: str
    boxes: np.ndarray  # (FRAMES, 4)
    lit: tuple[int, int]


def generate(root: PathLike, domain: str, split: str, videos: int) -> Path:
    """The tube file of one domain and split, made now unless it is already there."""
    if domain not in DOMAINS:
        raise InputError(f'The generated benchmark has no domain {domain!r}. Use one of {DOMAINS}.')
    folder = Path(root, f'v{VERSION}-{domain}-{split}-{videos}')
    tube_file = folder / 'tubes.jsonl'
    if tube_file.exists():  # it is written last
        return tube_file

    records = []
    for number in range(videos):
        name = f'{domain}-{split}-{number}'
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        shapes = _draw_shapes(rng)
        background = _background(rng, striped=domain == 'target')
        video = folder / f'{name}.mp4'
        write_video(video, (_paint(background, shapes, t) for t in range(FRAMES)), FPS)
        records += [_describe(shape, video, rng) for shape in shapes]
    write_tube_file(tube_file, records)
    return tube_file


def _draw_shapes(rng: np.random.Generator) -> list[Shape]:
    """Three shapes whose paths keep them mostly apart."""
    progress = np.linspace(0, 1, FRAMES)[:, None, None]
    while True:
        radii = rng.uniform(10, 16, (3, 1))
        start, end = rng.uniform(radii, SIDE - radii, (2, 3, 2))
        centres = start + 0.6 * progress * (end - start)  # (FRAMES, 3, 2)
        gaps = np.abs(centres - np.roll(centres, 1, axis=1)).max(axis=2, keepdims=True)
        if (gaps > 0.8 * (radii + np.roll(radii, 1))).all():
            break
    boxes = np.concatenate([centres - radii, centres + radii], axis=2).round()
    shapes = []
    for index, colour in enumerate(rng.choice(list(COLOURS), 3, replace=False)):
        length = int(rng.integers(6, 15))
        first = int(rng.integers(FRAMES - length + 1))
        lit = first, first + length - 1
        shapes.append(Shape(str(colour), str(rng.choice(FORMS)), boxes[:, index], lit))
    return shapes


def _background(rng: np.random.Generator, striped: bool) -> Image.Image:
    level = rng.uniform(90, 150) if striped else rng.uniform(30, 90)
    picture = np.full((SIDE, SIDE, 3), level) + rng.uniform(-10, 10, 3)
    if striped:
        strength, angle = rng.uniform(30, 100), rng.uniform(0, np.pi)
        y, x = np.mgrid[:SIDE, :SIDE]
        turns = (x * np.cos(angle) + y * np.sin(angle)) / rng.uniform(8, 20) + rng.random()
        picture += strength * np.sin(2 * np.pi * turns)[..., None]
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8))


def _paint(background: Image.Image, shapes: list[Shape], frame: int) -> np.ndarray:
    picture = background.copy()
    pen = ImageDraw.Draw(picture)
    for shape in shapes:
        x1, y1, x2, y2 = (shape.boxes[frame] - (0, 0, 1, 1)).tolist()  # PIL includes the far edge
        x, y, colour = (x1 + x2) / 2, (y1 + y2) / 2, COLOURS[shape.colour]
        if shape.form == 'square':
            pen.rectangle((x1, y1, x2, y2), colour)
        elif shape.form == 'disc':
            pen.ellipse((x1, y1, x2, y2), colour)
        else:
            pen.polygon([(x, y1), (x2, y), (x, y2), (x1, y)], colour)
        if shape.lit[0] <= frame <= shape.lit[1]:
            pen.ellipse((x - 4, y - 4, x + 4, y + 4), 'white')
    return np.asarray(picture)


def _describe(shape: Shape, video: Path, rng: np.random.Generator) -> Record:
    if rng.random() < 0.5:
        kind, query = 'declarative', f'the {shape.colour} {shape.form} lights up'
    else:
        kind, query = 'interrogative', f'which {shape.colour} shape lights up?'
    first, last = shape.lit
    return Record(
        id=f'{video.stem}-{shape.colour}',
        video=video,
        query=query,
        segment=(0, FRAMES - 1),
        answer=Tube.from_track(first, shape.boxes[first : last + 1]),
        kind=kind,
    )
