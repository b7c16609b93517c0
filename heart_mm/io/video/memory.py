"""Arrays, tensors and PIL images as the frames of a video."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from heart_mm.errors import InputError
from heart_mm.io.video.display import shrunk
from heart_mm.io.video.timeline import Timeline
from heart_mm.io.video.tone import frames_to_measure, levels_of, stretched
from heart_mm.limits import require_frame_size

NAME = '<frames>'  # in place of a path
CHANNELS = 1, 3, 4
HINT = 'Give RGB frames as (T, H, W, 3) or (T, 3, H, W), or a list of pictures of one size.'

_numbers = count()


def is_frames(value: object) -> bool:
    if isinstance(value, Sequence) and not isinstance(value, str | bytes) and value:
        value = value[0]
    return not isinstance(value, Mapping) and (
        isinstance(value, Image.Image) or hasattr(value, '__array__')
    )


def as_pixels(frames: Any) -> np.ndarray:
    """(T, H, W, 3) uint8, from a clip, a list of pictures or one picture."""
    if isinstance(frames, Sequence):
        pictures = [_array(frame) for frame in frames]
        if len(shapes := {x.shape for x in pictures}) > 1:
            raise InputError(f'The frames have the shapes {sorted(shapes)[:3]}. {HINT}')
        clip = np.stack(pictures)
    else:
        clip = _array(frames)
        is_picture = clip.ndim == 2 or (clip.ndim == 3 and clip.shape[2] in CHANNELS)
        if clip.ndim == 3 and not is_picture and len(clip) == 3:
            raise InputError(
                f'An array of {clip.shape} may be one RGB picture or three grey ones. {HINT}'
            )
        clip = clip[None] if is_picture else clip
    shape, clip = clip.shape, clip[..., None] if clip.ndim == 3 else clip
    if clip.ndim == 4 and clip.shape[3] not in CHANNELS:
        clip = np.moveaxis(clip, 1, 3)
    if clip.ndim != 4 or clip.shape[3] not in CHANNELS or not clip.size:
        raise InputError(f'The frames have the shape {shape}. {HINT}')
    require_frame_size(clip.shape[1], clip.shape[2], Path(NAME))
    rgb = _eight_bits(clip[..., :3])
    return np.ascontiguousarray(np.broadcast_to(rgb, (*rgb.shape[:3], 3)))


def _array(value: Any) -> np.ndarray:
    if isinstance(value, Image.Image):
        upright = ImageOps.exif_transpose(value)
        return np.asarray(upright if value.mode.startswith(('I', 'F')) else upright.convert('RGB'))
    if hasattr(value, 'detach'):  # a tensor. NumPy has no bfloat16
        value = (value.float() if value.is_floating_point() else value).detach().cpu().numpy()
    return np.asarray(value)


def _eight_bits(clip: np.ndarray) -> np.ndarray:
    if clip.dtype == np.uint8:
        return clip
    if clip.dtype == np.uint16 and clip.shape[3] == 1:  # as in a file of thermal frames
        levels = levels_of(clip[frames_to_measure(len(clip)), ..., 0])
        return np.stack([stretched(frame[..., 0], levels) for frame in clip])
    if clip.dtype.kind not in 'iuf' or not 0 <= clip.min() <= clip.max() <= 255:
        raise InputError(
            'The frames hold other values than 0 to 255, or floats from 0 to 1. '
            'Give them as they were before any normalisation.'
        )
    gain = 255 if clip.dtype.kind == 'f' and clip.max() < 1.5 else 1  # resizing may overshoot 1
    return np.stack([np.round(frame * gain).clip(max=255).astype(np.uint8) for frame in clip])


class FramesInMemory:
    """As `VideoFile`."""

    cut_off = None

    def __init__(self, pixels: np.ndarray, fps: float) -> None:
        self.pixels, self.shape = pixels, (pixels.shape[1], pixels.shape[2])
        self.timeline, self.clock = Timeline.even(len(pixels), fps), (fps, 0.0)
        self.version = (next(_numbers),)  # an array can change at any time

    def pictures(self, wanted: np.ndarray, max_side: int | None) -> Iterator[np.ndarray]:
        size = shrunk(self.shape[1], self.shape[0], max_side)
        return (np.asarray(Image.fromarray(self.pixels[i]).resize(size)) for i in wanted)

    def check(self) -> None:
        pass

    def damaged_frames(self) -> list[int]:
        return []
