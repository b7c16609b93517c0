"""A folder of pictures as the frames of a video."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
lazy import cv2

from heart_mm.errors import VideoError
from heart_mm.io.files import IMAGE_SUFFIXES, files_in
from heart_mm.io.opencv import require_opencv
from heart_mm.io.video.display import shrunk
from heart_mm.io.video.timeline import Timeline
from heart_mm.io.video.tone import Levels, frames_to_measure, has_colour, levels_of, stretched
from heart_mm.limits import require_frame_size

DECIMAL = re.compile(r'(?<![\d.])(\d+\.\d+(?!\.?\d))|(\d+)')
UNREADABLE = OSError, ValueError, SyntaxError, Image.DecompressionBombError
DEEP_LAYOUT = re.compile(';16[BLN]')  # among Pillow's raw modes
NEAREST = 25  # frames that are tried in place of a damaged one


def frame_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, which may be times such as 0.25."""
    paths = files_in(folder, IMAGE_SUFFIXES)
    if not paths:
        raise VideoError(f'{folder}: a folder with no pictures. Give a video, or its frames.')
    by_number: dict[tuple[int, ...], Path] = {}
    for path in paths:
        numbers = tuple(map(int, re.findall(r'\d+', path.stem)))
        # With their digits, since 0.05 is not 0.5.
        mark: Any = re.findall(r'\d+\.\d+', path.stem) and (
            *numbers,
            *re.findall(r'\.\d+', path.stem),
        )
        if (other := by_number.setdefault(mark or numbers, path)) != path and numbers:
            raise VideoError(
                f'{folder}: {other.name} and {path.name} would be the same frame. Keep only the '
                'frames of one video in the folder, without masks or copies.'
            )
    if () in by_number and len(by_number) > 2:
        raise VideoError(
            f'{by_number[()]}: has no number, as the other frames do. Move it out of the folder.'
        )
    # No one writes a time as 1.10 beside 1.9, so there the second number counts frames.
    if not any('.' in x.stem for x in paths) or any(
        re.search(r'\.\d+0(?!\d)', x.stem) for x in paths
    ):
        return paths
    return sorted(paths, key=_by_time)


def _by_time(path: Path) -> list[Any]:
    parts = DECIMAL.split(path.stem.lower())
    return [float(part) if at % 3 else part for at, part in enumerate(parts) if part is not None]


class FrameFolder:
    """As `VideoFile`. A picture that cannot be read shows the one before it."""

    cut_off = None

    def __init__(self, paths: Sequence[Path], version: tuple[int, ...], fps: float) -> None:
        self.paths, self.version = paths, version
        self.timeline, self.clock = Timeline.even(len(paths), fps), (fps, 0.0)
        self._damaged: set[int] = set()

    @cached_property
    def _first(self) -> tuple[tuple[int, int], bool]:
        image = self._readable(0)
        return (image.height, image.width), image.mode != 'RGB'

    @property
    def shape(self) -> tuple[int, int]:
        return self._first[0]

    def pictures(self, wanted: np.ndarray, max_side: int | None) -> Iterator[np.ndarray]:
        (height, width), is_deep_grey = self._first
        for frame in wanted.tolist():
            image = self._readable(frame)
            if (image.size, image.mode != 'RGB') != ((width, height), is_deep_grey):
                raise VideoError(
                    f'{self.paths[frame]}: is {image.width} x {image.height}, and '
                    f'{self.paths[0].name} is {width} x {height} or of another depth. Keep only '
                    'the frames of one video in the folder.'
                )
            if is_deep_grey:
                image = Image.fromarray(stretched(np.asarray(image), self._levels))
            yield np.asarray(image.resize(shrunk(width, height, max_side)))

    def check(self) -> None:
        for _ in self.pictures(np.arange(len(self.paths)), max_side=1):
            pass

    def damaged_frames(self) -> list[int]:
        return sorted(self._damaged)

    @cached_property
    def _measured(self) -> tuple[Path, ...]:
        return tuple(self.paths[i] for i in frames_to_measure(len(self.paths)))

    @cached_property
    def _is_grey_as_colour(self) -> bool:
        return _is_grey_as_colour(self._measured, self.version)

    @cached_property
    def _levels(self) -> Levels:
        return _levels(self._measured, self.version)

    def _readable(self, frame: int) -> Image.Image:
        before = range(frame, max(-1, frame - NEAREST), -1)
        for other in (*before, *range(frame + 1, min(frame + NEAREST, len(self.paths)))):
            if image := _upright(self.paths[other], self._is_grey_as_colour):
                return image
            self._damaged.add(other)
        raise VideoError(f'{self.paths[frame]}: not a readable picture. Replace it.')


@lru_cache(maxsize=4096)
def _levels(paths: tuple[Path, ...], version: tuple[int, ...]) -> Levels:
    images = (_upright(path, _is_grey_as_colour(paths, version)) for path in paths)
    return levels_of(np.asarray(x) for x in images if x and x.mode != 'RGB')


@lru_cache(maxsize=4096)
def _is_grey_as_colour(paths: tuple[Path, ...], version: tuple[int, ...]) -> bool:
    """Whether they have 16 bits in equal channels, of which Pillow would keep eight."""
    for path in paths:
        with suppress(*UNREADABLE), Image.open(path) as image:
            require_frame_size(image.height, image.width, path)
            is_deep = image.mode.startswith('RGB') and DEEP_LAYOUT.search(str(image.tile))
            if not is_deep or has_colour(_deep_pixels(path)):
                return False
    return True


def _deep_pixels(path: Path) -> np.ndarray:
    require_opencv()
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise ValueError
    return pixels


def _upright(path: Path, is_grey_as_colour: bool) -> Image.Image | None:
    """In RGB, unless it is grey of more than eight bits."""
    with suppress(*UNREADABLE), Image.open(path) as image:
        require_frame_size(image.height, image.width, path)
        if is_grey_as_colour:
            return Image.fromarray(_deep_pixels(path)[..., 0].astype(np.uint16))
        upright = ImageOps.exif_transpose(image)
        return upright if image.mode.startswith(('I', 'F')) else upright.convert('RGB')
    return None
