"""tIoU and vIoU, as the HEART paper defines them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from heart_mm.errors import InputError
from heart_mm.structures import Record, Span, Tube

PROTOCOL = 'paper'
OTHER_ROWS = ('all', 'student', 'whole_clip')  # names that a kind must not take over
THRESHOLDS = (0.3, 0.5)
COLUMNS = ('m_tIoU', 'm_vIoU', *(f'vIoU@{threshold}' for threshold in THRESHOLDS))


class Score(NamedTuple):
    tiou: float
    viou: float
    kind: str | None = None


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row, for (n, 4) corners. It is 0 where either box is NaN."""
    sides = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    union = (a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1) - shared
    return np.divide(shared, union, out=np.zeros(len(a)), where=union > 0)


def score(record: Record, predicted: Tube | None) -> Score:
    """Score a prediction against the record's answer. No prediction scores 0.

    A frame on which the true object is hidden counts for tIoU, and for neither side of vIoU.
    """
    truth = record.tube()
    if truth is None:
        raise InputError(f'{record.origin}: no span or boxes to score against. Add them.')
    frames = np.arange(truth.span[0], truth.span[1] + 1)
    true_boxes = truth.boxes_at(frames)
    hidden = int(np.isnan(true_boxes[:, 0]).sum())
    if hidden == len(frames):
        raise InputError(f'{record.origin}: no box inside the span to score against. Add one.')
    if predicted is None:
        return Score(0.0, 0.0, record.kind)

    shared = predicted.covers(frames)
    union = len(frames) + predicted.span[1] - predicted.span[0] + 1 - shared.sum()
    overlap = box_iou(true_boxes[shared], predicted.boxes_at(frames[shared])).sum()
    return Score(float(shared.sum() / union), float(overlap / (union - hidden)), record.kind)


def whole_clip_answer(segment: Span, shape: tuple[int, int]) -> Tube:
    """The answer that takes no model: the whole picture, on every frame."""
    frames = np.unique(segment)
    return Tube(segment, frames, np.tile([0.0, 0.0, shape[1], shape[0]], (len(frames), 1)))


def summarise(scores: Sequence[Score]) -> dict[str, float]:
    """The four scores in percent, and the number of samples."""
    tiou, viou = np.array([(score.tiou, score.viou) for score in scores]).T
    means = [tiou.mean(), viou.mean(), *((viou > threshold).mean() for threshold in THRESHOLDS)]
    return {name: 100 * float(x) for name, x in zip(COLUMNS, means, strict=True)} | {
        'samples': len(scores)
    }


def summarise_kinds(scores: Sequence[Score]) -> dict[str, dict[str, float]]:
    kinds = sorted({score.kind for score in scores if score.kind})
    return {
        f'kind {kind}' if kind in OTHER_ROWS else kind: summarise(
            [score for score in scores if score.kind == kind]
        )
        for kind in kinds
    }


def format_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    """Summaries by name, as text."""
    title = f'{PROTOCOL} protocol'
    width = max(map(len, [title, *rows]))
    lines = [title.ljust(width) + ''.join(f'{name:>10}' for name in (*COLUMNS, 'samples'))]
    for name, row in rows.items():
        cells = [f'{row[column]:.2f}' if column in row else '-' for column in COLUMNS]
        cells.append(str(int(row['samples'])))
        lines.append(name.ljust(width) + ''.join(f'{cell:>10}' for cell in cells))
    return '\n'.join(lines)
