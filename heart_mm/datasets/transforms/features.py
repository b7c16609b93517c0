"""From a record to its key frames' stored cells, in place of their pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.device import get_device
from torch.utils.data import get_worker_info

from heart_mm.datasets.transforms.loading import Results
from heart_mm.datasets.transforms.motion_cues import MotionCues
from heart_mm.io.feature_store import FeatureStore
from heart_mm.io.stored_video import StoredVideo
from heart_mm.registry import MODELS, TRANSFORMS
from heart_mm.structures.cells import UNIT_STEPS
from heart_mm.structures.sampling import pace_of


@TRANSFORMS.register_module()
class OpenStoredVideo:
    """In place of `OpenVideo`. The file is not decoded unless the store lacks something."""

    def __init__(self) -> None:
        self.store = FeatureStore.default()

    def __call__(self, results: Results) -> Results:
        video = StoredVideo(replace(results['record'], video=Path(results['filename'])), self.store)
        return results | {'video_reader': video, 'total_frames': len(video), 'avg_fps': video.fps}


@TRANSFORMS.register_module()
class LoadFeatures:
    """In place of `DecodeFrames`: `imgs` are (T, h, w, C) cells, as `structures.cells` lists them.

    Args:
        encoder: the config of a frozen image encoder.
        cache_mb: each process also keeps the frames that it has read, until they fill this much.
    """

    def __init__(self, encoder: dict[str, Any], cache_mb: float = 0) -> None:
        self.encoder, self._room = MODELS.build(encoder), cache_mb * 1e6
        self.device: str | torch.device = get_device()
        self._kept: dict[tuple[object, int], np.ndarray] = {}

    def __call__(self, results: Results) -> Results:
        video, frames = results.pop('video_reader'), results['frame_inds'].tolist()
        found = {i: self._kept[video.key, i] for i in frames if (video.key, i) in self._kept}
        if missing := sorted(set(frames) - found.keys()):
            cells = self.read(video, missing)
            found |= zip(missing, cells, strict=True)
            if cells.nbytes <= self._room:
                self._room -= cells.nbytes
                self._kept |= {(video.key, i): found[i] for i in missing}
        clip = np.stack([found[i] for i in frames])
        return results | {'imgs': clip, 'original_shape': video.shape}

    def read(self, video: StoredVideo, frames: Sequence[int]) -> np.ndarray:
        # The GPU is the model's, and not a loader's worker's.
        self.encoder.device = torch.device('cpu' if get_worker_info() else self.device)
        tokens = video.features(self.encoder, frames)
        unit = (-UNIT_STEPS * np.log2(tokens['unit'][..., None])).round().clip(0, 255)
        cues = MotionCues(unit.shape[1:3], pace_of(video.record.fps or video.fps))
        others = video.features(cues, frames, cues.context)['cells']
        return np.concat([tokens['codes'].view(np.uint8), unit.astype(np.uint8), others], axis=3)
