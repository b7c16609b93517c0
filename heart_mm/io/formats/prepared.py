"""VidSTG as the scripts of STCAT and of TubeDETR prepare it, with the boxes in the same file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.io.files import PathLike
from heart_mm.io.formats.downloads import expecting
from heart_mm.structures import Record, Span, Tube

KINDS = {'decla': 'declarative', 'inter': 'interrogative'}  # STCAT abbreviates them
CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')
HIDDEN = (np.nan,) * 4


def read_prepared(
    content: dict[str, Any], path: PathLike, find_video: Callable[[str], Path]
) -> Iterator[Record]:
    """Both projects call their file `<split>.json`, so its content tells which it is."""
    is_tubedetr = 'videos' in content
    layout = f'VidSTG as prepared for {"TubeDETR" if is_tubedetr else "STCAT"}'
    for key, entry in enumerate(content['videos']) if is_tubedetr else content.items():
        origin = f'{path}, record {key}'
        with expecting(layout, origin):
            vid, fields = _tubedetr(entry, content) if is_tubedetr else _stcat(entry)
            yield Record(
                id=f'{vid}-{key}',
                video=find_video(vid),
                kind=KINDS[entry['qtype'].strip().lower()[:5]],
                frame_shape=(entry['height'], entry['width']),
                fps=float(entry['fps']),
                origin=origin,
                **fields,
            )


def _stcat(entry: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    segment, span = entry['used_segment'], entry['ori_temp_gt']
    boxes = [[box[side] for side in CORNERS] if box else HIDDEN for box in entry['target_bboxs']]
    return entry['vid'], {
        'query': entry['sentence']['description'],
        'segment': (segment['begin_fid'], segment['end_fid']),
        'answer': track_tube((span['begin_fid'], span['end_fid'] - 1), np.array(boxes, float)),
    }


def _tubedetr(entry: dict[str, Any], content: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    vid, span = entry['original_video_id'], (entry['tube_start_frame'], entry['tube_end_frame'] - 1)
    track = content['trajectories'][vid][str(entry['target_id'])]
    frames = map(str, range(span[0], span[1] + 2))
    boxes = np.array([track[f]['bbox'] if f in track else HIDDEN for f in frames], float)
    boxes[:, 2:] += boxes[:, :2]
    return vid, {
        'query': entry['caption'],
        'segment': (entry['start_frame'], entry['end_frame']),
        'answer': track_tube(span, boxes),
    }


def track_tube(span: Span, boxes: np.ndarray) -> Tube:
    """From the (n, 4) boxes of a span's frames and, if there is one, of the frame after it.

    Only STCAT's sIoU reads that frame. Where it has no box, STCAT repeats the last.
    """
    length = span[1] - span[0] + 1
    if len(boxes) < length:
        raise ValueError(f'{len(boxes)} boxes for a span of {length} frames')
    after = length if len(boxes) > length and not np.isnan(boxes[length, 0]) else length - 1
    return Tube(span, np.arange(span[0], span[1] + 2), boxes[[*range(length), after]])
