"""Videos with tubes drawn over them."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import cv2
import numpy as np

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.io.outputs import Output
from heart_mm.io.video import Video, write_video
from heart_mm.structures import Record, Span
from heart_mm.visualization.drawing import COLOURS, Mark, draw_marks

PREVIEW_SIDE, PREVIEW_FRAMES = 400, 240


def render_output(path: PathLike, records: Sequence[Record], overwrite: bool = False) -> Output:
    """Before any work."""
    if len({record.video.resolve() for record in records}) > 1:
        raise InputError(f'{path}: a render shows one video. Ground each video on its own.')
    out = Output(path, 'render', [records[0].video], overwrite)
    if not out.is_stream and out.path.suffix.lower() != '.mp4':
        raise InputError(f'{path}: a render is an MP4. End its name in .mp4.')
    if out.target.is_relative_to(records[0].video.resolve()):
        raise InputError(f'{path}: would lie among the frames that it shows. Name another folder.')
    return out


def render_tubes(out: Output, records: Sequence[Record]) -> None:
    """Every frame of the records' video as a player shows it. An odd side gains one pixel."""
    video = Video.of(records[0])
    marks = [Mark(r.tube(), colour, r.query) for r, colour in zip(records, cycle(COLOURS))]
    frames = (draw_marks(x, i, (0, len(video) - 1), marks) for i, x in enumerate(video))
    with out.writing() as path:
        write_video(path, frames, video.fps, times=video.timeline.times)


def write_preview(path: PathLike, video: Video, segment: Span, marks: Sequence[Mark]) -> None:
    """A small video of the segment. A long one skips frames, to play for half a minute."""
    stride = -(-(segment[1] - segment[0] + 1) // PREVIEW_FRAMES)
    ids = range(segment[0], segment[1] + 1, stride)
    fps = max(video.fps / stride, min(video.fps, 8))
    times = video.timeline.times[[*ids, segment[1] + 1]]
    times = (times - times[0]) * video.fps / stride / fps
    write_video(path, preview_frames(video, ids, segment, marks), fps, crf=28, times=times)


def preview_frames(
    video: Video, ids: Sequence[int], segment: Span, marks: Sequence[Mark]
) -> Iterator[np.ndarray]:
    for frame, picture, shape in video.stream(ids, PREVIEW_SIDE):
        scale = PREVIEW_SIDE / max(shape)
        size = [max(1, round(side * scale)) for side in shape[::-1]]
        yield draw_marks(cv2.resize(picture, size), frame, segment, marks, scale)
