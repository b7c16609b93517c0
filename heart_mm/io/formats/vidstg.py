"""VidSTG's sentences and spans, VidOR's boxes, and the I2O lists of indoor and outdoor videos."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, read_json
from heart_mm.io.formats.downloads import (
    VIDEO_SUFFIXES,
    expecting,
    files_by_stem,
    read_annotations,
)
from heart_mm.io.formats.prepared import CORNERS, read_prepared, track_tube
from heart_mm.structures import Record, Span, Tube

KINDS = {'captions': 'declarative', 'questions': 'interrogative'}


def read_vidstg(
    annotations: PathLike,
    vidor: PathLike,
    video_list: PathLike | None = None,
    answerable_only: bool = False,
) -> list[Record]:
    """One record for each sentence. Boxes are read from VidOR when a tube is asked for.

    Args:
        annotations: VidSTG's `<split>_annotations.json`, or the file that STCAT or TubeDETR made
            of it. Those hold the boxes too.
        vidor: the folder below which VidOR's videos and JSON files lie.
        video_list: an I2O list; only its videos are kept.
        answerable_only: leave out records whose span has no frame in their segment.
    """
    vidor = Path(vidor)
    videos, tracks = files_by_stem(vidor, VIDEO_SUFFIXES), files_by_stem(vidor, ['.json'])
    wanted = None if video_list is None else read_video_list(video_list)
    entries = read_annotations(annotations)

    def find_video(vid: str) -> Path:
        return videos.get(vid) or vidor / f'{vid}.mp4'

    if isinstance(entries, dict):
        return [
            record
            for record in read_prepared(entries, annotations, find_video)
            if (wanted is None or record.video.stem in wanted)
            and (not answerable_only or _overlap(record.segment, record.answer.span))  # type: ignore[union-attr, arg-type]
        ]

    records: list[Record] = []
    for position, entry in enumerate(entries):
        origin = f'{annotations}, record {position}'
        with expecting('VidSTG', origin):
            vid, is_answerable = entry['vid'], _overlap(*_segment_and_span(entry))
            if (wanted is None or vid in wanted) and (is_answerable or not answerable_only):
                track_file = tracks.get(vid, vidor / f'{vid}.json')
                records += _sentences(entry, position, find_video(vid), track_file, origin)
    return records


def read_video_list(path: PathLike) -> set[str]:
    with expecting('an I2O video list', str(path)):
        return {Path(name).stem for name in read_json(path)}


def read_vidor_tube(path: Path, track_id: int, span: Span) -> Tube:
    """One track over one span. Frames that the track skips are hidden."""
    boxes = np.full((span[1] - span[0] + 2, 4), np.nan)
    with expecting('VidOR', str(path)):
        for row, objects in enumerate(_trajectories(path)[span[0] : span[1] + 2]):
            for box in (entry['bbox'] for entry in objects if entry['tid'] == track_id):
                boxes[row] = [box[side] for side in CORNERS]
    if np.isnan(boxes[:-1]).all():
        raise InputError(
            f'{path}: track {track_id} has no box on frames {span[0]} to {span[1]}. '
            "Download VidOR's annotations again."
        )
    return track_tube(span, boxes)


@lru_cache(maxsize=2)  # the sentences of one video follow each other
def _trajectories(path: Path) -> list[list[dict[str, Any]]]:
    return read_json(path)['trajectories']


def _segment_and_span(entry: dict[str, Any]) -> tuple[Span, Span]:
    """VidSTG includes the segment's end but not the span's."""
    segment, span = entry['used_segment'], entry['temporal_gt']
    return (segment['begin_fid'], segment['end_fid']), (span['begin_fid'], span['end_fid'] - 1)


def _overlap(segment: Span, span: Span) -> bool:
    return max(segment[0], span[0]) <= min(segment[1], span[1])


def _sentences(
    entry: dict[str, Any], position: int, video: Path, track_file: Path, origin: str
) -> Iterator[Record]:
    segment, span = _segment_and_span(entry)
    for key, kind in KINDS.items():
        for index, sentence in enumerate(entry[key]):
            yield Record(
                id=f'{entry["vid"]}-{position}-{kind}-{index}',  # sentences repeat; places do not
                video=video,
                query=sentence['description'],
                segment=segment,
                answer=partial(read_vidor_tube, track_file, sentence['target_id'], span),
                kind=kind,
                frame_shape=(entry['height'], entry['width']),
                fps=entry.get('fps'),
                origin=origin,
            )
