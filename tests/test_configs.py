import math
import re

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from heart_mm.apis import runs
from heart_mm.apis.configs import load_config, packaged_configs
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError
from heart_mm.evaluation.scores import table_rows
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.registry import METRICS, MODELS, TRANSFORMS
from tests.helpers import (
    NO_VALIDATION,
    changed,
    logged_scalars,
    run_with,
    snapshot,
    tiny_model_cfg,
)
from tests.trees import hcstvg_tree, vidstg_tree

TWO_STEPS_EACH = {
    'train_cfg.source.steps': 2,
    'train_cfg.adaptation.steps': 2,
    'train_cfg.step_size': 1,
    'train_dataloader.num_workers': 0,
    'train_dataloader.dataset.source.pipeline.1.num_frames': 3,
    'train_dataloader.dataset.target.pipeline.1.num_frames': 3,
    'test_dataloader.num_workers': 0,
    'test_dataloader.dataset.pipeline.1.num_frames': 4,
    'model.grounder.pretrained': None,
    'model.grounder.backbone.pretrained': None,
    'model.grounder.text_encoder.pretrained': False,
    'model.pseudo_labels.tau': 0.0,
    'default_hooks.logger.interval': 1,
    'default_hooks.insight.samples': 1,
    'randomness': {'seed': 0},
    'log_level': 'ERROR',
} | NO_VALIDATION
OTHER_FULL_SIZE = (
    'supervised/|heart/tubedetr_(i2o|r2m)|heart_plus/.*i2o|.*i2o_oracle|.*r2m_cst|heart/stcat_r2m'
)


def on_small_trees(name, root, monkeypatch, shift=0):
    vidstg_tree(root, shift if name == 'i2o' else 0)
    hcstvg_tree(root, shift)
    monkeypatch.setenv('HEART_MM_DATA', str(root))
    return load_config(f'heart/stcat_{name}', TWO_STEPS_EACH, root / 'run')


@pytest.mark.parametrize('name', [x for x in packaged_configs() if not x.startswith('weak/')])
def test_every_config_builds_its_model_pipelines_and_metric(name):
    cfg = load_config(name)
    with torch.device('meta'):
        model = MODELS.build(cfg.model)
    for dataset in (cfg.train_dataloader.dataset.source, cfg.test_dataloader.dataset):
        assert all(callable(TRANSFORMS.build(step)) for step in dataset.pipeline)
    assert METRICS.build(cfg.test_evaluator).prefix in ('paper', name.split('/')[1].split('_')[0])
    is_full_size = bool(re.search('supervised/|i2o|r2m', name))
    assert ('zenodo.org' in str(cfg.model.grounder.get('pretrained'))) == is_full_size
    assert model.uses_target == (not re.search('supervised/|source_only|oracle', name))


def test_the_papers_config_steps_in_both_stages_at_full_size(tmp_path, monkeypatch):
    cfg = on_small_trees('i2o', tmp_path, monkeypatch)
    cfg.default_hooks.checkpoint = None  # 4 GB each time
    watched = [
        'visual_encoder.backbone.body.layer3.22.conv2.weight',
        'text_encoder.body.model.encoder.layer.11.output.dense.weight',
        'cross_encoder.temporal_layers.5.feed_forward.expand.weight',
        'box_decoder.layers.5.cross_value.weight',
    ]
    seen, rates = [], []

    def look(runner):
        seen.append({key: runner.model.student.get_parameter(key).clone() for key in watched})
        rates.append([group['lr'] for group in runner.optim_wrapper.optimizer.param_groups])

    runner = run_with(cfg, before_train_iter=look, after_train_iter=look)
    assert [len(changed(*seen[i : i + 2])) for i in range(0, 8, 2)] == [len(watched)] * 4
    assert rates[2] == pytest.approx([1e-4, 1e-5, 5e-5])  # STCAT's, after the warm-up
    assert rates[4] == pytest.approx([1e-4, 1e-5, 1e-5])  # the paper's
    logs = logged_scalars(cfg.work_dir)
    assert all(math.isfinite(log['loss']) for log in logs)
    assert [log.get('loss_unsup_l1', 0) > 0 for log in logs] == [False, False, True, True]
    assert runner.test()['paper/samples'] == 2

    source = tmp_path / 'run/source.pth'
    assert sum(weight.numel() for weight in read_grounder_weights(source).values()) > 200e6
    source.unlink()


@pytest.mark.parametrize('name', ['i2o', 'r2m'])
def test_target_labels_in_the_real_layouts_change_no_weight(tmp_path, monkeypatch, name):
    def weights(shift):
        cfg = on_small_trees(name, tmp_path / str(shift), monkeypatch, shift)
        cfg.model.grounder = tiny_model_cfg().grounder
        return snapshot(runs.train(cfg).model)

    assert not changed(weights(0), weights(5))


