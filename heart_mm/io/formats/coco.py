"""COCO JSON: an image for each frame that has a box, with the keys that video tools add."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.errors import VideoError
from heart_mm.io.files import write_json
from heart_mm.io.video import Video
from heart_mm.structures import Record


def write_coco(records: Sequence[Record], names: Mapping[Path, str], path: Path) -> None:
    """`names` gives the folder that each video's frames are taken to lie in."""
    videos: dict[Path, dict[str, Any]] = {}
    images: dict[tuple[Path, int], dict[str, Any]] = {}
    annotations: list[dict[str, Any]] = []
    for track, record in enumerate(records, start=1):
        if (tube := record.tube()) is None:
            continue
        if record.video not in videos:
            height, width = _shape(record)
            own = {'id': len(videos) + 1, 'name': names[record.video]}
            videos[record.video] = own | {'width': width, 'height': height}
        video, (frames, boxes) = videos[record.video], tube.dense()
        visible = ~np.isnan(boxes[:, 0])
        for frame, (x1, y1, x2, y2) in zip(
            frames[visible].tolist(), boxes[visible].tolist(), strict=True
        ):
            new = {
                'id': len(images) + 1,
                'file_name': f'{video["name"]}/{frame + 1:06d}.jpg',
                'width': video['width'],
                'height': video['height'],
                'video_id': video['id'],
                'frame_id': frame,
            }
            annotation = {
                'id': len(annotations) + 1,
                'image_id': images.setdefault((record.video, frame), new)['id'],
                'category_id': 1,
                'bbox': [round(x, 6) for x in (x1, y1, x2 - x1, y2 - y1)],
                'area': round((x2 - x1) * (y2 - y1), 6),
                'iscrowd': 0,
                'track_id': track,
                'tube_id': record.id,
                'caption': record.query,
            }
            annotations.append(annotation | ({} if tube.score is None else {'score': tube.score}))
    content = {
        'info': {'description': 'Tubes from heart_mm'},
        'licenses': [],
        'categories': [{'id': 1, 'name': 'object'}],
        'videos': list(videos.values()),
        'images': list(images.values()),
        'annotations': annotations,
    }
    write_json(path, content, indent=None)


def _shape(record: Record) -> tuple[int, int]:
    try:
        return Video(record.video).shape
    except VideoError as error:
        raise VideoError(f"{record.origin}: COCO needs the picture's size. {error}") from None
