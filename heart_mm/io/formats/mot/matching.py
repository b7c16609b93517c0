"""Finding each sentence's tube again, after a tool has renumbered or split its track."""

import json
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from heart_mm.errors import InputError
from heart_mm.io.formats.mot.tracks import Track, visible
from heart_mm.structures import Tube
from heart_mm.structures.tube import box_iou

SAMPLES = 24  # boxes that the table keeps of a tube
SAME_OBJECT = 0.3  # IoU
UNTOUCHED = 0.02  # pixels; tools round to two decimals
BY_HAND = 'Put its number into the cell "track", and empty the cell "exported".'


class Exported(NamedTuple):
    """What the table keeps of an exported tube, to know it by."""

    track: int
    sample: Tube  # of its visible boxes

    @classmethod
    def of(cls, tube: Tube, track: int) -> Self:
        frames, boxes = tube.dense()
        shown = np.flatnonzero(~np.isnan(boxes[:, 0]))
        kept = shown[np.unique(np.linspace(0, len(shown) - 1, SAMPLES).round().astype(int))]
        sample = Tube(tube.span, frames[kept], boxes[kept].round(2))
        return cls(track, sample)

    @classmethod
    def from_cell(cls, text: str) -> Self:
        """Raises `ValueError` or `TypeError` if it is none."""
        track, (first, last), *rows = json.loads(text)
        values = np.array(rows, dtype=float).reshape(len(rows), 5)
        if not len(rows) or not (np.abs(values) < 1e9).all():
            raise ValueError
        sample = Tube((int(first), int(last)), values[:, 0].astype(int), values[:, 1:])
        return cls(int(track), sample)

    def as_cell(self) -> str:
        rows = zip(self.sample.frames.tolist(), self.sample.boxes.tolist(), strict=True)
        content = self.track, list(map(int, self.sample.span)), *([x, *box] for x, box in rows)
        return json.dumps(content, separators=(',', ':'))


class Overlap(NamedTuple):
    mean: float  # IoU, on the frames that both have
    share: float  # IoU, over all the frames of either
    untouched: float  # the share of the kept boxes that the track has as they were


def _overlap(exported: Exported, track: Track) -> Overlap:
    sample, shown = exported.sample, visible(track)
    frames, boxes = np.array(list(shown)), np.array(list(shown.values()))
    before = sample.boxes_at(frames)
    ious, shared = box_iou(before, boxes), int((~np.isnan(before[:, 0])).sum())
    kept = np.isin(frames, sample.frames)
    untouched = (np.abs(before[kept] - boxes[kept]).max(axis=1) <= UNTOUCHED).sum()
    either = len(frames) + sample.frames[-1] - sample.frames[0] + 1 - shared
    return Overlap(ious.sum() / max(shared, 1), ious.sum() / either, untouched / len(sample.frames))


def is_like(exported: Exported, track: Track) -> bool:
    return _overlap(exported, track).mean >= SAME_OBJECT


def match_tracks(
    sentences: Mapping[str, Exported], tracks: Mapping[int, Track], path: object
) -> dict[str, list[int]]:
    """Each sentence's tracks, by its place in the table. Its boxes tell, and then its number."""
    overlaps = {
        (x, n): _overlap(own, track) for x, own in sentences.items() for n, track in tracks.items()
    }

    def fit(origin: str, number: int) -> float:
        mean, share, untouched = overlaps[origin, number]
        is_own = sentences[origin].track == number
        return share + untouched + 0.01 * is_own if mean >= SAME_OBJECT or untouched else 0

    origins, numbers = list(sentences), list(tracks)
    fits = np.array([[fit(x, n) for n in numbers] for x in origins]).reshape(
        len(origins), len(numbers)
    )
    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    found = {origins[i]: [numbers[j]] for i, j in pairs if fits[i, j]}
    for origin, (number,) in found.items():
        # Tracks that start together keep their numbers, so these may have traded objects.
        own = sentences[origin]
        starts = {min(tracks[x]) for x in (number, own.track) if x in tracks}
        is_redrawn = number != own.track and own.track in tracks and starts == {own.sample.span[0]}
        if is_redrawn and not overlaps[origin, number].untouched:
            raise InputError(
                f'{origin}: its tube was track {own.track}, and track {number} of {path} is now '
                f'more like it. Which answers the sentence? {BY_HAND}'
            )

    free = [number for number in numbers if not any(number in own for own in found.values())]
    lost = [origin for origin in origins if origin not in found]
    is_renumbered = any(own != [sentences[origin].track] for origin, own in found.items())
    # A track that was drawn anew keeps its number, unless others have lost theirs.
    for origin in (x for x in lost if not is_renumbered and sentences[x].track in free):
        number = sentences[origin].track
        if not _owners(number, found, tracks, overlaps):
            found[origin] = [number]
            free.remove(number)
    for number in sorted(free, key=lambda number: min(tracks[number])):
        owners = _owners(number, found, tracks, overlaps)
        if len(owners) > 1:
            raise InputError(
                f'{path}: track {number} may be a part of the tube of {owners[0]} or of '
                f'{owners[1]}. List each tube\'s tracks in its cell "track", as in 1,2.'
            )
        if owners:
            found[owners[0]].append(number)
            free.remove(number)

    lost = [origin for origin in origins if origin not in found]
    if len(lost) == len(free) == 1:
        return found | {lost[0]: free}
    if lost:
        raise InputError(
            f'{lost[0]}: {path} has no track like its tube. If there is none, empty its cell '
            f'"track". If it is one of {free!r:.200}: {BY_HAND}'
        )
    return found


def _owners(
    number: int,
    found: Mapping[str, list[int]],
    tracks: Mapping[int, Track],
    overlaps: Mapping[tuple[str, int], Overlap],
) -> list[str]:
    """The sentences whose tracks leave room for this one, and that it fits best."""
    piece, fits = visible(tracks[number]), {}
    for origin, own in found.items():
        whole = {**visible(tracks[x]) for x in own}
        mean, _, untouched = overlaps[origin, number]
        similarity = max(mean, continuity(whole, piece))
        if similarity >= SAME_OBJECT and not conflict(whole, piece) and piece.keys() - whole.keys():
            fits[origin] = similarity + untouched
    return [origin for origin, fit in fits.items() if fit > max(fits.values()) - 0.05]


def continuity(one: Track, other: Track) -> float:
    """The IoU where one track takes over from the other, or 0 if neither does."""
    early, late = sorted((one, other), key=min)
    joint = min(late) if min(late) in early else min(late) - 1
    if joint not in early or max(late) <= max(early):
        return 0
    return float(box_iou(np.array([early[joint]]), np.array([late[min(late)]]))[0])


def conflict(one: Track, other: Track) -> int | None:
    """The first frame, from 1, if the two are in different places on the frames that they share."""
    if not (shared := sorted(one.keys() & other.keys())):
        return None
    ious = box_iou(*(np.array([track[frame] for frame in shared]) for track in (one, other)))
    return shared[0] + 1 if ious.mean() < SAME_OBJECT else None
