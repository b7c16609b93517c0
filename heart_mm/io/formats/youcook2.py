"""YouCook2's segments, and YouCook2-BoundingBox's tracks in any of their layouts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heart_mm.errors import InputError, VideoError
from heart_mm.io.files import PathLike, read_json
from heart_mm.io.formats.downloads import VIDEO_SUFFIXES, expecting, files_by_stem
from heart_mm.io.formats.tube_file import with_noun
from heart_mm.io.video import Video
from heart_mm.structures import Record, Span, Tube
from heart_mm.structures.record import YOUCOOK2
from heart_mm.structures.sampling import middle_frames

CORNERS = 'xtl', 'ytl', 'xbr', 'ybr'
SEGMENTS, BOXES = "YouCook2's annotations", 'YouCook2-BoundingBox'
FEATURES_SUFFIX = '.pth'
USUAL_FPS = 30  # for a video that cannot be read, which loading then names
MAX_SECONDS = 100_000


class Segment(NamedTuple):
    video_id: str
    number: int
    seconds: range
    sentence: str | None  # the test videos have none
    subset: str
    origin: str

    @property
    def name(self) -> str:
        return f'{self.video_id}_{self.number:02d}'


class Footage(NamedTuple):
    """What holds a segment's pictures."""

    path: Path
    segment: Span
    frames: np.ndarray  # the one in the middle of each second
    fps: float | None = None  # if the file states none
    shape: Callable[[], tuple[int, int] | None] = lambda: None  # None: as the boxes' file says


Locate = Callable[[Segment], Footage]


def in_features(root: PathLike) -> Locate:
    """The official features, where a segment is a file and a frame is a second."""

    def locate(segment: Segment) -> Footage:
        path = Path(root, 'roi_pooled_feat', segment.subset, segment.name + FEATURES_SUFFIX)
        count = len(segment.seconds)
        return Footage(path, (0, count - 1), np.arange(count), fps=1)

    return locate


def in_videos(root: PathLike) -> Locate:
    paths = files_by_stem(Path(root), VIDEO_SUFFIXES)

    @cache
    def shape(path: Path) -> tuple[int, int] | None:
        with suppress(VideoError):
            return Video(path).shape
        return None

    def locate(segment: Segment) -> Footage:
        path = paths.get(segment.video_id, Path(root, f'{segment.video_id}.mp4'))
        fps, end = float(USUAL_FPS), None
        with suppress(VideoError):
            fps, end = (video := Video(path)).fps, len(video) - 1
        frames = middle_frames(np.array(segment.seconds), fps)
        first, last = round(segment.seconds.start * fps), round(segment.seconds.stop * fps) - 1
        if end is not None and last - fps < end:  # times are whole seconds, and videos are not
            frames, last = frames.clip(max=end), min(last, end)
        return Footage(path, (first, last), frames, shape=lambda: shape(path))

    return locate


def read_sentences(path: PathLike, subset: str, locate: Locate) -> list[Record]:
    """A record without an answer for each segment of 'training', 'validation' or 'testing'."""
    segments = (x for x in _read_segments(path).values() if x.subset == subset and x.sentence)
    return [_record(segment, locate(segment), segment.sentence or '') for segment in segments]


def read_tracks(path: PathLike, segments_file: PathLike, locate: Locate) -> list[Record]:
    """A record for each track, whose `noun` is its label. The test file gives no answers."""
    segments, records = _read_segments(segments_file), list[Record]()
    for video_id, video in _videos(path, BOXES):
        with expecting(BOXES, f'{path}: video {video_id}'):
            names = ('rheight', 'rwidth', 'segments')
            names = names if 'segments' in video else ('height', 'width', 'annotations')
            height, width, tracks = (video[name] for name in names)
            if not (height > 0 and width > 0):
                raise ValueError(f'the frame is {width} x {height}')
            for number in sorted(tracks, key=int):
                origin = f'{path}: video {video_id}, segment {number}'
                if (segment := segments.get((video_id, int(number)))) is None:
                    raise InputError(
                        f'{origin}: is not in {segments_file}. Give the file of its times.'
                    )
                objects = _in_order(tracks[number].get('objects', tracks[number]))
                segment = segment._replace(origin=origin)
                records += _track_records(segment, locate(segment), objects, (height, width))
    return records


def _track_records(
    segment: Segment, footage: Footage, objects: list[dict[str, Any]], resized: tuple[int, int]
) -> Iterator[Record]:
    height, width = footage.shape() or resized
    scale = np.tile([width / resized[1], height / resized[0]], 2)
    extra = {'dataset': YOUCOOK2, 'width': width, 'height': height}
    for place, track in enumerate(objects):
        label, boxes = track['label'].strip(), _in_order(track['boxes'])
        if len(boxes) != len(footage.frames):
            raise ValueError(
                f'the {label} of segment {segment.number} has {len(boxes)} boxes for '
                f'{len(footage.frames)} seconds'
            )
        tube = None
        if any(boxes):
            corners = np.array([[box[name] for name in CORNERS] for box in boxes], float) * scale
            corners[[bool(int(box['outside']) or int(box['occluded'])) for box in boxes]] = np.nan
            if np.isinf(corners).any() or (corners[:, 2:] < corners[:, :2]).any():
                raise ValueError(f'the {label} of segment {segment.number} has a wrong box')
            tube = Tube(footage.segment, footage.frames, corners)
        record = _record(segment, footage, segment.sentence or label)
        record = replace(record, id=f'{record.id}_{place}', answer=tube, extra=extra)
        yield with_noun(replace(record, frame_shape=(height, width)), label)


def _record(segment: Segment, footage: Footage, query: str) -> Record:
    return Record(
        id=segment.name,
        video=footage.path,
        query=query,
        segment=footage.segment,
        fps=footage.fps,
        dataset=YOUCOOK2,
        origin=segment.origin,
    )


def _read_segments(path: PathLike) -> dict[tuple[str, int], Segment]:
    segments = {}
    for video_id, video in _videos(path, SEGMENTS):
        with expecting(SEGMENTS, f'{path}: video {video_id}'):
            for entry in video['annotations']:
                number, (start, end) = int(entry['id']), map(int, entry['segment'])
                if not 0 <= start < end <= MAX_SECONDS:
                    raise ValueError(f'segment {number} runs from second {start} to {end}')
                sentence = (entry.get('sentence') or '').strip() or None
                origin = f'{path}: video {video_id}, segment {number}'
                segments[video_id, number] = Segment(
                    video_id, number, range(start, end), sentence, video['subset'], origin
                )
    return segments


def _videos(path: PathLike, layout: str) -> list[tuple[str, Any]]:
    content, videos = read_json(path), []
    with expecting(layout, str(path)):
        videos = list(content['database'].items())
    return videos


def _in_order(items: list[Any] | dict[str, Any]) -> list[Any]:
    """The keyed layout numbers what the list layout lists."""
    return items if isinstance(items, list) else [items[key] for key in sorted(items, key=int)]
