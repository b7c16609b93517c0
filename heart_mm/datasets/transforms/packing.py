import numpy as np
import torch
from mmengine.structures import InstanceData
from torchvision.ops import box_convert

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.errors import InputError
from heart_mm.registry import TRANSFORMS
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.views import Views


@TRANSFORMS.register_module()
class PackTubeInputs:
    """Give `inputs`, which are the clip's `Regions` or else its `Views`, and `data_samples`."""

    def __call__(self, results: Results) -> Results:
        inputs = results.get('regions') or _views(results)
        first, *others = (
            {'inputs': inputs, 'data_samples': _sample(results, own)} for own in sentences(results)
        )
        return first | ({'others': others} if others else {})


def _views(results: Results) -> Views:
    """Only a clip without a tube keeps both."""
    views = Views(_tensor(results['strong_imgs' if 'strong_imgs' in results else 'imgs']))
    if results['tube'] is None and 'strong_imgs' in results:
        views.weak = _tensor(results['imgs'])
    return views


def _sample(clip: Results, own: Results) -> TubeDataSample:
    record = own['record']
    sample = TubeDataSample(
        metainfo={
            'record': record,
            'query': own['query'],
            'frame_ids': clip['frame_inds'],
            'segment': clip['segment'],
            'video_frames': clip.get('total_frames'),
            'fps': record.fps or clip.get('avg_fps'),
            'ori_shape': record.frame_shape or tuple(clip['original_shape']),
        }
    )
    if 'boxes' in own:
        corners = torch.from_numpy(own['boxes']).float()
        sample.gt_instances = InstanceData(
            bboxes=box_convert(corners, 'xyxy', 'cxcywh').nan_to_num(0.0),
            in_span=torch.from_numpy(own['in_span']),
            visible=(corners[:, 2:] > corners[:, :2]).all(dim=1),
        )
    elif own['tube'] is not None:
        raise InputError('A training pipeline needs LoadTube. Add it after the decoding step.')
    return sample


def _tensor(frames: np.ndarray | list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(frames))
