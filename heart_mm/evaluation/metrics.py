from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import MMLogger

from heart_mm.errors import InputError
from heart_mm.evaluation.objects import Hits, get_object_protocol, score_object, summarise_hits
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, get_protocol
from heart_mm.evaluation.scores import (
    Score,
    score,
    summarise,
    summarise_kinds,
    whole_clip_answer,
)
from heart_mm.io.formats.tube_file import with_noun, with_shape, write_tube_file
from heart_mm.registry import METRICS
from heart_mm.structures import Tube

# MMEngine's name for gathering results over the network. Its default needs a shared folder.
IN_MEMORY = 'gpu'


@METRICS.register_module()
class TubeMetric(BaseMetric):
    """m_tIoU, m_vIoU, vIoU@0.3 and vIoU@0.5 in percent, under the name of `protocol`.

    The same follow for each kind of sentence (`declarative/m_vIoU`), for the whole-clip answer
    (`whole_clip/...`) and, during adaptation, for the student (`student/...`).
    """

    default_prefix = DEFAULT_PROTOCOL

    def __init__(self, protocol: str = DEFAULT_PROTOCOL, **kwargs: Any) -> None:
        get_protocol(protocol)
        super().__init__(**{'prefix': protocol, 'collect_device': IN_MEMORY, **kwargs})
        self.protocol = protocol

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in _logging_problems(data_samples):
            segment, shape, fps = sample['segment'], sample['ori_shape'], sample.get('fps')
            record = replace(sample['record'], answer=sample['gt_tube'])
            record = replace(record, segment=record.segment or segment, fps=record.fps or fps)
            whole_clip = whole_clip_answer(segment, shape) if segment and shape else None
            result = {
                'answered': sample['pred_tube'] is not None,
                'model': score(record, sample['pred_tube'], self.protocol),
                'whole_clip': score(record, whole_clip, self.protocol),
            }
            if 'student_tube' in sample:
                result['student'] = score(record, sample['student_tube'], self.protocol)
            self.results.append(result)

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        def scores(name: str) -> list[Score]:
            return [Score(*result[name]) for result in results]

        groups = summarise_kinds(scores('model'))
        groups |= {n: summarise(scores(n)) for n in ('student', 'whole_clip') if n in results[0]}
        metrics = summarise(scores('model'))
        metrics['unanswered'] = sum(not result['answered'] for result in results)
        for group, summary in groups.items():
            metrics |= {f'{group}/{name}': value for name, value in summary.items()}
        return {name: float(x) for name, x in metrics.items()}  # MMEngine saves an int as null


@METRICS.register_module()
class ObjectMetric(BaseMetric):
    """What `summarise_hits` gives, such as `box_macro` and `upper_bound`, under `protocol`.

    The class of a record with no `noun` is the noun that the model followed, or else its sentence.
    """

    default_prefix = 'official'

    def __init__(self, protocol: str = default_prefix, **kwargs: Any) -> None:
        get_object_protocol(protocol)
        super().__init__(**{'prefix': protocol, 'collect_device': IN_MEMORY, **kwargs})
        self.protocol = protocol

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in _logging_problems(data_samples):
            record, tube = sample['record'], sample['pred_tube']
            known = {
                'answer': sample['gt_tube'],
                'noun': record.noun or sample.get('pred_noun') or record.query,
                'frame_shape': sample['ori_shape'] or (1, 1),  # an unread video has no answer
            }
            proposals = sample['frame_ids'], sample.get('proposals', np.empty((0, 1, 4)))
            has_proposals = 'pred_noun' in sample  # a tube model has none
            hits = score_object(
                replace(record, **known), tube, self.protocol, proposals if has_proposals else None
            )
            self.results.append({'hits': hits, 'answered': tube is not None})

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        metrics = summarise_hits([Hits(*result['hits']) for result in results], self.protocol)
        metrics['unanswered'] = sum(not result['answered'] for result in results)
        return {name: float(x) for name, x in metrics.items()}


@METRICS.register_module()
class DumpTubes(BaseMetric):
    """Writes the predictions to the tube file `path`, in the dataset's order."""

    default_prefix = 'dump'

    def __init__(self, path: str) -> None:
        super().__init__(IN_MEMORY)
        self.path = path

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in _logging_problems(data_samples):
            tube, noun = sample['pred_tube'], sample.get('pred_noun')
            # Box accuracy also counts a noun's boxes outside its span.
            answer = tube.trimmed() if tube and not noun else tube
            record = replace(sample['record'], segment=sample['segment'], answer=answer)
            record = with_noun(record, record.noun or noun) if noun else record
            record = with_shape(record, sample['ori_shape']) if tube else record
            self.results.append((sample['sample_idx'], record))

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        write_tube_file(self.path, (record for _, record in sorted(results, key=itemgetter(0))))
        return {}


def require_answers(dataset: Any, metrics: Sequence[BaseMetric]) -> None:
    """Before training, refuse a validation set that could not be scored after it."""
    if not any(isinstance(metric, TubeMetric | ObjectMetric) for metric in metrics):
        return
    needs_box = any(isinstance(metric, TubeMetric) for metric in metrics)
    for record in dataset.records() if hasattr(dataset, 'records') else ():
        tube = record.answer
        is_empty = needs_box and isinstance(tube, Tube) and np.isnan(tube.dense()[1]).all()
        if tube is None or is_empty:
            raise InputError(
                f'{record.origin}: no boxes for validation to score against. '
                'Add them, or train with --no-validate.'
            )


def _logging_problems(samples: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """An evaluator gives all its metrics the same dicts, so the first one takes the message out."""
    for sample in samples:
        if problem := sample.pop('problem', None):
            MMLogger.get_current_instance().warning(problem)
    return samples
