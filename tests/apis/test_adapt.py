"""`adapt` on a user's own files, whose words, frame size and length are not the benchmark's."""

import shutil

import pytest

from heart_mm.apis.adapt import adapt
from heart_mm.apis.configs import load_config
from heart_mm.apis.fitting import fit_to_data, fit_to_model
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.apis.loading import load_model
from heart_mm.errors import InputError, InputWarning
from heart_mm.io.files import read_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.models.files.stored_models import read_model
from tests.helpers import HEART_MM, as_arguments, changed, numbered_video, run, write_lines

TINY = 'heart_plus/stcat_tiny'
SHORT = {
    'train_dataloader.batch_size': 2,
    'train_cfg.source.steps': 2,
    'train_cfg.adaptation.steps': 2,
    'custom_hooks.1.checks': 2,
}


def labelled(folder, frames, shape, box):
    video = numbered_video(folder / f'{frames}.mp4', frames, shape)
    boxes = {str(t): [2, 2, 2 + box, 2 + box] for t in (1, 4)}
    return write_lines(
        folder / 'source.jsonl', dict(video=video.name, query='ein Hund', boxes=boxes)
    )


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp('own files')
    videos = [numbered_video(folder / f't{n}.mp4', 5 + n).name for n in range(8)]
    rows = ''.join(f'{video},der große Hund\n' for video in videos)
    (folder / 'target.csv').write_text(f'video,query\n{rows}')
    return labelled(folder, 10, (40, 80), box=16), folder / 'target.csv'


