"""A video that shows several models' tubes side by side."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from heart_mm.io.files import PathLike
from heart_mm.io.video import Video, write_video
from heart_mm.structures import Record, Tube
from heart_mm.visualization.drawing import COLOURS, TRUE_COLOUR, draw_box, draw_timeline, font

PANEL, MARGIN, LINE = 288, 12, 28  # pixels
PAPER, INK = (24, 24, 28), (235, 235, 235)
FONT = font(15)


def write_comparison(
    path: PathLike, truths: Sequence[Record], answers: Mapping[str, Sequence[Record]], fps: int
) -> None:
    """Play each clip with one panel for each named list of answers, joined to `truths` by id."""
    by_id = {name: {r.id: r.tube() for r in records} for name, records in answers.items()}
    frames = (
        frame
        for truth in truths
        for frame in _clip(truth, {name: tubes.get(truth.id) for name, tubes in by_id.items()})
    )
    write_video(path, frames, fps)


def _clip(record: Record, answers: Mapping[str, Tube | None]) -> Iterator[np.ndarray]:
    video, truth = Video.of(record), record.tube()
    first, last = record.segment or (0, len(video) - 1)
    pictures, shape = video.read(range(first, last + 1), max_side=PANEL)
    scale = PANEL / max(shape)
    for frame, picture in enumerate(pictures, start=first):
        canvas = Image.new(
            'RGB', (len(answers) * (PANEL + MARGIN) + MARGIN, PANEL + 4 * LINE), PAPER
        )
        pen = ImageDraw.Draw(canvas)
        pen.text((MARGIN, 8), f'"{record.query}"', INK, FONT)
        pen.text((MARGIN, PANEL + 3 * LINE + 2), 'white: true    orange: found', INK, FONT)
        shown = Image.fromarray(picture).resize((round(shape[1] * scale), round(shape[0] * scale)))
        for column, (name, found) in enumerate(answers.items()):
            panel = Image.new('RGB', (PANEL, PANEL + LINE), PAPER)
            panel.paste(shown)
            for row, (tube, colour) in enumerate([(truth, TRUE_COLOUR), (found, COLOURS[0])]):
                draw_box(panel, tube, frame, colour, width=row + 2, scale=scale)
                draw_timeline(panel, tube, frame, (first, last), PANEL + 6 + 10 * row, colour)
            left = MARGIN + column * (PANEL + MARGIN)
            canvas.paste(panel, (left, 2 * LINE))
            pen.text((left, LINE + 6), name, INK, FONT)
        yield np.asarray(canvas)
