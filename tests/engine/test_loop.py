"""The two-stage loop and its hooks, under the real runner and on real videos."""

import json
import shutil

import pytest
import torch

from heart_mm.apis import runs
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError
from heart_mm.models.files.checkpoints import read_checkpoint, read_grounder_weights
from tests.helpers import (
    Payload,
    changed,
    logged_scalars,
    run_with,
    short_config,
    snapshot,
    write_lines,
)

SOURCE_STEPS, ADAPTATION_STEPS = 4, 6
RANDOM = {'model.grounder.dropout': 0.1, 'default_hooks.checkpoint.interval': 1}
ENCODERS = ('student.visual_encoder.', 'student.text_encoder.', 'student.cross_encoder.')


class Trace:
    """A run, with its weights and optimiser state before and after every step."""

    def __init__(self, work_dir, options=None):
        self.work_dir, self.before, self.after, self.with_state = work_dir, [], [], []
        cfg = short_config(work_dir, RANDOM | (options or {}))
        self.runner = run_with(cfg, before_train_iter=self._enter, after_train_iter=self._leave)

    def _enter(self, runner):
        self.before.append(snapshot(runner.model))
        state = runner.optim_wrapper.optimizer.state
        self.with_state.append({name for name, p in runner.model.named_parameters() if p in state})

    def _leave(self, runner):
        self.after.append(snapshot(runner.model))
        shutil.copy(self.work_dir / 'last.pth', self.work_dir / f'{runner.iter + 1}.pth')


@pytest.fixture(scope='module')
def trace(tmp_path_factory):
    return Trace(tmp_path_factory.mktemp('trace'))


def part(weights, prefix):
    return {key.removeprefix(prefix): v for key, v in weights.items() if key.startswith(prefix)}


def test_each_stage_has_its_own_terms_optimiser_and_schedule(trace):
    logs = logged_scalars(trace.work_dir)
    assert ['loss_gba' in log for log in logs] == [False] * SOURCE_STEPS + [True] * ADAPTATION_STEPS
    assert {'loss_afa_video', 'afa_accuracy_text', 'loss_unsup_l1', 'pseudo_span'} < logs[-1].keys()
    rates = [log['lr'] for log in logs]
    assert rates[0] == pytest.approx(8e-3 / 2)  # the first step is already in warm-up
    assert rates[SOURCE_STEPS] == 3e-3
    assert rates[SOURCE_STEPS:] == sorted(set(rates[SOURCE_STEPS:]), reverse=True)
    assert trace.with_state[SOURCE_STEPS - 1]
    assert not trace.with_state[SOURCE_STEPS]


def test_adaptation_starts_both_copies_from_the_averaged_source_model(trace):
    source = read_grounder_weights(trace.work_dir / 'source.pth')
    end, start = trace.after[SOURCE_STEPS - 1], trace.before[SOURCE_STEPS]
    assert changed(source, part(end, 'student.'))
    for weights in (part(end, 'teacher.'), part(start, 'teacher.'), part(start, 'student.')):
        assert not changed(source, weights)


@pytest.mark.parametrize('accumulation', [1, 2])
def test_the_teacher_takes_the_ema_once_after_each_optimiser_step(tmp_path, accumulation):
    options = {'optim_wrapper.accumulative_counts': accumulation, 'custom_hooks.0.alpha': 0.7}
    trace = Trace(tmp_path, options)
    assert len(trace.after) == SOURCE_STEPS + ADAPTATION_STEPS
    for before, after in zip(trace.before[SOURCE_STEPS:], trace.after[SOURCE_STEPS:], strict=True):
        old, student = part(before, 'teacher.'), part(after, 'student.')
        expected = {key: 0.7 * old[key] + 0.3 * student[key] for key in old}
        expected['longest_clip'] = student['longest_clip']
        torch.testing.assert_close(part(after, 'teacher.'), expected, atol=1e-6, rtol=0)
        assert changed(part(before, 'student.'), student)


@pytest.mark.parametrize(('resets', 'steps'), [(0, []), (1, [3]), (2, [2, 4])])
def test_a_reset_touches_the_students_encoders_and_nothing_else(tmp_path, resets, steps):
    trace = Trace(tmp_path, {'custom_hooks.1.resets': resets})
    source = trace.before[SOURCE_STEPS]
    trained = {name for name, p in trace.runner.model.named_parameters() if p.requires_grad}
    encoders = {name for name in trained if name.startswith(ENCODERS)}
    for step in range(1, ADAPTATION_STEPS):
        now = SOURCE_STEPS + step
        touched = changed(trace.after[now - 1], trace.before[now])
        assert touched == (encoders if step in steps else set())
        assert not touched & changed(source, trace.before[now])
        assert trace.with_state[now] == trained - touched
    assert not changed(trace.after[-1], snapshot(trace.runner.model))


