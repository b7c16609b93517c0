"""Time forward, loss and backward of a full-size model on one clip, with and without the fast path.

The baseline is the same model in float32 with torchvision's own forward pass in its backbone:
BatchNorm not folded, and channels first. Run: python benchmarks/training_step.py
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import nn

from heart_mm.apis.configs import load_config
from heart_mm.models.precision import has_fast_bfloat16
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets, span_mask

DEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
SENTENCE = 'a child in red holds the ball left of an adult'


def measure(config: str, fast: bool, frames: int, repeats: int) -> tuple[float, float]:
    """The shortest time of a step in seconds, and the peak memory in GB."""
    cfg = load_config(config).model.grounder
    model = MODELS.build({**cfg, 'precision': 'auto' if fast else 'float32'}).to(DEVICE).train()
    clip = model.data_preprocessor.normalise(torch.randint(256, (frames, 224, 298, 3)).byte())
    if not fast:
        *layers, _pool = model.visual_encoder.backbone.body.children()
        model.visual_encoder.backbone, clip = nn.Sequential(*layers), clip.contiguous()
    spans = torch.tensor([[frames // 4, frames // 2]], device=DEVICE)
    boxes = torch.full((1, frames, 4), 0.4, device=DEVICE)
    targets = TubeTargets(spans, boxes, span_mask(spans, frames).float(), spans[:, 0] >= 0)

    seconds = []
    for _ in range(repeats):
        model.zero_grad()
        start = time.perf_counter()
        losses = model.loss(model.run([clip], [SENTENCE]), targets)
        model.parse_losses(losses)[0].backward()
        if DEVICE.type == 'cuda':
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    if DEVICE.type == 'cuda':
        return min(seconds), torch.cuda.max_memory_allocated() / 1e9
    return min(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--config', default='heart/stcat_i2o')
    parser.add_argument('--frames', type=int, default=64)
    parser.add_argument('--repeats', type=int, default=2)
    args = parser.parse_args()
    print(f'{DEVICE}, {torch.get_num_threads()} threads, bfloat16: {has_fast_bfloat16(DEVICE)}')
    for name, fast in (('baseline', False), ('fast path', True)):
        # A process for each, so that the peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as process:
            seconds, memory = process.submit(
                measure, args.config, fast, args.frames, args.repeats
            ).result()
        print(f'{name:10} {seconds:8.2f} s {memory:6.1f} GB')


if __name__ == '__main__':
    main()
