"""A prediction is scored against the record of its own video and sentence, or not at all."""

import random

import pytest

from heart_mm.errors import InputError
from heart_mm.evaluation.tube_files import evaluate_files
from tests.helpers import numbered_video, write_lines


def tube(video, query, at, **fields):
    """Tubes at different places `at` do not overlap."""
    box = [20 * at, 0, 20 * at + 10, 10]
    return {'video': video, 'query': query, 'boxes': {'0': box, '9': box}, **fields}


@pytest.fixture
def score(tmp_path):
    def score(truths, predictions, folder='.'):
        (tmp_path / folder).mkdir(exist_ok=True)
        files = tmp_path / 'gt.jsonl', tmp_path / folder / 'pred.jsonl'
        write_lines(files[0], *truths)
        write_lines(files[1], *predictions)
        return evaluate_files(*files)['m_vIoU']

    return score


QUESTIONS = [
    tube('a.mp4', 'the dog', 0),
    tube('b.mp4', 'the dog', 1),
    tube('a.mp4', 'the cat', 2),
    tube('c1/clip.mp4', 'it', 3),
    tube('c2/clip.mp4', 'it', 4),
    tube('long.mp4', 'it', 5, segment=[0, 20]),
    tube('long.mp4', 'it', 6, segment=[0, 90]),
    tube('pan.mp4', 'oil in a pan', 7, noun='oil'),
    tube('pan.mp4', 'oil in a pan', 8, noun='pan'),
]


@pytest.mark.parametrize('folder', ['.', 'moved'])
@pytest.mark.parametrize('seed', range(12))
def test_any_order_and_any_ids_give_the_same_score(score, seed, folder):
    rng = random.Random(seed)

    def shuffled(rows):
        rows = rng.sample(rows, len(rows))
        ids = rng.choice(
            [[None] * 9, range(9), rng.sample(range(9), 9), rng.sample('abcdefghi', 9)]
        )
        return [row | {'id': name} for row, name in zip(rows, ids, strict=True)]

    assert score(shuffled(QUESTIONS), shuffled(QUESTIONS), folder) == 100


def test_spelling_and_a_wider_segment_make_no_other_question(score):
    truths = [tube('a.mp4', 'The  dog.', 0, segment=[0, 9]), tube('b.mp4', 'the dog', 1)]
    assert score(truths, [tube('./a.mp4', 'the dog', 0, segment=[0, 99])]) == 50


def test_files_of_one_name_are_told_apart_by_their_content(score, tmp_path):
    (tmp_path / 'other').mkdir()
    numbered_video(tmp_path / 'a.mp4', 3)
    numbered_video(tmp_path / 'other/a.mp4', 3)
    assert score(QUESTIONS[:1], QUESTIONS[:1], 'other') == 100
    numbered_video(tmp_path / 'other/a.mp4', 4)
    with pytest.raises(InputError, match='is about another video'):
        score(QUESTIONS[:1], QUESTIONS[:1], 'other')


TWICE = [tube('a.mp4', 'a dog', 0), tube('a.mp4', 'a dog', 1)]


@pytest.mark.parametrize(
    ('truths', 'predictions', 'message'),
    [
        (TWICE, TWICE[::-1], r'gt.jsonl:2: both .*pred.jsonl:1 and .*pred.jsonl:2'),
        (
            [QUESTIONS[0] | {'id': 'x'}],
            [QUESTIONS[2] | {'id': 'x'}],
            r'pred.jsonl:1: has another sentence than .*gt.jsonl:1',
        ),
        (QUESTIONS[3:4], QUESTIONS[4:5], r'pred.jsonl:1: is about another video .*gt.jsonl:1'),
        (QUESTIONS[7:8], QUESTIONS[8:9], 'another segment or noun'),
    ],
)
def test_what_cannot_be_decided_names_both_lines(score, truths, predictions, message):
    with pytest.raises(InputError, match=message):
        score(truths, predictions)


def test_ids_tell_repeats_apart(score):
    named = [row | {'id': name} for row, name in zip(TWICE, 'ab', strict=True)]
    assert score(named, named[::-1]) == 100


@pytest.mark.parametrize(
    ('true', 'found', 'message'),
    [
        (
            {},
            {'boxes': {'0': [0.1, 0.1, 0.5, 1.02]}},
            r'pred.jsonl:1: its boxes lie between 0 and 1',
        ),
        ({'boxes': {'0': [0.1, 0.1, 0.5, 0.5]}}, {}, r'gt.jsonl:1: its boxes lie between 0 and 1'),
        ({}, {'boxes': {}, 'span': [0, 9]}, 'has no boxes within its span'),
        ({}, {'span': [40, 49]}, 'has no boxes within its span'),
        ({}, {'boxes': None}, 'has no span and boxes for any'),
        ({'width': 64, 'height': 32}, {'Width': 640, 'Height': 320}, 'width 640 and height 320'),
        ({}, {'width': 640, 'height': 320}, 'of 64 x 32'),
    ],
)
def test_boxes_in_another_unit_are_named(score, tmp_path, true, found, message):
    numbered_video(tmp_path / 'a.mp4', 3)
    assert score(QUESTIONS[:1], [QUESTIONS[0] | {'width': 64, 'height': 32}]) == 100
    with pytest.raises(InputError, match=message):
        score([QUESTIONS[0] | true], [QUESTIONS[0] | found])
