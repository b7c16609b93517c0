"""A tube's box and timeline on a picture."""

import numpy as np
from PIL import Image, ImageDraw

from heart_mm.structures import Span, Tube

Colour = tuple[int, int, int]
TRACK, NOW = (64, 64, 70), (120, 170, 255)
TIMELINE_HEIGHT = 6  # pixels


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
