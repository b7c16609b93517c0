import re

import av
import numpy as np
import pytest
from PIL import Image

from heart_mm.errors import VideoError
from heart_mm.io.video import Video
from tests.helpers import frame_numbers, numbered_video


def reencode(source, path, codec, options):
    with av.open(source) as old, av.open(path, 'w') as new:
        stream = new.add_stream(codec, 25, options, width=64, height=32, pix_fmt='yuv420p')
        for frame in old.decode(video=0):
            new.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format='rgb24'))))
        new.mux(stream.encode())
    return path


@pytest.fixture(scope='module')
def original(tmp_path_factory):
    return numbered_video(tmp_path_factory.mktemp('video') / 'a.mp4', 120)


@pytest.mark.parametrize(
    ('name', 'codec', 'options'),
    [
        ('closed.mp4', 'libx264', {'x264-params': 'keyint=25:bframes=3:b-adapt=0:scenecut=0'}),
        ('open.mkv', 'libx264', {'x264-params': 'keyint=22:open-gop=1:b-adapt=0:scenecut=0'}),
        ('open.mp4', 'libx265', {'x265-params': 'keyint=22:log-level=none'}),
        ('b.avi', 'mpeg4', {'bf': '2'}),
        ('a.webm', 'libvpx-vp9', {'g': '20'}),
        ('a.ts', 'libx264', {'g': '20'}),
        ('a.mpg', 'mpeg2video', {'bf': '2'}),
        ('all-keys.mov', 'mpeg4', {'g': '1'}),
    ],
)
def test_frames_are_the_ones_asked_for(original, tmp_path, name, codec, options):
    video = Video(reencode(original, tmp_path / name, codec, options))
    assert len(video) == 120
    rng = np.random.default_rng(0)
    choices = [[0], [119], [50, 3, 50], range(120), *([i, i + 30] for i in range(18, 90))]
    for wanted in [*choices, *(rng.choice(120, 9) for _ in range(5))]:
        assert frame_numbers(video.read(wanted)[0]) == list(wanted)


def test_a_cut_by_stream_copy_starts_where_a_player_does(original, tmp_path):
    with av.open(original) as old, av.open(tmp_path / 'cut.mp4', 'w') as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        lead_in = int(15 / 25 / old.streams.video[0].time_base)
        for packet in (packet for packet in old.demux(video=0) if packet.size):
            packet.pts, packet.dts, packet.stream = (
                packet.pts - lead_in,
                packet.dts - lead_in,
                stream,
            )
            new.mux(packet)
    video = Video(tmp_path / 'cut.mp4')
    assert len(video) == 105
    assert frame_numbers(video.read([0, 40, 104])[0]) == [15, 55, 119]


def test_large_frames_shrink_and_keep_their_true_shape(original):
    frames, shape = Video(original).read([77], max_side=32)
    assert (frames.shape, shape, frame_numbers(frames)) == ((1, 16, 32, 3), (32, 64), [77])


def test_a_replaced_file_is_read_again(tmp_path):
    assert len(Video(numbered_video(tmp_path / 'a.mp4', 5))) == 5
    assert len(Video(numbered_video(tmp_path / 'a.mp4', 9))) == 9


@pytest.mark.parametrize('kept', [0, 0.5])
def test_a_damaged_file_is_named(original, tmp_path, kept):
    content = original.read_bytes()
    (tmp_path / 'bad.mp4').write_bytes(content[: int(kept * len(content))])
    with pytest.raises(VideoError, match=r'bad\.mp4: .*Replace'):
        Video(tmp_path / 'bad.mp4')


def test_a_matroska_file_that_was_cut_off_plays_and_says_so(original, tmp_path):
    path = reencode(original, tmp_path / 'a.mkv', 'libx264', {})
    assert Video(path).verify() == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert frame_numbers(Video(path).read([3])[0]) == [3]
    (flaw,) = Video(path).flaws()
    assert re.search(r'a\.mkv: is cut off: it ends after [123]\.\d of its 4\.8 seconds', flaw)


