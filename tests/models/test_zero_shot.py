"""The pretrained detector's parts against brute force, worked examples and transformers itself."""

import itertools

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForZeroShotObjectDetection, Owlv2Config, RobertaConfig

from heart_mm.errors import InputError
from heart_mm.models import LinkedDetector, Linker, Matcher
from heart_mm.models.encoders.owlvit import PIXEL_MEAN, PIXEL_STD
from heart_mm.models.tracking.linking import best_path
from heart_mm.models.tracking.motion import Motion
from heart_mm.structures import Tube
from heart_mm.text.phrases import split_phrases
from tests.helpers import tiny_detector_in


@pytest.fixture(scope='module')
def model(tiny_detector):
    model = LinkedDetector(str(tiny_detector), precision='float32')
    model.init_weights()
    return model.eval()


@pytest.mark.parametrize(
    ('sentence', 'subject', 'parts'),
    [
        ('A purple book that a woman opens', 'a purple book', []),
        ('a red and white football rolling away', 'a red and white football', []),
        ('a horse and its rider', 'a horse', []),
        ('the ball juggled by a man in green', 'the ball', []),
        ('There is a young smiling woman.', 'a young smiling woman', []),
        ('a man in a dark top and jeans walks left', 'a man', ['a dark top', 'jeans']),
        ('a man in red and walks off', 'a man', ['red']),
        ('the runner on the left, in yellow shorts', 'the runner', ['yellow shorts']),
        ('a cat in the kitchen', 'a cat', []),
        ('who holds the toy?', 'a person', []),
        ('what is behind the dog?', 'what is behind the dog?', []),
        ('ein roter Hund', 'ein roter hund', []),
    ],
)
def test_a_sentence_gives_its_subject_and_parts(sentence, subject, parts):
    assert split_phrases(sentence) == (subject, parts)


WORDS = ['a', 'the', 'in', 'and', 'with', ',', 'dog', 'red', 'runs', 'there', 'is', '狗', 'zq' * 8]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=30))
def test_no_word_of_any_sentence_is_lost_to_the_token_limit(model, words):
    sentence, tokenizer = ' '.join(words), model.towers.files.tokenizer
    subject, parts = split_phrases(sentence)
    assert all([subject, *parts])
    first, *later = windows = model.towers.windows(sentence, subject)
    lead = tokenizer.encode(subject).ids[1:-1][:7]
    assert max(map(len, windows)) <= 16
    assert all(window[1 : 1 + len(lead)] == lead for window in later)
    read = first[:-1] + [token for window in later for token in window[1 + len(lead) : -1]]
    assert [*read, first[-1]] == tokenizer.encode(sentence).ids


@torch.no_grad()
def test_the_last_word_of_a_long_sentence_changes_its_embedding(model):
    start = 'a dog that runs' + ' far and away' * 8
    left, right = model.encode_text([f'{start} left', f'{start} right']).values[:, 1]
    assert not torch.allclose(left, right)
    with pytest.raises(InputError, match='600 tokens, and 512 are read'):
        model.encode_text(['dog ' * 600])


@pytest.mark.parametrize('family', ['owlvit', 'owlv2'])
@torch.no_grad()
def test_boxes_and_logits_are_those_of_transformers(tiny_detector, tmp_path, family):
    folder = tiny_detector if family == 'owlvit' else tiny_detector_in(tmp_path, Owlv2Config)
    model = LinkedDetector(str(folder), precision='float32').eval()
    model.init_weights()
    pixels = torch.randint(256, (1, 3, 64, 64), dtype=torch.uint8)
    fused = model.fuse(model.encode_frames([pixels]), model.encode_text(['a dog']))

    mean, std = (torch.tensor(x)[:, None, None] for x in (PIXEL_MEAN, PIXEL_STD))
    ids = torch.tensor([model.towers.files.tokenizer.encode('a dog').ids])
    theirs = AutoModelForZeroShotObjectDetection.from_pretrained(folder)(
        ids, (pixels / 255 - mean) / std
    )
    torch.testing.assert_close(fused.boxes, theirs.pred_boxes, atol=1e-4, rtol=0)
    torch.testing.assert_close(fused.logits, theirs.logits[..., 0], atol=1e-4, rtol=1e-4)


def test_another_kind_of_model_is_refused(tmp_path):
    RobertaConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r'is a roberta model\. Set model\.grounder\.name'):
        LinkedDetector(str(tmp_path))


def test_a_part_is_asked_for_in_its_own_colour_and_in_every_colour():
    subject, whole, shirt, any_shirt, bag, any_bag = Matcher.queries(
        'a man in a pale blue shirt with a bag'
    )
    assert (subject, shirt, bag, any_bag) == (
        ['a man'],
        ['a pale blue shirt'],
        ['a bag'],
        ['a bag'],
    )
    assert whole == ['a man in a pale blue shirt with a bag']
    assert len(any_shirt) == 11
    assert {'a blue shirt', 'a red shirt'} < set(any_shirt)


