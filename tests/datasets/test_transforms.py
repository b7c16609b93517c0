import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from heart_mm.datasets.transforms import (
    CleanSentence,
    DecodeFrames,
    RandomCropClip,
    RandomFlipClip,
    ResizeClip,
    StrongView,
)
from heart_mm.errors import InputError, VideoError
from heart_mm.io.video import Video
from heart_mm.registry import DATASETS
from heart_mm.text.sides import swap_left_and_right
from tests.helpers import frame_numbers, needs_mmaction, numbered_video, write_lines

LABEL = {'span': [40, 59], 'boxes': {'40': [16, 8, 32, 24], '59': [16, 8, 32, 24]}}


@pytest.fixture(autouse=True)
def seed():
    np.random.seed(0)


@pytest.fixture
def dataset(tmp_path):
    numbered_video(tmp_path / 'a.mp4', 100)

    def build(row, sampling, *steps, reader=('OpenVideo', 'DecodeFrames'), **options):
        path = write_lines(tmp_path / 't.jsonl', {'video': 'a.mp4', 'query': 'it', **row})
        pipeline = [
            dict(type=reader[0]),
            dict(type='SampleClip', **sampling),
            dict(type=reader[1]),
            dict(type='LoadTube'),
            *steps,
            dict(type='PackTubeInputs'),
        ]
        steps = [{**step, '_scope_': 'heart_mm'} for step in pipeline]
        cfg = dict(type='TubeFileDataset', ann_file=str(path), pipeline=steps, **options)
        return DATASETS.build(cfg)

    return build


@pytest.mark.parametrize(
    'reader',
    [
        ('OpenVideo', 'DecodeFrames'),
        pytest.param(('mmaction.DecordInit', 'mmaction.DecordDecode'), marks=needs_mmaction),
    ],
)
def test_frames_and_labels_of_a_segment(dataset, reader):
    item = dataset(LABEL | {'segment': [10, 90]}, {'num_frames': 7}, reader=reader)[0]
    sample, wanted = item['data_samples'], [10, 23, 36, 50, 63, 76, 90]
    assert frame_numbers(item['inputs'].frames) == sample.frame_ids.tolist() == wanted
    assert sample.gt_instances.in_span.tolist() == [frame == 50 for frame in wanted]
    assert sample.gt_instances.bboxes[3].tolist() == [0.375, 0.5, 0.25, 0.5]


def test_a_temporal_crop_keeps_a_frame_on_each_side_of_the_span(dataset):
    data = dataset(LABEL, {'num_frames': 100, 'crop_prob': 1.0})
    ends = np.array([data[0]['data_samples'].frame_ids[[0, -1]] for _ in range(20)])
    assert ends[:, 0].max() < 40 < 59 < ends[:, 1].min()
    assert len(np.unique(ends, axis=0)) > 10


@pytest.mark.parametrize(
    ('options', 'frames'),
    [({}, [0, 49, 99]), ({'labelled': False}, [0, 99]), ({'test_mode': True}, [0, 99])],
)
def test_only_labelled_training_lets_the_span_choose_frames(dataset, options, frames):
    sample = dataset(LABEL, {'num_frames': 2}, **options)[0]['data_samples']
    assert set(sample.frame_ids) <= set(frames)
    assert (49 in sample.frame_ids) == ('gt_instances' in sample) == (not options)


def test_a_hidden_frame_is_in_the_span_without_a_box(dataset):
    row = {'segment': [0, 2], 'boxes': {'0': [0, 0, 9, 9], '1': None, '2': [0, 0, 9, 9]}}
    labels = dataset(row, {'num_frames': 8})[0]['data_samples'].gt_instances
    assert (labels.in_span.tolist(), labels.visible.tolist()) == ([1, 1, 1], [1, 0, 1])
    assert labels.bboxes.isfinite().all()


def test_a_video_shorter_than_its_record_is_named(dataset):
    with pytest.raises(VideoError, match=r't.jsonl:1: .*a.mp4: ends at frame 99'):
        dataset(LABEL | {'segment': [0, 150]}, {'num_frames': 4})[0]


@pytest.mark.parametrize('box', [[0.1, 0.2, 0.5, 0.9], [300, 200, 400, 300]])
def test_boxes_in_other_units_are_refused(dataset, box):
    with pytest.raises(InputError, match=r't\.jsonl:1: the boxes do not fit the 64 x 32 picture'):
        dataset({'boxes': {'0': box, '9': box}}, {'num_frames': 4})[0]


def test_odd_spaces_and_quotes_do_not_reach_the_model(dataset):
    data = dataset(LABEL | {'query': 'the\xa0man\u2019s  hat'}, {'num_frames': 1})
    assert data[0]['data_samples'].query == "the man's hat"


def test_a_source_needs_answers(dataset):
    with pytest.raises(InputError, match=r't\.jsonl:1: no span or boxes'):
        dataset({}, {'num_frames': 4})


