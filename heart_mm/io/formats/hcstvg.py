"""HC-STVG v1 and v2: film clips with one sentence each."""

from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.io.files import PathLike
from heart_mm.io.formats.downloads import (
    VIDEO_SUFFIXES,
    expecting,
    files_by_stem,
    read_annotations,
)
from heart_mm.structures import Record, Tube
from heart_mm.structures.record import HCSTVG

SECONDS = 20  # of every clip


def read_hcstvg(annotations: PathLike, video_root: PathLike) -> list[Record]:
    """Read any split of either version, as downloaded or as TubeDETR's `*_proc.json`.

    v2's test split has sentences and no answers.
    """
    videos = files_by_stem(Path(video_root), VIDEO_SUFFIXES)
    entries = read_annotations(annotations)
    is_prepared = isinstance(entries, list)
    records = []
    for key, entry in enumerate(entries) if isinstance(entries, list) else entries.items():
        origin, name = f'{annotations}, record {key}', str(key)
        with expecting('HC-STVG as prepared for TubeDETR' if is_prepared else 'HC-STVG', origin):
            if is_prepared:
                name, entry = Path(entry['video_path']).name, _as_downloaded(entry)
            fields: dict[str, Any] = (
                {'query': entry} if isinstance(entry, str) else _labelled(entry)
            )
            fields |= {
                'dataset': HCSTVG,
                'extra': {'dataset': HCSTVG},
            }  # a dump counts frames alike
            video = videos.get(Path(name).stem, Path(video_root, name))
            records.append(Record(id=name, video=video, origin=origin, **fields))
    return records


def _as_downloaded(entry: dict[str, Any]) -> dict[str, Any]:
    names = {'bbox': 'trajectory', 'st_frame': 'tube_start_frame', 'img_num': 'frame_count'}
    return entry | {original: entry[prepared] for original, prepared in names.items()}


def _labelled(entry: dict[str, Any]) -> dict[str, Any]:
    height, width = (
        entry['img_size'][:2] if 'img_size' in entry else (entry['height'], entry['width'])
    )
    boxes = np.array(entry['bbox'], dtype=float)  # x, y, w, h
    is_reversed = (boxes[:, 2:] < 0).any(axis=1)  # in a few clips of v2, drawn from another corner
    boxes[:, 2:] += boxes[:, :2]
    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    is_outside = (boxes[:, :2] >= (width, height)).any(axis=1) | (boxes[:, 2:] <= 0).any(axis=1)
    boxes[is_reversed & is_outside] = np.nan
    return {
        'query': entry['English'] if 'English' in entry else entry['caption'],
        'segment': (0, int(entry['img_num']) - 1),
        # Frames count from 1 here. The times and `ed_frame` disagree with the boxes.
        'answer': Tube.from_track(int(entry['st_frame']) - 1, boxes),
        'frame_shape': (height, width),
        'frame_count': int(entry['img_num']),
        'fps': entry['img_num'] / SECONDS,
    }
