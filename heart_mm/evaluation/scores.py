"""tIoU and vIoU, on the frames that a protocol counts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import (
    DEFAULT_PROTOCOL,
    OBJECT_PROTOCOLS,
    PROTOCOLS,
    get_protocol,
)
from heart_mm.structures import Record, Span, Tube
from heart_mm.structures.tube import box_iou

OTHER_ROWS = ('all', 'student', 'whole_clip')  # names that a kind must not take over
THRESHOLDS = (0.3, 0.5)
COLUMNS = ('m_tIoU', 'm_vIoU', *(f'vIoU@{threshold}' for threshold in THRESHOLDS))
OBJECT_COLUMNS = 'box_macro', 'box_micro', 'query_macro', 'query_micro'
OPTIONAL_COLUMNS = 'm_sIoU', 'upper_bound', 'random'


class Score(NamedTuple):
    tiou: float
    viou: float
    kind: str | None = None
    siou: float | None = None  # the boxes alone, over the true span
    counts: bool = True


def score(record: Record, predicted: Tube | None, protocol: str = DEFAULT_PROTOCOL) -> Score:
    """Score a prediction against the record's answer. No prediction scores 0.

    A frame on which the true object is hidden counts for tIoU, and for neither side of vIoU.
    """
    rules, truth = get_protocol(protocol), record.tube()
    if truth is None:
        raise InputError(f'{record.origin}: no span or boxes to score against. Add them.')
    if np.isnan(truth.dense()[1]).all():
        raise InputError(f'{record.origin}: no box inside the span to score against. Add one.')
    if predicted is None:
        return Score(0.0, 0.0, record.kind, counts=rules.counts_unanswered)

    truth, counted, spatial_span = rules.reference(record, truth)
    spans = (truth.span, predicted.span, spatial_span or truth.span)
    frames = _frames((min(map(min, spans)), max(map(max, spans))))
    true_boxes, boxes = truth.boxes_at(frames), predicted.boxes_at(frames)
    ious, has_box = box_iou(true_boxes, boxes), ~np.isnan(true_boxes[:, 0])
    in_truth, in_prediction = truth.covers(frames), predicted.covers(frames)
    both, either = in_truth & in_prediction, in_truth | in_prediction
    counts = np.full(len(frames), True) if counted is None else np.isin(frames, counted)

    divisor = (either & counts & (has_box | ~in_truth)).sum()
    viou, siou = ious[both & counts].sum() / max(divisor, 1), None
    if spatial_span:
        wanted = counts & has_box & (frames >= spatial_span[0]) & (frames <= spatial_span[1])
        if not np.isnan(boxes[wanted]).any():  # a tube cut to its own span cannot be judged
            siou = float(ious[wanted].sum() / max(wanted.sum(), 1))
    return Score(span_iou(truth.span, predicted.span), float(viou), record.kind, siou)


def span_iou(a: Span, b: Span) -> float:
    shared = max(0, min(a[1], b[1]) - max(a[0], b[0]) + 1)
    return float(shared / (max(0, a[1] - a[0] + 1) + b[1] - b[0] + 1 - shared))


def _frames(span: Span) -> np.ndarray:
    return np.arange(span[0], span[1] + 1)


def whole_clip_answer(segment: Span, shape: tuple[int, int]) -> Tube:
    """The answer that takes no model: the whole picture, on every frame."""
    frames = np.unique(segment)
    return Tube(segment, frames, np.tile([0.0, 0.0, shape[1], shape[0]], (len(frames), 1)))


def summarise(scores: Sequence[Score]) -> dict[str, float]:
    """The four scores in percent and the number of samples; m_sIoU too if every sample has one."""
    scores = [score for score in scores if score.counts]
    if not scores:
        return {'samples': 0}
    tiou, viou = np.array([(score.tiou, score.viou) for score in scores]).T
    means = [tiou.mean(), viou.mean(), *((viou > threshold).mean() for threshold in THRESHOLDS)]
    summary = {name: 100 * float(x) for name, x in zip(COLUMNS, means, strict=True)}
    spatial = [score.siou for score in scores if score.siou is not None]
    if len(spatial) == len(scores):
        summary['m_sIoU'] = 100 * float(np.mean(spatial))
    return summary | {'samples': len(scores)}


def summarise_kinds(scores: Sequence[Score]) -> dict[str, dict[str, float]]:
    kinds = sorted({score.kind for score in scores if score.kind})
    return {
        f'kind {kind}' if kind in OTHER_ROWS else kind: summarise(
            [score for score in scores if score.kind == kind]
        )
        for kind in kinds
    }


def table_rows(metrics: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """The runner's flat metrics as rows for `format_table`, by the first protocol among them.

    The first row is 'all'.
    """
    rows: dict[str, dict[str, Any]] = {}
    prefixes = (key.partition('/')[0] for key in metrics)
    protocol = next((x for x in prefixes if x in PROTOCOLS or x in OBJECT_PROTOCOLS), None)
    for key, value in metrics.items():
        prefix, _, rest = key.partition('/')
        if prefix == protocol:
            group, _, name = rest.rpartition('/')
            rows.setdefault(group or 'all', {'protocol': protocol})[name] = value
    return rows


def columns_of(summary: Mapping[str, Any]) -> tuple[str, ...]:
    return OBJECT_COLUMNS if summary.get('protocol') in OBJECT_PROTOCOLS else COLUMNS


def format_table(rows: Mapping[str, Mapping[str, Any]]) -> str:
    """Summaries by name, as text. The first names the protocol."""
    first = next(iter(rows.values()))
    title = f'{first["protocol"]} protocol'
    columns = [*columns_of(first), *(name for name in OPTIONAL_COLUMNS if name in first)]
    cell_width = max(map(len, [*COLUMNS, *columns])) + 2
    width = max(map(len, [title, *rows]))
    lines = [
        title.ljust(width) + ''.join(f'{name:>{cell_width}}' for name in (*columns, 'samples'))
    ]
    for name, row in rows.items():
        cells = [f'{row[column]:.2f}' if column in row else '-' for column in columns]
        cells.append(str(int(row['samples'])))
        lines.append(name.ljust(width) + ''.join(f'{cell:>{cell_width}}' for cell in cells))
    return '\n'.join(lines)