@pytest.fixture(scope='module')
def adapted(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp('adapted')
    inputs = '--source', files[0], '--target', files[1], '--config', TINY
    return folder, run(HEART_MM, 'adapt', *inputs, '--work-dir', folder, *as_arguments(SHORT))


def settings(path):
    stored = read_model(path)
    steps = {step['type']: step for step in stored.pipeline}
    return (
        stored.model['passes'],
        steps['SampleClip']['num_frames'],
        [*steps['ResizeClip']['shape']],
    )


def test_the_command_leaves_both_models_and_says_what_it_chose(adapted, files):
    folder, done = adapted
    chosen = read_json(folder / 'health.json')['chosen']
    assert f'Chosen: {chosen}' in done.stdout
    assert 'Adapting to the target: 100%' in done.stderr
    assert "heart_plus/stcat_tiny, which is our own. The paper's HEART is" in done.stdout
    assert (folder / 'last.pth').exists()
    for exported, saved in (('source', 'source'), ('adapted', f'candidates/{chosen}')):
        weights = read_model(folder / f'{exported}.safetensors').weights
        assert not changed(weights, read_grounder_weights(folder / f'{saved}.pth'))
    assert settings(folder / 'adapted.safetensors') == (1, 10, [32, 72])
    found = TubeInferencer(weights=folder / 'adapted.safetensors')(files[1])['predictions']
    assert [row['segment'] for row in found] == [[0, 4 + n] for n in range(8)]


def test_a_finished_run_is_kept_and_resumes_only_as_it_began(adapted, files, tmp_path):
    folder = shutil.copytree(adapted[0], tmp_path / 'copy')
    job = dict(target=files[1], work_dir=folder, source=files[0], config=TINY, options=SHORT)
    before = read_model(folder / 'adapted.safetensors').weights
    with pytest.raises(InputError, match='would be replaced'):
        adapt(**job)
    with pytest.raises(InputError, match='other settings'):
        adapt(**job, resume=True, seed=1)
    with pytest.raises(InputError, match='is of a run with'):
        adapt(**job, resume=True, checkpoint=folder / 'adapted.safetensors')
    (folder / 'adapted.safetensors').unlink()
    assert adapt(**job, resume=True) == read_json(adapted[0] / 'health.json')
    assert not changed(before, read_model(folder / 'adapted.safetensors').weights)


def test_a_checkpoint_adapts_with_no_source_and_no_config(adapted, files, tmp_path):
    start = adapted[0] / 'source.safetensors'
    report = adapt(files[1], tmp_path, checkpoint=start, options=SHORT)
    assert 'discriminator' not in report['checks'][-1]
    weights = read_model(start).weights
    assert not changed(weights, read_model(tmp_path / 'source.safetensors').weights)
    assert changed(weights, read_grounder_weights(tmp_path / 'last.pth'))
    assert settings(tmp_path / 'adapted.safetensors') == settings(start)


def test_the_users_options_win_over_what_is_fitted_to_the_data(files, tmp_path):
    options = {
        'test_dataloader.dataset.pipeline.ResizeClip.shape': (16, 24),
        'model.grounder.passes': 2,
    }
    adapt(files[1], tmp_path, files[0], config=TINY, options=SHORT | options)
    assert settings(tmp_path / 'adapted.safetensors') == (2, 10, [16, 24])


def test_a_model_of_the_packaged_config_adapts_on_clips_of_its_own_length():
    cfg = load_config(TINY)
    before = cfg.train_dataloader.dataset.target.pipeline[1].num_frames
    fit_to_model(cfg)
    assert cfg.train_dataloader.dataset.target.pipeline[1].num_frames == before


def test_the_papers_recipe_exports_its_last_teacher(files, tmp_path):
    options = {key: x for key, x in SHORT.items() if not key.startswith('custom_hooks')}
    assert adapt(files[1], tmp_path, files[0], config='heart/stcat_tiny', options=options) is None
    weights = read_model(tmp_path / 'adapted.safetensors').weights
    assert not changed(weights, read_grounder_weights(tmp_path / 'last.pth'))


@pytest.mark.parametrize('has_source', [False, True])
def test_the_pretrained_detector_is_a_candidate_and_the_default_with_no_labels(
    files, tmp_path, tiny_detector, has_source
):
    options = SHORT | {'model.grounder.name': str(tiny_detector)}
    if has_source:
        report = adapt(files[1], tmp_path, files[0], config='heart_plus/owlvit', options=options)
    else:
        with pytest.warns(InputWarning, match=r'(?s)no clear gain.*Most worth.*target.csv:9: t7'):
            report = adapt(files[1], tmp_path, options=options)
    names = [check['name'] for check in report['checks']]
    assert names == ['pretrained'] * has_source + ['source', 'step-1', 'step-2']
    untrained = load_model(
        'heart/owlvit', None, 'cpu', {'model.grounder.name': str(tiny_detector)}
    )[0]
    first = read_grounder_weights(tmp_path / f'candidates/{names[0]}.pth')
    assert not changed(first, untrained.state_dict())
    assert read_model(tmp_path / 'adapted.safetensors').model['type'] == 'LinkedDetector'


@pytest.mark.parametrize(
    ('job', 'message'),
    [
        (dict(config=TINY), 'no model to adapt'),
        (dict(config=f'{TINY}_oracle'), 'does not adapt'),
        (dict(config=f'{TINY}_source_only'), 'does not adapt'),
        (dict(config=TINY, source='absent.jsonl'), r'absent\.jsonl'),
        (dict(checkpoint='absent.safetensors'), 'no such checkpoint'),
    ],
)
def test_a_job_that_cannot_work_is_refused(files, tmp_path, job, message):
    with pytest.raises(InputError, match=message):
        adapt(files[1], tmp_path, **job)


@pytest.mark.parametrize(
    ('frames', 'shape', 'box', 'wanted'),
    [
        (24, (96, 96), 26, (2, 12, 24, (48, 48))),  # the benchmark, and the config's own values
        (16, (48, 64), 13, (1, 16, 16, (48, 64))),
        (60, (96, 128), 8, (2, 16, 32, (48, 72))),  # small boxes, as far as the work allows
        (8, (96, 96), 80, (1, 8, 8, (48, 48))),
    ],
)
def test_the_clips_fit_the_data(tmp_path, frames, shape, box, wanted):
    cfg = load_config(TINY)
    fit_to_data(cfg, read_tube_file(labelled(tmp_path, frames, shape, box)), **cfg.fit_to_data)
    pair, tested = cfg.train_dataloader.dataset, cfg.test_dataloader.dataset.pipeline
    for pipeline in (pair.source.pipeline, pair.target.pipeline):
        found = cfg.model.grounder.passes, pipeline[1].num_frames, tested[1].num_frames
        assert (*found, pipeline[4].shape) == wanted
        assert pipeline[4] == tested[3]
