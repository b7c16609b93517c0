"""A stored frame as a grid of cells, each with these uint8 channels.

appearance   a pretrained encoder's token, as int8
unit         of that token, on a logarithmic scale
cues         motion, contrast and place, in `CUE_STEPS` to a unit around 128
grey         the cell's own 16 x 16 pixels
moving       4 x 4 values of how much those change against the camera
"""

from torch import Tensor

GREY_SIDE, MOVING_SIDE = 16, 4
CUE_COUNT, CUE_STEPS, UNIT_STEPS = 18, 24, 24
# The cues begin with speeds to the right, then speeds downwards, and end with the cell's place.
SIDEWAYS, SIGNED, PLACES = 3, 6, 2

MOVING = slice(-(MOVING_SIDE**2), None)
GREY = slice(MOVING.start - GREY_SIDE**2, MOVING.start)
CUES = slice(GREY.start - CUE_COUNT, GREY.start)
UNIT = slice(CUES.start - 1, CUES.start)
APPEARANCE = slice(None, UNIT.start)
OTHER_CHANNELS = -UNIT.start


def mirrored(clip: Tensor) -> Tensor:
    """(T, C, h, w), with left and right exchanged."""
    cells = clip.permute(0, 2, 3, 1).flip(2)
    cells[..., CUES.start : CUES.start + SIDEWAYS].bitwise_not_()
    for part, side in ((GREY, GREY_SIDE), (MOVING, MOVING_SIDE)):
        cells[..., part] = cells[..., part].unflatten(3, (side, side)).flip(4).flatten(3)
    return cells.permute(0, 3, 1, 2)


def pictures(clip: Tensor) -> tuple[Tensor, Tensor]:
    """The grey and the moving picture of (T, C, h, w) cells, each (T, 1, H, W) and float."""
    cells, (frames, _, rows, columns) = clip.permute(0, 2, 3, 1), clip.shape

    def picture(part: slice, side: int) -> Tensor:  # `pixel_shuffle` is slow on this layout
        blocks = cells[..., part].float().unflatten(3, (side, side)).transpose(2, 3)
        return blocks.reshape(frames, 1, rows * side, columns * side)

    return picture(GREY, GREY_SIDE), picture(MOVING, MOVING_SIDE)
