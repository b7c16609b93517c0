"""Training, testing, exporting and grounding, through the runner and the commands."""

import base64
import json
import re
import shutil
import signal
from dataclasses import replace

import pytest
import torch
from transformers import DetrConfig, DetrForObjectDetection, TimmBackboneConfig

from heart_mm.apis import runs
from heart_mm.apis.configs import load_config
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.datasets.synthetic import kitchen
from heart_mm.errors import InputError, Terminated
from heart_mm.evaluation.tube_files import evaluate_files
from heart_mm.io.formats.tube_file import read_tube_file, write_tube_file
from heart_mm.io.video import Video
from heart_mm.models.files.checkpoints import read_checkpoint
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import export_model
from heart_mm.structures import Tube
from tests.helpers import (
    HEART_MM,
    NO_VALIDATION,
    as_arguments,
    changed,
    logged_scalars,
    run,
    run_with,
    short_config,
    snapshot,
    write_lines,
)

TINY = 'weak/contextual_mil_tiny'
BRIEF = {
    'train_dataloader.dataset.target.videos': 400,
    'val_dataloader.dataset.videos': 20,
    'test_dataloader.dataset.videos': 20,
    'train_cfg.training.steps': 800,
}


@pytest.fixture(scope='module')
def trained(tmp_path_factory, data_root):
    folder = tmp_path_factory.mktemp('weak')
    run(HEART_MM, 'train', TINY, '--work-dir', folder, *as_arguments(BRIEF))
    run(HEART_MM, 'export', folder / 'last.pth', '--out', folder / 'model.safetensors')
    return folder


@pytest.fixture(scope='module')
def truth(data_root):
    return kitchen.generate(data_root / 'kitchen', 'test', 20)


def test_a_fifth_of_the_tiny_run_is_far_above_a_random_proposal(trained):
    scores = logged_scalars(trained)[-1]
    assert scores['official/upper_bound'] > 90
    assert scores['official/random'] < 10
    assert scores['official/box_macro'] > 30


def test_the_config_lists_the_generators_nouns():
    assert load_config(TINY).model.nouns.classes == list(kitchen.LOOKS)


@pytest.mark.parametrize('protocol', ['official', 'paper'])
def test_a_dump_and_an_exported_model_score_as_the_checkpoint_does(
    trained, truth, tmp_path, protocol
):
    cfg = load_config(TINY, BRIEF, tmp_path)
    scores = runs.test(cfg, trained / 'last.pth', tmp_path / 'found.jsonl', protocol)['all']
    assert runs.test(cfg, trained / 'model.safetensors', protocol=protocol)['all'] == scores
    from_files = evaluate_files(truth, tmp_path / 'found.jsonl', protocol)
    key = 'box_macro' if protocol == 'official' else 'm_vIoU'
    assert from_files[key] == pytest.approx(scores[key])
    assert scores[key] > 25


def test_another_dataset_is_tested_through_its_tube_file(trained, truth, tmp_path):
    cfg = load_config(
        'weak/contextual_mil', {'test_dataloader.dataset.ann_file': str(truth)}, tmp_path
    )
    own = runs.test(load_config(TINY, BRIEF, tmp_path), trained / 'last.pth')
    assert runs.test(cfg, trained / 'model.safetensors') == own


def test_the_command_prints_the_table_and_draws_the_samples(trained, tmp_path):
    options = as_arguments({'test_dataloader.dataset.videos': 2})
    arguments = '--work-dir', tmp_path, '--protocol', 'shi', '--show-dir', tmp_path / 'shown'
    lines = run(
        HEART_MM, 'test', TINY, trained / 'last.pth', *arguments, *options
    ).stdout.splitlines()
    assert re.fullmatch(r'shi protocol +box_macro .* upper_bound +random +samples', lines[-2])
    assert len(list(tmp_path.glob('shown/*.mp4'))) == int(lines[-1].split()[-1])


def test_the_report_has_the_runs_own_scores_and_losses(trained, tmp_path):
    run(HEART_MM, 'report', trained, '--out', tmp_path / 'report.html')
    page = (tmp_path / 'report.html').read_text()
    assert f'<td>{logged_scalars(trained)[-1]["official/box_macro"]:.2f}</td>' in page
    (chart,) = re.findall(r'base64,([^"]*)" alt="Losses', page)
    assert b'visual clustering' in base64.b64decode(chart)


def test_true_frames_reach_no_span(trained, truth, tmp_path):
    """At one frame a second, the scored frames would give the true span away."""
    rate = {'test_dataloader.dataset.pipeline.1.fps': 1}
    runs.test(
        load_config(TINY, BRIEF | rate, tmp_path), trained / 'last.pth', tmp_path / 'dump.jsonl'
    )
    blind = TubeInferencer(weights=trained / 'last.pth', options=rate)(truth)['predictions']
    assert [list(x.tube().span) for x in read_tube_file(tmp_path / 'dump.jsonl')] == [
        x['span'] for x in blind
    ]


