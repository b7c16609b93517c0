"""Videos with tubes drawn over them."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from heart_mm.datasets.video import Video, write_video
from heart_mm.errors import InputError
from heart_mm.files import PathLike, require_other_file
from heart_mm.structures import Record, Span
from heart_mm.visualization.drawing import COLOURS, Mark, draw_marks

PREVIEW_SIDE, PREVIEW_FRAMES = 400, 240


def check_render(path: PathLike, records: Sequence[Record]) -> None:
    if len({record.video.resolve() for record in records}) > 1:
        raise InputError(f'{path}: a render shows one video. Ground each video on its own.')
    require_other_file(path, records[0].video)
    if Path(path).suffix.lower() != '.mp4':
        raise InputError(f'{path}: a render is an MP4. End its name in .mp4.')


def render_tubes(path: PathLike, records: Sequence[Record]) -> None:
    """Every frame of the records' video as a player shows it. An odd side gains one pixel."""
    video = Video(records[0].video)
    marks = [Mark(r.tube(), colour, r.query) for r, colour in zip(records, cycle(COLOURS))]
    frames = (draw_marks(x, i, (0, len(video) - 1), marks) for i, x in enumerate(video))
    write_video(path, frames, video.fps)


def write_preview(path: PathLike, video: Video, segment: Span, marks: Sequence[Mark]) -> None:
    """A small video of the segment. A long one skips frames, to play for half a minute."""
    stride = -(-(segment[1] - segment[0] + 1) // PREVIEW_FRAMES)
    frames = preview_frames(video, range(segment[0], segment[1] + 1, stride), segment, marks)
    write_video(path, frames, max(video.fps / stride, min(video.fps, 8)), crf=28)


def preview_frames(
    video: Video, ids: Sequence[int], segment: Span, marks: Sequence[Mark]
) -> Iterator[np.ndarray]:
    for frame, picture, shape in video.stream(ids, PREVIEW_SIDE):
        scale = PREVIEW_SIDE / max(shape)
        size = [max(1, round(side * scale)) for side in shape[::-1]]
        yield draw_marks(cv2.resize(picture, size), frame, segment, marks, scale)
