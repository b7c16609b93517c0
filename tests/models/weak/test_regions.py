import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from heart_mm.datasets.base import pipeline_input
from heart_mm.datasets.synthetic import kitchen
from heart_mm.datasets.transforms import ExtractRegions, OpenVideo, SampleByClock
from heart_mm.errors import InputError, InputWarning
from heart_mm.evaluation.scores import box_iou
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from heart_mm.models.weak import DetectorProposals, MSERProposals
from heart_mm.structures import Record
from tests.helpers import numbered_video


def sampled(segment, rate=30, scored=(), **options):
    record = Record('a', 'a.mp4', 'a pan', segment, scored_frames=scored)
    clip = {'record': record, 'tube': None, 'total_frames': 900, 'avg_fps': rate}
    results = SampleByClock(**options)(clip)
    return results['frame_inds'].tolist(), results['is_regular'].tolist()


@pytest.mark.parametrize(
    ('segment', 'options', 'frames'),
    [
        ((60, 149), {}, [75, 105, 135]),
        ((76, 135), {}, [105, 135]),
        ((60, 119), {'rate': 29.97}, [75, 105]),
        ((0, 29), {'fps': 2}, [8, 22]),
        ((20, 24), {}, [22]),
        ((3, 5), {'fps': 60}, [3, 4, 5]),
        ((0, 269), {'num_frames': 5}, [15, 75, 135, 195, 255]),
        ((0, 59), {'num_frames': 5}, [15, 15, 15, 45, 45]),
    ],
)
def test_frames_follow_the_videos_clock(segment, options, frames):
    assert sampled(segment, **options)[0] == frames


def test_random_frames_come_one_from_each_part():
    np.random.seed(0)
    draws = np.array([sampled((0, 299), num_frames=5, at_random=True)[0] for _ in range(40)])
    assert [set(column) for column in draws.T] == [{15 + 60 * i, 45 + 60 * i} for i in range(5)]


def test_scored_frames_are_added_and_marked():
    assert sampled((0, 59), scored=(7, 15, 600)) == ([7, 15, 45], [False, True, True])


def best_ious(truth, boxes):
    return [box_iou(np.tile(box, (len(boxes), 1)), boxes).max() for box in np.array(truth)]


def test_mser_finds_plain_things_and_not_their_holes():
    frame = np.full((60, 100, 3), 90, np.uint8)
    frame[10:30, 10:40], frame[30:54, 60:84], frame[36:48, 66:78] = (200, 30, 30), (30, 30, 220), 90
    features, boxes = MSERProposals()(frame[None]).values()
    assert (features.shape, boxes.shape) == ((1, 20, 256), (1, 20, 4))
    things = [[10, 10, 40, 30], [60, 30, 84, 54]]
    pixels = boxes[0] * (100, 60, 100, 60)
    assert best_ious(things, pixels[:2]) == pytest.approx([1, 1])
    assert best_ious([[66, 36, 78, 48]], pixels)[0] < 0.5


@pytest.mark.parametrize('shape', [(1, 1), (2, 50), (40, 40)])
def test_a_blank_or_tiny_frame_gets_distinct_windows(shape):
    features, boxes = MSERProposals(count=100)(np.zeros((2, *shape, 3), np.uint8)).values()
    assert np.isfinite(features).all()
    assert len(np.unique(boxes[0], axis=0)) == 100


def test_the_detectors_first_proposal_is_transformers_own_best_detection(clips):
    (record,) = (x for x in read_tube_file(clips / 'davis.jsonl') if x.video.stem == 'bear')
    frames, (height, width) = Video(record.video).read([0])
    proposer = DetectorProposals(precision='float32')
    features, boxes = proposer(frames).values()
    assert (features.shape, boxes.shape) == ((1, 20, 2048), (1, 20, 4))
    processor = AutoImageProcessor.from_pretrained(proposer.name)
    size = {'height': round(height * 640 / width), 'width': 640}
    with torch.no_grad():
        outputs = AutoModelForObjectDetection.from_pretrained(proposer.name)(
            **processor(Image.fromarray(frames[0]), size=size, return_tensors='pt')
        )
    (found,) = processor.post_process_object_detection(outputs, 0.9)
    assert best_ious(found['boxes'][found['scores'].argmax(), None].numpy(), boxes[0, :1])[0] > 0.97
    assert best_ious(record.tube().boxes[:1], boxes[0, :1] * ((width, height) * 2))[0] > 0.8


def test_another_kind_of_detector_is_refused(tiny_detector):
    with pytest.raises(InputError, match=r'owlvit model. Set .* to one of the kind detr'):
        DetectorProposals(str(tiny_detector))(np.zeros((1, 40, 40, 3), np.uint8))


def extract(video, frames, cache=None, **proposer):
    results = OpenVideo()(pipeline_input(Record('a', video, 'a pan')))
    step = ExtractRegions({'type': 'MSERProposals', **proposer}, cache and str(cache))
    results = pickle.loads(pickle.dumps(step))(results | {'frame_inds': np.array(frames)})
    return (
        results['regions'].features.tolist(),
        results['regions'].boxes.tolist(),
        results['original_shape'],
    )


def versions(cache):
    return {path: path.stat().st_ino for path in cache.glob('*/[0-9a-f]*/*')}


def test_each_frame_is_extracted_once_and_the_cache_changes_no_result(tmp_path):
    video, cache = numbered_video(tmp_path / 'a.mp4', 30), tmp_path / 'cache'
    assert extract(video, [3, 3, 9], cache) == extract(video, [3, 3, 9])
    first = versions(cache)
    assert extract(video, range(20), cache) == extract(video, range(20))
    assert (len(first), len(versions(cache))) == (1 + 2, 1 + 20)  # one tells of the video
    assert first.items() <= versions(cache).items()


def test_a_damaged_entry_another_proposer_and_a_changed_video_are_extracted_anew(tmp_path):
    video, cache = numbered_video(tmp_path / 'a.mp4', 9), tmp_path / 'cache'
    expected = extract(video, [5], cache)
    for path in versions(cache):
        path.write_bytes(path.read_bytes()[:-9])
    assert extract(video, [5], cache) == expected
    assert extract(video, [5], cache, count=21) == extract(video, [5], count=21)
    numbered_video(video, 9, shape=(48, 64))
    assert extract(video, [5], cache)[2] == (48, 64)


def test_a_cache_that_cannot_be_made_is_named_and_changes_no_result(tmp_path):
    video = numbered_video(tmp_path / 'a.mp4', 9)
    with pytest.warns(InputWarning, match=r'a\.mp4/cache/features: cannot be written'):
        assert extract(video, [5], video / 'cache') == extract(video, [5])


def test_the_generated_things_are_where_their_boxes_say_and_often_absent(tmp_path):
    records = read_tube_file(kitchen.generate(tmp_path, 'val', 12))
    shares, distances = [], []
    for record in records:
        assert f'the {record.noun}' in record.query
        frames, boxes = record.tube().visible()
        shares.append(len(frames) / kitchen.FRAMES)
        picture, (x1, _, x2, y2) = Video(record.video).read(frames[:1])[0][0], boxes[0].astype(int)
        colour = kitchen.LOOKS[record.noun][0]  # every form touches the middle of its lower edge
        distances.append(np.abs(picture[y2 - 3, (x1 + x2) // 2] - np.array(colour)).max())
    assert 0.4 < np.mean(shares) < 0.7
    assert np.median(distances) < 40
