"""Pictures as a player shows them, and what is no video at all."""

import os

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from heart_mm.errors import VideoError
from heart_mm.io.video import Video
from heart_mm.io.video.file import VideoFile
from tests.helpers import frame_numbers, numbered_video
from tests.videos import encode, spelt

PQ, HLG, BT2020 = 16, 18, 9
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def in_hdr(colour, curve):
    """By BT.2100, with white at 203 nits."""
    nits = 203 * TO_BT2020 @ (np.array(colour) / 255) ** 2.4
    if curve == PQ:
        y = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y)) ** 78.84375
    scene = nits / 1000 * (nits @ (0.2627, 0.6780, 0.0593) / 1000) ** (1 / 1.2 - 1)
    curved = 0.17883277 * np.log((12 * scene - 0.28466892).clip(min=1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), curved)


@pytest.mark.parametrize(
    ('curve', 'codec', 'name', 'pix_fmt'),
    [
        (PQ, 'libx265', 'a.mov', 'yuv420p10le'),
        (PQ, 'ffv1', 'a.mkv', 'yuv444p12le'),
        (HLG, 'libx265', 'a.mp4', 'yuv420p10le'),
        (HLG, 'libsvtav1', 'a.webm', 'yuv420p10le'),
    ],
)
def test_hdr_is_tone_mapped(tmp_path, curve, codec, name, pix_fmt):
    colours = [(200, 30, 30), (128, 128, 128), (220, 170, 140), (60, 90, 200)]
    tags = dict(color_trc=curve, color_primaries=BT2020, colorspace=BT2020, color_range=1)

    def frame(colour):
        pixels = np.tile((65535 * in_hdr(colour, curve)).astype(np.uint16), (130, 200, 1))
        rgb = av.VideoFrame.from_ndarray(pixels, format='rgb48le')
        yuv = rgb.reformat(format=pix_fmt, dst_colorspace='BT2020', dst_color_range='MPEG')
        yuv.color_trc, yuv.color_primaries = curve, BT2020
        return yuv

    options = {'x265-params': 'lossless=1:log-level=none'} if codec == 'libx265' else {}
    path = encode(tmp_path / name, map(frame, colours), codec, options, pix_fmt=pix_fmt, **tags)
    for max_side in (None, 50):
        frames = Video(path).read(range(4), max_side)[0]
        np.testing.assert_allclose(frames[:, -1, -1].astype(int), colours, atol=16)


@pytest.mark.parametrize(('codec', 'name'), [('libx265', 'a.mp4'), ('libvpx-vp9', 'a.webm')])
def test_full_range_and_bt709_are_respected(tmp_path, codec, name):
    rgb = av.VideoFrame.from_ndarray(np.full((64, 64, 3), (240, 20, 90), np.uint8), format='rgb24')
    yuv = rgb.reformat(format='yuv420p', dst_colorspace='ITU709', dst_color_range='JPEG')
    path = encode(tmp_path / name, [yuv], codec, colorspace=1, color_range=2)
    np.testing.assert_allclose(Video(path).read([0])[0][0, 9, 9].astype(int), (240, 20, 90), atol=4)


@pytest.mark.parametrize('kind', ['png', 'tif', 'float.tif', 'gray16le', 'gray12le'])
def test_deep_grey_keeps_its_contrast_on_one_scale(tmp_path, kind):
    ramp = np.tile(1000 + 2 * np.arange(128), (16, 1))
    pictures = [(ramp + 256 * i).astype(np.uint16) for i in (0, 1)]
    pictures[0][8, 100] = 4095  # a stuck pixel
    if kind.startswith('gray'):
        frames = [av.VideoFrame.from_ndarray(x, format=kind) for x in pictures]
        path = encode(tmp_path / 'a.mkv', frames, 'ffv1', pix_fmt=kind)
    else:
        for i, x in enumerate(pictures):
            Image.fromarray(x.astype(np.float32) if 'float' in kind else x).save(
                tmp_path / f'{i}.{kind}'
            )
        path = tmp_path
    cold, warm = (Video(path).read([i])[0][0, 0, :, 1].astype(int) for i in (0, 1))
    np.testing.assert_allclose(np.r_[cold, warm], np.arange(256), atol=1)


