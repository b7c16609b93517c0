"""What a cut-off file says about itself, where FFmpeg does not pass it on."""

import struct
import uuid
from contextlib import suppress
from pathlib import Path

ASF_PROPERTIES = uuid.UUID('8CABDCA1-A947-11CF-8EE4-00C00C205365').bytes_le
ASF_HEAD, IS_BROADCAST = 2**16, 1
MOST_BOXES = 1000


def asf_duration_if_cut(path: Path) -> float:
    """The seconds that a WMV states if it has fewer bytes than it states, and else 0."""
    with path.open('rb') as file:
        properties = file.read(ASF_HEAD).partition(ASF_PROPERTIES)[2]
    with suppress(struct.error):
        size, _, _, ticks, _, preroll, flags = struct.unpack_from('<6QI', properties, 24)
        if path.stat().st_size < size and not flags & IS_BROADCAST:
            return ticks / 1e7 - preroll / 1e3
    return 0


def lacks_its_index(path: Path) -> bool:
    """Whether it is an MP4 or MOV that ends before its `moov` box does, which is written last."""
    with suppress(OSError), path.open('rb') as file:
        start, end = 0, path.stat().st_size
        for _ in range(MOST_BOXES):
            file.seek(start)
            size, name, large = struct.unpack('>I4sQ', file.read(16).ljust(16, b'\0'))
            if start == 0 and name != b'ftyp':
                return False
            start += large if size == 1 else size or end
            if name == b'moov' or start >= end:
                return name != b'moov' or start > end
    return False
