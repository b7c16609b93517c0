"""The commands as users run them, in real processes."""

import json
import sys
from pathlib import Path

import pytest

from heart_mm.datasets.synthetic import shapes
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from heart_mm.models.files.checkpoints import read_checkpoint
from tests.helpers import (
    HEART_MM,
    MMACTION,
    REPO,
    SHORT_RUN,
    as_arguments,
    logged_scalars,
    needs_mmaction,
    numbered_video,
    run,
    write_lines,
)

UPSTREAM = MMACTION and Path(MMACTION.origin).parent / '.mim' / 'tools'
TINY = REPO / 'configs/heart/stcat_tiny.py'
SHORT = SHORT_RUN | {'default_hooks.logger.interval': 1}
SMALL_VALIDATION = {'val_dataloader.dataset.videos': 2, 'val_dataloader.num_workers': 1}


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    """The work folder of a run by MMAction2's own train.py, where that is installed."""
    folder, options = tmp_path_factory.mktemp('upstream'), as_arguments(SHORT | SMALL_VALIDATION)
    tool = (UPSTREAM or REPO / 'tools') / 'train.py'
    run(sys.executable, tool, TINY, '--work-dir', folder, '--seed', 3, *options)
    return folder


def evaluate(truth, predictions):
    done = run(HEART_MM, 'evaluate', '--gt', truth, '--pred', predictions, '--json')
    return json.loads(done.stdout)


@needs_mmaction
def test_upstreams_train_and_ours_make_the_same_run(trained, tmp_path):
    tool, options = REPO / 'tools/train.py', as_arguments(SHORT | SMALL_VALIDATION)
    run(sys.executable, tool, 'heart/stcat_tiny', '--work-dir', tmp_path, '--seed', 3, *options)
    ours, theirs = (
        [log.get('loss', log.get('paper/m_vIoU')) for log in logged_scalars(folder)]
        for folder in (tmp_path, trained)
    )
    assert ours == theirs
    assert len(ours) == 4 + 1 + 6 + 1


@needs_mmaction
def test_upstreams_test_ours_and_evaluate_agree(trained, tmp_path, data_root):
    model, options = trained / 'last.pth', as_arguments(SHORT)
    theirs, dump = tmp_path / 'theirs', tmp_path / 'out/tubes.jsonl'
    pickled = ['--dump', tmp_path / 'dump.pkl']
    run(sys.executable, UPSTREAM / 'test.py', TINY, model, '--work-dir', theirs, *pickled, *options)
    upstream = json.loads(next(theirs.glob('*/*.json')).read_text())

    tool = REPO / 'tools/test.py'
    ours = run(sys.executable, tool, TINY, model, '--work-dir', tmp_path, '--dump', dump, *options)
    scores = evaluate(shapes.generate(data_root / 'shapes', 'appearance', 'test', 2), dump)
    assert scores['m_tIoU'] > 0
    for name in ('m_tIoU', 'm_vIoU', 'samples'):
        assert scores[name] == pytest.approx(upstream[f'paper/{name}'])
    row = next(line for line in ours.stdout.splitlines() if line.startswith('all '))
    assert row.split()[1:3] == [f'{scores["m_tIoU"]:.2f}', f'{scores["m_vIoU"]:.2f}']


def test_a_source_checkpoint_skips_the_source_stage(trained, tmp_path):
    source = ['--source-checkpoint', trained / 'source.pth', '--no-validate']
    run(HEART_MM, 'train', TINY, '--work-dir', tmp_path, *source, *as_arguments(SHORT))
    assert ['loss_gba' in log for log in logged_scalars(tmp_path)] == [True] * 6
    assert read_checkpoint(tmp_path / 'last.pth')['meta']['stage'] == 'adaptation'


def own_test_set(tmp_path, *rows):
    """Arguments that test the tiny model on a tube file, through a user's own config."""
    numbered_video(tmp_path / 'good.mp4', 10)
    write_lines(tmp_path / 't.jsonl', *rows)
    (tmp_path / 'own.py').write_text(
        f'_base_ = {str(TINY)!r}\n'
        'test_dataloader = dict(num_workers=1, dataset=dict(_delete_=True, test_mode=True, '
        "type='TubeFileDataset', ann_file='t.jsonl', pipeline=_base_.test_pipeline))\n"
    )
    return HEART_MM, 'test', 'own.py', '--dump', 'found.jsonl'


