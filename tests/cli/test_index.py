"""`index`, and `ground` on the feature store, in real processes."""

import json
import os
import random
import resource
import shutil
import signal
import sys
import time

import av
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.helpers import HEART_MM, numbered_video, run, write_lines
from tests.processes import Command

SENTENCE = 'a man in a red jacket'


class Bench:
    """Commands with the tiny detector, on a store of their own."""

    def __init__(self, folder, detector):
        self.folder, self.detector = folder, detector
        self.cache, self.videos = folder / 'cache', folder / 'videos'

    def start(self, *arguments, cache=None, before=None):
        options = '--cfg-options', f'model.grounder.name={self.detector}'
        return Command(
            [*arguments, *options], self.folder, before, HEART_MM_CACHE=cache or self.cache
        )

    def run(self, *arguments, status=0, **settings):
        done = self.start(*arguments, **settings).wait()
        assert done.returncode == status, done.stderr
        assert 'Traceback' not in done.stderr
        return done

    def tubes(self, path='videos', **settings):
        return self.run('ground', path, SENTENCE, **settings).stdout

    def fresh_tubes(self, path='videos'):
        shutil.rmtree(self.folder / 'fresh', ignore_errors=True)
        return self.tubes(path, cache=self.folder / 'fresh')

    def entries(self):
        """Each one's inode, which is another once it has been written again."""
        return {x: x.stat().st_ino for x in self.cache.glob('features/[!.]*/[!.]*')}


@pytest.fixture
def bench(tmp_path, tiny_detector):
    for length in (20, 230):
        numbered_video(tmp_path / f'videos/{length}.mp4', length)
    return Bench(tmp_path, tiny_detector)


def test_indexed_footage_gives_the_fresh_tubes_without_decoding_or_torch(bench):
    assert (
        'Indexed 2 videos: 0:00:10 of footage, of which 0:00:10'
        in bench.run('index', 'videos').stdout
    )
    stored = bench.entries()
    assert 'of which 0:00:00 was new' in bench.run('index', 'videos').stdout
    expected = bench.fresh_tubes()
    script = (
        'import sys, av; av.open = None; sys.modules.update(torch=None, transformers=None)\n'
        'from heart_mm.cli.main import main; sys.exit(main())'
    )
    arguments = (
        'ground',
        'videos',
        SENTENCE,
        '--cfg-options',
        f'model.grounder.name={bench.detector}',
    )
    done = run(
        sys.executable, '-c', script, *arguments, cwd=bench.folder, HEART_MM_CACHE=bench.cache
    )
    assert done.stdout == expected
    bench.videos.rename(bench.folder / 'moved')
    assert bench.tubes('moved') == expected.replace('videos/', 'moved/')
    assert bench.entries() == stored


def test_a_tube_file_is_indexed_by_its_segments(bench):
    rows = [{'video': 'videos/230.mp4', 'query': 'it', 'segment': x} for x in ([3, 9], [0, 150])]
    write_lines(bench.folder / 'q.jsonl', *rows)
    bench.run('index', 'q.jsonl')
    stored = bench.entries()
    bench.run('ground', '--queries', 'q.jsonl')
    assert bench.entries() == stored
    assert len(stored) == 3


def test_ten_kills_lose_no_finished_work_and_change_no_tube(bench):
    for length in range(200, 230):
        numbered_video(bench.videos / f'{length}.mp4', length)
    chance, kept = random.Random(0), {}
    for _ in range(10):
        command, wanted = bench.start('index', 'videos'), max(len(kept) + 1, 34)
        while len(bench.entries()) < wanted and command.process.is_alive():
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.02))
        command.process.kill()
        assert command.wait().returncode == -signal.SIGKILL
        assert kept.items() < bench.entries().items()
        kept = bench.entries()
    bench.run('index', 'videos')
    assert kept.items() < bench.entries().items()
    assert bench.tubes() == bench.fresh_tubes()


