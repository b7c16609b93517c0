"""Pictures of more than eight bits as ordinary RGB: HDR video, and thermal or other deep grey."""

import threading
from collections.abc import Iterable
from fractions import Fraction
from functools import cache

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc
lazy import cv2

from heart_mm.io.opencv import require_opencv

HDR_CURVES = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67  # PQ and HLG
# Without HDR, these too would be far from their colours if they were taken for ordinary video.
WIDE_GAMUTS = ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432
TILE = 128  # pixels in a side
# Ordinary brightness stays as it is and highlights give way. 'perceptual' would dim everything.
TO_SDR = 'out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric'
MEASURED_FRAMES = 128
LEAST_COLOUR = 128  # of 65,535; less is the rounding of a conversion

type Levels = tuple[float, float]  # the values that become black and white

_one_at_a_time = threading.Lock()


def needs_mapping(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (*HDR_CURVES, ColorTrc.LINEAR) or frame.color_primaries in WIDE_GAMUTS


def tone_mapped(rgb: np.ndarray, curve: int, primaries: int) -> np.ndarray:
    """(H, W, 3) uint16 to uint8, by FFmpeg.

    Its table takes seconds to make and serves one size, so all pictures pass in tiles of one size.
    """
    curve = ColorTrc.BT709 if curve == ColorTrc.UNSPECIFIED else curve
    if primaries == ColorPrimaries.UNSPECIFIED:
        primaries = ColorPrimaries.BT2020 if curve in HDR_CURVES else ColorPrimaries.BT709
    pixels = rgb.reshape(-1, 3)
    padded = np.pad(pixels, ((0, -len(pixels) % TILE**2), (0, 0)))
    mapped = []
    with _one_at_a_time:
        graph = _tone_mapper(curve, primaries)
        for tile in padded.reshape(-1, TILE, TILE, 3):
            frame = av.VideoFrame.from_ndarray(tile, format='rgb48le')
            frame.color_trc, frame.color_primaries = curve, primaries
            graph.vpush(frame)
            mapped.append(graph.vpull().to_ndarray())
    return np.reshape(mapped, (-1, 3))[: len(pixels)].reshape(rgb.shape)


@cache
def _tone_mapper(curve: int, primaries: int) -> Graph:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(width=TILE, height=TILE, format='rgb48le', time_base=Fraction(1)),  # type: ignore[arg-type]
        graph.add('scale', TO_SDR),
        graph.add('format', 'rgb24'),
        graph.add('buffersink'),
    ).configure()
    return graph


def may_be_deep_grey(frame: av.VideoFrame) -> bool:
    """Many encoders store grey as colour. At ten bits, that would be an ordinary film."""
    bits = frame.format.components[0].bits
    if is_grey_format(frame):
        return bits > 8
    return bits > 10 and frame.color_trc not in HDR_CURVES


def has_colour(pixels: np.ndarray) -> bool:
    """Of (H, W, 3) uint16."""
    return bool(np.ptp(pixels, axis=2).max() >= LEAST_COLOUR)


def is_grey_format(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith(('gray', 'ya'))


def frames_to_measure(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, MEASURED_FRAMES).round().astype(int))


def levels_of(pictures: Iterable[np.ndarray]) -> Levels:
    """One range for a whole video, since a sensor uses a small part of its 16 bits.

    A median takes out dead and stuck pixels first.
    """
    require_opencv()
    smooth = (cv2.medianBlur(np.nan_to_num(x.astype(np.float32)), 3) for x in pictures)
    ends = np.array([(x.min(), x.max()) for x in smooth], dtype=float)
    low, high = ends.min(), ends.max()
    return (low, high) if high > low else (0.0, max(high, 2**16 - 1))


def stretched(grey: np.ndarray, levels: Levels) -> np.ndarray:
    """(H, W) to (H, W, 3) uint8."""
    above = np.nan_to_num(grey.astype(np.float32) - np.float32(levels[0])).clip(
        0, levels[1] - levels[0]
    )
    return cv2.cvtColor(
        cv2.convertScaleAbs(above, alpha=255 / (levels[1] - levels[0])), cv2.COLOR_GRAY2RGB
    )
