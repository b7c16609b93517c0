"""Tubes' boxes, sentences and timelines on a picture."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from heart_mm.structures import Span, Tube

Colour = tuple[int, int, int]
TRACK, NOW = (64, 64, 70), (120, 170, 255)
TRUE_COLOUR = 255, 255, 255
COLOURS = [(255, 140, 0), (0, 200, 255), (120, 230, 60), (255, 90, 200), (255, 230, 0)]
TIMELINE_HEIGHT = 6  # pixels
CAPTION_LINES = 2


class Mark(NamedTuple):
    tube: Tube | None
    colour: Colour
    caption: str = ''


@lru_cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which has far more scripts than Pillow's own font."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf'), size)


def draw_marks(
    pixels: np.ndarray, frame: int, segment: Span, marks: Sequence[Mark], scale: float = 1
) -> np.ndarray:
    """The picture, `scale` times the size that tubes are measured in, with even sides for H.264."""
    height, width, _ = pixels.shape
    picture = Image.fromarray(np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), 'edge'))
    size = max(12, min(height, width) // 24)
    for row, (tube, colour, _) in enumerate(marks):
        draw_box(picture, tube, frame, colour, max(2, size // 6), scale)
        top = height - (len(marks) - row) * (TIMELINE_HEIGHT + 2)
        draw_timeline(picture, tube, frame, segment, top, colour)
    captions = _captions(tuple((mark.caption, mark.colour) for mark in marks), width, size)
    picture.paste(captions, mask=captions)
    return np.asarray(picture)


@lru_cache(maxsize=4)  # setting type takes longer than all the rest of a frame
def _captions(texts: tuple[tuple[str, Colour], ...], width: int, size: int) -> Image.Image:
    lines = []
    for text, colour in (pair for pair in texts if pair[0]):
        columns = max(8, int(0.9 * width * len(text) / max(1, font(size).getlength(text))))
        wrapped = textwrap.wrap(
            ' '.join(text.split()), columns, max_lines=CAPTION_LINES, placeholder=' …'
        )
        lines += [(line, colour) for line in wrapped]
    layer = Image.new('RGBA', (width, 1 + len(lines) * (size + 4)))
    pen = ImageDraw.Draw(layer)
    for row, (line, colour) in enumerate(lines):
        top = row * (size + 4)
        pen.rectangle((0, top, font(size).getlength(line) + 8, top + size + 3), (0, 0, 0, 190))
        pen.text((4, top), line, colour, font(size))
    return layer


def draw_box(
    picture: Image.Image,
    tube: Tube | None,
    frame: int,
    colour: Colour,
    width: int,
    scale: float = 1,
) -> None:
    if tube and tube.span[0] <= frame <= tube.span[1]:
        (box,) = tube.boxes_at(np.array([frame])) * scale
        if not np.isnan(box).any():
            corners = box.clip(0, np.tile(picture.size, 2) - 1).tolist()
            ImageDraw.Draw(picture).rectangle(corners, outline=colour, width=width)


def draw_timeline(
    picture: Image.Image, tube: Tube | None, frame: int, segment: Span, top: int, colour: Colour
) -> None:
    pen, step = ImageDraw.Draw(picture), picture.width / (segment[1] - segment[0] + 1)
    bottom = top + TIMELINE_HEIGHT
    pen.rectangle((0, top, picture.width, bottom), TRACK)
    if tube:
        start, end = tube.span[0] - segment[0], tube.span[1] - segment[0] + 1
        pen.rectangle((start * step, top, end * step, bottom), colour)
    now = (frame - segment[0] + 0.5) * step
    pen.line((now, top - 2, now, bottom + 2), NOW, width=2)
