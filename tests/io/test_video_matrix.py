"""Every codec, container and timing gives the frames of a plain decode, from any start."""

import av
import numpy as np
import pytest

from heart_mm.io.video import Video, write_video
from tests.helpers import frame_numbers
from tests.videos import decode_all, encode, remux, spelt

COUNT = 150
B_FRAMES = 'keyint=12:bframes=3:b-adapt=0:scenecut=0'
CODECS = {
    'h264': ('libx264', {'x264-params': B_FRAMES}, 'mp4 mov mkv ts flv avi nut h264'),
    'h264-open': ('libx264', {'x264-params': f'{B_FRAMES}:open-gop=1'}, 'mp4 mkv ts avi'),
    'h264-refresh': (
        'libx264',
        {'x264-params': 'keyint=12:intra-refresh=1:scenecut=0'},
        'mp4 mkv ts',
    ),
    'h264-interlaced': ('libx264', {'x264-params': f'{B_FRAMES}:tff=1'}, 'mp4 ts'),
    'hevc': ('libx265', {'x265-params': 'keyint=12:log-level=none'}, 'mp4 mkv ts hevc'),
    'hevc-layers': (
        'libx265',
        {'x265-params': 'keyint=24:temporal-layers=3:log-level=none'},
        'mp4',
    ),
    'av1': ('libsvtav1', {'g': '32', 'preset': '12'}, 'mp4 mkv ivf'),
    'vp9': ('libvpx-vp9', {'g': '20', 'cpu-used': '8'}, 'webm mp4'),
    'vp8': ('libvpx', {'g': '20', 'auto-alt-ref': '1', 'lag-in-frames': '16'}, 'webm'),
    'mpeg4': ('mpeg4', {'bf': '2'}, 'avi mp4 mkv'),
    'mpeg2': ('mpeg2video', {'bf': '2'}, 'mpg ts mkv'),
    'wmv': ('wmv2', {}, 'wmv'),
    'ffv1': ('ffv1', {}, 'mkv avi'),
}
STEPS = np.random.default_rng(1).choice([40, 40, 80, 400], COUNT)
TIMINGS = {'even': None, 'varying': STEPS.cumsum() - STEPS[0], 'late': 2000 + 40 * np.arange(COUNT)}
MATRIX = [
    (name, suffix, timing)
    for name, (_, _, suffixes) in CODECS.items()
    for suffix in suffixes.split()
    for timing in TIMINGS
    if timing == 'even' or (name in ('h264', 'hevc', 'av1', 'vp9') and suffix in 'mp4 mkv ts webm')
]


@pytest.mark.parametrize(('name', 'suffix', 'timing'), MATRIX)
def test_frames_and_times_from_random_starts(tmp_path, name, suffix, timing):
    codec, options, _ = CODECS[name]
    times = TIMINGS[timing]
    path = encode(tmp_path / f'a.{suffix}', map(spelt, range(COUNT)), codec, options, times)
    plain, rng = decode_all(path), np.random.default_rng(0)
    assert frame_numbers(plain) == list(range(COUNT))
    for threads in (1, 3):
        video = Video(path, threads)
        starts = rng.integers(COUNT, size=12)
        strided = (range(x, COUNT, rng.choice([1, 3, 7, 41]))[:9] for x in starts)
        for wanted in ([COUNT - 1], [0], *map(list, strided)):
            assert np.array_equal(video.read(wanted)[0], plain[wanted])

    seconds = np.arange(COUNT) / 25 if times is None else (times - times[0]) / 1000
    assert len(video) == COUNT
    np.testing.assert_allclose(video.timeline.times[:-1], seconds, atol=2e-3)
    assert video.fps == pytest.approx(COUNT / seconds[-1], rel=0.02)
    assert video.verify() == []


@pytest.mark.parametrize('suffix', ['mp4', 'mkv', 'ts'])
@pytest.mark.parametrize('name', ['h264-open', 'h264-refresh', 'hevc'])
def test_a_copy_that_starts_at_a_later_key_frame(tmp_path, name, suffix):
    def from_the_third_key(packets):
        return packets[[i for i, x in enumerate(packets) if x.is_keyframe][2] :]

    whole = encode(tmp_path / f'whole.{suffix}', map(spelt, range(COUNT)), *CODECS[name][:2])
    path = remux(whole, tmp_path / f'cut.{suffix}', from_the_third_key)
    plain, video = decode_all(path), Video(path)
    assert len(video) == len(plain) < COUNT
    for wanted in ([0, 1], [50, 77], [len(plain) - 1]):
        assert np.array_equal(video.read(wanted)[0], plain[wanted])


@pytest.mark.parametrize(
    ('codec', 'name', 'pix_fmt'),
    [
        ('libx264', 'a.mp4', 'yuv420p'),
        ('libx264', 'a.mkv', 'yuv420p'),
        ('libvpx-vp9', 'a.webm', 'yuv420p'),
        ('mjpeg', 'a.avi', 'yuvj420p'),
    ],
)
def test_one_bad_frame_costs_only_that_frame(tmp_path, codec, name, pix_fmt):
    path = encode(tmp_path / name, map(spelt, range(100)), codec, {'g': '1'}, pix_fmt=pix_fmt)
    with av.open(path) as container:
        packet = bytes(list(container.demux(video=0))[80])
    path.write_bytes(path.read_bytes().replace(packet, b'\x7f' * len(packet)))
    video = Video(path, threads=2)
    assert frame_numbers(video.read(range(100))[0]) == [*range(80), 79, *range(81, 100)]
    assert frame_numbers(Video(path).read([80, 99])[0]) == [79, 99]
    assert (
        video.flaws()
        == video.verify()
        == [f'{path}: frame 80 is damaged. Replace or re-encode it.']
    )


@pytest.mark.parametrize('suffix', ['mkv', 'avi'])
def test_a_file_that_is_cut_off_says_so(tmp_path, suffix):
    path = encode(tmp_path / f'a.{suffix}', map(spelt, range(COUNT)), *CODECS['h264'][:2])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 'is cut off: it ends after' in Video(path).flaws()[0]


def test_broadcasts_that_were_joined_go_on_in_time(tmp_path):
    parts = [
        encode(tmp_path / f'{x}.ts', map(spelt, range(x, x + 60)), *CODECS['h264'][:2])
        for x in (0, 60)
    ]
    (tmp_path / 'both.ts').write_bytes(b''.join(part.read_bytes() for part in parts))
    video = Video(tmp_path / 'both.ts')
    assert video.seconds((0, 119)) == pytest.approx((0, 4.8))
    assert [frame_numbers(video.read([x])[0])[0] for x in range(120)] == list(range(120))


def test_a_written_video_keeps_the_times_that_it_is_given(tmp_path):
    times = np.r_[0, STEPS.cumsum()] / 1000
    write_video(tmp_path / 'a.mp4', map(spelt, range(COUNT)), COUNT / times[-1], times=times)
    with av.open(tmp_path / 'a.mp4') as container:
        assert container.duration / av.time_base == pytest.approx(times[-1], abs=1e-3)
        assert [x.time for x in container.decode(video=0)] == pytest.approx(times[:-1], abs=1e-4)
