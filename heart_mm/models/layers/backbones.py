"""Image backbones: (F, 3, H, W) frames to (F, out_channels, h, w) features."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torchvision.ops import FrozenBatchNorm2d
lazy from huggingface_hub import hf_hub_download

from heart_mm.errors import InputError
from heart_mm.models.files.hub import fetch
from heart_mm.models.files.model_file import is_model_file
from heart_mm.models.files.torch_files import read_torch_file
from heart_mm.registry import MODELS

STAGES = ('layer1', 'layer2', 'layer3', 'layer4')
# Frames run in parts of this many pixels. On a CPU, larger ones leave the cache, and the allocator
# maps fresh pages for each layer.
CPU_PIXELS, GPU_PIXELS = 600_000, 10_000_000
CPU_KEPT_PARTS = 3  # any others run again to go backward, which bounds a clip's memory

Conv = Callable[[Tensor], Tensor]


@MODELS.register_module()
class FrozenNormResNet(nn.Module):
    """torchvision's ResNet with every BatchNorm frozen, and folded into its convolution.

    The stem and the first stage do not train.

    Args:
        pretrained: weights with torchvision's keys: a file, or a model on huggingface.co.
    """

    with_cp = False  # keep no activations, and run each part again to go backward

    def __init__(self, depth: int = 101, pretrained: str | None = None) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.body = torchvision.models.get_model(f'resnet{depth}', norm_layer=FrozenBatchNorm2d)
        self.out_channels = self.body.fc.in_features
        del self.body.fc
        self.body.conv1.requires_grad_(False)
        self.body.layer1.requires_grad_(False)
        # Frozen norms do not normalise, so random weights need quiet branches to stay finite.
        for name in STAGES:
            for block in getattr(self.body, name):
                _branch(block)[-1][1].weight.fill_(0.1)

    def load_pretrained(self) -> None:
        if self.pretrained is None:
            return
        path, setting = self.pretrained, "the backbone's `pretrained`"
        if not Path(path).is_file():
            path = fetch(hf_hub_download, path, setting, filename='model.safetensors')
        hint = f'Give other weights as {setting}.'
        weights = load_file(path) if is_model_file(path) else read_torch_file(path, hint)
        try:
            self.body.load_state_dict({k: v for k, v in weights.items() if not k.startswith('fc.')})
        except RuntimeError:
            raise InputError(
                f"{self.pretrained}: not the weights of this ResNet. Check the backbone's depth."
            ) from None

    def forward(self, frames: Tensor) -> Tensor:
        convs = {
            conv: _folded(conv, norm)
            for conv, norm in pairwise(self.body.modules())
            if isinstance(conv, nn.Conv2d)
        }
        pixels = CPU_PIXELS if frames.is_cpu else GPU_PIXELS // (4 if self.with_cp else 1)
        parts = frames.tensor_split(min(len(frames), math.ceil(frames[:, 0].numel() / pixels)))
        kept = 0 if self.with_cp else CPU_KEPT_PARTS if frames.is_cpu else len(parts)
        trained = [block for name in STAGES[1:] for block in getattr(self.body, name)]
        maps = []
        for number, part in enumerate(parts):
            x = convs[self.body.conv1](part.contiguous(memory_format=torch.channels_last))
            x = self.body.maxpool(x).relu_()  # the two commute, and this order is less work
            x = _run(self.body.layer1, convs, x)
            if number >= len(parts) - kept or not torch.is_grad_enabled():
                maps.append(_run(trained, convs, x))
            else:
                maps.append(checkpoint(_run, trained, convs, x, use_reentrant=False))
        return torch.cat(maps)


def _run(blocks: Iterable[Any], convs: dict[nn.Conv2d, Conv], x: Tensor) -> Tensor:
    for block in blocks:
        shortcut = x if block.downsample is None else convs[block.downsample[0]](x)
        *inner, (last, _) = _branch(block)
        for conv, _ in inner:
            x = convs[conv](x).relu_()
        x = convs[last](x).add_(shortcut).relu_()
    return x


def _branch(block: nn.Module) -> list[tuple[nn.Conv2d, FrozenBatchNorm2d]]:
    numbers = (1, 2, 3) if hasattr(block, 'conv3') else (1, 2)
    return [(getattr(block, f'conv{n}'), getattr(block, f'bn{n}')) for n in numbers]


def _folded(conv: nn.Conv2d, norm: FrozenBatchNorm2d) -> Conv:
    """norm(conv(x)) in one pass. Folding anew in each step leaves AdamW's updates as they were."""
    device = conv.weight.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    # Cast once. Autocast would keep a copy for each part of a clip.
    weight = weight.to(dtype=dtype, memory_format=torch.channels_last)
    return partial(_convolve, conv=conv, weight=weight, bias=bias.to(dtype))


def _convolve(x: Tensor, conv: nn.Conv2d, weight: Tensor, bias: Tensor | None) -> Tensor:
    # Across a single column a stride changes nothing, but with one, oneDNN's bfloat16 kernel reads
    # stray memory into the weight's gradient.
    stride = conv.stride[0], conv.stride[1] if x.shape[3] > 1 else 1
    return nn.functional.conv2d(x, weight, bias, stride, conv.padding)


@MODELS.register_module()
class SmallConvNet(nn.Module):
    """A backbone that trains from nothing on small frames. Each of `channels` halves the size.

    Its features also hold each cell's coordinates. Position codes steer attention but are not part
    of what it gathers, and a network this shallow cannot tell its place from the frame's borders.
    """

    def __init__(self, channels: Sequence[int] = (16, 32, 64)) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((3, *channels)):
            conv = nn.Conv2d(inputs, outputs, kernel_size=3, stride=2, padding=1)
            nn.init.kaiming_normal_(conv.weight, nonlinearity='relu')
            self.layers.extend(nn.Sequential(conv, nn.ReLU(inplace=True)))
        self.out_channels = channels[-1] + 2

    def forward(self, frames: Tensor) -> Tensor:
        x = frames.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d):
                x = _convolve(x, layer, layer.weight, layer.bias)
            else:
                x = layer(x)
        x = x.permute(0, 2, 3, 1)  # (F, h, w, C)
        axes = [
            torch.linspace(-8, 8, side, device=x.device, dtype=x.dtype) for side in x.shape[1:3]
        ]
        coordinates = torch.stack(torch.meshgrid(axes, indexing='ij'), dim=2)
        return torch.cat([x, coordinates.expand(len(x), -1, -1, -1)], dim=3).permute(0, 3, 1, 2)
