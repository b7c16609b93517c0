import numpy as np

from heart_mm.datasets import shapes
from heart_mm.datasets.formats.tube_file import read_tube_file
from heart_mm.datasets.video import Video


def test_the_labels_describe_the_pixels(tmp_path):
    records = read_tube_file(shapes.generate(tmp_path, 'target', 'test', videos=5))
    assert len(records) == 15
    for record in records:
        tube, video = record.tube(), Video(record.video)
        frames, _ = video.read(range(len(video)))
        assert tube.span[1] - tube.span[0] + 1 < len(video)
        colour = next(rgb for name, rgb in shapes.COLOURS.items() if name in record.query)
        for frame, (x1, y1, x2, y2) in zip(tube.frames, tube.boxes.astype(int), strict=True):
            x, y = (x1 + x2) // 2, (y1 + y2) // 2
            assert frames[frame, y, x].min() > 200  # lit
            ring = frames[frame, [y - 7, y + 6, y, y], [x, x, x - 7, x + 6]]
            assert np.abs(np.median(ring, axis=0) - colour).max() < 50


def test_it_is_the_same_every_time_and_splits_differ(tmp_path):
    def boxes(folder, split):
        path = shapes.generate(tmp_path / folder, 'source', split, videos=1)
        return [record.tube().boxes.tolist() for record in read_tube_file(path)]

    assert boxes('a', 'train') == boxes('b', 'train') != boxes('a', 'test')
