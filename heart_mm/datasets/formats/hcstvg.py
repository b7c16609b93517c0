"""HC-STVG v1 and v2: film clips with one sentence each."""

from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.datasets.formats.downloads import VIDEO_SUFFIXES, expecting, files_by_stem
from heart_mm.errors import InputError
from heart_mm.files import PathLike, read_json
from heart_mm.structures import Record, Tube


def read_hcstvg(annotations: PathLike, video_root: PathLike) -> list[Record]:
    """Read any split of either version. v2's test split has sentences and no answers."""
    videos = files_by_stem(Path(video_root), VIDEO_SUFFIXES)
    entries = read_json(annotations)
    if not isinstance(entries, dict):
        raise InputError(f"{annotations}: not an object keyed by video. Use HC-STVG's own file.")

    records = []
    for name, entry in entries.items():
        origin = f'{annotations}, record {name}'
        stem = Path(name).stem
        with expecting('HC-STVG', origin):
            fields = {'query': entry} if isinstance(entry, str) else _labelled(entry)
        video = videos.get(stem, Path(video_root, name))
        records.append(Record(id=name, video=video, origin=origin, **fields))
    return records


def _labelled(entry: dict[str, Any]) -> dict[str, Any]:
    height, width = (
        entry['img_size'][:2] if 'img_size' in entry else (entry['height'], entry['width'])
    )
    boxes = np.array(entry['bbox'], dtype=float)  # x, y, w, h
    boxes[:, 2:] += boxes[:, :2]
    return {
        'query': entry['English'] if 'English' in entry else entry['caption'],
        'segment': (0, entry['img_num'] - 1),
        # Frames count from 1 here. The times and `ed_frame` disagree with the boxes.
        'answer': Tube.from_track(entry['st_frame'] - 1, boxes),
        'frame_shape': (height, width),
    }
