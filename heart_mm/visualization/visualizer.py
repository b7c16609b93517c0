import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.visualization import Visualizer

from heart_mm.io.files import PathLike
from heart_mm.io.outputs import Output
from heart_mm.io.video import Video
from heart_mm.registry import HOOKS, VISUALIZERS
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.visualization.drawing import COLOURS, TRUE_COLOUR, Mark
from heart_mm.visualization.render import preview_frames, write_preview

STRIP_FRAMES = 6


@VISUALIZERS.register_module()
class TubeVisualizer(Visualizer):
    """Draws a sample's true tube in white, and the predicted one in orange."""

    def add_datasample(  # type: ignore[override]
        self,
        name: str,
        video: PathLike,
        data_sample: TubeDataSample,
        draw_gt: bool = True,
        draw_pred: bool = True,
        show: bool = False,
        wait_time: float = 0,
        out_path: PathLike | None = None,
        step: int = 0,
    ) -> None:
        """As the MP4 `out_path`, or else as a strip of frames for the backends."""
        source, segment = (
            Video.of(replace(data_sample.record, video=Path(video))),
            data_sample.segment,
        )
        marks = [Mark(data_sample.get('gt_tube'), TRUE_COLOUR)] * draw_gt
        marks += [Mark(data_sample.get('pred_tube'), COLOURS[0])] * draw_pred
        marks[-1:] = [mark._replace(caption=data_sample.record.query) for mark in marks[-1:]]
        if out_path is not None:
            write_preview(out_path, source, segment, marks)
        if show or out_path is None:
            middles = np.linspace(segment[0], segment[1], 2 * STRIP_FRAMES + 1)[1::2]
            ids = middles.round().astype(int).tolist()
            strip = np.hstack(list(preview_frames(source, ids, segment, marks)))
            if show:
                self.show(strip, name, wait_time)
            else:
                self.add_image(name, strip, step)


@HOOKS.register_module()
class TubeVisualizationHook(Hook):
    """Draws every `interval`-th sample of validation and testing. Its arguments are MMAction2's."""

    def __init__(
        self,
        enable: bool = False,
        interval: int = 1,
        show: bool = False,
        wait_time: float = 2,
        out_dir: str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.enable, self.interval, self.out_dir = enable, max(1, interval), out_dir
        self.show, self.wait_time, self.overwrite = show, wait_time, overwrite

    def _after_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Any = None,
        mode: str = 'train',
    ) -> None:
        for sample in outputs if self.enable and mode != 'train' else ():
            if sample.sample_idx % self.interval or not len(sample.frame_ids):
                continue
            # An id is any text, and this becomes a file's name.
            name = f'{sample.sample_idx}-' + re.sub(r'[^\w-]+', '_', sample.record.id)[:60]
            path = self.out_dir and Path(self.out_dir, f'{name}.mp4')
            out = path and Output(path, 'test', [sample.record.video], self.overwrite)
            with out.writing() if out else nullcontext():
                runner.visualizer.add_datasample(
                    name,
                    sample.record.video,
                    sample,
                    show=self.show,
                    wait_time=self.wait_time,
                    out_path=path,
                    step=runner.iter if mode == 'val' else 0,
                )