def test_ground_follows_the_first_noun_or_the_given_one_and_renders(trained, truth, tmp_path):
    records = read_tube_file(truth)
    first, second = next((a, b) for a, b in zip(records, records[1:]) if a.video == b.video)  # noqa: B905, RUF007
    command = (
        HEART_MM,
        'ground',
        first.video,
        first.query.upper(),
        '--checkpoint',
        trained / 'model.safetensors',
    )
    lines = [
        json.loads(run(*command, *extra).stdout)
        for extra in (['--render', tmp_path / 'shown.mp4'], ['--noun', second.noun])
    ]
    assert [line['noun'] for line in lines] == [first.noun, second.noun]
    alone = TubeInferencer(weights=trained / 'last.pth')(first.video, [first.noun, second.noun])
    assert [x['boxes'] for x in alone['predictions']] == [line['boxes'] for line in lines]
    assert lines[0]['boxes'] != lines[1]['boxes']
    assert (len(shown := Video(tmp_path / 'shown.mp4')), shown.shape) == (
        kitchen.FRAMES,
        (128, 128),
    )


def test_a_sentence_with_no_known_noun_costs_only_its_own_tube(trained, truth, tmp_path):
    video = read_tube_file(truth)[0].video
    rows = (f'{video},{cells}\n' for cells in ('a zebra,', 'a lime,', 'a lime,yak', 'it,Plums'))
    (tmp_path / 'q.csv').write_text('video,query,Noun\n' + ''.join(rows))
    arguments = '--queries', tmp_path / 'q.csv', '--out', tmp_path / 'found.jsonl'
    done = run(HEART_MM, 'ground', *arguments, '--checkpoint', trained / 'last.pth', succeeds=False)
    assert (
        'q.csv:2: the model knows no noun in "a zebra". Use one of its nouns: tomato' in done.stderr
    )
    assert 'q.csv:4: the model knows no noun in "yak"' in done.stderr
    found = read_tube_file(tmp_path / 'found.jsonl')
    assert [(x.noun, bool(x.answer)) for x in found] == [
        (None, False),
        ('lime', True),
        ('yak', False),
        ('Plums', True),
    ]


def test_its_tubes_are_a_source_for_adapt_and_it_is_not(trained, truth, tmp_path):
    model, source = trained / 'model.safetensors', tmp_path / 'source.jsonl'
    run(HEART_MM, 'ground', '--queries', truth, '--out', source, '--checkpoint', model)
    assert 'No problems' in run(HEART_MM, 'check-data', source).stdout
    adapt = HEART_MM, 'adapt', '--target', truth, '--work-dir', tmp_path / 'run'
    assert 'as --source' in run(*adapt, '--checkpoint', model, succeeds=False).stderr
    steps = as_arguments({'train_cfg.source.steps': 2, 'train_cfg.adaptation.steps': 2})
    run(*adapt, '--source', source, '--config', 'heart_plus/stcat_tiny', *steps)
    ground = (
        HEART_MM,
        'ground',
        '--queries',
        truth,
        '--checkpoint',
        tmp_path / 'run/adapted.safetensors',
    )
    assert len(run(*ground).stdout.splitlines()) == len(read_tube_file(truth))
    assert 'weakly supervised' in run(*ground, '--noun', 'lime', succeeds=False).stderr


def on_file(folder, path, options=None):
    cfg = short_config(folder, options, TINY)
    pipeline = cfg.train_dataloader.dataset.target.pipeline
    cfg.train_dataloader.dataset.target = dict(
        type='ObjectDataset', ann_file=str(path), pipeline=pipeline
    )
    return cfg


def test_no_box_span_or_line_for_each_object_reaches_training(truth, tmp_path):
    records = read_tube_file(truth)
    moved = (replace(x, answer=Tube.from_track(1, [[0, 0, 9, 9]]), extra={}) for x in records)
    write_tube_file(tmp_path / 'moved.jsonl', {x.video: x for x in moved}.values())
    first, second = (
        snapshot(runs.train(on_file(tmp_path / path.stem, path)).model)
        for path in (truth, tmp_path / 'moved.jsonl')
    )
    assert not changed(first, second)


@pytest.mark.parametrize('method', ['contextual_mil', 'loss_weighting', 'groundr'])
def test_bfloat16_gives_about_the_same_first_loss(tmp_path, method):
    for precision in ('float32', 'bfloat16'):
        options = {'model.precision': precision, 'train_cfg.training.steps': 1}
        runs.train(short_config(tmp_path / precision, options, f'weak/{method}_tiny'))
    exact, rough = (logged_scalars(tmp_path / x)[0]['loss'] for x in ('float32', 'bfloat16'))
    assert rough == pytest.approx(exact, rel=0.05)
    assert rough != exact


