"""From sampled frames to their region proposals, for weak grounding."""

from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from torch.utils.data import get_worker_info

from heart_mm.datasets.region_cache import FrameRegions, RegionCache
from heart_mm.datasets.transforms.loading import Results
from heart_mm.errors import InputError, VideoError
from heart_mm.io.formats.youcook2 import FEATURES_SUFFIX
from heart_mm.io.formats.youcook2_features import read_boxes, read_features
from heart_mm.registry import MODELS, TRANSFORMS
from heart_mm.structures.regions import Regions

FRAMES_AT_ONCE = 16


@TRANSFORMS.register_module()
class ExtractRegions:
    """Decode those sampled frames whose regions are not in the cache, and propose some.

    Args:
        proposer: the config of a `Proposer`.
        disk_cache: a folder that keeps every frame's regions.
    """

    def __init__(self, proposer: dict[str, Any], disk_cache: str | None = None) -> None:
        self.proposer, self.disk_cache = MODELS.build(proposer), disk_cache
        self.device: str | torch.device = get_device()

    def __call__(self, results: Results) -> Results:
        video, frames = results.pop('video_reader'), results['frame_inds'].tolist()
        cache = RegionCache(self._root, video, self.proposer.fingerprint if self._root else '')
        found = {frame: own for frame in set(frames) if (own := cache.read(frame))}
        missing = set(frames) - found.keys()
        stream = video.stream(missing, self.proposer.side) if missing else iter(())
        device = 'cpu' if get_worker_info() else self.device  # the GPU is the model's
        for part in batched(stream, FRAMES_AT_ONCE, strict=False):
            ids, pictures, shapes = zip(*part, strict=True)
            features, boxes = self.proposer(np.stack(pictures), device)
            for i, frame in enumerate(ids):
                found[frame] = FrameRegions(features[i], boxes[i], np.array(shapes[i]))
                cache.write(frame, found[frame])

        clip = FrameRegions(*map(np.stack, zip(*map(found.__getitem__, frames), strict=True)))
        regions = Regions(torch.from_numpy(clip.features), clip.boxes, _regular(results))
        return results | {'regions': regions, 'original_shape': tuple(clip.shape[0].tolist())}

    @cached_property
    def _root(self) -> str | None:
        try:
            if self.disk_cache:
                Path(self.disk_cache).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f'{self.disk_cache}: {error.strerror}. Name another cache folder.'
            ) from None
        return self.disk_cache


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