@pytest.mark.parametrize('step', [2, 4, 5, 7, 10])
def test_a_resumed_run_ends_with_the_same_weights(trace, tmp_path, step):
    shutil.copy(trace.work_dir / f'{step}.pth', tmp_path / 'last.pth')
    cfg = short_config(tmp_path, RANDOM | {'randomness': {'seed': 99}})
    runner = runs.train(cfg, resume=True)
    assert not changed(trace.after[-1], snapshot(runner.model))


def test_a_run_that_accumulates_resumes_after_any_step(tmp_path):
    options = {'train_cfg.step_size': 6, 'train_cfg.share_clips': True}
    trace = Trace(tmp_path, options)
    resumed = runs.train(short_config(tmp_path, RANDOM | options), resume=tmp_path / '7.pth')
    assert not changed(trace.after[-1], snapshot(resumed.model))


def test_loader_workers_change_nothing(trace, tmp_path):
    runner = runs.train(short_config(tmp_path, RANDOM | {'train_dataloader.num_workers': 2}))
    assert not changed(trace.after[-1], snapshot(runner.model))


def test_a_source_checkpoint_skips_the_first_stage_and_gives_the_same_run(trace, tmp_path):
    source = {'train_cfg.source_checkpoint': str(trace.work_dir / 'source.pth')}
    skipped = Trace(tmp_path, source)
    assert len(skipped.after) == ADAPTATION_STEPS
    assert not changed(trace.after[-1], skipped.after[-1])
    resumed = runs.train(short_config(tmp_path, RANDOM), resume=tmp_path / '2.pth')
    assert not changed(trace.after[-1], snapshot(resumed.model))


def test_the_seed_reaches_the_order_of_samples(trace, tmp_path):
    other = runs.train(short_config(tmp_path, {'randomness': {'seed': 1}}))
    assert list(other.train_loop.dataloader.batch_sampler) != list(trace.runner.train_loop.sampler)


def test_changing_every_target_label_changes_no_weight(tmp_path, data_root):
    original = shapes.generate(data_root / 'shapes', 'appearance', 'train', 2)
    rows = [json.loads(line) for line in original.read_text().splitlines()]
    rows = [row | {'video': str(original.parent / row['video'])} for row in rows]
    wrong = [row | {'span': [0, 1], 'boxes': {'0': [0, 0, 5, 5], '1': None}} for row in rows]
    bare = [{'video': row['video'], 'query': row['query']} for row in rows]
    reworded = [row | {'query': 'the red one'} for row in rows]

    def weights(name, rows, domain='target'):
        cfg = short_config(tmp_path / name)
        pair = cfg.train_dataloader.dataset
        path = str(write_lines(tmp_path / f'{name}.jsonl', *rows))
        pair[domain] = dict(
            type='TubeFileDataset', ann_file=path, labelled=True, pipeline=pair.source.pipeline
        )
        return snapshot(runs.train(cfg).model)

    true = weights('true', rows)
    assert not changed(true, weights('wrong', wrong))
    assert not changed(true, weights('bare', bare))
    # The comparison can fail: it sees the target's sentences, and the same change in the source.
    assert changed(true, weights('reworded', reworded))
    assert changed(weights('a', rows, 'source'), weights('b', wrong, 'source'))


def test_validation_changes_no_weight_and_logs_the_student_in_adaptation(trace, tmp_path):
    cfg = short_config(tmp_path, RANDOM | {'train_cfg.val_interval': 3})
    cfg.val_cfg, cfg.val_dataloader, cfg.val_evaluator = {}, cfg.test_dataloader, cfg.test_evaluator
    assert not changed(trace.after[-1], snapshot(runs.train(cfg).model))
    scored = {
        log['step']: 'paper/student/m_vIoU' in log
        for log in logged_scalars(tmp_path)
        if 'paper/m_vIoU' in log
    }
    assert scored == {3: False, 4: False, 6: True, 9: True, 10: True}


