"""Opening a video file, and nothing but that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from heart_mm.errors import VideoError
from heart_mm.io.video.headers import lacks_its_index
from heart_mm.limits import require_frame_size

# FFmpeg tells a format by its content. It would also follow playlists, and draw text as frames.
FORMATS = (
    'mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,nut,dv,rm,wtv,dhav,ivf,yuv4mpegpipe,gif,apng,'
    'h264,hevc,vvc,av1,obu,vc1,h263,m4v,mpegvideo,mjpeg,mpjpeg,cine,ser,swf,'
    'image2,jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,webp_anim'
)
LOCAL = frozendict(format_whitelist=FORMATS, protocol_whitelist='file')


class Probed(NamedTuple):
    """What FFmpeg learns by decoding a frame on opening a file whose header tells the rest."""

    stream: int
    reorder_depth: int


@contextmanager
def opened(
    path: Path, threads: int = 1, probed: Probed | None = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """With the stream that a player shows: the default one, or else the largest."""
    # Probing cannot be turned off, but it can be given next to nothing to read or decode.
    options = {'skip_frame': 'all'} if probed else {}
    limits = {**LOCAL, 'probesize': '32'} if probed else dict(LOCAL)
    try:
        with av.open(path.absolute(), options=options, container_options=limits) as container:
            streams = [x for x in container.streams.video if x.codec_context is not None]
            streams = [x for x in streams if Disposition.attached_pic not in x.disposition]
            streams = [x for x in streams if not probed or x.index == probed.stream]
            if not streams:
                raise VideoError(f'{path}: holds no video that can be decoded. Replace the file.')
            stream = max(streams, key=_preference)
            codec = stream.codec_context
            require_frame_size(codec.height, codec.width, path)
            codec.thread_type, codec.thread_count = 'AUTO', threads
            if probed:
                codec.reorder_depth = probed.reorder_depth
            yield container, stream
    except av.FFmpegError as error:
        raise VideoError(f'{path}: {_refusal(path, error)}') from None


def _refusal(path: Path, error: av.FFmpegError) -> str:
    if lacks_its_index(path):
        return 'is cut off before its index, so no frame can be found. Replace the file.'
    if isinstance(error, av.ArgumentError):
        return (
            'not a readable video. Replace or re-encode the file. In place of a playlist, give its '
            'videos.'
        )
    return f'not a readable video ({error.strerror}). Replace or re-encode the file.'


def _preference(stream: av.VideoStream) -> tuple[bool, int]:
    codec = stream.codec_context
    return Disposition.default in stream.disposition, codec.width * codec.height


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    return (packet for packet in container.demux(stream) if packet.size)
