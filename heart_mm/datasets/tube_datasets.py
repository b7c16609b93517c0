"""The registered datasets: where each one's files lie, and what to do if they do not."""

from pathlib import Path
from typing import Any

from heart_mm.datasets.base import RecordDataset
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError
from heart_mm.io.formats.downloads import VIDEO_SUFFIXES, files_by_stem
from heart_mm.io.formats.hcstvg import read_hcstvg
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.formats.vidstg import read_vidstg
from heart_mm.registry import DATASETS
from heart_mm.structures import Record

VIDSTG_URL = 'https://github.com/Guaranteer/VidSTG-Dataset'
VIDOR_URL = 'https://xdshang.github.io/docs/vidor.html'
I2O_URL = 'https://github.com/BirdFly16/I2OVOG--R2MVOG'
HCSTVG_URL = 'https://github.com/tzhhhh123/HC-STVG'

# Sentences, by the name of the annotations or of the list that narrows them.
VIDSTG_COUNTS = {
    'train_annotations.json': 80_684,
    'val_annotations.json': 8_956,
    'test_annotations.json': 10_303,
    'val_indoor_video_list.json': 5_730,
    'val_outdoor_video_list.json': 3_226,
    'test_indoor_video_list.json': 6_577,
    'test_outdoor_video_list.json': 3_726,
}
HCSTVG_COUNTS = {
    'train.json': 4_500,
    'test.json': 1_160,
    'train_v2.json': 10_131,
    'val_v2.json': 2_000,
}


@DATASETS.register_module()
class TubeFileDataset(RecordDataset):
    """The records of the tube file `ann_file`."""

    def read_records(self) -> list[Record]:
        return read_tube_file(self.ann_file, with_answers=self.labelled)


@DATASETS.register_module()
class ShapesDataset(TubeFileDataset):
    """One split of the generated benchmark, made below `data_root` on first use."""

    def __init__(self, data_root: str, domain: str, split: str, videos: int, **kwargs: Any) -> None:
        super().__init__(ann_file=str(shapes.generate(data_root, domain, split, videos)), **kwargs)


@DATASETS.register_module()
class VidSTGDataset(RecordDataset):
    """VidSTG's `ann_file` with the videos and boxes below `vidor_root`.

    A file that STCAT or TubeDETR prepared holds its own boxes, and needs only the videos.
    `video_list` is an I2O list that keeps only the indoor or the outdoor videos.
    """

    is_download = True

    def __init__(self, vidor_root: str, video_list: str | None = None, **kwargs: Any) -> None:
        self.vidor_root = Path(vidor_root)
        self.video_list = video_list
        self.missing_video_hint = f"Unpack VidOR's videos ({VIDOR_URL}) below {vidor_root}."
        super().__init__(**kwargs)

    def read_records(self) -> list[Record]:
        track_files = files_by_stem(self.vidor_root, ['.json'])
        track_hint = f"Unpack VidOR's annotations ({VIDOR_URL}) below {self.vidor_root}."
        missing = _missing_file(self.ann_file, f'the annotations folder of {VIDSTG_URL}')
        missing += _missing_file(self.video_list, I2O_URL)
        missing += _missing_videos(self.vidor_root, self.missing_video_hint)
        if missing and self.labelled and not track_files:
            missing.append(f'No boxes below {self.vidor_root}. {track_hint}')
        if missing:
            raise InputError('\n'.join(missing))

        # As STCAT does. Not on a target, where it would let the labels choose the samples.
        answerable_only = self.labelled and not self.test_mode
        records = read_vidstg(self.ann_file, self.vidor_root, self.video_list, answerable_only)
        for record in records if self.labelled else ():
            if callable(record.answer) and record.video.stem not in track_files:
                raise InputError(
                    f'{record.origin}: {record.video.stem}.json is missing. {track_hint}'
                )
        return records

    def official_count(self) -> int | None:
        return VIDSTG_COUNTS.get(Path(self.video_list or self.ann_file).name)


@DATASETS.register_module()
class HCSTVGDataset(RecordDataset):
    """HC-STVG v1's or v2's `ann_file` with the videos below `video_root`."""

    is_download = True

    def __init__(self, video_root: str, **kwargs: Any) -> None:
        self.video_root = Path(video_root)
        self.missing_video_hint = (
            f"Unpack HC-STVG's videos ({HCSTVG_URL}) below {video_root}. They come as a split "
            'archive (v1.zip, v1.z01, ...), of which unzip reads one part: use `7z x v1.zip`.'
        )
        super().__init__(**kwargs)

    def read_records(self) -> list[Record]:
        missing = _missing_file(self.ann_file, HCSTVG_URL)
        missing += _missing_videos(self.video_root, self.missing_video_hint)
        if missing:
            raise InputError('\n'.join(missing))
        return read_hcstvg(self.ann_file, self.video_root)

    def official_count(self) -> int | None:
        return HCSTVG_COUNTS.get(Path(self.ann_file).name)


def _missing_file(path: str | None, source: str) -> list[str]:
    if path is None or Path(path).is_file():
        return []
    return [f'{path} is missing. Download it from {source} and put it there.']


def _missing_videos(root: Path, hint: str) -> list[str]:
    return [] if files_by_stem(root, VIDEO_SUFFIXES) else [f'No videos below {root}. {hint}']
