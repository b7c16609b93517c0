"""The size and length of a model's clips, taken from the data or from a trained model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.config import Config

from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.errors import InputError, VideoError
from heart_mm.io.video import Video
from heart_mm.structures import Record

MEASURED = 32  # records


def fit_to_data(
    cfg: Config,
    records: Sequence[Record],
    box_side: float,
    stride: int,
    min_cells: int,
    max_work: int,
    frames: tuple[int, int],
) -> None:
    """Size the clips for a model that trains from nothing on these labelled records.

    Args:
        box_side: pixels that the median box should measure.
        stride: pixels in a side of one of the model's cells.
        min_cells: the fewest cells in a frame.
        max_work: the most cells in a training clip, which bounds the time of a step.
        frames: the fewest and most in a pass over a video that is too long for one pass.
    """
    chosen = records[:: math.ceil(len(records) / MEASURED)]
    measures = np.array([_measure(record) for record in chosen])
    if np.isnan(measures).all():
        raise InputError(
            f'{chosen[0].origin}: no video tried is readable. Run `heart-mm check-data`.'
        )
    length, height, width, box = np.nanmedian(measures, axis=0)
    passes = 1 if length <= frames[1] else 2
    count = round(length if passes == 1 else np.clip(length / 2, *frames))

    wanted = np.nan_to_num(height * width * (box_side / box / stride) ** 2)
    cells = min(max(wanted, min_cells), max_work / count)
    rows = max(1, round(math.sqrt(cells * height / width)))
    shape = stride * rows, stride * max(1, round(cells / rows))

    cfg.model.grounder.passes = passes
    test_pipeline = cfg.test_dataloader.dataset.pipeline
    for pipeline in (*_training_pipelines(cfg), test_pipeline):
        _change(pipeline, 'DecodeFrames', max_side=max(shape))
        _change(pipeline, 'ResizeClip', shape=shape)
        _change(pipeline, 'SampleClip', num_frames=count)
    _change(test_pipeline, 'SampleClip', num_frames=passes * count)


def fit_to_model(cfg: Config) -> None:
    """Train on frames of the size that the model is tested on, and on no more of them in a pass."""
    tested = {step['type']: step for step in cfg.test_dataloader.dataset.pipeline}
    for pipeline in _training_pipelines(cfg):
        for step in pipeline:
            own = tested.get(step['type'])
            if own and step['type'] == 'ResizeClip':
                step.clear()
                step.update(own)
            elif own and step['type'] == 'LoadFeatures':
                step['encoder'] = own['encoder']
            elif own and step['type'] == 'SampleKeyFrames':
                step.update({key: own[key] for key in own.keys() & {'stride'}})
            elif own and step['type'] == 'DecodeFrames':
                step.pop('max_side', None)
                step.update(own)
            elif own and step['type'] == 'SampleClip':
                most = own['num_frames'] // cfg.model.grounder.get('passes', 1)
                step['num_frames'] = (
                    most if cfg.get('fit_to_data') else min(step['num_frames'], most)
                )


def clean_as_tested(cfg: Config) -> None:
    """Clean the sentences as the model is used to, and before any step reads them."""
    cleaning = [x for x in cfg.test_dataloader.dataset.pipeline if x['type'] == 'CleanSentence']
    for pipeline in _training_pipelines(cfg):
        pipeline[:] = [step for step in pipeline if step['type'] != 'CleanSentence']
        pipeline[:0] = cleaning


def fitted_options(cfg: Config, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that fitting may have changed. They are merged again, so that they win."""
    domains = DomainPair.parts(cfg.train_dataloader.dataset)
    starts = [f'train_dataloader.dataset.{domain}.pipeline.' for domain in domains]
    starts += 'test_dataloader.dataset.pipeline.', 'model.grounder.passes'
    return {key: value for key, value in options.items() if key.startswith(tuple(starts))}


def _measure(record: Record) -> tuple[float, float, float, float]:
    """The frames searched, the picture's height and width, and the side of a typical box."""
    try:
        video = Video.of(record)
        height, width = record.frame_shape or video.shape
    except VideoError:  # training names it
        return (math.nan,) * 4
    first, last = record.segment or (0, len(video) - 1)
    tube = record.tube()
    areas = (tube.boxes[:, 2:] - tube.boxes[:, :2]).prod(axis=1) if tube else np.empty(0)
    sides = np.sqrt(areas[areas > 0])
    return last - first + 1, height, width, float(np.median(sides)) if len(sides) else math.nan


def _training_pipelines(cfg: Config) -> Iterator[list[dict[str, Any]]]:
    dataset = cfg.train_dataloader.dataset
    return (dataset[domain].pipeline for domain in DomainPair.parts(dataset))


def _change(pipeline: list[dict[str, Any]], kind: str, **settings: Any) -> None:
    for step in pipeline:
        if step['type'] == kind:
            step.update(settings)
