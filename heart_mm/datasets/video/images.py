"""A folder of pictures as the frames of a video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from heart_mm.datasets.video.display import shrunk
from heart_mm.errors import VideoError
from heart_mm.limits import require_frame_size

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')

Shown = tuple[int, np.ndarray, tuple[int, int]]  # a frame's number, its picture and its full shape


def read_images(paths: Sequence[Path], wanted: set[int], max_side: int | None) -> Iterator[Shown]:
    size = _upright(paths[0]).size
    for frame in sorted(wanted):
        image = _upright(paths[frame])
        if image.size != size:
            raise VideoError(
                f'{paths[frame]}: is {image.width} x {image.height}, and {paths[0].name} is '
                f'{size[0]} x {size[1]}. Keep only the frames of one video in the folder.'
            )
        yield frame, np.asarray(image.resize(shrunk(*size, max_side))), (size[1], size[0])


def _upright(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            require_frame_size(image.height, image.width, path)
            if image.mode.startswith('I;16'):  # which `convert` would clip, not scale
                return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert('RGB')
            return ImageOps.exif_transpose(image).convert('RGB')
    except (OSError, Image.DecompressionBombError) as error:
        raise VideoError(f'{path}: not a readable picture ({error}). Replace it.') from None