def test_an_unreadable_test_video_is_named_and_scores_zero(trained, tmp_path):
    (tmp_path / 'bad.mp4').write_text('not a video')
    label = {'query': 'it', 'boxes': {'0': [0, 0, 64, 32], '9': [0, 0, 64, 32]}}
    command = own_test_set(tmp_path, {'video': 'bad.mp4', **label}, {'video': 'good.mp4', **label})
    assert 't.jsonl:1 scores 0' in run(*command, trained / 'source.pth', cwd=tmp_path).stdout
    scores = evaluate(tmp_path / 't.jsonl', tmp_path / 'found.jsonl')
    assert (scores['samples'], scores['unanswered']) == (2, 1)
    assert 0 < scores['m_tIoU'] <= 50


def test_a_test_set_without_answers_is_predicted(trained, tmp_path):
    command = own_test_set(tmp_path, {'id': 'a', 'video': 'good.mp4', 'query': 'it', 'take': 2})
    run(*command, trained / 'last.pth', cwd=tmp_path)
    (found,) = read_tube_file(tmp_path / 'found.jsonl')
    assert (found.id, found.video, found.segment) == ('a', tmp_path / 'good.mp4', (0, 9))
    assert found.extra == {'take': 2}
    assert 0 <= found.tube().span[0] < found.tube().span[1] <= 9


def test_a_dump_never_replaces_the_test_set(trained, tmp_path):
    command = own_test_set(tmp_path, {'video': 'good.mp4', 'query': 'it', 'span': [1, 2]})
    before = (tmp_path / 't.jsonl').read_text()
    done = run(*command[:-1], './t.jsonl', trained / 'last.pth', cwd=tmp_path, succeeds=False)
    assert 'is also an input' in done.stderr
    assert (tmp_path / 't.jsonl').read_text() == before


@pytest.mark.parametrize(
    ('config', 'wanted'),
    [
        (
            'i2o',
            ['train_annotations.json', 'train_outdoor_video_list.json', 'I2OVOG', 'vidor.html'],
        ),
        ('r2m', ['VidSTG-Dataset', 'data/vidor', 'data/hcstvg/v1/train.json', 'tzhhhh123/HC-STVG']),
    ],
)
def test_missing_data_is_listed_before_a_model_is_built(tmp_path, config, wanted):
    unbuildable = as_arguments({'model.type': 'Nothing'})
    command = HEART_MM, 'train', f'heart/stcat_{config}', *unbuildable
    done = run(*command, succeeds=False, cwd=tmp_path, HEART_MM_DATA='data')
    assert all(part in done.stderr for part in wanted)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['train', 'heart/stcat_tinny'], "no such config. Give a path, or one of ['comparisons/"),
        (['test', TINY, __file__, *as_arguments(SHORT)], 'damaged, or no checkpoint'),
        (['train', TINY, '--no-validate', *as_arguments(SHORT | {'model.gba.sigm': 1})], 'sigm'),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(tmp_path, arguments, message):
    assert message in run(HEART_MM, *arguments, succeeds=False, cwd=tmp_path).stderr


def test_an_opencv_that_cannot_load_gets_the_cure(tmp_path):
    (tmp_path / 'cv2.py').write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    done = run(HEART_MM, 'demo', succeeds=False, cwd=tmp_path, PYTHONPATH=tmp_path)
    assert 'pip install opencv-python-headless' in done.stderr


def test_the_demo_at_small_size(tmp_path):
    options = as_arguments(SHORT | {'model.pseudo_labels.ratio': 0.5, 'custom_hooks.1.checks': 2})
    command = HEART_MM, 'demo', '--work-dir', 'my demo', *options
    done, folder = run(*command, cwd=tmp_path), tmp_path / 'my demo'
    assert 'Adapting' in done.stderr
    assert 'the last model. No target sample was held out' in done.stdout
    assert list(tmp_path.iterdir()) == [folder]

    results = json.loads((folder / 'results.json').read_text())
    (truth,) = folder.glob('data/*appearance-test*/tubes.jsonl')
    for name, label in (('source_only', 'source only'), ('adapted', 'adapted')):
        scores = evaluate(truth, folder / f'{name}.jsonl')
        assert results[name]['m_vIoU'] == pytest.approx(scores['m_vIoU'])
        row = next(line for line in done.stdout.splitlines() if line.startswith(label))
        assert f'{scores["m_tIoU"]:.2f}' in row
    assert results['whole_clip']['m_tIoU'] == pytest.approx(scores['whole_clip']['m_tIoU'])
    assert f'<td>{results["adapted"]["m_vIoU"]:.2f}</td>' in (folder / 'report.html').read_text()
    assert len(Video(folder / 'before_after.mp4')) == 2 * shapes.FRAMES

    assert run(*command, cwd=tmp_path).stdout == done.stdout
    assert 'other settings' in run(*command, '--seed', 1, cwd=tmp_path, succeeds=False).stderr
