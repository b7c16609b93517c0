"""A whole video with its tubes drawn over it."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from heart_mm.datasets.video import Video, write_video
from heart_mm.errors import InputError
from heart_mm.files import PathLike, require_other_file
from heart_mm.structures import Record
from heart_mm.visualization.drawing import TIMELINE_HEIGHT, draw_box, draw_timeline

COLOURS = [(255, 140, 0), (0, 200, 255), (120, 230, 60), (255, 90, 200), (255, 230, 0)]


def check_render(path: PathLike, records: Sequence[Record]) -> None:
    if len({record.video.resolve() for record in records}) > 1:
        raise InputError(f'{path}: a render shows one video. Ground each video on its own.')
    require_other_file(path, records[0].video)
    if Path(path).suffix.lower() != '.mp4':
        raise InputError(f'{path}: a render is an MP4. End its name in .mp4.')


def render_tubes(path: PathLike, records: Sequence[Record]) -> None:
    """Every frame of the records' video as a player shows it. An odd side gains one pixel."""
    video = Video(records[0].video)
    frames = (_drawn(picture, i, len(video), records) for i, picture in enumerate(video))
    write_video(path, frames, video.fps)


def _drawn(pixels: np.ndarray, frame: int, count: int, records: Sequence[Record]) -> np.ndarray:
    height, width, _ = pixels.shape
    picture = Image.fromarray(np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), 'edge'))
    size = max(10, min(height, width) // 24)
    font = ImageFont.load_default(size)
    for row, (record, colour) in enumerate(zip(records, cycle(COLOURS))):
        draw_box(picture, record.tube(), frame, colour, width=max(2, size // 6))
        top = height - (len(records) - row) * (TIMELINE_HEIGHT + 2)
        draw_timeline(picture, record.tube(), frame, (0, count - 1), top, colour)
        place, sentence = (4, 2 + row * (size + 3)), ' '.join(record.query.split())
        ImageDraw.Draw(picture).text(place, sentence, colour, font, stroke_width=1, stroke_fill=0)
    return np.asarray(picture)
