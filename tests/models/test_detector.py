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
from heart_mm.models import LinkedDetector, Linker
from heart_mm.models.grounders.detector.linking import sum_tracks
from heart_mm.models.grounders.detector.motion import Motion
from heart_mm.models.grounders.detector.phrases import split_phrases
from heart_mm.models.grounders.detector.towers import PIXEL_MEAN, PIXEL_STD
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


WORDS = ['a', 'the', 'in', 'and', 'with', ',', 'dog', 'red', 'runs', 'there', 'is', '狗', 'zq' * 30]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=40))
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


@pytest.mark.parametrize('reduce', [torch.amax, torch.logsumexp])
@pytest.mark.parametrize('length', [1, 4])
def test_track_sums_equal_brute_force(reduce, length):
    torch.manual_seed(length)
    (scores, entering, leaving), steps = torch.randn(3, length, 3), torch.randn(length - 1, 3, 3)
    tracks = []
    for first, last in itertools.combinations_with_replacement(range(length), 2):
        for choice in itertools.product(range(3), repeat=last - first + 1):
            path = list(enumerate(choice, start=first))
            weight = entering[path[0]] + leaving[path[-1]] + sum(scores[place] for place in path)
            weight += sum(steps[t, k, next_k] for (t, k), (_, next_k) in itertools.pairwise(path))
            tracks.append((path, weight))

    through, total = sum_tracks(scores, steps, entering, leaving, reduce)
    torch.testing.assert_close(total, reduce(torch.stack([w for _, w in tracks]), 0))
    for place in itertools.product(range(length), range(3)):
        weights = torch.stack([w for path, w in tracks if place in path])
        torch.testing.assert_close(through[place], reduce(weights, 0))


def test_a_track_keeps_to_its_object_and_is_present_only_while_that_is_seen():
    corners = torch.tensor([[0.1, 0.4, 0.3, 0.6], [0.7, 0.4, 0.9, 0.6]]).expand(12, 2, 4)
    logits = torch.full((12, 2), -8.0)
    logits[4:9, 0] = 0
    logits[6, 1] = 1  # a look-alike wins one frame
    track = Linker(candidates=2)(corners, logits)
    assert track.cells[4:9].tolist() == [0] * 5
    assert (track.presence > 0).nonzero()[:, 0].tolist() == [4, 5, 6, 7, 8]


def test_flow_follows_a_swing_that_interpolation_would_miss():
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
    keys = np.array([0, 12])
    errors = (Motion(frames).fill(keys, true[keys]) - true) * (192, 128, 192, 128)
    assert np.abs(errors).max() < 4  # 24 by interpolation
    assert np.abs(errors[keys]).max() < 1e-9


@pytest.mark.parametrize('shape', [(2, 2), (9, 700), (700, 33)])
def test_flow_takes_frames_of_any_shape(shape):
    still, box = np.full((3, *shape, 3), 90, np.uint8), np.array([[0.1, 0.2, 0.5, 0.6]])
    np.testing.assert_allclose(Motion(still).carry(box, 2, 0)[-1], box, atol=1e-3)
