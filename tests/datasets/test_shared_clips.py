"""Sentences about one clip are loaded together, and each gets what it would get alone."""

import numpy as np
import pytest
import torch

from heart_mm.apis.runs import build_runner
from heart_mm.datasets.domain_pair import seeded
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import write_video
from heart_mm.registry import DATASETS
from tests.helpers import numbered_video, short_config, write_lines

BOXES = [[8, 8, 24, 24], [40, 16, 56, 40], [24, 44, 40, 60]]
SPANS = [[5, 30], [17, 17], [18, 18]]


@pytest.mark.parametrize('sampling', [{'type': 'SampleClip'}, {'type': 'SampleAtRate', 'fps': 3}])
def test_one_augmentation_moves_every_sentences_boxes_and_words(tmp_path, sampling):
    frames = np.zeros((40, 64, 64, 3), np.uint8)
    for channel, (x1, y1, x2, y2) in enumerate(BOXES):
        frames[:, y1:y2, x1:x2, channel] = 255
    write_video(tmp_path / 'a.mp4', frames, 25)
    rows = [
        {'video': 'a.mp4', 'query': f'Left {i}', 'boxes': dict.fromkeys(span, box)}
        for i, (box, span) in enumerate(zip(BOXES, SPANS, strict=True))
    ]
    pipeline = [
        {'type': 'OpenVideo'},
        {**sampling, 'num_frames': 4, 'crop_prob': 0.5},
        *({'type': name} for name in ('DecodeFrames', 'LoadTube', 'RandomFlipClip')),
        {'type': 'CleanSentence', 'words_only': False},
        {'type': 'RandomCropClip', 'prob': 1.0, 'short_sides': [64], 'side_range': (44, 64)},
        {'type': 'PackTubeInputs'},
    ]
    path = write_lines(tmp_path / 't.jsonl', *rows)
    data = DATASETS.build({'type': 'TubeFileDataset', 'ann_file': str(path), 'pipeline': pipeline})
    sides = set()
    for seed in range(20):
        with seeded(seed):
            items = data.load_together([0, 1, 2])
        assert len({id(item['inputs']) for item in items}) == 1
        picture, centres = items[0]['inputs'].frames[0], []
        for channel, (item, (first, last)) in enumerate(zip(items, SPANS, strict=True)):
            sample = item['data_samples']
            labels, ids = sample.gt_instances, sample.frame_ids
            assert labels.in_span.tolist() == ((ids >= first) & (ids <= last)).tolist()
            painted = (picture[..., channel] > 127).nonzero().float() + 0.5
            centres.append(painted.mean(dim=0).flip(0) / torch.tensor(picture.shape[1::-1]))
            torch.testing.assert_close(
                labels.bboxes[labels.in_span][0, :2], centres[-1], atol=0.02, rtol=0
            )
        side = 'left' if centres[0][0] < centres[1][0] else 'right'
        assert [x['data_samples'].query for x in items] == [f'{side} {i}' for i in range(3)]
        sides.add(side)
    assert len(sides) == 2


def test_scoring_encodes_each_clip_once_wherever_its_sentences_stand(tmp_path):
    for length in (6, 8, 10):
        numbered_video(tmp_path / f'{length}.mp4', length)
    rows = [
        {'video': f'{length}.mp4', 'query': query, 'boxes': {'1': [2, 2, 30, 30]}}
        for query in ('a', 'the red one', 'it is')
        for length in (6, 8, 10)
    ]
    path = write_lines(tmp_path / 't.jsonl', *rows)

    def score(name, **loader):
        cfg, seen = short_config(tmp_path / name), []
        pipeline = cfg.test_dataloader.dataset.pipeline
        dataset = dict(
            type='TubeFileDataset', ann_file=str(path), test_mode=True, pipeline=pipeline
        )
        cfg.test_dataloader.update(loader)
        cfg.test_dataloader['dataset'] = dataset
        cfg.test_evaluator = dict(type='DumpTubes', path=str(tmp_path / f'{name}.jsonl'))
        runner = build_runner(cfg)
        backbone = runner.model.teacher.visual_encoder.backbone
        backbone.register_forward_pre_hook(lambda _, x: seen.append(len(x[0])))
        runner.test()
        return seen, read_tube_file(tmp_path / f'{name}.jsonl')

    seen, shared = score('shared', batch_size=2, num_workers=1)
    each, apart = score('apart', batch_size=1, batch_sampler=None)
    assert (seen, each) == ([6 + 8, 10], [6, 8, 10] * 3)
    for one, other in zip(shared, apart, strict=True):
        assert (one.id, one.tube().span) == (other.id, other.tube().span)
        np.testing.assert_allclose(one.tube().boxes, other.tube().boxes, atol=1e-3)
