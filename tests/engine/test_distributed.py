"""Real processes on gloo."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from heart_mm.datasets.formats.tube_file import read_tube_file
from heart_mm.engine.checkpoints import read_checkpoint
from tests.helpers import REPO, SHORT_RUN, as_arguments, changed, logged_scalars, run

SHORT = as_arguments(
    SHORT_RUN | {'val_dataloader.dataset.videos': 1, 'default_hooks.logger.interval': 1}
)
ON_CPUS = {'CUDA_VISIBLE_DEVICES': '', 'OMP_NUM_THREADS': '1', 'PYTHON': sys.executable}


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder, script = tmp_path_factory.mktemp('ranks'), Path(__file__).with_name('ranks.py')
    for size in (1, 2, 3):
        torchrun = (
            '-m',
            'torch.distributed.run',
            '--master-port',
            free_port(),
            '--nproc-per-node',
            size,
        )
        command = 'timeout', 400, sys.executable, *torchrun * (size > 1), script, folder
        run(*command, PYTHONPATH=REPO, **ON_CPUS)
    return folder


def results(folder, size, rank=0):
    return torch.load(folder / f'{size}-{rank}.pt')


def test_hearts_gradients_are_one_processs_though_the_second_keeps_no_label(folder):
    alone = results(folder, 1)['gradients']
    assert alone['alignment.afa.discriminators.video.layers.0.weight'].abs().max() > 0
    for rank in (0, 1):
        together = results(folder, 2, rank)['gradients']
        torch.testing.assert_close(together, alone, atol=2e-4, rtol=1e-3)


def test_every_recipe_and_a_skipped_step_leave_both_processes_the_same_weights(folder):
    first, second = (results(folder, 2, rank)['weights'] for rank in (0, 1))
    assert len(first) > 15
    assert not any(changed(first[name], second[name]) for name in first)  # NaN would differ
    (log,) = folder.glob('2-nan/*/*[0-9].log')
    assert 'Step 2 is skipped. Not finite: loss_l1' in log.read_text()


def test_scores_and_their_order_depend_on_no_number_of_processes_or_batch_size(folder):
    expected = results(folder, 1)['scores'][0]['all']
    ids = [record.id for record in read_tube_file(folder / '1-1.jsonl')]
    assert (expected['samples'], expected['m_vIoU'] > 1) == (15, True)
    for size in (1, 2, 3):
        for rows, batch_size in zip(results(folder, size)['scores'], (1, 4), strict=True):
            assert rows['all'] == pytest.approx(expected, abs=1e-4)
            assert [r.id for r in read_tube_file(folder / f'{size}-{batch_size}.jsonl')] == ids


def test_two_launcher_nodes_train_together_and_the_test_script_scores(tmp_path):
    environment = os.environ | ON_CPUS | {'NNODES': '2', 'PORT': str(free_port())}
    command = ['timeout', '300', REPO / 'tools/dist_train.sh', 'heart/stcat_tiny', '1']
    command += ['--work-dir', tmp_path, '--resume', *SHORT]
    nodes = [subprocess.Popen(command, env=environment | {'NODE_RANK': rank}) for rank in '01']
    assert [node.wait() for node in nodes] == [0, 0]
    assert read_checkpoint(tmp_path / 'last.pth')['meta']['iter'] == 10
    assert 'GPU number: 2' in next(tmp_path.glob('*/*[0-9].log')).read_text()
    validated = logged_scalars(tmp_path)[-1]
    assert validated['paper/samples'] == 3  # one of the two had no clip to score

    script, model = REPO / 'tools/dist_test.sh', tmp_path / 'last.pth'
    flags = '--work-dir', tmp_path / 'test', *SHORT
    done = run(script, 'heart/stcat_tiny', model, 2, *flags, PORT=free_port(), **ON_CPUS)
    assert done.stdout.count('paper protocol') == 1


def test_the_slurm_script_hands_srun_its_arguments(tmp_path):
    (tmp_path / 'srun').write_text('#!/bin/sh\nprintf "%s\\n" "$MASTER_PORT" "$@"\n')
    (tmp_path / 'srun').chmod(0o755)
    command = REPO / 'tools/slurm_train.sh', 'gpus', 'my job', 'a b.py', '--resume'
    settings = dict(GPUS=16, SRUN_ARGS='--time 60', PATH=f'{tmp_path}:{os.environ["PATH"]}')
    given = run(*command, **settings).stdout.splitlines()
    assert given[:9] == [
        '29500',
        '--partition',
        'gpus',
        '--job-name',
        'my job',
        '--gres',
        'gpu:8',
        '--ntasks',
        '16',
    ]
    assert given[-9:-7] == ['--time', '60']
    assert given[-5:] == [str(REPO / 'tools/train.py'), '--launcher', 'slurm', 'a b.py', '--resume']


def test_sigterm_to_the_launcher_saves_the_step_that_both_processes_end(tmp_path):
    command = [REPO / 'tools/dist_train.sh', 'heart/stcat_tiny', '2', '--work-dir', tmp_path]
    environment = os.environ | ON_CPUS | {'PORT': str(free_port())}
    with subprocess.Popen(
        [*command, *SHORT, 'train_cfg.source.steps=1000'],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as launcher:
        assert any('Iter(train)' in line for line in launcher.stdout)
        launcher.terminate()
        printed = launcher.stdout.read()
    step = read_checkpoint(tmp_path / 'last.pth')['meta']['iter']
    assert printed.count(f'Stopped by SIGTERM after step {step}.') == 2
