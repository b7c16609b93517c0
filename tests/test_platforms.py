"""Machines unlike this one, as far as they can be tried on it."""

import subprocess
import sys

import pytest
import torch
from packaging.requirements import Requirement
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from heart_mm.models import CSTLoss, PseudoLabelRefiner
from heart_mm.models.features import Prediction
from heart_mm.models.losses.frame_classes import FrameClasses
from tests.helpers import REPO, SHORT_RUN, as_arguments, run


@pytest.mark.parametrize(
    ('system', 'machine', 'has_decord'),
    [('linux', 'x86_64', True), ('linux', 'aarch64', False), ('darwin', 'arm64', False)],
)
def test_mmaction2_is_required_only_where_decord_is_built(system, machine, has_decord):
    lines = (
        x.partition('#')[0].strip() for x in (REPO / 'requirements.txt').read_text().split('\n')
    )
    place = {'sys_platform': system, 'platform_machine': machine}
    needed = {
        x.name
        for x in map(Requirement, filter(None, lines))
        if not x.marker or x.marker.evaluate(place)
    }
    assert ('mmaction2' in needed, 'mmcv-lite' in needed) == (has_decord, has_decord)


def test_training_needs_neither_mmaction2_nor_mmcv(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mmaction', 'mmcv', 'decord']))\n"
        'from heart_mm.cli.main import main; sys.exit(main())'
    )
    flags = '--work-dir', tmp_path, '--no-validate', *as_arguments(SHORT_RUN)
    run(sys.executable, '-c', script, 'train', 'heart/stcat_tiny', *flags)
    assert (tmp_path / 'last.pth').exists()


@pytest.mark.parametrize('old', ['python', '.venv/bin/python'])
def test_make_names_an_older_python_in_one_line_and_does_nothing(tmp_path, old):
    (tmp_path / old).parent.mkdir(parents=True, exist_ok=True)
    older = 'import sys; sys.version_info = 3, 14; exec(sys.argv[2])'
    (tmp_path / old).write_text(f'#!/bin/sh\nexec {sys.executable} -c "{older}" "$@"\n')
    (tmp_path / old).chmod(0o755)
    before = sorted(tmp_path.rglob('*'))
    command = 'make', '--silent', '--file', REPO / 'Makefile', 'demo', f'PYTHON={tmp_path / old}'
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env={'PATH': '/usr/bin:/bin'}
    )
    (line,) = (done.stdout + done.stderr).splitlines()
    assert ('needs Python 3.15' in line, done.returncode) == (True, 2)
    assert sorted(tmp_path.rglob('*')) == before


class WithoutFloat64(TorchDispatchMode):
    """As Apple's GPU is."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        tensors = filter(torch.is_tensor, tree_leaves(result))
        assert not any(x.is_mps and x.dtype == torch.float64 for x in tensors), function
        return result


def test_float64_stays_off_apples_gpu(monkeypatch):
    """Tensors without values stand in for that device's."""
    monkeypatch.setattr(FakeTensor, 'is_mps', property(lambda x: x.device.type == 'meta'))
    with FakeTensorMode(), WithoutFloat64():
        shapes = (1, 2, 6, 4), (1, 2, 6, 2), (1, 2, 6), (2, 6)
        boxes, boundaries, actionness, real = (torch.ones(x, device='meta') for x in shapes)
        frames = FrameClasses(real, real.sum(dim=1), real.sum(dim=1) > 0)
        labels = PseudoLabelRefiner()(Prediction(boxes, boundaries, actionness, real > 0, None))
        results = labels.spans, labels.kept, labels.box_weights, CSTLoss().cycle(frames, frames)
    assert all(x.is_mps for x in results)
