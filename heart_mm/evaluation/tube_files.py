"""Scoring one tube file against another, without opening a video."""

from dataclasses import replace
from statistics import fmean
from typing import Any

from heart_mm.evaluation.objects import score_object, summarise_hits
from heart_mm.evaluation.pairs import Pairs
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, OBJECT_PROTOCOLS, get_protocol
from heart_mm.evaluation.scores import (
    score,
    span_iou,
    summarise,
    summarise_kinds,
)
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import stated_shape


def evaluate_files(
    truth_file: PathLike, prediction_file: PathLike, protocol: str = DEFAULT_PROTOCOL
) -> dict[str, Any]:
    """The scores of all samples stand at the top level of the result."""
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
