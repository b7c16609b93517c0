import os
import shutil

import numpy as np
import pytest

from heart_mm.io.video import Video, decoding
from heart_mm.io.video.cache import DiskCache
from tests.helpers import frame_numbers, numbered_video

WANTED = np.array([3, 3, 200, 257, 299])


@pytest.fixture
def path(tmp_path):
    return numbered_video(tmp_path / 'a.mp4', 300)


def read(cache, path, max_side=None):
    frames, shape = cache.read(Video(path), WANTED, max_side)
    assert (frame_numbers(frames), shape) == ([3, 3, 200, 1, 43], (32, 64))  # numbers have 8 bits
    return frames


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def test_a_hit_opens_no_video_and_equals_a_miss_and_a_full_cache(path, tmp_path, monkeypatch):
    missed, full = read(DiskCache(tmp_path / 'c'), path), DiskCache(tmp_path / 'full', max_gb=0)
    assert np.array_equal(read(full, path), missed)
    assert size_of(full.folder) == 0
    assert read(DiskCache(tmp_path / 'c'), path, max_side=32).shape == (5, 16, 32, 3)
    assert np.abs(missed.astype(int) - Video(path).read(WANTED)[0]).mean() < 2
    monkeypatch.delattr(decoding, 'opened')
    assert np.array_equal(read(DiskCache(tmp_path / 'c'), path), missed)


def test_a_changed_video_is_noticed_even_with_its_old_size_and_date(tmp_path):
    path, other = numbered_video(tmp_path / 'a.mp4', 9), numbered_video(tmp_path / 'b.mp4', 5)
    os.truncate(other, path.stat().st_size)
    cache = DiskCache(tmp_path / 'c')
    cache.read(Video(path), np.array([1]), None)
    shutil.copystat(path, other)
    shutil.copy2(other, path)
    assert len(Video(path)) == 5
    cache.read(Video(path), np.array([1]), None)
    assert len(list(cache.folder.iterdir())) == 2


def test_a_damaged_block_is_made_again(path, tmp_path):
    cache = DiskCache(tmp_path / 'c')
    before = read(cache, path)
    for block, kept in zip(sorted(cache.folder.iterdir()), (0, 5000), strict=True):
        os.truncate(block, kept)
    assert np.array_equal(read(cache, path), before)
    assert size_of(cache.folder) > 100_000


def test_the_bound_holds_and_only_its_own_stale_blocks_make_room(path, tmp_path):
    folder, other = tmp_path / 'c', shutil.copy(path, tmp_path / 'b.mp4')
    read(DiskCache(folder), path)
    first, max_gb = set(folder.iterdir()), (size_of(folder) + 10) / 1e9
    (folder / 'notes.txt').touch()
    read(DiskCache(folder, max_gb), other)
    assert set(folder.glob('*.frames')) == first

    for file in folder.iterdir():
        os.utime(file, (0, 0))
    read(DiskCache(folder, max_gb), other)
    assert not set(folder.iterdir()) & first
    assert 0 < size_of(folder) <= max_gb * 1e9
    assert (folder / 'notes.txt').exists()
