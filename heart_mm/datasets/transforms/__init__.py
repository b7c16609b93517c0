"""Pipeline steps. They pass on one dict, with MMAction2's keys where it has them.

record, filename, query, tube   from the dataset; `tube` is None outside labelled training
others                          a dict like that for each further sentence about this clip. A step
                                that reads or changes a sentence or its boxes uses `sentences`
video_reader, total_frames,
    avg_fps                     from `OpenVideo`, `OpenStoredVideo` or `mmaction.DecordInit`
segment, frame_inds             from `SampleClip` or another `Sample` step
imgs, original_shape            from `DecodeFrames` or `mmaction.DecordDecode`; (T, H, W, 3) uint8.
                                From `LoadFeatures` they are cells, with more channels
boxes, in_span                  from `LoadTube`; normalised corners, NaN where none
strong_imgs                     from `StrongView`
regions                         from `ExtractRegions` or `LoadYouCook2Regions`, in place of `imgs`
"""

from heart_mm.datasets.transforms.features import LoadFeatures, OpenStoredVideo
from heart_mm.datasets.transforms.geometry import RandomCropClip, RandomFlipClip, ResizeClip
from heart_mm.datasets.transforms.loading import DecodeFrames, LoadTube, OpenVideo
from heart_mm.datasets.transforms.packing import PackTubeInputs
from heart_mm.datasets.transforms.photometric import StrongView
from heart_mm.datasets.transforms.regions import (
    ExtractRegions,
    LoadYouCook2Regions,
    OpenYouCook2Features,
)
from heart_mm.datasets.transforms.sampling import (
    SampleAtRate,
    SampleByClock,
    SampleClip,
    SampleKeyFrames,
)
from heart_mm.datasets.transforms.text import CleanSentence

__all__ = [
    'CleanSentence',
    'DecodeFrames',
    'ExtractRegions',
    'LoadFeatures',
    'LoadTube',
    'LoadYouCook2Regions',
    'OpenStoredVideo',
    'OpenVideo',
    'OpenYouCook2Features',
    'PackTubeInputs',
    'RandomCropClip',
    'RandomFlipClip',
    'ResizeClip',
    'SampleAtRate',
    'SampleByClock',
    'SampleClip',
    'SampleKeyFrames',
    'StrongView',
]
