"""The things of one video, and its pictures."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

FRAMES, SIDE, THINGS = 20, 128, 6
RADII = 9, 16  # in pixels
FEWEST_FRAMES, MOST_FRAMES = 4, 14  # in view, unless a thing stays throughout
STAYS = 0.15  # the share of things that do
FORMS = 'disc', 'square', 'triangle', 'ring'
NOUNS = {
    (215, 50, 45): ('tomato', 'steak', 'strawberry', 'pepper'),
    (55, 175, 65): ('lime', 'sponge', 'lettuce', 'cucumber'),
    (60, 95, 225): ('plate', 'tray', 'funnel', 'bowl'),
    (225, 205, 50): ('lemon', 'butter', 'cheese', 'pineapple'),
    (165, 65, 200): ('plum', 'napkin', 'fig', 'onion'),
    (235, 235, 230): ('egg', 'tofu', 'garlic', 'cup'),
}
LOOKS = {
    noun: (colour, form)
    for colour, nouns in NOUNS.items()
    for noun, form in zip(nouns, FORMS, strict=True)
}


@dataclass
class Thing:
    noun: str
    colour: tuple[int, ...]
    boxes: np.ndarray  # (FRAMES, 4)
    span: tuple[int, int]  # in view


def draw_things(rng: np.random.Generator) -> list[Thing]:
    things: list[Thing] = []
    for noun in rng.choice(list(LOOKS), THINGS, replace=False).tolist():
        length = int(rng.integers(FEWEST_FRAMES, MOST_FRAMES, endpoint=True))
        length = FRAMES if rng.random() < STAYS else length
        first = int(rng.integers(FRAMES - length, endpoint=True))
        colour = (np.array(LOOKS[noun][0]) * rng.uniform(0.8, 1.05) + rng.normal(0, 10, 3)).round()
        tint = tuple(colour.clip(0, 255).astype(int).tolist())
        things.append(Thing(noun, tint, _path(rng, things), (first, first + length - 1)))
    return things


def _path(rng: np.random.Generator, others: list[Thing]) -> np.ndarray:
    """(FRAMES, 4) boxes inside the picture, whose centre never lies in another thing's."""
    progress = np.linspace(0, 0.5, FRAMES)[:, None]
    while True:
        radii = rng.uniform(*RADII) * rng.uniform(0.85, 1.15, 2)
        start, end = rng.uniform(radii, SIDE - radii, (2, 2))
        centres = start + progress * (end - start)
        if not any(
            ((centres > x.boxes[:, :2] - 4) & (centres < x.boxes[:, 2:] + 4)).all(axis=1).any()
            for x in others
        ):
            return np.hstack([centres - radii, centres + radii]).round()


def draw_table(rng: np.random.Generator) -> Image.Image:
    """Mottled, and littered with small strokes in the things' colours."""
    mottle = rng.uniform(60, 130) + rng.normal(0, 16, (8, 8, 1)) + rng.normal(0, 7, (8, 8, 3))
    pixels = cv2.resize(mottle, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    table = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    pen, colours = ImageDraw.Draw(table), list(NOUNS)
    for _ in range(rng.integers(8, 16)):
        start = rng.uniform(0, SIDE, 2)
        end = start + rng.uniform(-14, 14, 2)
        pen.line([*start, *end], colours[rng.integers(len(colours))], width=4)
    return table


def paint(table: Image.Image, things: list[Thing], frame: int) -> np.ndarray:
    picture = table.copy()
    pen = ImageDraw.Draw(picture)
    for thing in (x for x in things if x.span[0] <= frame <= x.span[1]):
        x1, y1, x2, y2 = box = (thing.boxes[frame] - (0, 0, 1, 1)).tolist()  # PIL includes x2, y2
        match LOOKS[thing.noun][1]:
            case 'disc':
                pen.ellipse(box, thing.colour)
            case 'square':
                pen.rectangle(box, thing.colour)
            case 'triangle':
                pen.polygon([((x1 + x2) / 2, y1), (x2, y2), (x1, y2)], thing.colour)
            case 'ring':
                pen.ellipse(box, outline=thing.colour, width=round((x2 - x1) / 4))
    return np.asarray(picture)
