"""From a clip's candidates and a sentence's queries to its tube."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heart_mm.errors import InputError
from heart_mm.models.grounders.zero_shot.candidates import EncodedClip, whole_path, whole_shift
from heart_mm.models.grounders.zero_shot.matching import Matcher
from heart_mm.models.tracking.linking import Linker
from heart_mm.models.tracking.motion import interpolate
from heart_mm.structures import Span, Tube
from heart_mm.structures.sampling import key_frames, pace_of

WINDOW = 600  # frames. Each is read alone, so the clips that it trained on do not matter
KEYS_AT_ONCE = 256  # the matcher's arrays then stay in the processor's cache


class TubeFinder:
    """The zero-shot grounder's rules.

    Args:
        matcher, linker: changes to the settings of `Matcher` and `Linker`.
        key_stride, min_keys: about every `key_stride`-th frame is a key frame, or this many are.
            Above 30 frames a second, the stride grows with the rate.
    """

    def __init__(
        self,
        matcher: Mapping[str, Any] | None = None,
        linker: Mapping[str, Any] | None = None,
        key_stride: int = 12,
        min_keys: int = 8,
    ) -> None:
        if not all(isinstance(x, int) and x > 0 for x in (key_stride, min_keys)):
            raise InputError('key_stride and min_keys are whole numbers above 0, such as 12 and 8.')
        self.matcher, self.linker = _part(Matcher, matcher), _part(Linker, linker)
        self.key_stride, self.min_keys = key_stride, min_keys

    def grid(self, frames: int, fps: float, segment: Span) -> np.ndarray:
        return key_frames(frames, self.key_stride * max(1, pace_of(fps)), self.min_keys, segment)

    def __call__(
        self, clips: Sequence[EncodedClip], queries: np.ndarray, presence_gain: float = 1.0
    ) -> list[Tube]:
        """One sentence's tube in each clip, with a box on every frame of its span."""
        by_length = defaultdict(list)
        for number, clip in enumerate(clips):
            by_length[len(clip.keys)].append(number)
        tubes: dict[int, Tube] = {}
        for numbers in by_length.values():
            found = self._find([clips[i] for i in numbers], queries, presence_gain)
            tubes |= zip(numbers, found, strict=True)
        return [tubes[number] for number in range(len(clips))]

    def _find(self, clips: list[EncodedClip], queries: np.ndarray, gain: float) -> list[Tube]:
        """In clips of one length, which take each of the linker's steps together."""
        every = [clip.candidates for clip in clips]
        corners = np.stack([x.corners for x in every])
        by_query = np.stack([x.logits(queries) for x in every])
        size = max(1, KEYS_AT_ONCE // corners.shape[1])
        parts = (slice(first, first + size) for first in range(0, len(clips), size))
        matches = [self.matcher(corners[part], by_query[part]) for part in parts]
        logits, similarity = map(np.concatenate, zip(*matches, strict=True))
        ahead = np.stack([whole_shift(x.ahead) for x in every])
        behind = np.stack([whole_shift(x.behind) for x in every])
        choices, in_picture = self.linker(corners, logits, similarity, (ahead, behind))

        rows, times = np.ogrid[: len(clips), : choices.shape[1]]
        logits = logits[rows, times, choices]
        action = np.stack([x.action for x in every])[rows, times, choices]
        in_span = gain * self.linker.presence(logits, in_picture) + action
        actionness = (_sigmoid(logits) * _sigmoid(in_span)).clip(1e-6, 1 - 1e-6)
        tubes = []
        for row, (first, last) in enumerate(best_runs(in_span).tolist()):
            (segment, shape, keys, own), chosen = clips[row], (times[0], choices[row])
            score = float(actionness[row, first : last + 1].mean())
            tube = Tube((keys[first], keys[last]), keys, corners[row][chosen].astype(float), score)
            tube = interpolate(
                tube, whole_path(own.ahead[chosen]), whole_path(own.behind[chosen]), segment
            )
            tubes.append(replace(tube, boxes=tube.boxes * (shape[::-1] * 2)))
        return tubes


def best_runs(logits: np.ndarray) -> np.ndarray:
    """(B, 2): the ends of the run of two or more with the largest sum of (B, T) logits."""
    if logits.shape[1] == 1:
        return np.zeros((len(logits), 2), int)
    totals = logits.cumsum(axis=1, dtype=float)
    before = (totals - logits)[:, :-1]
    last = 1 + (totals[:, 1:] - np.minimum.accumulate(before, axis=1)).argmax(axis=1)
    first = np.where(np.arange(before.shape[1]) < last[:, None], before, np.inf).argmin(axis=1)
    return np.stack([first, last], axis=1)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _part[T](kind: type[T], settings: Mapping[str, Any] | None) -> T:
    given = dict(settings or {})
    if given.get('type') == kind.__name__:
        del given['type']
    try:
        return kind(**given)
    except TypeError as error:
        raise InputError(f'The config of {kind.__name__} is wrong: {error}.') from None
