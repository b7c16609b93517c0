from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    """How a domain's videos are drawn. The defaults are the source's."""

    cluttered: bool = False  # a textured ground with small coloured litter, in place of a plain one
    radii: tuple[float, float] = (10, 16)  # of the shapes, in pixels
    shake: float = 0  # how far the camera swings, in pixels
    zoom: float = 0  # and how far it zooms during a clip, as a share
    reworded: bool = False
    lit_frames: tuple[int, int] = (10, 16)
    pause: tuple[int, int] = (0, 0)  # frames in the middle of those, on which the light is out


SHIFTS = {
    'appearance': Domain(cluttered=True),
    'scale': Domain(radii=(5, 10), shake=6, zoom=0.2),
    'wording': Domain(reworded=True),
    'timing': Domain(lit_frames=(12, 22), pause=(3, 14)),
}
DOMAINS = {'source': Domain(), 'unshifted': Domain(), **SHIFTS}
