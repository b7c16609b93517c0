import re

import numpy as np
import pytest

from heart_mm.datasets.synthetic import shapes
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video


@pytest.fixture(scope='module')
def domains(tmp_path_factory):
    root = tmp_path_factory.mktemp('shapes')
    return {name: read_tube_file(shapes.generate(root, name, 'test', 8)) for name in shapes.DOMAINS}


def frames_of(record):
    return Video(record.video).read(range(shapes.FRAMES))[0].astype(float)


def lit(record):
    tube, frames = record.tube(), frames_of(record)
    x, y = ((tube.boxes[:, :2] + tube.boxes[:, 2:]) // 2).astype(int).T
    return frames[tube.frames, y, x].min(axis=1) > 140


@pytest.mark.parametrize('name', shapes.DOMAINS)
def test_the_labels_describe_the_pixels(domains, name):
    for record in domains[name]:
        tube, frames = record.tube(), frames_of(record)
        assert tube.span[1] - tube.span[0] + 1 < shapes.FRAMES
        assert lit(record)[[0, -1]].all()
        assert lit(record).all() == (name != 'timing')
        colour = record.id.rpartition('-')[2]
        assert name == 'wording' or colour in record.query
        boxes = zip(tube.frames, tube.boxes.astype(int), strict=True)
        pixels = [frames[t, y1:y2, x1:x2].reshape(-1, 1, 3) for t, (x1, y1, x2, y2) in boxes]
        distances = np.abs(np.concatenate(pixels) - [*shapes.COLOURS.values()]).max(axis=2)
        assert [*shapes.COLOURS][(distances < 60).sum(axis=0).argmax()] == colour


def test_each_shift_changes_its_own_thing_and_no_other(domains):
    def traits(records):
        tubes = [record.tube() for record in records]
        return {
            'appearance': np.mean(
                [np.abs(np.diff(frames_of(r)[0], axis=0)).mean() for r in records]
            ),
            'scale': 1 / np.mean([(tube.boxes[:, 2] - tube.boxes[:, 0]).mean() for tube in tubes]),
            'wording': len({word for r in records for word in re.findall(r'\w+', r.query)}),
            'timing': 1 / np.mean([lit(record).mean() for record in records]),
        }

    source = traits(domains['source'])
    for name in (*shapes.SHIFTS, 'unshifted'):
        grown = {trait for trait, x in traits(domains[name]).items() if x > 1.4 * source[trait]}
        assert grown == {name} - {'unshifted'}


def test_it_is_the_same_every_time_and_splits_differ(tmp_path):
    def boxes(folder, split):
        path = shapes.generate(tmp_path / folder, 'source', split, videos=1)
        return [record.tube().boxes.tolist() for record in read_tube_file(path)]

    assert boxes('a', 'train') == boxes('b', 'train') != boxes('a', 'test')