def test_the_man_whose_shirt_has_the_colour_matches_best():
    men = [[0.0, 0, 0.2, 1], [0.4, 0, 0.6, 1], [0.8, 0, 1.0, 1]]
    shirts = [[0.0, 0.2, 0.2, 0.5], [0.4, 0.2, 0.6, 0.5]]
    # By column: the subject, the sentence, the shirt as named, and in any colour.
    logits = [
        [-1, -1, -9, -9],
        [-2, -2, -9, -9],
        [-1, -1, -9, -9],
        [-9, -9, -4, -3],
        [-9, -9, -2, -4],
    ]
    choice, similarity = Matcher()(torch.tensor([men + shirts]), torch.tensor([logits]).float())
    assert choice[0, :3].tolist() == pytest.approx([-1 - 2 - 0.5, -2 + 1, -1 - 3], abs=1e-3)
    assert similarity[0, :2].tolist() == pytest.approx([-2.35 - 0.6 - 1.5, -2.45 + 3], abs=1e-3)


@pytest.mark.parametrize('length', [1, 2, 5])
def test_the_best_path_equals_brute_force(length):
    def weight(path):
        moves = zip(steps, itertools.pairwise(path), strict=True)
        return scores[range(length), path].sum() + sum(step[move] for step, move in moves)

    torch.manual_seed(0)
    for _ in range(10):
        scores, steps = torch.randn(length, 3), list(torch.randn(length - 1, 3, 3))
        paths = map(list, itertools.product(range(3), repeat=length))
        assert best_path(scores, steps) == max(paths, key=weight)


def present(track):
    return (track.presence > 0).nonzero()[:, 0].tolist()


def test_a_track_keeps_to_its_object_and_is_absent_where_nothing_is_like_it():
    corners = torch.tensor([[0.1, 0.4, 0.3, 0.6], [0.7, 0.4, 0.9, 0.6]]).expand(12, 2, 4)
    logits = torch.full((12, 2), -8.0)
    logits[4:9, 0] = 0
    logits[6, 1] = 1  # a look-alike wins one frame
    track = Linker()(corners, logits, logits)
    assert track.cells[4:9].tolist() == [0] * 5
    assert present(track) == [4, 5, 6, 7, 8]


def test_an_object_that_a_long_clip_shows_briefly_gets_a_short_span():
    corners, logits = torch.tensor([[[0.4, 0.4, 0.6, 0.6]]] * 50), torch.full((50, 1), -6.0)
    logits[20:24] = -1
    assert present(Linker()(corners, logits, logits)) == [20, 21, 22, 23]


@pytest.mark.parametrize('backwards', [False, True])
@pytest.mark.parametrize(('speed', 'last'), [(0.2, 3), (0.05, 7)])
def test_a_span_ends_where_its_object_leaves_the_picture_but_not_where_it_is_lost(
    backwards, speed, last
):
    """One walks right for four frames, while a look-alike stands throughout."""
    walker = [[0.25 + speed * t, 0.1, 0.35 + speed * t, 0.4] for t in range(4)] + [[0] * 4] * 4
    corners = torch.tensor([[box, [0.4, 0.6, 0.5, 0.9]] for box in walker])
    logits = torch.tensor([[0.0, -1.0]] * 4 + [[-9.0, -1.0]] * 4)

    def propagate(boxes, start, end):
        step = speed * (end - start) * (-1 if backwards else 1)
        return boxes + (boxes[:, 1:2] == 0.1) * torch.tensor([step, 0, step, 0])

    order = list(range(8))[:: -1 if backwards else 1]
    track = Linker()(corners[order], logits[order], logits[order], propagate)
    assert sorted(order[t] for t in present(track)) == list(range(last + 1))


def swinging_thing():
    """The motion of 13 frames on which a thing goes right and comes back, and its true boxes."""
    random = np.random.default_rng(0)
    ground, thing = (
        cv2.GaussianBlur(random.integers(256, size=(*size, 3), dtype=np.uint8), (0, 0), 1.5)
        for size in ((128, 192), (48, 48))
    )
    lefts = 40 + np.array([0, 4, 8, 12, 16, 20, 24, 20, 16, 12, 8, 4, 0])
    frames = np.repeat(ground[None], len(lefts), axis=0)
    for frame, left in zip(frames, lefts, strict=True):
        frame[40:88, left : left + 48] = thing
    true = np.array([[left, 40, left + 48, 88] for left in lefts]) / (192, 128, 192, 128)
    return Motion(frames), true


def test_a_span_reaches_half_way_to_the_next_key_frame_and_ignores_that_frames_box():
    (motion, true), keys = swinging_thing(), np.array([0, 4, 8, 12])
    boxes = true[keys]
    boxes[[0, 3]] = 0.8, 0.8, 0.9, 0.9
    tube = motion.spread(Tube((1, 2), np.arange(4), boxes), keys)
    assert tube.span == (3, 10)
    assert np.abs(tube.boxes - true)[3:11].max() < 3 / 192


def test_flow_follows_a_swing_that_interpolation_would_miss():
    (motion, true), keys = swinging_thing(), np.array([0, 12])
    errors = (motion.fill(keys, true[keys]) - true) * (192, 128, 192, 128)
    assert np.abs(errors).max() < 4  # 24 by interpolation
    assert np.abs(errors[keys]).max() < 1e-9


@pytest.mark.parametrize('shape', [(2, 2), (9, 700), (700, 33)])
def test_flow_takes_frames_of_any_shape(shape):
    still, box = np.full((3, *shape, 3), 90, np.uint8), np.array([[0.1, 0.2, 0.5, 0.6]])
    np.testing.assert_allclose(Motion(still).propagate(box, 2, 0)[-1], box, atol=1e-3)
