"""Scoring one tube file against another, without opening a video."""

from statistics import fmean
from typing import Any

from heart_mm.datasets.formats.tube_file import stream_tube_file
from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, get_protocol
from heart_mm.evaluation.scores import (
    score,
    span_iou,
    summarise,
    summarise_kinds,
)
from heart_mm.files import PathLike
from heart_mm.structures import Record


def evaluate_files(
    truth_file: PathLike, prediction_file: PathLike, protocol: str = DEFAULT_PROTOCOL
) -> dict[str, Any]:
    """Join the files by id. The scores of all samples stand at the top level of the result."""
    predictions = _Predictions(prediction_file)
    scores, whole_clip, unanswered, matched = [], [], 0, 0
    for truth in stream_tube_file(truth_file):
        match = predictions.take(truth.id)
        if match and not (truth.has_own_id and match.has_own_id) and match.query != truth.query:
            raise InputError(
                f'{match.origin}: has another sentence than {truth.origin}, which it would be '
                'scored against by position. Give the records ids, or the same order.'
            )
        tube = match.tube() if match else None
        matched, unanswered = matched + bool(match), unanswered + (tube is None)
        scores.append(score(truth, tube, protocol))
        # The picture's size is not in the files, so this baseline has only its temporal score.
        if truth.segment and (answer := truth.tube()):
            span = get_protocol(protocol).reference(truth, answer).truth.span
            whole_clip.append(span_iou(span, truth.segment))
    unmatched = predictions.count_left()
    if not scores:
        raise InputError(f'{truth_file}: no records. Give the file that holds the true tubes.')
    if unmatched and not matched:
        raise InputError(f'{prediction_file}: shares no id with {truth_file}. Keep the same ids.')

    results: dict[str, Any] = summarise(scores)
    results |= {
        'protocol': protocol,
        'unanswered': unanswered,
        'unmatched_predictions': unmatched,
        'kinds': summarise_kinds(scores),
    }
    if len(whole_clip) == len(scores):
        results['whole_clip'] = {'m_tIoU': 100 * fmean(whole_clip), 'samples': len(scores)}
    return results


class _Predictions:
    """Reads a file only as far as it must, so that one in the truth's order is never held."""

    def __init__(self, path: PathLike) -> None:
        self._unread = stream_tube_file(path)
        self._passed: dict[str, Record] = {}

    def take(self, name: str) -> Record | None:
        while name not in self._passed and (record := next(self._unread, None)):
            self._passed[record.id] = record
        return self._passed.pop(name, None)

    def count_left(self) -> int:
        return len(self._passed) + sum(1 for _ in self._unread)
