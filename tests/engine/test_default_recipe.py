"""The default recipe, its variants and the paper's comparisons, under the real runner."""

import json
import shutil
from itertools import chain

import pytest
import torch

from heart_mm.apis import runs
from heart_mm.apis.configs import packaged_configs
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError
from heart_mm.io.files import read_json
from heart_mm.models.files.checkpoints import read_grounder_weights
from tests.helpers import (
    changed,
    logged_scalars,
    run_with,
    short_config,
    snapshot,
    write_lines,
)

RECIPE = 'heart_plus/stcat_tiny'
OPTIONS = {
    'train_dataloader.dataset.target.videos': 8,
    'train_dataloader.dataset.target.domain': 'wording',
    'default_hooks.checkpoint.interval': 1,
    'train_cfg.source.steps': 2,
    'train_cfg.adaptation.steps': 4,
    'custom_hooks.1.checks': 2,
}


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp('recipe')

    def keep(runner):
        shutil.copy(folder / 'last.pth', folder / f'{runner.iter + 1}.pth')

    return folder, run_with(short_config(folder, OPTIONS, RECIPE), after_train_iter=keep)


def test_the_report_and_the_chosen_model(trained):
    folder, runner = trained
    report, logs = read_json(folder / 'health.json'), logged_scalars(folder)
    assert [check['name'] for check in report['checks']] == ['source', 'step-2', 'step-4']
    for name in ('pseudo_kept', 'pseudo_span', 'pseudo_agreement', 'afa_accuracy_frame'):
        history = runner.message_hub.get_scalar(f'train/{name}').data[0]
        assert report['checks'][2][name] == pytest.approx(history[-2:].mean())
    assert 'loss_unsup_l1' in logs[-1]

    def differs(one, other):
        return changed(*(read_grounder_weights(folder / f'{name}.pth') for name in (one, other)))

    assert not differs('chosen', f'candidates/{report["chosen"]}')
    assert not differs('source', 'candidates/source')
    assert not differs('last', 'candidates/step-4')
    assert differs('candidates/step-2', 'candidates/step-4')


def test_held_out_videos_never_train(trained):
    pair = trained[1].train_dataloader.dataset
    held, rest = (
        {pair.domains['target'][sample]['data_samples'].record.video for sample in part}
        for part in (pair.held_out.indices, chain(*trained[1].train_loop.sampler.groups['target']))
    )
    assert (len(held), len(rest), held & rest) == (2, 6, set())


def test_a_checkpoint_of_0_5_0_resumes_and_scores_its_candidates_again(trained, tmp_path):
    folder, runner = trained
    shutil.copytree(folder / 'candidates', tmp_path / 'candidates')
    old = torch.load(folder / '5.pth', weights_only=False)
    old['meta']['cfg'] = old['meta']['cfg'].replace('held_out=160', 'held_out=160, glossary=True')
    gone = 'student.box_side', 'teacher.box_side', 'pseudo_labels.source_side'
    old['state_dict'] |= dict.fromkeys(gone, torch.tensor(0.2))
    del old['health_score']
    for check in old['health'][0]:
        check['scores'] = [9.0]
    torch.save(old, tmp_path / 'last.pth')
    resumed = runs.train(short_config(tmp_path, OPTIONS, RECIPE), resume=True)
    assert not changed(snapshot(runner.model), snapshot(resumed.model))
    assert read_json(tmp_path / 'health.json') == read_json(folder / 'health.json')


@pytest.mark.parametrize('step', [2, 5])
def test_a_resumed_run_ends_with_the_same_weights_and_report(trained, tmp_path, step):
    folder, runner = trained
    shutil.copytree(folder / 'candidates', tmp_path / 'candidates')
    shutil.copy(folder / f'{step}.pth', tmp_path / 'last.pth')
    resumed = runs.train(short_config(tmp_path, OPTIONS, RECIPE), resume=True)
    assert not changed(snapshot(runner.model), snapshot(resumed.model))
    assert read_json(tmp_path / 'health.json') == read_json(folder / 'health.json')


