"""From sampled frames to their region proposals, for weak grounding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from torch.utils.data import get_worker_info

from heart_mm.datasets.transforms.loading import Results
from heart_mm.errors import InputError, VideoError
from heart_mm.io.feature_store import FeatureStore
from heart_mm.io.formats.youcook2 import FEATURES_SUFFIX
from heart_mm.io.formats.youcook2_features import read_boxes, read_features
from heart_mm.io.stored_video import StoredVideo
from heart_mm.registry import MODELS, TRANSFORMS
from heart_mm.structures.regions import Regions


@TRANSFORMS.register_module()
class ExtractRegions:
    """The sampled frames' regions. Only those that the feature store lacks are decoded.

    Args:
        proposer: the config of a `Proposer`.
        disk_cache: a folder for a store of its own, with no limit to its size.
    """

    def __init__(self, proposer: dict[str, Any], disk_cache: str | None = None) -> None:
        self.proposer = MODELS.build(proposer)
        self.store = FeatureStore(disk_cache) if disk_cache else FeatureStore.default()
        self.device: str | torch.device = get_device()

    def __call__(self, results: Results) -> Results:
        record = replace(results['record'], video=results.pop('video_reader').path)
        video = StoredVideo(record, self.store)
        # The GPU is the model's, and not a loader's worker's.
        self.proposer.device = torch.device('cpu' if get_worker_info() else self.device)
        found = video.features(self.proposer, results['frame_inds'].tolist())
        regions = Regions(torch.from_numpy(found['features']), found['boxes'], _regular(results))
        return results | {'regions': regions, 'original_shape': video.shape}


@TRANSFORMS.register_module()
class OpenYouCook2Features:
    """In place of `OpenVideo`: a segment's official features, as a video of one frame a second."""

    def __call__(self, results: Results) -> Results:
        record = results['record']
        if record.video.suffix != FEATURES_SUFFIX:
            raise InputError(
                f"{record.video}: this model reads YouCook2's official features, which cannot be "
                'made from a video. Train one from videos, as weak/contextual_mil does.'
            )
        features = read_features(record.video)
        return results | {'features': features, 'total_frames': len(features), 'avg_fps': 1}


@TRANSFORMS.register_module()
@dataclass
class LoadYouCook2Regions:
    """In place of `ExtractRegions`: the first `count` official proposals of each sampled frame."""

    count: int = 20

    def __call__(self, results: Results) -> Results:
        record, frames = results['record'], results['frame_inds']
        features = results.pop('features')[frames, : self.count].half()
        if not features.isfinite().all():
            raise VideoError(f'{record.video}: holds values that are not finite. Replace the file.')
        # Training has no frame size, and needs no boxes: their file is large.
        height, width = record.frame_shape or (1, 1)
        boxes = np.zeros((*features.shape[:2], 4))
        if record.frame_shape:
            boxes = read_boxes(record.video, frames)[:, : self.count] / ((width, height) * 2)
        regions = Regions(features, boxes, _regular(results))
        return results | {'regions': regions, 'original_shape': (height, width)}


def _regular(results: Results) -> np.ndarray:
    return results.get('is_regular', np.full(len(results['frame_inds']), True))
