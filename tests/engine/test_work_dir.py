"""A run folder has one owner, keeps others' files, and resumes only as it began."""

import shutil

import pytest
import torch

from heart_mm.apis import runs
from heart_mm.apis.adapt import adapt
from heart_mm.engine.work_dir import owning
from heart_mm.errors import InputError
from heart_mm.io.files import read_json
from heart_mm.models.files.checkpoints import read_checkpoint
from tests.helpers import (
    HEART_MM,
    REPO,
    SHORT_RUN,
    as_arguments,
    numbered_video,
    run,
    run_with,
    short_config,
    write_lines,
)

RECIPE = 'heart_plus/stcat_tiny'
SHORT = {
    'train_dataloader.batch_size': 2,
    'train_cfg.source.steps': 2,
    'train_cfg.adaptation.steps': 4,
}
LABEL = {'query': 'it', 'boxes': {'1': [2, 2, 20, 20], '3': [2, 2, 20, 20]}}


@pytest.fixture
def footage(tmp_path):
    folder = tmp_path / 'my footage'
    rows = [LABEL | {'video': numbered_video(folder / f'{n}.mp4', 5).name} for n in range(12)]
    return write_lines(folder / 'source.jsonl', *rows[:2]), write_lines(
        folder / 'new.jsonl', *rows[2:]
    )


def test_a_run_among_the_users_files_replaces_none(footage, tmp_path):
    kept = {
        'my.py': f'_base_ = {str(REPO / "configs" / RECIPE) + ".py"!r}',
        'settings.json': '{"mine": 1}',
    }
    for name, text in kept.items():
        (tmp_path / name).write_text(text)
    job = dict(
        target=footage[1],
        work_dir=tmp_path,
        source=footage[0],
        config=tmp_path / 'my.py',
        options=SHORT,
    )
    for name in (
        'summary.json',
        'health.json',
        'chosen.pth',
        'candidates/source.pth',
        'insight/after.json',
        'last_checkpoint',
    ):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text('mine')
        with pytest.raises(InputError, match=f'{name} would be replaced'):
            adapt(**job)
        assert path.read_text() == 'mine'
        path.unlink()
    adapt(**job)
    assert {name: (tmp_path / name).read_text() for name in kept} == kept


def test_a_second_run_in_a_folder_is_refused(footage, tmp_path):
    flags = '--source', footage[0], '--target', footage[1], '--config', RECIPE
    with owning(tmp_path / 'run'):
        for command in (
            ['adapt', *flags],
            ['train', RECIPE, '--no-validate', *as_arguments(SHORT_RUN)],
        ):
            done = run(HEART_MM, *command, '--work-dir', tmp_path / 'run', succeeds=False)
            assert 'is in use by another run' in done.stderr
    assert not list((tmp_path / 'run').iterdir())


def on_footage(footage, folder, options=None):
    cfg = short_config(folder, options, RECIPE)
    pair = cfg.train_dataloader.dataset
    for domain, path in zip(('source', 'target'), footage, strict=True):
        pair[domain] = dict(
            type='TubeFileDataset', ann_file=str(path), pipeline=pair[domain].pipeline
        )
    return cfg


def stop_after(step):
    def stop(runner):
        if runner.iter == step:
            raise KeyboardInterrupt

    return stop


def test_resuming_names_what_has_changed_before_any_step(footage, tmp_path):
    folder = tmp_path / 'run'
    with pytest.raises(KeyboardInterrupt):
        run_with(on_footage(footage, folder), before_train_iter=stop_after(5))

    def refused(message, options=None, **arguments):
        with pytest.raises(InputError, match=message):
            runs.train(on_footage(footage, folder, options), resume=True, **arguments)

    refused(
        r'optim_wrapper\.optimizer\.lr was 0\.008 and is 0\.1', {'optim_wrapper.optimizer.lr': 0.1}
    )
    refused(r'custom_hooks\.0\.alpha was 0\.98', {'custom_hooks.EMATeacherHook.alpha': 0.5})
    refused('a step had 2 samples and has 4', {'train_dataloader.batch_size': 4})
    refused('the seed was 0 and is 1', seed=1)
    texts = [path.read_text() for path in footage]
    footage[1].write_text(texts[1].partition('\n')[2])
    refused(r'the target, .*new\.jsonl, has 9 sentences, and had 10')
    footage[1].write_text(texts[1])
    footage[0].write_text(texts[0].replace('20', '21'))
    refused(r'the source, .*source\.jsonl, has other')
    footage[0].write_text(texts[0])
    assert read_checkpoint(folder / 'last.pth')['meta']['iter'] == 5

    moved = shutil.move(footage[0].parent, tmp_path / 'moved')
    smaller = {
        'train_dataloader.batch_size': 1,
        'train_cfg.step_size': 2,
        'model.grounder.with_cp': True,
    }
    cfg = on_footage([moved / path.name for path in footage], folder, smaller)
    assert runs.train(cfg, resume=True).iter == 10


def test_a_run_resumes_under_the_name_that_its_model_had_in_0_5_0(footage, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_with(on_footage(footage, tmp_path), before_train_iter=stop_after(5))
    saved = torch.load(tmp_path / 'last.pth')
    before, name, after = saved['meta']['cfg'].partition('VTRDetector')
    assert name
    saved['meta']['cfg'] = f'{before}TeacherStudent{after}'
    torch.save(saved, tmp_path / 'last.pth')
    assert runs.train(on_footage(footage, tmp_path), resume=True).iter == 10


def test_a_held_out_video_that_is_deleted_is_skipped_counted_and_resumed_without(footage, tmp_path):
    def delete(runner):
        held = runner.train_dataloader.dataset.held_out
        if runner.iter == 5:
            held.dataset.records()[held.indices[0]].video.unlink()
        stop_after(8)(runner)

    with pytest.raises(KeyboardInterrupt):
        run_with(on_footage(footage, tmp_path / 'run'), before_train_iter=delete)
    loop = runs.train(on_footage(footage, tmp_path / 'run'), resume=True).train_loop
    assert ['No such file' in problem for problem in loop.unreadable.problems()] == [True]
    assert {check['samples'] for check in read_json(tmp_path / 'run/health.json')['checks']} == {1}


def test_validation_without_labels_is_refused_before_the_first_step(footage, tmp_path):
    cfg = on_footage(footage, tmp_path / 'run')
    cfg.val_cfg, cfg.val_dataloader, cfg.val_evaluator = {}, cfg.test_dataloader, cfg.test_evaluator
    bare = write_lines(footage[0].with_name('val.jsonl'), {'video': '0.mp4', 'query': 'it'})
    cfg.val_dataloader.dataset = dict(type='TubeFileDataset', ann_file=str(bare), test_mode=True)
    with pytest.raises(InputError, match=r'val\.jsonl:1: no boxes for validation'):
        runs.train(cfg)
    assert not (tmp_path / 'run/last.pth').exists()


def test_a_run_that_keeps_no_pseudo_label_says_so(footage, tmp_path):
    options = SHORT_RUN | {'train_cfg.adaptation.steps': 4}
    command = HEART_MM, 'train', 'heart/stcat_tiny', '--no-validate', '--work-dir'
    for tau, is_named in ((0.9, True), (0, False)):
        done = run(
            *command, tmp_path / str(tau), *as_arguments(options | {'model.pseudo_labels.tau': tau})
        )
        assert ('No pseudo label was kept' in done.stdout) == is_named
