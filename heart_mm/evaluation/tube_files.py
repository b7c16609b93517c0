"""Scoring one tube file against another, without opening a video."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from heart_mm.datasets.formats.tube_file import stated_shape, stream_tube_file
from heart_mm.errors import InputError
from heart_mm.evaluation.objects import score_object, summarise_hits
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, OBJECT_PROTOCOLS, get_protocol
from heart_mm.evaluation.scores import (
    score,
    span_iou,
    summarise,
    summarise_kinds,
)
from heart_mm.files import PathLike
from heart_mm.structures import Record, Tube


def evaluate_files(
    truth_file: PathLike, prediction_file: PathLike, protocol: str = DEFAULT_PROTOCOL
) -> dict[str, Any]:
    """Join the files by id. The scores of all samples stand at the top level of the result."""
    pairs = Pairs(truth_file, prediction_file)
    results = (_score_objects if protocol in OBJECT_PROTOCOLS else _score_tubes)(pairs, protocol)
    counts = {'unanswered': pairs.unanswered, 'unmatched_predictions': pairs.unmatched}
    return results | {'protocol': protocol, **counts}


def _score_tubes(pairs: Pairs, protocol: str) -> dict[str, Any]:
    scores, whole_clip = [], []
    for truth, tube in pairs:
        scores.append(score(truth, tube, protocol))
        # The picture's size is not in the files, so this baseline has only its temporal score.
        if truth.segment and (answer := truth.tube()):
            span = get_protocol(protocol).reference(truth, answer).truth.span
            whole_clip.append(span_iou(span, truth.segment))

    results: dict[str, Any] = {**summarise(scores), 'kinds': summarise_kinds(scores)}
    if len(whole_clip) == len(scores):
        results['whole_clip'] = {'m_tIoU': 100 * fmean(whole_clip), 'samples': len(scores)}
    return results


def _score_objects(pairs: Pairs, protocol: str) -> dict[str, Any]:
    sized = ((replace(truth, frame_shape=stated_shape(truth)), tube) for truth, tube in pairs)
    return summarise_hits([score_object(truth, tube, protocol) for truth, tube in sized], protocol)


class Pairs:
    """Each true record with its predicted tube, joined by id.

    Predictions are read only as far as they must be, so a file in the truth's order is never held.
    """

    def __init__(self, truth_file: PathLike, prediction_file: PathLike) -> None:
        self.truth_file, self.prediction_file = truth_file, prediction_file
        self.unanswered = self.unmatched = 0  # truths and predictions, once all have been read

    def __iter__(self) -> Iterator[tuple[Record, Tube | None]]:
        unread, truths, matched = stream_tube_file(self.prediction_file), 0, 0
        passed: dict[str, Record] = {}
        self.unanswered = 0
        for truth in stream_tube_file(self.truth_file):
            while truth.id not in passed and (record := next(unread, None)):
                passed[record.id] = record
            match = passed.pop(truth.id, None)
            if match and not (truth.has_own_id and match.has_own_id) and match.query != truth.query:
                raise InputError(
                    f'{match.origin}: has another sentence than {truth.origin}, which it would be '
                    'scored against by position. Give the records ids, or the same order.'
                )
            truths, matched = truths + 1, matched + bool(match)
            tube = match.tube() if match else None
            self.unanswered += tube is None
            yield truth, tube

        self.unmatched = len(passed) + sum(1 for _ in unread)
        if not truths:
            raise InputError(
                f'{self.truth_file}: no records. Give the file that holds the true tubes.'
            )
        if self.unmatched and not matched:
            raise InputError(
                f'{self.prediction_file}: shares no id with {self.truth_file}. Keep the same ids.'
            )
