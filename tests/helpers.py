"""Small models, videos and runs that several test files use."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook
from mmengine.structures import InstanceData
from transformers import (
    AutoModel,
    AutoModelForZeroShotObjectDetection,
    AutoTokenizer,
    Dinov2Config,
    OwlViTConfig,
)

from heart_mm.apis.configs import load_config
from heart_mm.apis.runs import NO_VALIDATION, build_runner
from heart_mm.io.video import write_video
from heart_mm.registry import MODELS
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.views import Views
from tests.processes import Command

REPO = Path(__file__).parents[1]
EXAMPLE = REPO / 'examples/own_model'
DETECTOR = 'google/owlvit-base-patch32'
HEART_MM = Path(sys.executable).with_name('heart-mm')
MMACTION = find_spec('mmaction')
needs_mmaction = pytest.mark.skipif(not MMACTION, reason='MMAction2 installs on x86-64 alone')

SHORT_RUN = {
    'train_dataloader.batch_size': 2,
    'train_dataloader.dataset.source.videos': 3,
    'train_dataloader.dataset.target.videos': 2,
    'test_dataloader.dataset.videos': 2,
    'train_cfg.source.steps': 4,
    'train_cfg.adaptation.steps': 6,
}
SHORT_WEAK_RUN = {
    'train_dataloader.batch_size': 2,
    'train_dataloader.dataset.target.videos': 5,
    'test_dataloader.dataset.videos': 3,
    'train_cfg.training.steps': 6,
}


def short_config(work_dir, options=None, name='heart/stcat_tiny'):
    quiet = {'randomness': {'seed': 0}, 'log_level': 'ERROR', 'default_hooks.logger.interval': 1}
    if name.startswith('weak/'):
        return load_config(name, SHORT_WEAK_RUN | NO_VALIDATION | quiet | (options or {}), work_dir)
    short = SHORT_RUN | NO_VALIDATION | quiet
    if name.endswith('oracle'):
        del short['train_dataloader.dataset.target.videos']
    if name.endswith(('oracle', 'few_labels')):
        short['train_dataloader.dataset.labelled_target.videos'] = 2
    cfg = load_config(name, short | (options or {}), work_dir)
    if (cfg.model.pseudo_labels or {}).get('tau'):
        cfg.model.pseudo_labels.tau = 0.0  # a teacher this young is sure of nothing
    return cfg


def run_with(cfg, **callbacks):
    """Train under the real runner, with `callbacks(runner)` as the last hook."""
    runner = build_runner(cfg)
    methods = {name: lambda _, r, *a, f=f, **k: f(r) for name, f in callbacks.items()}
    runner.register_hook(type('Watch', (Hook,), methods)(), 'LOWEST')
    runner.train()
    return runner


def as_arguments(options):
    return ['--cfg-options', *(f'{key}={value}' for key, value in options.items())]


def run(*command, succeeds=True, cwd=None, **environment):
    command = [str(part) for part in command]
    if command[0] == str(HEART_MM) and not environment:
        done = Command(command[1:], cwd).wait()
    else:
        changed = os.environ | {name: str(value) for name, value in environment.items()}
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=cwd, env=changed, check=False
        )
    assert (done.returncode == 0) == succeeds, done.stdout[-2000:] + done.stderr[-3000:]
    assert succeeds or 'Traceback' not in done.stderr
    return done


def logged_scalars(work_dir):
    (path,) = Path(work_dir).glob('*/vis_data/scalars.json')
    return [json.loads(line) for line in path.read_text().splitlines()]


def snapshot(module):
    return {key: value.clone() for key, value in module.state_dict().items()}


def changed(before, after):
    assert before.keys() == after.keys()
    return {key for key in before if not torch.equal(before[key], after[key])}


def tiny_model_cfg(**grounder):
    cfg = load_config('heart/stcat_tiny').model
    cfg.grounder = {**cfg.grounder, **grounder}
    return cfg


def tiny_grounder(**options):
    torch.manual_seed(0)
    return MODELS.build(tiny_model_cfg(**options).grounder).eval()


def tiny_detector_in(folder, config_type=OwlViTConfig):
    """An OWL-ViT of a few thousand random weights, with the real one's tokenizer."""
    torch.manual_seed(0)
    tower = dict(intermediate_size=32, num_hidden_layers=3, num_attention_heads=2)
    config = config_type(
        text_config=dict(tower, hidden_size=16),
        vision_config=dict(tower, hidden_size=24, image_size=64, patch_size=16),
        projection_dim=16,
    )
    model = AutoModelForZeroShotObjectDetection.from_config(config)
    for layer in (*model.box_head.modules(), *model.class_head.modules()):
        if isinstance(layer, torch.nn.Linear):
            layer.reset_parameters()  # transformers' own start saturates every box
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(DETECTOR).save_pretrained(folder)
    return folder


def tiny_encoder_in(folder):
    """A DINOv2 of a few thousand random weights."""
    torch.manual_seed(0)
    sizes = dict(hidden_size=24, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    AutoModel.from_config(Dinov2Config(**sizes)).save_pretrained(folder)
    return folder


def small_head(detector, encoder):
    """The options that put a config of `FeatureHead` on those two."""
    options = {
        'model.grounder.detector.name': str(detector),
        'model.grounder.text_channels': 16,
        'model.grounder.channels': 24,
        'model.grounder.axes': 8,
        'model.grounder.width': 32,
    }
    trained = (f'train_dataloader.dataset.{domain}' for domain in ('source', 'target'))
    for dataset in (*trained, 'test_dataloader.dataset'):
        step = f'{dataset}.pipeline.LoadFeatures.encoder'
        options |= {f'{step}.name': str(encoder), f'{step}.cells': 24}
    return options


def random_sample(length, shape=(32, 40), query='the red disc', span=(0, 0), domain='source'):
    """A normalised clip and its data sample, labelled if it is of the source."""
    metainfo = dict(
        query=query, frame_ids=3 * np.arange(length), ori_shape=(90, 120), domain=domain
    )
    sample = TubeDataSample(metainfo=metainfo)
    if domain == 'source':
        inside = (torch.arange(length) >= span[0]) & (torch.arange(length) <= span[1])
        boxes = 0.2 + 0.4 * torch.rand(length, 4)
        sample.gt_instances = InstanceData(bboxes=boxes, in_span=inside, visible=inside)
    return Views(torch.randn(length, 3, *shape), torch.randn(length, 3, *shape)), sample


def numbered_video(path, count, shape=(32, 64)):
    """A video whose frames show their number in binary, for `frame_numbers` to read."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    rows = bits[:, np.arange(shape[1]) * 8 // shape[1]].astype(np.uint8) * 255
    write_video(path, np.tile(rows[:, None, :, None], (1, shape[0], 1, 3)), fps=25)
    return path


def frame_numbers(frames):
    frames = np.asarray(frames)
    columns = ((np.arange(8) + 0.5) * frames.shape[2] / 8).astype(int)
    return ((frames[:, frames.shape[1] // 2, columns, 0] > 127) @ (1 << np.arange(8))).tolist()


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_lines(path, *rows):
    path.write_text(''.join(json.dumps(row) + '\n' for row in rows))
    return path


class Payload:
    """Unpickling it creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), 'w')
