"""The pretrained detector's parts against brute force, worked examples and transformers itself."""

import itertools
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.ops import box_convert
from transformers import AutoModelForZeroShotObjectDetection, Owlv2Config, RobertaConfig
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from heart_mm.errors import InputError
from heart_mm.models import LinkedDetector, Linker, Matcher
from heart_mm.models.grounders.spans import best_span, boundaries_of_actionness, span_scores
from heart_mm.models.grounders.zero_shot.candidates import (
    find_candidates,
    longest_gap,
    principal_axes,
)
from heart_mm.models.grounders.zero_shot.text_side import TextSide
from heart_mm.models.grounders.zero_shot.tubes import TubeFinder, best_runs
from heart_mm.models.tracking.linking import best_path
from heart_mm.models.tracking.motion import flow_input, interpolate, propagate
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
    first, *later = windows = model.queries.windows(sentence, subject)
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

    mean, std = (torch.tensor(x)[:, None, None] for x in (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))
    ids = torch.tensor([model.towers.files.tokenizer.encode('a dog').ids])
    theirs = AutoModelForZeroShotObjectDetection.from_pretrained(folder)(
        ids, (pixels / 255 - mean) / std
    )
    torch.testing.assert_close(fused.boxes, theirs.pred_boxes, atol=1e-4, rtol=0)
    torch.testing.assert_close(fused.logits, theirs.logits[..., 0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    'sentence',
    ['it', 'a man in a red shirt with a bag', 'a dog' + ' far and away' * 8, 'a <|endoftext|> b'],
)
@torch.no_grad()
def test_the_text_tower_in_numpy_is_that_of_transformers(model, sentence):
    axes = principal_axes(model.towers.detector.class_head.dense0.weight.numpy())
    ours = TextSide.of(model).queries()(sentence)
    np.testing.assert_allclose(ours @ axes.T, model.queries(sentence).numpy(), atol=1e-5)


@torch.no_grad()
def test_a_stored_candidate_has_the_detectors_box_and_logit(model):
    frames = np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8)
    stored = find_candidates(frames, [0, 0, 1, 1], 1, model.detect)
    pixels = torch.from_numpy(frames).permute(0, 3, 1, 2)
    patches = model.towers.detect(model.towers.embed_frames(pixels).flatten(2).mT)
    corners = box_convert(patches.boxes, 'cxcywh', 'xyxy').clamp(0, 1).numpy()
    distances = np.abs(stored.corners[:, :, None] - corners[:, None]).max(axis=3)
    assert distances.min(axis=2).max() < 1e-5
    exact = patches.logits(model.queries('a dog')).numpy()
    exact = np.take_along_axis(exact, distances.argmin(axis=2)[..., None], 1)
    errors = stored.logits(TextSide.of(model).queries()('a dog')) - exact
    assert np.abs(errors).max() < exact.std() / 50


def test_the_principal_axes_are_the_singular_vectors_in_falling_order():
    weight = np.random.default_rng(0).normal(size=(5, 9))
    products = principal_axes(weight).T @ np.linalg.svd(weight).U
    np.testing.assert_allclose(np.abs(products), np.eye(5), atol=1e-6)


@given(st.integers(1, 3000), st.sampled_from([5, 29.97, 60, 240]), st.data())
def test_every_segment_has_key_frames_and_long_ones_share_the_videos(frames, fps, data):
    first, last = sorted(data.draw(st.integers(0, frames - 1)) for _ in range(2))
    whole, grid = (TubeFinder().grid(frames, fps, x) for x in ((0, frames - 1), (first, last)))
    assert ((grid >= first) & (grid <= last)).sum() >= min(7, last - first + 1)
    assert 0 < np.diff(grid).min(initial=1) <= np.diff(grid).max(initial=1) <= longest_gap(grid)
    assert last - first < 500 or np.array_equal(grid, whole)
    assert fps > 120 or len(whole) <= max(8, 2.5 * frames / fps + 2)


def test_a_span_is_the_one_that_training_reads():
    logits = torch.randn(200, 7, generator=torch.Generator().manual_seed(0))
    scores = span_scores(boundaries_of_actionness(logits), torch.ones(200, 7, dtype=bool))
    assert best_runs(logits.numpy()).tolist() == best_span(scores)[0].tolist()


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


@pytest.mark.parametrize('library', [np, torch])
def test_the_man_whose_shirt_has_the_colour_matches_best(library):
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
    choice, similarity = Matcher()(library.asarray([men + shirts]), library.asarray([logits]) * 1.0)
    assert choice[0, :3].tolist() == pytest.approx([-1 - 2 - 0.5, -2 + 1, -1 - 3], abs=1e-3)
    assert similarity[0, :2].tolist() == pytest.approx([-2.35 - 0.6 - 1.5, -2.45 + 3], abs=1e-3)


@pytest.mark.parametrize('length', [1, 2, 5])
def test_the_best_path_equals_brute_force(length):
    def weight(clip, path):
        moves = zip(steps[clip], itertools.pairwise(path), strict=True)
        return scores[clip, range(length), path].sum() + sum(step[move] for step, move in moves)

    random = np.random.default_rng(0)
    scores, steps = random.normal(size=(10, length, 3)), random.normal(size=(10, length - 1, 3, 3))
    paths = list(map(list, itertools.product(range(3), repeat=length)))
    expected = [max(paths, key=partial(weight, clip)) for clip in range(10)]
    assert best_path(scores, steps).tolist() == expected