def test_both_views_share_frames_and_geometry(dataset):
    strong = dict(type='StrongView', jitter_prob=1.0, blur_prob=0.0)
    steps = dict(type='RandomFlipClip'), dict(type='RandomCropClip'), strong
    data = dataset({}, {'num_frames': 9}, *steps, labelled=False)
    for views in (data[0]['inputs'] for _ in range(8)):
        assert not torch.equal(views.frames, views.weak)
        pixels = torch.stack([views.frames.flatten(), views.weak.flatten()]).float()
        assert pixels.corrcoef()[0, 1] > 0.99


def test_boxes_follow_the_pixels():
    for _ in range(60):
        x, y = np.random.randint(0, 100), np.random.randint(0, 70)
        clip = np.zeros((1, 100, 140, 3), np.uint8)
        clip[0, y : y + 30, x : x + 40] = 255
        boxes = np.array([[x, y, x + 40, y + 30]]) / (140, 100, 140, 100)
        results = {'imgs': clip, 'boxes': boxes, 'query': ''}
        for step in (RandomFlipClip(), RandomCropClip(1, [100], (30, 90)), ResizeClip(200)):
            results = step(results)
        (frame,) = results['imgs']
        rows, columns = np.nonzero(frame[..., 0] > 127)
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(results['boxes'][0] * (frame.shape[1::-1] * 2), seen, atol=1)


@pytest.mark.parametrize(
    ('shape', 'side', 'expected'),
    [((1080, 1920), 448, (405, 720)), ((480, 640), 224, (224, 298)), ((640, 480), 224, (298, 224))],
)
def test_resizing_is_stcats(shape, side, expected):
    clip = np.random.randint(0, 256, (1, *shape, 3), np.uint8)
    (frame,) = ResizeClip(side)({'imgs': clip})['imgs']
    exact = torch.nn.functional.interpolate(
        torch.tensor(clip).permute(0, 3, 1, 2).float(), expected, mode='bilinear'
    )
    np.testing.assert_allclose(frame, exact[0].permute(1, 2, 0), atol=1)


@pytest.mark.parametrize('change', ['brightness', 'contrast', 'saturation'])
def test_colour_jitter_is_torchvisions(change):
    clip = np.random.randint(60, 180, (1, 8, 8, 3), np.uint8)
    options = dict(brightness=0, contrast=0, saturation=0, hue=0) | {change: 0.4}
    strong = StrongView(1.0, grey_prob=0, blur_prob=0, **options)({'imgs': clip, 'query': ''})[
        'strong_imgs'
    ]
    ours, image = (torch.tensor(x).permute(0, 3, 1, 2) / 255 for x in (strong, clip))
    adjust = getattr(reference, f'adjust_{change}')
    errors = [(adjust(image, f) - ours).abs().max() for f in np.linspace(0.6, 1.4, 201)]
    assert min(errors) < 1 / 255 < (image - ours).abs().max()


def test_one_draw_serves_all_frames_and_greyscale_is_grey():
    clip = np.random.randint(0, 256, (1, 16, 16, 3), np.uint8).repeat(4, axis=0)
    strong = StrongView(jitter_prob=1, grey_prob=1, blur_prob=1)({'imgs': clip, 'query': ''})[
        'strong_imgs'
    ]
    assert (strong == strong[:1, ..., :1]).all()
    assert strong.std() < clip.std()


@pytest.mark.parametrize(
    ('query', 'keep', 'stays_red'),
    [('a Reddish hat', True, True), ('a tired man', True, False), ('a red hat', False, False)],
)
def test_a_named_colour_stays_true(query, keep, stays_red):
    view = StrongView(1.0, hue=0.5, grey_prob=0.5, keep_named_colours=keep)
    results = {'imgs': np.full((1, 4, 4, 3), (150, 40, 40), np.uint8), 'query': query}
    pixels = [view(results)['strong_imgs'][0, 0, 0].tolist() for _ in range(10)]
    assert all(red > green == blue for red, green, blue in pixels) == stays_red


@pytest.mark.parametrize(
    ('sentence', 'flipped'),
    [
        ('left of the right one', 'right of the left one'),
        ('Left, RIGHT-hand, leftmost.', 'Right, LEFT-hand, rightmost.'),
        ('a bright cleft, upright leftover', 'a bright cleft, upright leftover'),
    ],
)
def test_a_flip_swaps_whole_words(sentence, flipped):
    assert swap_left_and_right(sentence) == flipped
    assert RandomFlipClip(1.0)({'imgs': [], 'query': sentence})['query'] == flipped


def test_sentences_are_cleaned_as_for_stcat():
    assert CleanSentence()({'query': "The  man's 2 hats.\xa0"})['query'] == 'the man s hats'


def test_the_frame_cache_is_exact_bounded_and_notices_a_changed_video(tmp_path):
    def read(path, frames):
        results = decode({'video_reader': Video(path), 'frame_inds': np.array(frames)})
        return frame_numbers(results['imgs'])

    decode = DecodeFrames(cache_mb=0.1)  # a video of 10 frames takes 0.06
    videos = [numbered_video(tmp_path / f'{name}.mp4', 10) for name in 'abc']
    assert [read(videos[0], frames) for frames in ([1, 7], [0, 9])] == [[1, 7], [0, 9]]
    assert read(numbered_video(videos[0], 12), [11]) == [11]
    assert [read(video, [3]) for video in videos] == [[3]] * 3
    assert len(decode.cache.videos) == 2