def test_without_the_ema_hook_the_teacher_is_the_source_model_and_the_student_answers(tmp_path):
    trace = Trace(tmp_path, {'custom_hooks': []})
    source, last = part(trace.after[SOURCE_STEPS - 1], 'student.'), trace.after[-1]
    assert not changed(source, part(last, 'teacher.'))
    assert not changed(part(last, 'student.'), read_grounder_weights(tmp_path / 'last.pth'))
    assert trace.runner.model.evaluated is trace.runner.model.student


def test_the_control_takes_the_same_source_steps_and_nothing_of_the_target(trace, tmp_path):
    runner = runs.train(short_config(tmp_path, RANDOM, 'heart/stcat_tiny_source_only'))
    ours, hearts = logged_scalars(tmp_path), logged_scalars(trace.work_dir)
    assert [log['lr'] for log in ours] == [log['lr'] for log in hearts]
    assert ours[-1].keys() == ours[0].keys()
    assert {draw.domain for batch in runner.train_loop.sampler for draw in batch} == {'source'}


def test_rates_scale_with_the_samples_in_a_step_in_both_stages(trace, tmp_path):
    runs.train(short_config(tmp_path, {'auto_scale_lr.enable': True, 'train_cfg.step_size': 4}))
    scaled, plain = ([log['lr'] for log in logged_scalars(d)] for d in (tmp_path, trace.work_dir))
    assert scaled == pytest.approx([rate * 4 / 8 for rate in plain])


def test_epochs_count_passes_over_each_stages_own_domain(tmp_path):
    milestone = dict(type='MultiStepLR', milestones=[2], gamma=0.1, convert_to_iter_based=True)
    cfg = short_config(tmp_path, {'train_cfg.step_size': 3, 'train_dataloader.batch_size': 1})
    cfg.train_cfg.source = dict(epochs=1)  # 9 sentences
    cfg.train_cfg.adaptation = dict(epochs=3, param_scheduler=[milestone])  # 6 sentences
    runs.train(cfg)
    rates = [log['lr'] for log in logged_scalars(tmp_path)]
    assert rates == pytest.approx([8e-3] * (3 + 4) + [8e-4] * 2)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'train_cfg.source.steps': 0}, 'untrained weights'),
        ({'train_cfg.source_checkpoint': 'absent.pth'}, 'absent.pth: no such checkpoint'),
        ({'train_cfg.source': None}, 'untrained weights'),
        ({'train_cfg.adaptation.step': 5}, 'train_cfg.adaptation is wrong'),
        ({'train_cfg.step_size': 5}, 'do not add up'),
        ({'train_cfg.step_size': 4, 'optim_wrapper.accumulative_counts': 3}, 'do not add up'),
        ({'train_dataloader.dataset.target': None}, 'needs a target'),
        ({'param_scheduler': [dict(type='ConstantLR')]}, 'Move param_scheduler'),
        ({'train_cfg.source.param_scheduler': [dict(type='ConstantLR')]}, 'would never step'),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runs.build_runner(short_config(tmp_path, options)).train()


def test_a_source_checkpoint_of_another_model_is_refused(trace, tmp_path):
    options = {'train_cfg.source_checkpoint': str(trace.work_dir / 'source.pth')}
    with pytest.raises(InputError, match=r'source\.pth does not fit'):
        runs.train(short_config(tmp_path, options | {'model.grounder.encoder_layers': 3}))


def test_a_half_trained_source_checkpoint_is_refused(trace, tmp_path):
    options = {'train_cfg.source_checkpoint': str(trace.work_dir / '3.pth')}
    with pytest.raises(InputError, match='stopped at step 3 of 4'):
        runs.train(short_config(tmp_path, options))


def test_a_new_run_leaves_an_earlier_one_alone(trace, tmp_path):
    with pytest.raises(InputError, match='earlier run'):
        runs.build_runner(short_config(trace.work_dir)).train()
    other = shutil.copy(trace.work_dir / '3.pth', tmp_path)
    with pytest.raises(InputError, match='earlier run'):
        runs.train(short_config(trace.work_dir), resume=other)
    assert read_checkpoint(trace.work_dir / 'last.pth')['meta']['iter'] == 10


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({'state_dict': {}, 'meta': Payload(tmp_path / 'ran')}, tmp_path / 'bad.pth')
    with pytest.raises(InputError, match='more than plain weights'):
        read_checkpoint(tmp_path / 'bad.pth')
    assert not (tmp_path / 'ran').exists()
