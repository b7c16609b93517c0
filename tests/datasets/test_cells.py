"""Stored cells: their key frames, their motion cues, and the student's view of them."""

import numpy as np
import pytest
import torch
from mmengine.dataset import Compose

from heart_mm.datasets.base import load_clip
from heart_mm.datasets.transforms import SampleKeyFrames
from heart_mm.datasets.transforms.motion_cues import MotionCues
from heart_mm.io.feature_store import FeatureStore
from heart_mm.io.stored_video import StoredVideo
from heart_mm.models import CellView
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Record, Tube, cells
from heart_mm.structures.targets import TubeTargets
from tests.helpers import frame_numbers, numbered_video

GRID = 6, 8


def scene(speed, camera=0):
    """Frames of a textured square that crosses a textured ground, at `MotionCues`' offsets."""
    rng = np.random.default_rng(0)
    ground, square = (
        rng.integers(256, size=x).repeat(4, 0).repeat(4, 1) for x in ((24, 60), (8, 8))
    )
    frames = []
    for time in MotionCues(GRID, 1).context:
        frame = ground[:, 50 + camera * time :][:, :128].copy()
        frame[32:64, 48 + speed * time :][:, :32] = square
        frames.append(frame)
    return np.stack(frames).astype(np.uint8)[None, ..., None].repeat(3, axis=4)


def clip_of(frames):
    """(T, C, h, w), with no appearance."""
    return torch.from_numpy(MotionCues(GRID, 1)(frames)['cells']).permute(0, 3, 1, 2)


def cues_of(clip):
    return (clip[0, cells.CUES] - 127.5) / cells.CUE_STEPS


@pytest.mark.parametrize(('speed', 'camera'), [(2, 0), (-2, 0), (0, 2)])
def test_a_cell_moves_against_the_camera(speed, camera):
    ahead, behind, shift = cues_of(clip_of(scene(speed, camera)))[:3].sinh() / 2
    for own in (ahead, behind):
        assert float(own[2:4, 3:5].mean()) == pytest.approx(speed + camera, abs=0.9)
        assert float(own[:, 0].abs().mean()) < 0.3
    assert float(shift.mean()) == pytest.approx(-camera, abs=0.3)


def test_mirrored_cells_are_those_of_the_mirrored_video():
    frames = scene(2)
    ours, theirs = cells.mirrored(clip_of(frames)), clip_of(frames[:, :, :, ::-1].copy())
    assert np.array_equal(cells.pictures(ours)[0][0, 0], frames[0, 0, :, ::-1, 0])
    assert (cues_of(ours) - cues_of(theirs)).abs().mean(dim=(1, 2)).max() < 0.15
    assert (cells.pictures(ours)[1] - cells.pictures(theirs)[1]).abs().mean() < 5