def test_commands_at_once_and_shards_share_one_store(bench):
    expected = bench.fresh_tubes()
    commands = [
        bench.start('index', 'videos'),
        *(bench.start('ground', 'videos', SENTENCE) for _ in 'ab'),
    ]
    results = [command.wait() for command in commands]
    assert [x.returncode for x in results] == [0] * 3
    assert [x.stdout for x in results[1:]] == [expected] * 2
    whole = bench.entries().keys()

    bench.run('index', '--clear')
    assert not bench.entries()
    shards = [bench.start('index', 'videos', '--shard', f'{i}/2') for i in (1, 2)]
    assert all('Indexed 1 videos' in shard.wait().stdout for shard in shards)
    assert bench.entries().keys() == whole


def test_damaged_entries_are_computed_again(bench):
    expected = bench.tubes()
    sound = {path: path.read_bytes() for path in bench.entries()}
    for number, path in enumerate(x for x in bench.cache.rglob('*') if x.is_file()):
        content = path.read_bytes()
        path.write_bytes([content[:-1] + bytes([content[-1] ^ 1]), content[:9], b''][number % 3])
    assert bench.tubes() == expected
    assert {path: path.read_bytes() for path in bench.entries()} == sound


def raw_video(path, frames):
    """Uncompressed, so that its size does not depend on its content."""
    with av.open(path, 'w', format='avi') as container:
        stream = container.add_stream('rawvideo', 25, width=64, height=32, pix_fmt='yuv420p')
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format='rgb24')))


def test_a_replaced_video_of_the_same_name_size_and_date_is_new(bench):
    first, second = np.random.default_rng(0).integers(256, size=(2, 9, 32, 64, 3), dtype=np.uint8)
    raw_video(path := bench.folder / 'a.avi', first)
    raw_video(other := bench.folder / 'b.avi', second)
    time.sleep(2.1)  # its hash is remembered only then
    before, status = bench.tubes('a.avi'), path.stat()
    with path.open('r+b') as file:
        file.write(other.read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (status.st_size, status.st_ino)
    assert bench.tubes('a.avi') == bench.fresh_tubes('a.avi') != before


@pytest.mark.parametrize('key', ['box_head.dense2.bias', 'owlvit.text_projection.weight'])
def test_a_changed_model_of_the_same_name_size_and_date_is_new(bench, key):
    bench.detector = shutil.copytree(bench.detector, bench.folder / 'detector')
    path = bench.detector / 'model.safetensors'
    before, status, weights = bench.tubes(), path.stat(), load_file(path)
    save_file(weights | {key: 0.3 - weights[key]}, path, {'format': 'pt'})
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert bench.tubes() == bench.fresh_tubes() != before


def fill_the_disk():
    """No file grows past 5 kB."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))


def test_a_store_that_cannot_be_written_only_slows_a_search_and_stops_indexing(bench):
    expected = bench.fresh_tubes('videos/20.mp4')
    for settings in ({'cache': bench.videos / '20.mp4/cache'}, {'before': fill_the_disk}):
        done = bench.run('ground', 'videos/20.mp4', SENTENCE, **settings)
        assert (done.stdout, done.stderr.count('cannot be written')) == (expected, 1)
        assert 'Indexing has stopped' in bench.run('index', 'videos', status=1, **settings).stderr
    assert not list(bench.cache.rglob('.partial*'))


def test_bad_videos_are_named_and_the_rest_can_be_shown_and_cleared(bench):
    (bench.videos / 'bad.mp4').write_text('no video')
    done = bench.run('index', 'videos', 'gone', status=1)
    assert 'bad.mp4: not a readable video' in done.stderr
    assert 'gone: no such file' in done.stderr
    assert 'about 2 videos' in bench.run('index', '--show').stdout
    assert 'MB  videos/20.mp4' in bench.run('index', '--show', 'videos/20.mp4').stdout
    assert 'about 1 videos' in bench.run('index', '--clear', 'videos/20.mp4').stdout
    assert 'of which 0:00:01 was new' in bench.run('index', 'videos', status=1).stdout


def test_damage_is_said_again_when_the_answer_is_stored(bench, cases):
    for _ in range(2):
        done = bench.run('ground', cases / 'one-bad-frame.mp4', SENTENCE)
        assert json.loads(done.stdout)['boxes']
        assert done.stderr.count('frame 80 is damaged') == 1


def test_a_model_that_stores_nothing_is_refused(bench, released):
    arguments = 'index', bench.videos, '--checkpoint', released / 'adapted.safetensors'
    assert 'only the pretrained detector' in run(HEART_MM, *arguments, succeeds=False).stderr
