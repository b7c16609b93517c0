"""What goes wrong in a long run, caused for real."""

import http.server
import os
import random
import resource
import shutil
import signal
import threading
import time
from functools import partial

import pytest
import torch

from heart_mm.apis import runs
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from heart_mm.models.files.checkpoints import read_checkpoint
from tests.helpers import (
    HEART_MM,
    NO_VALIDATION,
    SHORT_RUN,
    Payload,
    as_arguments,
    changed,
    run,
    run_with,
    short_config,
    snapshot,
)
from tests.processes import Command

KILLS = int(os.environ.get('HEART_MM_KILLS', '3'))
STEPS = 10 * KILLS
LONGER = SHORT_RUN | NO_VALIDATION
LONGER |= {
    'train_cfg.source.steps': STEPS // 3,
    'train_cfg.adaptation.steps': STEPS - STEPS // 3,
    'train_cfg.step_size': 4,
    'train_dataloader.num_workers': 1,
    'model.grounder.dropout': 0.1,
    'model.pseudo_labels.tau': 0.3,
    'default_hooks.logger.interval': 1,
}


def log_of(folder):
    return ''.join(path.read_text() for path in sorted(folder.glob('*/*.log')))


def weights_in(folder):
    return read_checkpoint(folder / 'last.pth')['state_dict']


def training(folder):
    return 'train', 'heart/stcat_tiny', '--work-dir', folder, '--resume', *as_arguments(LONGER)


def start_until(folder, step):
    """A run in a process group of its own, once it has logged `step`."""
    command, mark = Command(training(folder), before=os.setsid), f'{step}/{STEPS}]'
    while mark not in log_of(folder):
        assert command.process.is_alive(), command.wait().stderr
        time.sleep(0.005)
    return command


@pytest.fixture(scope='module')
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp('unbroken')
    run(HEART_MM, *training(folder))
    assert log_of(folder).count('Saving the checkpoint') >= 10
    return weights_in(folder)