def test_frames_are_never_made_up(original):
    with pytest.raises(VideoError, match='only the frames 0 to 119'):
        Video(original).read([120])


@pytest.mark.parametrize(
    ('name', 'count', 'shape'),
    [
        ('ios9.mov', 14, (1280, 720)),
        ('video_90.mov', 3, (568, 320)),
        ('video_180.mov', 3, (320, 568)),
        ('video_270.mov', 3, (568, 320)),
        ('awesome movie.mov', 123, (480, 640)),
        ('flipping_a_pancake.mkv', 310, (240, 426)),
        ('no_duration.webm', 74, (720, 1280)),
        ('test.avi', 164, (240, 320)),
        ('pigs_in_a_polka.gif', 30, (273, 314)),
        ('h265_10bits.mp4', 30, (200, 200)),
        ('weird_aspect.small.mpg', 36, (288, 501)),
    ],
)
def test_real_containers_against_a_full_decode_through_ffmpegs_filters(clips, name, count, shape):
    path, wanted = clips / 'containers' / name, [0, count // 2, count - 1]
    video = Video(path)
    frames, shown = video.read(wanted)
    assert (len(video), shown, frames.shape[1:3]) == (count, shape, shape)

    turns = {'ios9.mov': 1, 'video_90.mov': 1, 'video_180.mov': 2, 'video_270.mov': 3}.get(name, 0)
    with av.open(path) as container:
        decoded = [f for i, f in enumerate(container.decode(video=0)) if i in wanted]
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_buffer(template=container.streams.video[0]),
            *(graph.add('transpose', 'clock') for _ in range(turns)),
            graph.add('buffersink'),
        ).configure()
        for ours, frame in zip(frames, decoded, strict=True):
            graph.push(frame)
            theirs = graph.pull().to_ndarray(format='rgb24', height=shape[0], width=shape[1])
            assert np.abs(ours.astype(int) - theirs).mean() < 0.5


@pytest.mark.parametrize(('degrees', 'hflip'), [(0, True), (90, False), (90, True), (180, True)])
def test_a_turned_and_mirrored_picture_is_shown_as_its_matrix_says(
    original, tmp_path, degrees, hflip
):
    with av.open(original) as old, av.open(tmp_path / 'turned.mp4', 'w') as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        stream.set_display_rotation(degrees, hflip=hflip)  # anticlockwise, and then mirrored
        for packet in (packet for packet in old.demux(video=0) if packet.size):
            packet.stream = stream
            new.mux(packet)
    (stored,), (shown,) = (Video(x).read([5])[0] for x in (original, tmp_path / 'turned.mp4'))
    expected = np.rot90(stored, degrees // 90)
    assert np.array_equal(shown, expected[:, ::-1] if hflip else expected)


def test_seconds_follow_the_timestamps_where_the_rate_varies(clips):
    path = clips / 'containers/awesome movie.mov'
    with av.open(path) as container:
        times = np.array([frame.time for frame in container.decode(video=0)])
    assert Video(path).seconds((40, 99)) == pytest.approx(times[[40, 100]] - times[0])


def test_a_folder_of_frames_is_a_video_in_the_order_of_their_numbers(original, tmp_path):
    for number, frame in enumerate(Video(original).read(range(12))[0]):
        Image.fromarray(frame).save(tmp_path / f'frame{number + 1}.PNG')
    (tmp_path / '._frame1.png').write_text("a Mac's shadow file")
    video = Video(tmp_path)
    frames, shape = video.read([11, 1, 9], max_side=32)
    assert (len(video), shape, frame_numbers(frames)) == (12, (32, 64), [11, 1, 9])
    assert Video(tmp_path, fps=2).seconds((2, 5)) == (1, 3)

    Image.new('RGB', (9, 9)).save(tmp_path / 'frame13.png')
    assert Video(tmp_path).key != video.key
    with pytest.raises(VideoError, match=r'frame13\.png: is 9 x 9'):
        Video(tmp_path).read([12])
