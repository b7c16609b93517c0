"""Image backbones: (F, 3, H, W) frames to (F, out_channels, h, w) features."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.ops import FrozenBatchNorm2d

from heart_mm.errors import InputError
from heart_mm.models.layers.hub import fetching
from heart_mm.registry import MODELS

STAGES = ('layer1', 'layer2', 'layer3', 'layer4')


@MODELS.register_module()
class FrozenNormResNet(nn.Module):
    """torchvision's ResNet with every BatchNorm frozen, and folded into its convolution.

    The stem and the first stage do not train.

    Args:
        pretrained: weights with torchvision's keys: a file, or a model on huggingface.co.
    """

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
        path = self.pretrained
        with fetching(path, "the backbone's `pretrained`"):
            if not Path(path).is_file():
                path = hf_hub_download(path, 'model.safetensors')
            is_safetensors = path.endswith('.safetensors')
            weights = load_file(path) if is_safetensors else torch.load(path, 'cpu')
        try:
            self.body.load_state_dict({k: v for k, v in weights.items() if not k.startswith('fc.')})
        except RuntimeError:
            raise InputError(
                f"{self.pretrained}: not the weights of this ResNet. Check the backbone's depth."
            ) from None

    def forward(self, frames: Tensor) -> Tensor:
        body = self.body
        x = frames.contiguous(memory_format=torch.channels_last)
        x = body.maxpool(_folded(body.conv1, body.bn1, x).relu_())
        for name in STAGES:
            for block in getattr(body, name):
                shortcut = x if block.downsample is None else _folded(*block.downsample, x)  # type: ignore[call-arg]
                *inner, last = _branch(block)
                for conv, norm in inner:
                    x = _folded(conv, norm, x).relu_()
                x = _folded(*last, x).add_(shortcut).relu_()
        return x


def _branch(block: nn.Module) -> list[tuple[nn.Conv2d, FrozenBatchNorm2d]]:
    numbers = (1, 2, 3) if hasattr(block, 'conv3') else (1, 2)
    return [(getattr(block, f'conv{n}'), getattr(block, f'bn{n}')) for n in numbers]


def _folded(conv: nn.Conv2d, norm: FrozenBatchNorm2d, x: Tensor) -> Tensor:
    """norm(conv(x)) in one pass. Folding anew on each call leaves AdamW's updates as they were."""
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
    return nn.functional.conv2d(x, weight, bias, conv.stride, conv.padding)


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
        frames = frames.contiguous(memory_format=torch.channels_last)
        x = self.layers(frames).permute(0, 2, 3, 1)  # (F, h, w, C)
        axes = [
            torch.linspace(-8, 8, side, device=x.device, dtype=x.dtype) for side in x.shape[1:3]
        ]
        coordinates = torch.stack(torch.meshgrid(axes, indexing='ij'), dim=2)
        return torch.cat([x, coordinates.expand(len(x), -1, -1, -1)], dim=3).permute(0, 3, 1, 2)
