"""Generated inputs shaped like VidSTG: 640 x 480 H.264, 600 frames and 4 sentences to a clip."""

import json
import shutil
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from heart_mm.io.files import atomic_write

HEIGHT, WIDTH, FRAMES, FPS = 480, 640, 600, 30
TICK = Fraction(1, 30_000)
SENTENCES = (
    'a child in red holds the ball left of an adult',
    'there is a brown dog behind a baby on the grass',
    'who is holding the ball in front of a white car',
    'an adult in blue leans on a table in the room',
    'what does the child in a yellow hat ride',
    'a black cat is next to a sofa',
)


def film(path: Path, seed: int = 0) -> Path:
    """A camera that swings over a textured ground, behind things that move. x264's defaults."""
    if path.exists():
        return path
    rng = np.random.default_rng(seed)

    def texture(height: int, width: int) -> np.ndarray:
        layers = (rng.uniform(0, 85, (height // n, width // n, 3)) for n in (64, 16, 4))
        return np.sum([cv2.resize(x, (width, height)) for x in layers], axis=0).astype(np.uint8)

    ground, things = texture(2 * HEIGHT, 2 * WIDTH), [texture(160, 96) for _ in range(3)]
    paces, phases = rng.uniform(0.005, 0.02, (4, 2)), rng.uniform(0, 6, (4, 2))
    with atomic_write(path) as partial, av.open(str(partial), 'w') as container:
        stream = container.add_stream('libx264', FPS, width=WIDTH, height=HEIGHT)
        for frame in range(FRAMES):
            camera, *places = (1 + np.sin(paces * frame + phases)) / 2
            top, left = (camera * (HEIGHT, WIDTH)).astype(int)
            picture = ground[top : top + HEIGHT, left : left + WIDTH].copy()
            for thing, place in zip(things, places, strict=True):
                top, left = (place * (HEIGHT - 160, WIDTH - 96)).astype(int)
                picture[top : top + 160, left : left + 96] = thing
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format='rgb24')))
        container.mux(stream.encode())
    return path


def long_film(folder: Path, minutes: int) -> Path:
    return looped(
        film(folder / 'clip-0.mp4'), folder / f'{minutes}-minutes.mp4', minutes * 60 * FPS
    )


def looped(clip: Path, path: Path, frames: int) -> Path:
    """The clip's packets, over and over, at `FPS`. Its title makes its content its own."""
    if path.exists():
        return path
    with atomic_write(path) as partial, av.open(str(partial), 'w') as new, av.open(clip) as old:
        new.metadata['title'], own = path.stem, old.streams.video[0]
        stream = new.add_stream_from_template(own)
        assert own.average_rate and own.time_base
        stream.time_base, scale = TICK, own.average_rate * own.time_base / FPS / TICK
        for first in range(0, frames, own.frames):
            old.seek(0)
            for packet in islice((x for x in old.demux(own) if x.size), frames - first):
                packet.pts, packet.dts = (
                    round((x or 0) * scale + first / FPS / TICK) for x in (packet.pts, packet.dts)
                )
                packet.stream, packet.time_base = stream, TICK
                packet.duration = round(1 / FPS / TICK)
                new.mux(packet)
    return path


def dataset(folder: Path, clips: int, sentences: int = 4) -> Path:
    """A labelled tube file in which the sentences of a clip lie far apart."""
    for clip in range(clips):
        original = film(folder / f'clip-{clip % 4}.mp4', seed=clip % 4)
        if not (folder / f'clip-{clip}.mp4').exists():
            shutil.copyfile(original, folder / f'clip-{clip}.mp4')
    return tube_file(folder / f'{clips}x{sentences}.jsonl', clips * sentences, clips)


def tube_file(path: Path, count: int, clips: int, seed: int = 0) -> Path:
    """Tubes of 230 boxes each, which is VidSTG's mean."""
    if path.exists():
        return path
    rng = np.random.default_rng(seed)
    with atomic_write(path) as partial, partial.open('w') as file:
        for number in range(count):
            first = int(rng.integers(FRAMES - 230))
            corners = rng.integers(200, size=2) + np.arange(230)[:, None] // 4
            boxes = np.hstack([corners, corners + 150]).tolist()
            row = {
                'id': str(number),
                'video': f'clip-{number % clips}.mp4',
                'query': SENTENCES[number // clips % len(SENTENCES)],
                'segment': [0, FRAMES - 1],
                'boxes': dict(enumerate(boxes, start=first)),
            }
            file.write(json.dumps(row) + '\n')
    return path
