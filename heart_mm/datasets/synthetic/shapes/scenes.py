"""The shapes of one video, and its pictures."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from heart_mm.datasets.synthetic.shapes.domains import Domain

FRAMES, SIDE = 24, 96
COLOURS = {
    'red': (220, 45, 40),
    'green': (45, 190, 60),
    'blue': (55, 90, 235),
    'yellow': (225, 205, 40),
    'purple': (180, 60, 210),
}
FORMS = ('square', 'disc', 'diamond')
BURST = 2  # the fewest lit frames on each side of a pause
LAMP = 0.35  # of a shape's radius


@dataclass
class Shape:
    colour: str
    form: str
    boxes: np.ndarray  # (FRAMES, 4)
    span: tuple[int, int]
    lit: np.ndarray  # (FRAMES,) bool


def draw_shapes(rng: np.random.Generator, domain: Domain) -> list[Shape]:
    boxes, shapes = _paths(rng, domain), []
    for index, colour in enumerate(rng.choice(list(COLOURS), 3, replace=False)):
        length = int(rng.integers(*domain.lit_frames, endpoint=True))
        first, form = round(rng.random() * (FRAMES - length)), str(rng.choice(FORMS))
        span, lit = (first, first + length - 1), np.zeros(FRAMES, dtype=bool)
        lit[first : first + length] = True
        if domain.pause[1]:
            pause = min(int(rng.integers(*domain.pause, endpoint=True)), length - 2 * BURST)
            dark = first + rng.integers(BURST, length - BURST - pause, endpoint=True)
            lit[dark : dark + pause] = False
        shapes.append(Shape(str(colour), form, boxes[:, index], span, lit))
    return shapes


def _paths(rng: np.random.Generator, domain: Domain) -> np.ndarray:
    """(FRAMES, 3, 4) boxes, as the camera sees them: inside the picture, and mostly apart."""
    progress = np.linspace(0, 1, FRAMES)[:, None, None]
    while True:
        radii = rng.uniform(*domain.radii, (3, 1))
        start, end = rng.uniform(radii, SIDE - radii, (2, 3, 2))
        centres = start + 0.6 * progress * (end - start)  # (FRAMES, 3, 2)
        zoom = 1 + rng.uniform(-domain.zoom, domain.zoom) * (2 * progress - 1)
        swing = np.sin(2 * np.pi * (rng.uniform(1, 3, 2) * progress + rng.random(2)))
        centres, radii = (centres - SIDE / 2) * zoom + SIDE / 2 + domain.shake * swing, radii * zoom
        boxes = np.concatenate([centres - radii, centres + radii], axis=2).round()
        gaps = np.abs(centres - np.roll(centres, 1, axis=1)).max(axis=2, keepdims=True)
        are_apart = (gaps > 0.8 * (radii + np.roll(radii, 1, axis=1))).all()
        if are_apart and boxes.min() >= 0 and boxes.max() <= SIDE:
            return boxes


def draw_ground(rng: np.random.Generator, domain: Domain) -> Image.Image:
    level = rng.uniform(90, 150) if domain.cluttered else rng.uniform(30, 90)
    pixels = np.full((SIDE, SIDE, 3), level) + rng.uniform(-10, 10, 3)
    if domain.cluttered:
        strength, angle = rng.uniform(30, 100), rng.uniform(0, np.pi)
        y, x = np.mgrid[:SIDE, :SIDE]
        turns = (x * np.cos(angle) + y * np.sin(angle)) / rng.uniform(8, 20) + rng.random()
        pixels += strength * np.sin(2 * np.pi * turns)[..., None]
    ground = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(ground)
    for _ in range(rng.integers(4, 16) if domain.cluttered else 0):
        start = rng.uniform(0, SIDE, 2)
        end = start + rng.uniform(-14, 14, 2)
        pen.line([*start, *end], COLOURS[rng.choice(list(COLOURS))], width=3)
    return ground


def paint(ground: Image.Image, shapes: list[Shape], frame: int) -> np.ndarray:
    picture = ground.copy()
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
        if shape.lit[frame]:
            lamp = LAMP * (x2 - x)
            pen.ellipse((x - lamp, y - lamp, x + lamp, y + lamp), 'white')
    return np.asarray(picture)
