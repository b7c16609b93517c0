"""Real processes on gloo."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.models.files.checkpoints import read_checkpoint
from tests.helpers import REPO, SHORT_RUN, as_arguments, changed, logged_scalars, run
from tests.processes import Command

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


def test_a_global_batch_has_one_loss_and_gradient_however_it_is_divided(folder):
    whole, *accumulated = results(folder, 1)['plain']
    log, gradients = whole[:2]
    assert (log['train/pseudo_kept'], log['train/loss_unsup_l1'] > 0) == (0.75, True)
    assert gradients['alignment.afa.discriminators.video.layers.0.weight'].abs().max() > 0
    shared = [*results(folder, 2, rank)['plain'] for rank in (0, 1)]
    assert (len(accumulated), len(shared)) == (2, 4)
    for divided in (*accumulated, *shared):
        torch.testing.assert_close(divided[:3], whole[:3], atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize('recipe', ['random', 'default'])
def test_accumulation_draws_and_keeps_what_two_processes_do(folder, recipe):
    """With dropout and the shift; and with views, thresholds and the health check."""
    alone = results(folder, 1)[recipe]
    assert recipe == 'random' or 0 < alone[0]['train/pseudo_kept'] < 1 < len(alone[3][0])
    for rank in (0, 1):
        torch.testing.assert_close(results(folder, 2, rank)[recipe], alone, atol=2e-4, rtol=1e-3)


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
    wanted = '29500|--partition|gpus|--job-name|my job|--ntasks|16|--gres|gpu:8'
    assert given[:9] == wanted.split('|')
    assert given[-9:-7] == ['--time', '60']
    assert given[-5:] == [str(REPO / 'tools/train.py'), '--launcher', 'slurm', 'a b.py', '--resume']


SRUN = """#!/bin/bash
[[ "$*" != *gres* ]] || exit 9
while [ "$1" != "$PYTHON" ]; do shift; done
export SLURM_NTASKS=2 SLURM_NODELIST='node[1-2]'
SLURM_PROCID=1 "$@" &
SLURM_PROCID=0 "$@" && wait $!
"""


def test_the_slurm_script_trains_on_cpus_with_the_first_host_as_master(tmp_path):
    for name, script in (('srun', SRUN), ('scontrol', '#!/bin/sh\necho 127.0.0.1; echo other')):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    command = REPO / 'tools/slurm_train.sh', 'cpus', 'job', 'heart/stcat_tiny', '--no-validate'
    settings = dict(GPUS_PER_NODE=0, PORT=free_port(), PATH=f'{tmp_path}:{os.environ["PATH"]}')
    flags = '--work-dir', tmp_path / 'run', *as_arguments(SHORT_RUN)
    run('timeout', 300, *command, *flags, **settings, **ON_CPUS)
    assert 'GPU number: 2' in next(tmp_path.glob('run/*/*[0-9].log')).read_text()


def test_a_process_waits_as_long_as_the_config_says(tmp_path):
    alone = dict(RANK=0, WORLD_SIZE=2, MASTER_ADDR='127.0.0.1', MASTER_PORT=free_port())
    options = as_arguments(SHORT_RUN | {'env_cfg.dist_cfg.timeout': 1})
    flags = '--launcher', 'pytorch', '--no-validate', '--work-dir', tmp_path, *options
    done = Command(['train', 'heart/stcat_tiny', *flags], **alone, **ON_CPUS).wait(120)
    assert 'Timed out after' in done.stderr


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