@pytest.mark.parametrize('count', [1, 2, 5, 40])
def test_an_encoder_gets_each_frames_neighbours_mirrored_at_the_ends(tmp_path, count):
    class Numbers:
        fingerprint, max_side = 'numbers', 64

        def __call__(self, frames):
            return {'numbers': np.array([frame_numbers(own) for own in frames])}

    record = Record('', numbered_video(tmp_path / 'v.mp4', count), '-')
    frames, offsets = sorted({0, count // 2, count - 1}), (0, 1, -1, 3, -3)
    found = StoredVideo(record, FeatureStore(tmp_path)).features(Numbers(), frames, offsets)
    assert found['numbers'][:, 0].tolist() == frames
    if count > 3:
        padded = np.pad(np.arange(count), 3, 'reflect')
        assert found['numbers'].tolist() == padded[np.add.outer(frames, offsets) + 3].tolist()


@pytest.mark.parametrize(('fps', 'gap'), [(25, 6), (30, 6), (60, 12), (8, 2), (1, 1)])
def test_key_frames_follow_the_rate_and_segments_share_them(fps, gap):
    whole = SampleKeyFrames().keys(1201, fps, (0, 1200))
    assert np.diff(whole).mean() == pytest.approx(gap, rel=0.01)
    assert set(SampleKeyFrames().keys(1201, fps, (305, 700))) < set(whole)


@pytest.mark.parametrize('span', [(0, 199), (0, 0), (100, 101), (150, 199)])
def test_a_training_clip_is_of_stored_frames_and_meets_its_span(tmp_path, tiny_encoder, span):
    tube = Tube(span, np.unique(span), np.tile([0.0, 0, 9, 9], (len(set(span)), 1)))
    record = Record('', numbered_video(tmp_path / 'v.mp4', 200), '-', answer=tube)
    encoder = dict(type='DinoV2Encoder', name=str(tiny_encoder), cells=32)
    steps = [
        dict(type='OpenStoredVideo'),
        dict(type='SampleKeyFrames', num_frames=8),
        dict(type='LoadFeatures', encoder=encoder, cache_mb=0.1),
        dict(type='LoadTube'),
        dict(type='PackTubeInputs'),
    ]
    pipeline = Compose([*map(TRANSFORMS.build, steps)])
    for seed in range(10):
        np.random.seed(seed)
        (item,) = load_clip(pipeline, [record], with_answers=True)
        clip, sample = item['inputs'].frames.permute(0, 3, 1, 2), item['data_samples']
        assert clip.shape == (8, 24 + cells.OTHER_CHANNELS, 4, 8)
        assert frame_numbers(cells.pictures(clip)[0].permute(0, 2, 3, 1)) == [*sample.frame_ids]
        assert sample.gt_instances.in_span.any()


def test_the_tube_follows_its_cell_into_the_students_view():
    clip = torch.zeros(2, cells.OTHER_CHANNELS + 1, 9, 20, dtype=torch.uint8)
    clip[0, 0, 1, 3] = clip[1, 0, 2, 11] = 1
    boxes = torch.tensor([[[3.5, 1.5, 2, 1], [11.5, 2.5, 2, 1]]]) / torch.tensor([20, 9, 20, 9])
    tubes, seen = TubeTargets(torch.tensor([[0, 1]]), boxes, torch.ones(1, 2), None), set()
    for seed in range(30):
        torch.manual_seed(seed)
        (shown,), moved = CellView(side=5)([clip], tubes)
        _, rows, columns = shown[:, 0].nonzero().T
        wanted = torch.stack([columns + 0.5, rows + 0.5, torch.full((2,), 2), torch.ones(2)], dim=1)
        torch.testing.assert_close(moved.boxes[0] * torch.tensor(shown.shape[:1:-1] * 2), wanted)
        seen.add(bool(columns[0] < columns[1]))
        (shown,), _ = CellView(side=5, mirror_prob=1.0)([clip], tubes, ['the leftmost dog'])
        assert shown[:, 0].nonzero()[:, 2].diff() > 0
    assert seen == {True, False}


def test_a_clip_is_joined_only_with_one_of_another_sentence_and_keeps_its_tube():
    shapes = (2, 6, 8), (3, 4, 5)
    clips = [
        torch.full((t, 300, h, w), i + 1, dtype=torch.uint8) for i, (t, h, w) in enumerate(shapes)
    ]
    boxes = torch.full((2, 3, 4), 0.5)
    tubes = TubeTargets(torch.tensor([[0, 1]] * 2), boxes, torch.ones(2, 3), None)
    for seed in range(6):
        torch.manual_seed(seed)
        shown, moved = CellView(join_prob=1.0)(clips, tubes, ['a dog', 'a cat'])
        assert [x.shape for x in shown] == [(2, 300, 6, 13), (3, 300, 4, 13)]
        for i, clip in enumerate(shown):
            own = (clip[0, 0, 0] == i + 1).nonzero()[:, 0] + 0.5
            wanted = torch.tensor([own.mean(), len(own) / 2])
            torch.testing.assert_close(moved.boxes[i, 0, ::2] * 13, wanted)
    shown, _ = CellView(join_prob=1.0)(clips, tubes, ['a dog', 'a dog'])
    assert [x.shape for x in shown] == [x.shape for x in clips]
