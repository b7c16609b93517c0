"""Scoring one tube file against another, without opening a video."""

from typing import Any

from heart_mm.datasets.formats.tube_file import read_tube_file
from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL
from heart_mm.evaluation.scores import (
    score,
    summarise,
    summarise_kinds,
    whole_clip_answer,
)
from heart_mm.files import PathLike


def evaluate_files(
    truth_file: PathLike, prediction_file: PathLike, protocol: str = DEFAULT_PROTOCOL
) -> dict[str, Any]:
    """Join the files by id. The scores of all samples stand at the top level of the result."""
    truths = read_tube_file(truth_file)
    predictions = {record.id: record for record in read_tube_file(prediction_file)}
    if not truths:
        raise InputError(f'{truth_file}: no records. Give the file that holds the true tubes.')
    if predictions and not any(truth.id in predictions for truth in truths):
        raise InputError(f'{prediction_file}: shares no id with {truth_file}. Keep the same ids.')

    tubes = []
    for truth in truths:
        match = predictions.pop(truth.id, None)
        if match and not (truth.has_own_id and match.has_own_id) and match.query != truth.query:
            raise InputError(
                f'{match.origin}: has another sentence than {truth.origin}, which it would be '
                'scored against by position. Give the records ids, or the same order.'
            )
        tubes.append(match.tube() if match else None)
    scores = [score(truth, tube, protocol) for truth, tube in zip(truths, tubes, strict=True)]
    results: dict[str, Any] = summarise(scores)
    results |= {
        'protocol': protocol,
        'unanswered': tubes.count(None),
        'unmatched_predictions': len(predictions),
        'kinds': summarise_kinds(scores),
    }
    # The size of the picture is not in the files, so this baseline has only its temporal score.
    whole = [score(t, whole_clip_answer(t.segment, (0, 0)), protocol) for t in truths if t.segment]
    if len(whole) == len(truths):
        results['whole_clip'] = {'m_tIoU': summarise(whole)['m_tIoU'], 'samples': len(whole)}
    return results
