"""Weights under the names that the authors' checkpoints give them."""

import json
from pathlib import Path

import torch

from tests.golden import fill


def released_shapes(model, time_rows=None):
    shapes = json.loads(Path(fill.__file__).with_name(f'{model}_keys.json').read_text())['keys']
    return shapes | {
        key: [time_rows, 1, 256] for key in shapes if time_rows and key.endswith('.te')
    }


def mdetr_shapes():
    """TubeDETR's, less what it adds to MDETR, and with MDETR's 100 queries and its own heads."""
    added = ('transformer.fast_', 'transformer.time_embed', 'sted_embed')
    shapes = {
        k: shape for k, shape in released_shapes('tubedetr').items() if not k.startswith(added)
    }
    return shapes | {
        'query_embed.weight': [100, 256],
        'class_embed.weight': [256, 256],
        'contrastive_align_projection_text.weight': [64, 256],
    }


def filled_weights(model, time_rows=None):
    """The weights that the reference outputs were made with."""
    shapes = released_shapes(model, time_rows)
    return {key: torch.from_numpy(fill.fill(key, shape)) for key, shape in shapes.items()}


def marked_weights(shapes, first_mark=1):
    """Each tensor holds one small number of its own, and takes no room in memory or on disk."""
    marks = enumerate(shapes.items(), start=first_mark)
    return {key: torch.tensor(mark * 1e-6).expand(shape) for mark, (key, shape) in marks}
