import os
import stat
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heart_mm.errors import InputError, VideoError
from heart_mm.io import feature_store
from heart_mm.io.feature_store import FeatureStore
from heart_mm.io.stored_video import StoredVideo
from heart_mm.structures import Record
from tests.helpers import frame_numbers, numbered_video

GROUP = 'a' * 64
ARRAYS = {'x': np.arange(12, dtype=np.float16).reshape(3, 4).T, 'y': np.array([-1], np.int8)}


def as_lists(arrays):
    return arrays and {name: (x.dtype, x.tolist()) for name, x in arrays.items()}


def test_an_entry_comes_back_as_it_was_and_only_its_owner_can_read_it(tmp_path):
    store = FeatureStore(tmp_path / 'cache')
    store.write(GROUP, 1, ARRAYS)
    assert as_lists(store.read(GROUP, 1)) == as_lists(ARRAYS)
    assert store.read(GROUP, 2) is None
    assert not any(x.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for x in tmp_path.rglob('*'))


@settings(deadline=None, derandomize=True)
@given(st.data())
def test_an_entry_with_any_damage_is_absent(tmp_path_factory, data):
    store = FeatureStore(tmp_path_factory.mktemp('store'))
    store.write(GROUP, 1, ARRAYS)
    (path,) = store.folder.glob(f'{GROUP}/*')
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        content[at] ^= data.draw(st.integers(1, 255))
    else:
        del content[at:]
    path.write_bytes(content)
    assert store.read(GROUP, 1) is None


def test_an_entry_under_anothers_name_is_absent(tmp_path):
    store = FeatureStore(tmp_path)
    for key in (1, 2):
        store.write(GROUP, key, ARRAYS)
    first, second = store.folder.glob(f'{GROUP}/*')
    first.replace(second)
    assert store.read(GROUP, 1) is store.read(GROUP, 2) is None


def test_the_limit_holds_over_many_commands_and_spares_what_is_read(tmp_path):
    (tmp_path / 'features/mine').mkdir(parents=True)
    (own := tmp_path / 'features/mine/notes.txt').write_text('not an entry')
    for key in range(40):
        store = FeatureStore(tmp_path, max_gb=1e-3)
        store.write(GROUP, key, {'x': np.zeros(100_000, np.uint8)})
        for path in store.folder.glob(f'{GROUP}/*'):  # two minutes pass
            os.utime(path, (0, path.stat().st_mtime - 120))
        assert store.read(GROUP, 0)
        assert sum(store.sizes().values()) <= 1e6
    kept = [key for key in range(40) if store.read(GROUP, key)]
    assert kept == [0, *range(41 - len(kept), 40)]
    assert len(kept) >= 8
    store.clear()
    assert (store.sizes(), own.exists()) == ({}, True)


@pytest.mark.parametrize('limit', ['20GB', '0', '-1', 'nan'])
def test_a_wrong_limit_is_named(monkeypatch, limit):
    monkeypatch.setenv('HEART_MM_CACHE_GB', limit)
    with pytest.raises(InputError, match=f"HEART_MM_CACHE_GB is '{limit}'"):
        FeatureStore.default()


@pytest.mark.parametrize('has_ctime', [True, False])
def test_a_files_hash_is_remembered_until_it_changes(tmp_path, monkeypatch, has_ctime):
    monkeypatch.setattr(feature_store, 'SETTLED_SECONDS', 0)
    if not has_ctime:
        monkeypatch.setattr(feature_store, 'version_of_files', lambda paths: [(0, 0, 0, 0)])
    store, path = FeatureStore(tmp_path), tmp_path / 'file'
    path.write_bytes(bytes(100_000))
    before, status = store.identify([path]), path.stat()
    written = store.written
    assert (store.identify([path]), store.written) == (before, written) != (before, 0)
    time.sleep(0.02)
    with path.open('r+b') as file:
        file.seek(20_000 if has_ctime else 50_000)
        file.write(b'1')
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert store.identify([path]) != before


class NumberReader:
    fingerprint, max_side = 'numbers', 64

    def __init__(self):
        self.seen = []

    def __call__(self, frames):
        self.seen += frame_numbers(frames)
        return {'number': np.array(frame_numbers(frames))[:, None]}


def test_a_frame_is_encoded_once_however_its_video_is_moved(tmp_path):
    store, path, encoder = FeatureStore(tmp_path), tmp_path / 'a.mp4', NumberReader()
    for frames in ([5, 3, 3], [30, 5, 1]):
        path = path.rename(tmp_path / 'b.mkv') if path.exists() else numbered_video(path, 40)
        found = StoredVideo(Record('', path, 'it'), store).features(encoder, frames)
        assert found['number'][:, 0].tolist() == frames
    assert encoder.seen == [3, 5, 1, 30]


def test_a_video_that_changes_while_it_is_read_leaves_nothing_under_its_old_hash(tmp_path):
    store, path = FeatureStore(tmp_path), numbered_video(tmp_path / 'a.mp4', 9)
    video = StoredVideo(Record('', path, 'it'), store)
    before = store.sizes()
    numbered_video(path, 9, shape=(64, 64))
    with pytest.raises(VideoError, match='changed while it was read'):
        video.features(NumberReader(), [2])
    assert store.sizes() == before