@pytest.mark.parametrize('kind', ['png', 'tif', 'yuv420p16le', 'gbrp16le'])
def test_deep_grey_may_be_stored_as_colour(tmp_path, kind):
    def read(folder, pictures):
        folder.mkdir()
        if kind.endswith('le'):
            frames = [av.VideoFrame.from_ndarray(x, format='rgb48le') for x in pictures]
            return Video(encode(folder / 'a.mkv', frames, 'ffv1', pix_fmt=kind)).read([0])[0][0]
        for i, x in enumerate(pictures):
            cv2.imwrite(folder / f'{i}.{kind}', x)
        return Video(folder).read([0])[0][0]

    grey = np.tile((7000 + 8 * np.arange(128, dtype=np.uint16))[:, None], (16, 1, 3))
    np.testing.assert_allclose(read(tmp_path / 'a', [grey])[0, :, 1], np.arange(0, 256, 2), atol=2)
    # A film in colour may begin in grey.
    film = read(tmp_path / 'b', [grey, grey * np.uint16([1, 3, 1])])
    np.testing.assert_allclose(film, 29, atol=4)


@pytest.mark.parametrize(
    ('curve', 'primaries', 'stored'),
    [(1, BT2020, (172, 111, 103)), (2, 12, (188, 106, 103)), (8, 1, (142, 27, 27))],
)
def test_a_wide_gamut_and_linear_light_keep_their_colours(tmp_path, curve, primaries, stored):
    pixels = np.tile((257 * np.array(stored)).astype(np.uint16), (16, 16, 1))
    frame = av.VideoFrame.from_ndarray(pixels, format='rgb48le').reformat(format='gbrp16le')
    frame.color_trc, frame.color_primaries = curve, primaries
    tags = dict(color_trc=curve, color_primaries=primaries)
    path = encode(tmp_path / 'a.mkv', [frame], 'ffv1', pix_fmt='gbrp16le', **tags)
    np.testing.assert_allclose(
        Video(path).read([0])[0][0, 8, 8].astype(int), (200, 100, 100), atol=6
    )


@pytest.mark.parametrize(
    ('name', 'codec'), [('a.wmv', 'wmv2'), ('a.mxf', 'mpeg2video'), ('a.flv', 'libx264')]
)
def test_a_file_that_states_its_length_says_when_it_is_cut_off(tmp_path, name, codec):
    path = encode(tmp_path / name, map(spelt, range(100)), codec)
    assert Video(path).verify() == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 'is cut off: it ends after' in Video(path).flaws()[0]
    assert frame_numbers(Video(path).read([3])[0]) == [3]