@pytest.mark.parametrize(
    'name',
    [name for name in packaged_configs() if re.match(OTHER_FULL_SIZE, name)],
)
def test_the_other_full_size_configs_train_and_test_a_small_model(tmp_path, monkeypatch, name):
    vidstg_tree(tmp_path)
    hcstvg_tree(tmp_path)
    monkeypatch.setenv('HEART_MM_DATA', str(tmp_path))
    tiny = tiny_model_cfg().grounder
    options = {f'model.grounder.{key}': tiny[key] for key in ('pretrained', 'width', 'hidden')}
    options |= {key: x for key, x in TWO_STEPS_EACH.items() if key.startswith('train_cfg.s')}
    options |= dict.fromkeys(['train_dataloader.num_workers', 'test_dataloader.num_workers'], 0)
    cfg = load_config(name, options | NO_VALIDATION | {'log_level': 'ERROR'}, tmp_path / 'run')
    cfg.model.grounder.backbone = dict(type='SmallConvNet', channels=[4] * 6)
    cfg.model.grounder.text_encoder = tiny.text_encoder
    cfg.default_hooks.checkpoint = None
    if cfg.train_cfg.adaptation:
        cfg.train_cfg.adaptation.steps = 1
    runner = runs.train(cfg)
    assert runner.iter == (2 if name.startswith('supervised/') else 3)
    row = table_rows(runner.test())['all']
    own_protocol = name.removeprefix('supervised/').split('_')[0]
    assert row['protocol'] == (own_protocol if name.startswith('supervised/') else 'paper')
    assert row['samples'] == {'vidstg': 4, 'i2o': 2}.get(name.split('/')[1].split('_')[1], 1)


def test_the_detector_fine_tunes_and_adapts_under_the_runner(tmp_path, tiny_detector):
    tubes = str(shapes.generate(tmp_path, 'source', 'train', 1))
    options = {f'train_dataloader.dataset.{d}.ann_file': tubes for d in ('source', 'target')}
    options |= {
        'test_dataloader.dataset.ann_file': tubes,
        'model.grounder.name': str(tiny_detector),
        'model.pseudo_labels.tau': None,
        'optim_wrapper.paramwise_cfg.custom_keys.towers.lr': 3e-3,
        'train_cfg.source.steps': 60,
        'train_cfg.adaptation.steps': 2,
        'default_hooks.logger.interval': 1,
        'log_processor.window_size': 1,
        'randomness': {'seed': 0},
        'log_level': 'ERROR',
    }
    cfg = load_config('heart/owlvit', options, tmp_path / 'run')
    runs.train(cfg)
    logs = logged_scalars(cfg.work_dir)
    first, last = (sum(log['loss'] for log in logs[start : start + 10]) for start in (0, 50))
    assert last < 0.8 * first
    assert logs[-1]['loss_unsup_l1'] > 0
    assert runs.test(cfg, tmp_path / 'run/last.pth')['all']['samples'] == 3


def test_the_small_config_runs_on_real_footage_from_pretrained_weights(tmp_path, clips):
    options = {
        'train_dataloader.dataset.source.ann_file': str(clips / 'davis.jsonl'),
        'train_dataloader.dataset.target.ann_file': str(clips / 'tracking.jsonl'),
        'train_dataloader.batch_size': 1,
        'test_dataloader.dataset.ann_file': str(clips / 'mot.jsonl'),
        'test_dataloader.dataset.indices': 3,
        'train_cfg.source.steps': 1,
        'train_cfg.adaptation.steps': 1,
        'default_hooks.checkpoint': None,
    }
    cfg = load_config('heart/stcat_small', options, tmp_path)
    stem = runs.train(cfg).model.teacher.visual_encoder.backbone.body.conv1.weight
    pretrained = load_file(hf_hub_download('timm/resnet18.a1_in1k', 'model.safetensors'))
    assert torch.equal(stem, pretrained['conv1.weight'])
    scores = runs.test(cfg, tmp_path / 'source.pth')['all']
    assert (scores['samples'], scores['unanswered']) == (3, 0)


def test_an_option_names_an_item_of_a_list_by_its_type():
    key = 'train_dataloader.dataset.target.pipeline.{}.num_frames'
    by_type, by_number = (
        load_config('heart/stcat_tiny', {key.format(x): 5}) for x in ('SampleClip', 1)
    )
    assert by_type.to_dict() == by_number.to_dict() != load_config('heart/stcat_tiny').to_dict()
    with pytest.raises(
        InputError, match=r'0 parts of the type Sample.* one of OpenVideo, SampleClip'
    ):
        load_config('heart/stcat_tiny', {key.format('Sample'): 5})