def test_a_run_killed_at_random_moments_ends_with_the_same_weights(unbroken, tmp_path):
    rng = random.Random(0)
    # At the change of stage, at the reset, and anywhere.
    moments = {STEPS // 3, STEPS * 2 // 3}
    moments |= set(rng.sample(sorted(set(range(1, STEPS - 3)) - moments), KILLS - 2))
    for step in sorted(moments):
        command = start_until(tmp_path, step)
        time.sleep(rng.uniform(0, 0.15))
        os.killpg(command.process.pid, signal.SIGKILL)
        assert command.wait().returncode == -signal.SIGKILL
    (tmp_path / '.partial-1-last.pth').write_text('as a kill during a write leaves it')
    run(HEART_MM, *training(tmp_path))
    assert not changed(unbroken, weights_in(tmp_path))
    assert 'back at their source weights' in log_of(tmp_path)
    assert not list(tmp_path.glob('.partial*'))


def test_sigterm_saves_the_step_in_hand_and_a_full_disk_keeps_that(unbroken, tmp_path):
    command = start_until(tmp_path, STEPS // 3 + 3)
    os.killpg(command.process.pid, signal.SIGTERM)  # the loader's worker too, as a scheduler does
    done, step = command.wait(), read_checkpoint(tmp_path / 'last.pth')['meta']['iter']
    assert (done.returncode, 'Traceback' in done.stderr) == (143, False)
    assert f'after step {step}.' in done.stderr
    assert f'{step + 1}/{STEPS}]' not in log_of(tmp_path)

    saved = (tmp_path / 'last.pth').read_bytes()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(saved) // 2,) * 2)
    done = Command(training(tmp_path), before=limit).wait()
    assert (done.returncode, 'Traceback' in done.stderr) == (1, False)
    assert 'last.pth: cannot be written' in done.stderr
    assert (tmp_path / 'last.pth').read_bytes() == saved
    run(HEART_MM, *training(tmp_path))
    assert not changed(unbroken, weights_in(tmp_path))


def test_the_workers_of_a_killed_run_end_too(tmp_path):
    command = start_until(tmp_path, 1)
    os.kill(command.process.pid, signal.SIGKILL)  # it alone, as when memory runs out
    command.wait()

    def living():
        listed = run('ps', '-A', '-o', 'pgid=,stat=').stdout.splitlines()
        return [
            x for x in map(str.split, listed) if x[0] == str(command.process.pid) and x[1][0] != 'Z'
        ]

    deadline = time.monotonic() + 60
    while living() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not living()


def test_a_checkpoint_is_never_older_than_its_minutes(tmp_path):
    options = {'train_cfg.source.steps': 30, 'train_cfg.adaptation.steps': 0}
    saved = []

    def look(runner):
        time.sleep(0.13 if runner.iter == 4 else 0)
        saved.append(
            (tmp_path / 'last.pth').exists()
            and read_checkpoint(tmp_path / 'last.pth')['meta']['iter']
        )
        runner.train_loop.stop_training = runner.iter == 5

    run_with(
        short_config(tmp_path, options | {'default_hooks.checkpoint.minutes': 0.002}),
        before_train_iter=look,
    )
    assert saved[5] == 5  # a tenth of the run is every third step


def spoil_a_term(model):
    model.student.tube_loss.weights['l1'] = float('nan')
    return partial(model.student.tube_loss.weights.update, l1=20.0)


def spoil_a_gradient(model):
    return model.student.template.gain.bias.register_hook(lambda x: x / 0).remove


def spoil_the_features(model):
    hooks = [
        part.visual_encoder.projection.register_forward_hook(lambda *x: x[-1] * float('inf'))
        for part in (model.student, model.teacher)
    ]
    return lambda: [hook.remove() for hook in hooks]


@pytest.mark.parametrize(
    ('name', 'spoil', 'named'),
    [
        ('heart/stcat_tiny', spoil_a_term, 'loss_l1, loss_unsup_l1.'),
        ('heart/stcat_tiny', spoil_a_gradient, 'the gradient of student.template.gain.bias'),
        ('heart/stcat_tiny', spoil_the_features, 'loss_gba'),
        ('heart_plus/stcat_tiny', spoil_the_features, 'loss_afa_visual'),
        ('comparisons/stcat_tiny_cst', spoil_the_features, 'loss_cst_cycle'),
    ],
)
def test_a_step_that_is_not_finite_is_named_and_reaches_no_weight(tmp_path, name, spoil, named):
    students, undo = [], []

    def enter(runner):
        students.append({key: p.clone() for key, p in runner.model.student.named_parameters()})
        if runner.iter == 5:
            undo.append(spoil(runner.model))
        elif runner.iter == 6:
            undo.pop()()

    options = {
        'log_level': 'WARNING',
        'default_hooks.insight.samples': 0,
        'train_cfg.adaptation.steps': 8,
    }
    model = run_with(short_config(tmp_path, options, name), before_train_iter=enter).model
    assert [bool(changed(*students[i : i + 2])) for i in (4, 5, 6)] == [True, False, True]
    assert all(x.isfinite().all() for x in model.state_dict().values())
    (line,) = (line for line in log_of(tmp_path).splitlines() if 'is skipped' in line)
    assert 'Step 6' in line
    assert named in line


def test_a_run_of_such_steps_stops_the_job(tmp_path):
    def enter(runner):
        if runner.iter == 1:
            spoil_a_term(runner.model)

    with pytest.raises(InputError, match=r'Step 4 is skipped. Not finite: loss_l1\. That makes 3'):
        run_with(short_config(tmp_path, {'train_cfg.max_skipped': 3}), before_train_iter=enter)
    assert all(weight.isfinite().all() for weight in weights_in(tmp_path).values())


def with_bad_videos(tmp_path, data_root, bad, name='heart/stcat_tiny'):
    tubes = shapes.generate(data_root / 'shapes', 'source', 'train', 8)
    tubes = shutil.copytree(tubes.parent, tmp_path / 'data') / tubes.name
    videos = sorted(tubes.parent.glob('*.mp4'))
    for video in (videos[i] for i in bad):
        os.truncate(video, 900)
    options = {'train_dataloader.batch_size': 8, 'train_dataloader.num_workers': 1}
    cfg = short_config(tmp_path / 'run', options | {'log_level': 'WARNING'}, name)
    pair = cfg.train_dataloader.dataset
    for domain in ('source', 'target'):
        pair[domain] = dict(
            type='TubeFileDataset', ann_file=str(tubes), pipeline=pair[domain].pipeline
        )
    return cfg


def test_an_unreadable_video_is_skipped_named_and_counted(tmp_path, data_root):
    cfg, seen = with_bad_videos(tmp_path, data_root, [2], 'heart_plus/stcat_tiny'), []
    runner = runs.build_runner(cfg)
    runner.model.data_preprocessor.register_forward_pre_hook(
        lambda _, x: seen.append(x[0]['data_samples'])
    )
    runner.train()
    assert [len(batch) for batch in seen[:4]] == [8] * 4
    assert all(x.record.video.stem != 'source-train-2' for batch in seen for x in batch)
    log = log_of(tmp_path / 'run')
    assert log.count('Skipped (1 of the 8 videos of the source): ') == 1
    assert 'source-train-2.mp4' in log
    assert log.count('Skipped (1 of the 8 videos of the target): ') == 1


def test_too_many_unreadable_videos_stop_the_job(tmp_path, data_root):
    with pytest.raises(InputError, match=r'(?s)-[15]\.mp4.*2 of the 8 videos .* check-data'):
        runs.train(with_bad_videos(tmp_path, data_root, [1, 5]))


def test_a_start_from_weights_says_what_it_loaded_and_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    first = runs.train(short_config(tmp_path / 'first', {'train_cfg.adaptation.steps': 0}))
    torch.save({'state_dict': {}, 'meta': Payload(tmp_path / 'ran')}, tmp_path / 'first/bad.pth')
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / 'first')
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, starts = f'http://127.0.0.1:{server.server_port}', []
        with pytest.raises(InputError, match='more than plain weights'):
            runs.train(short_config(tmp_path / 'bad', {'load_from': f'{url}/bad.pth'}))
        cfg = short_config(
            tmp_path / 'next', {'load_from': f'{url}/source.pth', 'log_level': 'INFO'}
        )
        run_with(cfg, before_train_iter=lambda r: starts.append(snapshot(r.model.student)))
        server.shutdown()
    assert not (tmp_path / 'ran').exists()
    assert not changed(starts[0], first.model.teacher.state_dict())
    assert len(starts) == 10
    assert f'Loaded {len(starts[0])} tensors of the base model' in log_of(tmp_path / 'next')


def test_inputs_past_the_limits_are_refused(tmp_path):
    (tmp_path / 'long.jsonl').write_text('{"video": "' + 'a' * 50_000_000)
    with pytest.raises(InputError, match=r'long\.jsonl:1: a line of over 50,000,000'):
        read_tube_file(tmp_path / 'long.jsonl')
    (tmp_path / 'wide.y4m').write_text('YUV4MPEG2 W9000 H9000 F25:1\nFRAME\n')
    with pytest.raises(InputError, match='9000 x 9000 is over the limit'):
        Video(tmp_path / 'wide.y4m')
