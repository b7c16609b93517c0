"""HEART from a TubeDETR that has no actionness head, as the authors' has none."""

import shutil

import pytest
import torch

from heart_mm.apis import runs
from heart_mm.errors import InputError
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.models.files.stored_models import export_model
from tests.helpers import changed, logged_scalars, run_with, short_config, snapshot

CONFIG, FITTING_STEPS = 'heart/tubedetr_tiny', 12


@pytest.fixture(scope='module')
def headless(tmp_path_factory):
    folder = tmp_path_factory.mktemp('headless')
    options = {
        'model.grounder.loss.weights.actionness': 0,
        'model.grounder.stride': 3,
        'train_cfg.adaptation': None,
    }
    runs.train(short_config(folder, options, CONFIG))
    export_model(folder / 'source.pth', folder / 'model.safetensors')
    return folder / 'model.safetensors'


def from_headless(headless, folder, options=None):
    start = {
        'train_cfg.source_checkpoint': str(headless),
        'train_cfg.head_fitting': {'steps': FITTING_STEPS},
        'train_cfg.adaptation.steps': 2,
        'default_hooks.checkpoint.interval': 1,
    }
    return short_config(folder, start | (options or {}), CONFIG)


def test_only_the_head_trains_before_the_first_pseudo_label_and_it_resumes(headless, tmp_path):
    teachers = []

    def look(runner):
        teachers.append(snapshot(runner.model.teacher))
        if runner.iter == 5:
            shutil.copy(tmp_path / 'run/last.pth', tmp_path / 'early.pth')

    model = run_with(from_headless(headless, tmp_path / 'run'), before_train_iter=look).model
    logs = logged_scalars(tmp_path / 'run')
    assert ['pseudo_kept' in log for log in logs] == [False] * FITTING_STEPS + [True] * 2
    fitted, given = teachers[FITTING_STEPS], read_grounder_weights(headless)
    assert changed(teachers[0], fitted) == fitted.keys() - given.keys() != set()
    assert all(torch.equal(fitted[key], given[key]) for key in given)
    assert 'query' in changed(fitted, snapshot(model.student))  # adaptation trains everything
    assert model.teacher.stride == model.student.stride == 3  # the config says 2

    resumed = runs.train(from_headless(headless, tmp_path / 'again'), tmp_path / 'early.pth')
    assert not changed(snapshot(model), snapshot(resumed.model))
    with pytest.raises(InputError, match='in the head_fitting stage'):
        longer = {'train_cfg.source.steps': 50}
        runs.train(short_config(tmp_path / 'other', longer, CONFIG), tmp_path / 'early.pth')


def test_the_head_cannot_be_left_untrained(headless, tmp_path):
    with pytest.raises(InputError, match='must not be used untrained'):
        runs.train(from_headless(headless, tmp_path / 'a', {'train_cfg.head_fitting.steps': 0}))
    with pytest.raises(InputError, match=r'does not fit .*actionness_head'):
        runs.build_runner(short_config(tmp_path, {'load_from': str(headless)}, CONFIG)).test()


def test_the_fitted_model_does_not_replace_an_earlier_one(headless, tmp_path):
    given = shutil.copy(headless.with_name('source.pth'), tmp_path)
    with pytest.raises(InputError, match=r'source\.pth would be replaced'):
        runs.train(from_headless(given, tmp_path))


def test_load_from_leaves_the_head_to_the_source_stage(headless, tmp_path):
    cfg, first = short_config(tmp_path, {'load_from': str(headless)}, CONFIG), []
    run_with(cfg, before_train=lambda runner: first.append(snapshot(runner.model.student)))
    assert torch.equal(first[0]['query'], read_grounder_weights(headless)['query'])
    trained = changed(first[0], read_grounder_weights(tmp_path / 'source.pth'))
    assert {'query', 'actionness_head.layers.0.weight'} < trained
