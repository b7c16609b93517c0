"""Box and query accuracy: how often a noun's box in a frame hits the true one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import OBJECT_PROTOCOLS, ObjectProtocol
from heart_mm.structures import Record, Tube
from heart_mm.structures.tube import box_iou
from heart_mm.text.language import base_words, mentions

ROUNDING = 1e-9  # rescaling must not move an IoU of exactly one half, or a whole pixel

Proposals = tuple[np.ndarray, np.ndarray]  # (T,) frames, and their (T, N, 4) boxes


class Hits(NamedTuple):
    """One object's result on each frame where it is visible."""

    noun: str  # its class
    question: Hashable  # equal for objects that one sentence names in one clip
    frames: np.ndarray
    predicted: np.ndarray  # bool
    proposed: np.ndarray | None  # the share of the frame's proposals that hit
    dataset: str | None


def get_object_protocol(name: str) -> ObjectProtocol:
    if name not in OBJECT_PROTOCOLS:
        raise InputError(f'The protocol {name!r} is unknown. Use one of {list(OBJECT_PROTOCOLS)}.')
    return OBJECT_PROTOCOLS[name]


def score_object(
    record: Record, predicted: Tube | None, protocol: str, proposals: Proposals | None = None
) -> Hits:
    """Score a prediction on the visible key frames of the record's answer.

    The prediction's span does not count. A frame for which it has no box is a miss.
    """
    rules, truth = get_object_protocol(protocol), record.tube()
    if truth is None or not len(truth.frames):
        raise InputError(f'{record.origin}: no boxes to score against. Add them.')
    if not record.noun:
        raise InputError(f'{record.origin}: box accuracy needs the boxes\' "noun". Add it.')
    frames, boxes = truth.visible()

    def hits(answers: np.ndarray) -> np.ndarray:
        """(frames, N, 4) to (frames, N)."""
        true_boxes = np.broadcast_to(boxes[:, None], answers.shape).reshape(-1, 4)
        return _are_hits(true_boxes, answers.reshape(-1, 4), record, rules).reshape(
            answers.shape[:2]
        )

    is_asked = not rules.asks_the_sentence or mentions(record.query, record.noun)
    answers = predicted.boxes_at(frames) if predicted and is_asked else np.full_like(boxes, np.nan)
    proposed = None
    if proposals:
        rows = {frame: row for row, frame in enumerate(proposals[0].tolist())}
        padded = np.concatenate([proposals[1], np.full((1, *proposals[1].shape[1:]), np.nan)])
        proposed = hits(padded[[rows.get(frame, -1) for frame in frames.tolist()]]).mean(axis=1)
    question = str(record.video), record.segment, record.query
    noun = ' '.join(base_words(record.noun))
    return Hits(noun, question, frames, hits(answers[:, None])[:, 0], proposed, record.dataset)


def _are_hits(
    truth: np.ndarray, boxes: np.ndarray, record: Record, rules: ObjectProtocol
) -> np.ndarray:
    if rules.square is None or not len(truth):
        return box_iou(truth, boxes) > 0.5 + ROUNDING
    if record.frame_shape is None:
        raise InputError(
            f'{record.origin}: this protocol scores in a square of {rules.square} pixels. '
            'Give the true record its picture\'s "width" and "height".'
        )
    scale, far_edge = rules.square / np.tile(record.frame_shape[::-1], 2), np.array([0, 0, 1, 1])
    truncated = np.trunc(truth * scale * (1 + ROUNDING))
    return box_iou(truncated + far_edge, boxes * scale + far_edge) >= 0.5 - ROUNDING


def summarise_hits(objects: Sequence[Hits], protocol: str) -> dict[str, float]:
    """The four accuracies in percent, and their counts.

    With proposals there are also the macro box accuracies of each frame's best one, `upper_bound`,
    and of one drawn at `random`, which is its exact expectation.
    """
    counts = get_object_protocol(protocol).classes
    classes = max((counts.get(x.dataset or '', 0) for x in objects), default=0)
    boxes = [(x.noun, hit) for x in objects for hit in x.predicted.tolist()]
    if not boxes:
        raise InputError('No true box is visible, so there is nothing to score. Check the boxes.')
    asked: dict[tuple[str, Hashable, int], bool] = defaultdict(bool)
    for x in objects:
        for frame, hit in zip(x.frames.tolist(), x.predicted.tolist(), strict=True):
            asked[x.noun, x.question, frame] |= hit
    queries = [(key[0], hit) for key, hit in asked.items()]

    summary: dict[str, float] = {}
    for name, pairs in {'box': boxes, 'query': queries}.items():
        hits = sum(hit for _, hit in pairs)
        summary[f'{name}_macro'] = _macro(pairs, classes)
        summary[f'{name}_micro'] = 100 * hits / len(pairs)
        summary[f'{name}_hits'], summary[f'{name}_count'] = hits, len(pairs)
    if all(x.proposed is not None for x in objects):
        shares = [(x.noun, y) for x in objects if x.proposed is not None for y in x.proposed]
        summary['upper_bound'] = _macro(((noun, share > 0) for noun, share in shares), classes)
        summary['random'] = _macro(shares, classes)
    return summary | {'samples': len(objects)}


def _macro(pairs: Iterable[tuple[str, float]], classes: int) -> float:
    """The mean over at least that many classes, of which an absent one scores 0."""
    by_class = defaultdict(list)
    for noun, value in pairs:
        by_class[noun].append(value)
    return 100 * sum(map(fmean, by_class.values())) / max(len(by_class), classes)