def test_an_mp4_that_ends_before_its_index_is_called_cut_off(tmp_path):
    path = encode(tmp_path / 'a.mp4', map(spelt, range(50)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VideoError, match='is cut off before its index'):
        Video(path)


def save_frames(folder, names):
    for number, name in enumerate(names):
        Image.fromarray(spelt(number)).save(folder / name)


@pytest.mark.parametrize(
    'names',
    [
        't_0.0.jpg t_0.05.jpg t_0.25.jpg t_0.5.jpg t_0.75.jpg t_1.jpg t_10.0.jpg',
        '1.8.png 1.9.png 1.10.png 1.11.png 2.0.png',
        '9.950.png 10.000.png 10.050.png',
        '2024.9.1.png 2024.11.1.png',
        '1.jpg 2.png 10.JPEG',
        'a.png b.png c.png',
    ],
)
def test_frames_come_in_the_order_of_their_names(tmp_path, names):
    save_frames(tmp_path, names.split())
    assert frame_numbers(list(Video(tmp_path))) == list(range(len(names.split())))


@pytest.mark.parametrize(
    ('names', 'message'),
    [
        ('1.jpg 2.jpg 1.png 2.png', r'1\.jpg and 1\.png would be the same frame'),
        ('f_01.png f_01_mask.png', 'would be the same frame'),
        ('1.png 2.png cover.png', r'cover\.png: has no number'),
    ],
)
def test_other_pictures_among_the_frames_are_named(tmp_path, names, message):
    save_frames(tmp_path, names.split())
    with pytest.raises(VideoError, match=message):
        Video(tmp_path)


def test_a_damaged_picture_costs_only_its_frame(tmp_path):
    save_frames(tmp_path, [f'{i}.png' for i in range(4)])
    (tmp_path / '2.png').write_bytes(b'')
    video = Video(tmp_path)
    assert frame_numbers(list(video)) == [0, 1, 1, 3]
    assert 'frame 2 is damaged' in video.flaws()[0]


@pytest.mark.parametrize(
    ('name', 'text'),
    [
        ('live.m3u8', '#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\na.ts\n'),
        ('notes.txt', 'some words\n' * 500),
        ('list.mp4', 'ffconcat version 1.0\nfile a.ts\n'),
    ],
)
def test_text_and_playlists_are_no_videos(tmp_path, name, text):
    numbered_video(tmp_path / 'a.ts', 9)
    (tmp_path / name).write_text(text)
    with pytest.raises(VideoError, match='not a readable video'):
        Video(tmp_path / name)


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / 'a.mp4')
    with pytest.raises(VideoError, match='a pipe or a device'):
        Video(tmp_path / 'a.mp4')


@pytest.mark.parametrize(
    ('name', 'count', 'seconds', 'shape', 'flaw'),
    [
        ('av1.mp4', 1300, 52, (144, 256), None),
        ('intra-refresh.mp4', 250, 10, (64, 128), None),
        ('open-gop-cut.mp4', 96, 3.84, (64, 128), None),
        ('copied-h264.avi', 120, 4.8, (96, 160), None),
        ('variable-rate.ts', 120, 11.88, (96, 160), None),
        ('two-streams.mkv', 120, 4.8, (96, 160), None),
        ('size-change.webm', 50, 2, (96, 160), None),
        ('cut-off.mkv', 82, 3.36, (96, 160), 'is cut off'),
        ('one-bad-frame.mp4', 200, 8, (64, 96), 'frame 80 is damaged'),
    ],
)
def test_awkward_files(cases, name, count, seconds, shape, flaw):
    video = Video(cases / name)
    assert (len(video), video.shape) == (count, shape)
    assert video.seconds((0, count - 1)) == pytest.approx((0, seconds))
    starts = [x for x in (68, 433, 42, 81) if x < count]
    sampled = [video.read([x])[0][0] for x in starts]
    assert np.array_equal(sampled, np.array(list(video))[starts])
    assert [flaw in x for x in video.verify()] == [True] * bool(flaw)


def test_a_phones_red_and_a_clip_whose_picture_starts_late(cases):
    red = Video(cases / 'hdr-pq.mov').read([0])[0][0, 32, 32]
    np.testing.assert_allclose(red.astype(int), (200, 30, 30), atol=4)
    stored, counted = (Video(cases / 'late-start.mkv', constant_rate=x) for x in (False, True))
    assert len(counted) == 500
    assert np.array_equal(counted.read([0, 3, 102, 499])[0], stored.read([0, 0, 99, 496])[0])


@pytest.mark.parametrize('name', ['a.mp4', 'a.mkv'])
@pytest.mark.parametrize('codec', ['libx264', 'libx265'])
def test_an_ordinary_file_is_read_without_probing_or_decoding_it_whole(tmp_path, name, codec):
    path = encode(tmp_path / name, map(spelt, range(120)), codec, {'g': '12', 'bf': '3'})
    video = VideoFile(path, ())
    for wanted in ([0, 1, 2], [77], [50, 118, 119]):
        assert frame_numbers(list(video.pictures(np.array(wanted), None))) == wanted
    assert video.index.probed
