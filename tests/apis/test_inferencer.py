"""`TubeInferencer` on frames in memory, and beside `test`."""

import numpy as np
import pytest
import torch
from mmengine.dataset import pseudo_collate
from PIL import Image

from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.apis.loading import load_model
from heart_mm.datasets.base import load_clip
from heart_mm.errors import InputError
from heart_mm.io.video import Video, write_video
from heart_mm.structures import Record

SENTENCE = 'a man in a red jacket'


@pytest.fixture(scope='module')
def options(tiny_detector):
    return {'model.grounder.name': str(tiny_detector)}


@pytest.fixture(scope='module')
def detector(options):
    return TubeInferencer(options=options)


def panning_video(path, count):
    ground = np.random.default_rng(0).integers(256, size=(6, 8 + count // 8, 3), dtype=np.uint8)
    ground = ground.repeat(8, axis=0).repeat(8, axis=1)
    write_video(path, (ground[:, i : i + 64].copy() for i in range(count)), fps=25)
    return path


@pytest.fixture(scope='module')
def video(tmp_path_factory):
    return panning_video(tmp_path_factory.mktemp('videos') / 'a.mp4', 14)


FORMS = {
    'array': lambda x: x,
    'arrays': list,
    'floats': lambda x: x / 255,
    'large floats': lambda x: x.astype(np.float32),
    'RGBA': lambda x: np.pad(x, ((0, 0), (0, 0), (0, 0), (0, 1)), constant_values=255),
    'tensor': lambda x: torch.tensor(x).permute(0, 3, 1, 2),
    'tensors': lambda x: [*(torch.tensor(x).permute(0, 3, 1, 2) / 255).requires_grad_()],
    'images': lambda x: tuple(map(Image.fromarray, x)),
}


def answer(inferencer, *arguments, **settings):
    (row,) = inferencer(*arguments, **settings)['predictions']
    return row | {'video': None}


@pytest.mark.parametrize('form', FORMS.values(), ids=FORMS)
def test_frames_in_memory_give_their_files_tube(detector, video, form):
    frames, expected = form(Video(video).read(range(14))[0]), answer(detector, video, SENTENCE)
    assert answer(detector, frames, SENTENCE) == expected
    assert answer(detector, {'video': frames, 'query': SENTENCE}) == expected


def test_a_trained_model_takes_them_too(released, tmp_path):
    trained, path = TubeInferencer(weights=released / 'adapted.safetensors'), released / '0.mp4'
    frames = Video(path).read(range(len(Video(path))), max_side=32)[0]
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f'{number}.png')
    assert answer(trained, frames, 'a bird') == answer(trained, tmp_path, 'a bird')
    frames[:] = 0
    assert answer(trained, frames, 'a bird') != answer(trained, tmp_path, 'a bird')


def test_frames_take_a_rate_and_a_render_and_may_be_one_picture(detector, video, tmp_path):
    frames = Video(video).read(range(14))[0]
    row = answer(detector, frames, SENTENCE, fps=2, render=tmp_path / 'shown.mp4')
    assert row['span_seconds'] == [row['span'][0] / 2, (row['span'][1] + 1) / 2]
    assert Video(tmp_path / 'shown.mp4').seconds((0, 13)) == pytest.approx((0, 7))
    pictures = frames[0], Image.fromarray(frames[0]), frames[:1]
    assert len({str(answer(detector, x, SENTENCE)) for x in pictures}) == 1
    rows = detector([video, frames[:3]], SENTENCE)['predictions']
    assert [x['segment'] for x in rows] == [[0, 13], [0, 2]]


@pytest.mark.parametrize(
    ('frames', 'message'),
    [
        (np.zeros((0, 8, 8, 3), np.uint8), 'have the shape'),
        (np.zeros((2, 5, 8, 8), np.uint8), 'have the shape'),
        (np.zeros((1, 2, 3, 8, 8), np.uint8), 'have the shape'),
        (np.zeros((3, 8, 8), np.uint8), 'one RGB picture or three grey'),
        ([np.zeros((8, 8, 3)), np.zeros((8, 9, 3))], 'have the shapes'),
        (np.full((2, 8, 8, 3), -0.5), 'before any normalisation'),
        (np.full((2, 8, 8, 3), np.nan), 'before any normalisation'),
    ],
)
def test_other_arrays_are_refused(detector, frames, message):
    with pytest.raises(InputError, match=message):
        detector(frames, SENTENCE)


@pytest.mark.parametrize('segment', [None, (30, 60), (101, 330)])
def test_the_store_and_the_test_pipeline_agree(detector, options, tmp_path, segment):
    record = Record('a', panning_video(tmp_path / 'a.mp4', 420), SENTENCE, segment)
    (found,) = detector([record], return_datasamples=True)['predictions']
    model, pipeline, _ = load_model('heart/owlvit', None, 'cpu', options)
    (sample,) = model.test_step(pseudo_collate(load_clip(pipeline, [record], with_answers=False)))
    assert found.tube().span == sample.pred_tube.span
    np.testing.assert_allclose(found.tube().boxes, sample.pred_tube.boxes, atol=0.01)
    assert found.tube().score == pytest.approx(sample.pred_tube.score, rel=1e-3)