def link(corners, logits, shifts=None):
    """One clip's choices, and the frames on which its object is present."""
    corners, logits = np.array(corners)[None], np.array(logits)[None]
    (choices,), (in_picture,) = Linker()(corners, logits, logits, shifts)
    presence = Linker().presence(logits[0, range(len(choices)), choices], in_picture)
    return choices.tolist(), np.flatnonzero(presence > 0).tolist()


def test_a_track_keeps_to_its_object_and_is_absent_where_nothing_is_like_it():
    logits = np.full((12, 2), -8.0)
    logits[4:9, 0] = 0
    logits[6, 1] = 1  # a look-alike wins one frame
    choices, present = link([[[0.1, 0.4, 0.3, 0.6], [0.7, 0.4, 0.9, 0.6]]] * 12, logits)
    assert choices[4:9] == [0] * 5
    assert present == [4, 5, 6, 7, 8]


def test_an_object_that_a_long_clip_shows_briefly_gets_a_short_span():
    logits = np.full((50, 1), -6.0)
    logits[20:24] = -1
    assert link([[[0.4, 0.4, 0.6, 0.6]]] * 50, logits)[1] == [20, 21, 22, 23]


def test_clips_that_are_linked_together_get_the_tracks_that_they_get_alone():
    random = np.random.default_rng(0)
    low = random.uniform(0, 0.6, (40, 9, 5, 2))
    corners, logits = np.concatenate([low, low + 0.4], axis=3), random.normal(size=(40, 9, 5))
    shifts = tuple(random.normal(0, 0.3, (2, 40, 9, 5, 2)))
    together = Linker()(corners, logits, logits, shifts)
    assert 0 < together.in_picture.all(axis=1).sum() < 40
    for i in range(40):
        own = [x[i, None] for x in (corners, logits, logits, *shifts)]
        alone = Linker()(*own[:3], own[3:])
        assert [x[0].tolist() for x in alone] == [x[i].tolist() for x in together]


@pytest.mark.parametrize('backwards', [False, True])
@pytest.mark.parametrize(('speed', 'last'), [(0.2, 3), (0.05, 7)])
def test_a_span_ends_where_its_object_leaves_the_picture_but_not_where_it_is_lost(
    backwards, speed, last
):
    """One walks right for four frames, while a look-alike stands throughout."""
    walker = [[0.25 + speed * t, 0.1, 0.35 + speed * t, 0.4] for t in range(4)] + [[0] * 4] * 4
    corners = np.array([[box, [0.4, 0.6, 0.5, 0.9]] for box in walker])
    logits = np.array([[0.0, -1.0]] * 4 + [[-9.0, -1.0]] * 4)
    order = list(range(8))[:: -1 if backwards else 1]
    ahead = (corners[order, :, 1:2] == 0.1)[None] * np.array([-speed if backwards else speed, 0])
    _, present = link(corners[order], logits[order], (ahead, -ahead))
    assert sorted(order[t] for t in present) == list(range(last + 1))


def swinging_thing():
    """13 grey frames on which a thing goes right and comes back, and its true boxes."""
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
    return list(map(flow_input, frames)), true


def filled(greys, tube, segment=(0, 12)):
    def path(box, key, direction):
        frames = (key + direction * np.arange(13)).clip(0, 12)
        return propagate(box[None], [greys[i] for i in frames])[0]

    pairs = list(zip(tube.boxes, tube.frames, strict=True))
    ahead, behind = (np.array([path(*pair, way) for pair in pairs]) for way in (1, -1))
    return interpolate(tube, ahead, behind, segment)


def test_a_span_reaches_half_way_to_the_next_key_frame_and_ignores_that_frames_box():
    (greys, true), keys = swinging_thing(), np.array([0, 4, 8, 12])
    boxes = true[keys]
    boxes[[0, 3]] = 0.8, 0.8, 0.9, 0.9
    tube = filled(greys, Tube((4, 8), keys, boxes))
    assert tube.span == (3, 10)
    assert np.abs(tube.boxes - true[3:11]).max() < 3 / 192


def test_a_span_reaches_its_segments_ends_beyond_the_outer_key_frames():
    (greys, true), keys = swinging_thing(), np.array([4, 8])
    tube = filled(greys, Tube((4, 8), keys, true[keys]), segment=(1, 11))
    assert tube.span == (1, 11)
    assert np.abs(tube.boxes - true[1:12]).max() < 3 / 192


def test_flow_follows_a_swing_that_interpolation_would_miss():
    (greys, true), keys = swinging_thing(), np.array([0, 12])
    errors = (filled(greys, Tube((0, 12), keys, true[keys])).boxes - true) * (192, 128, 192, 128)
    assert np.abs(errors).max() < 4  # 24 by interpolation
    assert np.abs(errors[keys]).max() < 1e-9


@pytest.mark.parametrize('shape', [(2, 2), (9, 700), (700, 33)])
def test_flow_takes_frames_of_any_shape(shape):
    still = [flow_input(np.full((*shape, 3), 90, np.uint8))] * 3
    np.testing.assert_allclose(propagate(np.array([[0.1, 0.2, 0.5, 0.6]]), still), 0, atol=1e-3)
