"""The report's scores, and its best and worst cases as clips."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError, VideoError
from heart_mm.evaluation.pairs import Pairs
from heart_mm.evaluation.scores import score, summarise, summarise_kinds, whole_clip_answer
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.validation import segment_within
from heart_mm.io.video import Video
from heart_mm.structures import Record, Span, Tube
from heart_mm.visualization.drawing import COLOURS, TRUE_COLOUR, Mark
from heart_mm.visualization.render import write_preview
from heart_mm.visualization.report.charts import data_url

CASES = 3  # at each end


def describe_predictions(
    predictions: Mapping[str, PathLike], truth_file: PathLike | None, protocol: str
) -> dict[str, Any]:
    """The cases are those of the last of the named files."""
    cases: list[tuple[Record, Tube | None, Tube | None, float]]
    name, last = [*predictions.items()][-1]
    if truth_file is None:
        records = [record for record in read_tube_file(last) if record.answer]
        if not records:
            raise InputError(f'{last}: holds no tubes. Give the output of `heart-mm ground`.')
        cases = [(r, None, (tube := r.tube()), (tube and tube.score) or 0.0) for r in records]
        return {'cases': _ends(cases, 'Most confident', 'Least confident'), 'measure': 'score'}

    rows: dict[str, Any] = {}
    for name, path in predictions.items():
        pairs = list(Pairs(truth_file, path))
        scores = [score(truth, tube, protocol) for truth, tube in pairs]
        rows[name] = summarise(scores)
    kinds = {f'{name}: {kind}': row for kind, row in summarise_kinds(scores).items()}
    cases = [(r, r.tube(), tube, x.viou) for (r, tube), x in zip(pairs, scores, strict=True)]
    return {
        'scores': {'whole-clip answer': _whole_clip([r for r, _ in pairs], protocol)}
        | rows
        | kinds,
        'unanswered': sum(tube is None for _, tube in pairs),
        'cases': _ends(cases, 'Best', 'Worst'),
        'measure': 'vIoU',
        'shown': name,
    }


def _whole_clip(truths: Sequence[Record], protocol: str) -> dict[str, float]:
    """Without the videos, only its temporal score can be known, and only from the segments."""

    @cache
    def measure(path: Path) -> tuple[int, tuple[int, int]]:
        video = Video(path)
        return len(video), video.shape

    scores, has_videos = [], True
    for truth in truths:
        try:
            count, shape = measure(truth.video)
            segment = truth.segment or (0, count - 1)
        except VideoError:
            if truth.segment is None:
                return {}
            segment, shape, has_videos = truth.segment, (0, 0), False
        scores.append(score(truth, whole_clip_answer(segment, shape), protocol))
    row = summarise(scores)
    return row if has_videos else {key: row[key] for key in ('m_tIoU', 'samples')}


def _ends(cases: Sequence[tuple[Any, ...]], top: str, bottom: str) -> dict[str, list[Any]]:
    ranked = sorted(cases, key=lambda case: -case[-1])
    count = min(CASES, (len(ranked) + 1) // 2)
    ends = {top: ranked[:count], bottom: ranked[count:][::-1][:count]}
    return {title: [_case(*case) for case in own] for title, own in ends.items() if own}


def _case(record: Record, truth: Tube | None, found: Tube | None, value: float) -> dict[str, Any]:
    case = {'record': record, 'value': value, 'truth': truth, 'found': found}
    marks = [Mark(truth, TRUE_COLOUR)] * bool(truth) + [Mark(found, COLOURS[0])]
    try:
        video = Video.of(record)
        spans = [tube.span for tube in (truth, found) if tube]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, 'clip.mp4')
            write_preview(path, video, _around(spans, segment_within(record, len(video))), marks)
            return case | {'clip': data_url('video/mp4', path.read_bytes())}
    except VideoError:
        return case


def _around(spans: list[Span], segment: Span) -> Span:
    """The part of a long segment in which something is drawn."""
    first, last = min(map(min, spans)), max(map(max, spans))
    margin = max(120, last - first)
    return max(segment[0], min(first, segment[1]) - margin), min(segment[1], last + margin)