@pytest.mark.parametrize('name', [TINY, 'weak/loss_weighting_tiny'])
def test_a_run_that_is_stopped_and_resumed_ends_the_same(tmp_path, name):
    whole = snapshot(runs.train(short_config(tmp_path / 'whole', name=name)).model)
    cfg = short_config(tmp_path / 'parts', name=name)
    with pytest.raises(Terminated):
        run_with(
            cfg.copy(),
            before_train_iter=lambda x: x.iter == 2 and signal.raise_signal(signal.SIGTERM),
        )
    assert read_checkpoint(tmp_path / 'parts/last.pth')['meta']['iter'] == 3
    with pytest.raises(InputError, match='holds an earlier run'):
        runs.train(cfg)
    assert not changed(whole, snapshot(runs.train(cfg, resume=True).model))


def test_an_unreadable_video_is_skipped_and_named(truth, tmp_path):
    folder = shutil.copytree(truth.parent, tmp_path / 'videos')
    (folder / 'kitchen-test-3.mp4').write_bytes(b'not a video')
    options = {'train_cfg.training.steps': 10}
    (problem,) = runs.train(
        on_file(tmp_path, folder / truth.name, options)
    ).train_loop.unreadable.problems()
    assert 'kitchen-test-3.mp4: not a readable video' in problem


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'train_dataloader.batch_size': 1}, 'batch_size to 2 or more'),
        ({'model.nouns.classes': ['zebra']}, 'no two sentences with different nouns'),
        ({'model.nouns': {'_delete_': True, 'type': 'TaggedNouns'}}, 'needs a list of nouns'),
        ({'model.channels': 99}, '256 channels and the model takes 99'),
        ({'model.losses.rank': None, 'model.losses.cluster': None}, 'nothing to learn'),
        ({'test_dataloader.dataset.pipeline.2.proposer.type': 'DetectorProposals'}, 'different'),
        ({'train_cfg.training.steps': 0}, 'no steps'),
    ],
)
def test_a_wrong_setting_names_its_cure(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        runs.train(short_config(tmp_path, options, TINY))


def test_weights_of_another_method_are_refused(trained, tmp_path):
    with pytest.raises(InputError, match='does not fit this model'):
        runs.train(
            short_config(tmp_path, {'load_from': str(trained / 'last.pth')}, 'weak/groundr_tiny')
        )


def test_a_model_file_cannot_name_a_proposer_that_is_not_registered(trained, tmp_path):
    stored = ModelFile.read(trained / 'model.safetensors')
    stored.pipeline[2]['proposer'] = {'type': 'os.mkdir', 'path': str(tmp_path / 'ran')}
    stored.write(tmp_path / 'model.safetensors')
    with pytest.raises(InputError, match='not registered'):
        TubeInferencer(weights=tmp_path / 'model.safetensors')
    assert not (tmp_path / 'ran').exists()


def tiny_detr_in(folder):
    torch.manual_seed(0)
    backbone = TimmBackboneConfig(backbone='test_resnet', out_indices=[4])
    sizes = dict(
        d_model=16, encoder_ffn_dim=16, decoder_ffn_dim=16, encoder_layers=1, decoder_layers=1
    )
    model = DetrForObjectDetection(DetrConfig(backbone_config=backbone, num_queries=30, **sizes))
    model.save_pretrained(folder)
    return model.model.input_projection.in_channels


def test_a_model_of_your_own_videos_exports_with_its_detector_and_word_encoder(truth, tmp_path):
    channels, videos = tiny_detr_in(tmp_path / 'detr'), sorted(truth.parent.glob('*.mp4'))
    sentences = ['a dog runs', 'two cats on a sofa', 'the dog eats']
    rows = (dict(video=str(video), query=x) for video, x in zip(videos, sentences, strict=False))
    proposer = {'name': str(tmp_path / 'detr'), 'side': 64, 'precision': 'float32'}
    options = {
        'model.channels': channels,
        'randomness': {'seed': 0},
        'train_cfg.training.steps': 2,
        'train_dataloader.dataset.target.ann_file': str(write_lines(tmp_path / 'a.jsonl', *rows)),
        'train_dataloader.dataset.target.pipeline.2.proposer': proposer,
        'test_dataloader.dataset.pipeline.2.proposer': proposer,
    }
    runs.train(load_config('weak/contextual_mil', options | NO_VALIDATION, tmp_path / 'run'))
    trained = TubeInferencer(weights=tmp_path / 'run/last.pth')
    (expected,) = trained(videos[5], 'a puppy')['predictions']
    export_model(tmp_path / 'run/last.pth', tmp_path / 'first.safetensors')
    shutil.rmtree(tmp_path / 'detr')
    export_model(tmp_path / 'first.safetensors', model := tmp_path / 'model.safetensors')
    assert str(tmp_path).encode() not in model.read_bytes()
    offline = dict(HF_HUB_OFFLINE=1, HF_HOME=tmp_path / 'empty')
    line = run(HEART_MM, 'ground', videos[5], 'a puppy', '--checkpoint', model, **offline).stdout
    found = json.loads(line)
    assert (found['noun'], found['span']) == ('puppy', expected['span'])
    assert found['score'] == pytest.approx(expected['score'], rel=1e-3)