def test_no_target_label_reaches_a_weight_or_the_choice(trained, tmp_path, data_root):
    original = shapes.generate(data_root / 'shapes', 'wording', 'train', 8)
    wrong = {'span': [0, 1], 'boxes': {'0': [0, 0, 5, 5], '1': None}}
    rows = [json.loads(line) for line in original.read_text().splitlines()]
    rows = [row | wrong | {'video': str(original.parent / row['video'])} for row in rows]
    cfg = short_config(tmp_path, OPTIONS, RECIPE)
    pair, path = cfg.train_dataloader.dataset, str(write_lines(tmp_path / 't.jsonl', *rows))
    pair.target = dict(type='TubeFileDataset', ann_file=path, pipeline=pair.target.pipeline)
    assert not changed(snapshot(trained[1].model), snapshot(runs.train(cfg).model))
    assert read_json(tmp_path / 'health.json') == read_json(trained[0] / 'health.json')


TERMS = {
    'heart_plus/stcat_tiny_source_only': 'l1',
    'heart_plus/stcat_tiny_oracle': 'l1 labelled_target_l1',
    'heart_plus/stcat_tiny_few_labels': 'l1 labelled_target_l1 unsup_l1 afa_frame',
    'heart_plus/stcat_tiny_source_free': 'unsup_l1',
    'comparisons/stcat_tiny_self_training': 'unsup_l1',
    'comparisons/tubedetr_tiny_self_training': 'unsup_l1',
    'comparisons/stcat_tiny_mean_teacher': 'l1 unsup_l1',
    'comparisons/stcat_tiny_mdd': 'l1 unsup_l1 mdd',
    'comparisons/stcat_tiny_cst': 'l1 unsup_l1 cst_cycle',
    'comparisons/stcat_tiny_refinement': 'l1 unsup_l1',
    'comparisons/stcat_tiny_debiasing': 'l1 unsup_l1 afa_frame gba',
    'comparisons/stcat_tiny_no_reset': 'l1 unsup_l1 afa_frame gba',
}


def test_every_tiny_variant_is_listed():
    variants = {name for name in packaged_configs() if '_tiny_' in name}
    assert {name for name in variants if not name.startswith('heart/')} == TERMS.keys()


@pytest.mark.parametrize('name', TERMS)
def test_each_variant_trains_with_its_own_terms_and_teacher(tmp_path, name):
    steps = {'train_cfg.source.steps': 1, 'train_cfg.adaptation.steps': 1}
    model = runs.train(short_config(tmp_path, steps, name)).model
    log, known = logged_scalars(tmp_path)[-1], set(' '.join(TERMS.values()).split())
    assert {term for term in known if log.get(f'loss_{term}', 0) > 0} == set(TERMS[name].split())
    is_frozen = not changed(read_grounder_weights(tmp_path / 'source.pth'), snapshot(model.teacher))
    assert is_frozen == name.endswith(('self_training', 'mdd', 'cst', 'source_free'))
    assert model.evaluated is (model.student if is_frozen else model.teacher)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'train_cfg.source_free': True}, 'Set model.afa'),
        ({'train_dataloader.dataset.source': None, 'model.afa': None}, 'no model to adapt'),
        ({'train_dataloader.dataset.held_out': 0}, 'needs a target and'),
    ],
)
def test_a_variant_that_cannot_work_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runs.train(short_config(tmp_path, options, RECIPE))


def test_a_model_remembers_its_data_and_without_labels_its_teacher_stays_as_it_is(tmp_path):
    options = {'train_dataloader.dataset.target.videos': 8, 'train_dataloader.batch_size': 9}
    model = runs.train(short_config(tmp_path, options, 'heart_plus/stcat_tiny_source_free')).model
    source = read_grounder_weights(tmp_path / 'source.pth')
    assert not changed(source, model.teacher.state_dict())
    assert changed(source, read_grounder_weights(tmp_path / 'last.pth'))

    assert model.evaluated.window == 24
