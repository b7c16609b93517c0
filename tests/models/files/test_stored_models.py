"""Export, and what an exported model or a checkpoint gives `test` and the inferencer."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from heart_mm.apis import runs
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.datasets.synthetic import shapes
from heart_mm.errors import InputError, VideoError
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import export_model, read_model
from tests.helpers import changed, numbered_video, short_config, snapshot


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """A run whose sentences are cleaned and whose sizes are not the config's own."""
    folder = tmp_path_factory.mktemp('run')
    cfg = short_config(folder, {'model.grounder.hidden': 48}, 'heart/tubedetr_tiny')
    cfg.test_dataloader.dataset.pipeline[3].shape = (32, 40)
    cfg.test_dataloader.dataset.pipeline.insert(1, dict(type='CleanSentence'))
    teacher = snapshot(runs.train(cfg).model.teacher)
    export_model(folder / 'last.pth', folder / 'model.safetensors')
    return folder, cfg, teacher


def test_the_export_is_the_teacher(run):
    folder, _, teacher = run
    assert not changed(teacher, ModelFile.read(folder / 'model.safetensors').weights)
    assert (folder / 'model.safetensors').stat().st_mode == (folder / 'last.pth').stat().st_mode


def test_every_way_to_use_a_model_gives_the_same_tubes(run, tmp_path, data_root):
    folder, cfg, _ = run
    exported = shutil.copy(folder / 'model.safetensors', tmp_path / 'any name')
    scores = runs.test(cfg, folder / 'last.pth', tmp_path / 'found.jsonl')
    other_model = short_config(tmp_path, name='heart/stcat_tiny')
    assert runs.test(other_model, exported)['all'] == pytest.approx(scores['all'])

    queries = shapes.generate(data_root / 'shapes', 'appearance', 'test', 2)
    dumped = read_tube_file(tmp_path / 'found.jsonl')
    for weights in (exported, folder / 'last.pth'):
        found = TubeInferencer(weights=weights)(queries, return_datasamples=True)['predictions']
        assert [(r.id, r.tube().span) for r in found] == [(r.id, r.tube().span) for r in dumped]
        for ours, theirs in zip(found, dumped, strict=True):
            np.testing.assert_allclose(ours.tube().boxes, theirs.tube().boxes, atol=0.01)


def test_options_and_the_protocol_still_apply_to_an_exported_model(run, tmp_path):
    options = {'test_dataloader.dataset.pipeline.2.num_frames': 4, 'model.gba.weight': 3}
    dump, model = tmp_path / 'found.jsonl', run[0] / 'model.safetensors'
    rows = runs.test(short_config(tmp_path), model, dump, 'tubedetr', options)
    assert {row['protocol'] for row in rows.values()} == {'tubedetr'}
    assert {frame for r in read_tube_file(dump) for frame in r.tube().frames} <= {0, 7, 15, 23}


def test_the_inferencer_keeps_order_ids_and_segments_and_cleans_each_sentence(run, tmp_path):
    first, second = (numbered_video(tmp_path / f'{name}.mp4', 30) for name in 'ab')
    inferencer = TubeInferencer(weights=run[0] / 'model.safetensors')
    queries = [
        {'id': 'x', 'video': first, 'query': 'the disc', 'take': 3},
        {'video': second, 'query': 'a square', 'segment': (20, 25), 'span': [20, 20]},
        {'video': first, 'query': 'The disc, 7!'},
    ]
    one, two, three = inferencer(queries)['predictions']
    assert [row['id'] for row in (one, two, three)] == ['x', '1', '2']
    assert (one['take'], one['segment'], two['segment']) == (3, [0, 29], [20, 25])
    assert 20 <= two['span'][0] < two['span'][1] <= 25
    assert (three['query'], three['boxes']) == ('The disc, 7!', one['boxes'])

    second.write_text('no video')
    with pytest.raises(VideoError, match=r'b\.mp4: not a readable video'):
        inferencer(queries)
    with pytest.raises(InputError, match='query 2: "query" is missing'):
        inferencer(first, ['it', ' '])
    with pytest.raises(InputError, match='a render shows one video'):
        inferencer(queries, render=tmp_path / 'out.mp4')


def test_a_model_that_needs_training_is_not_used_without(run):
    with pytest.raises(InputError, match='must be trained first'):
        TubeInferencer('heart/stcat_tiny')
    with pytest.raises(InputError, match=r'last\.pth does not fit'):
        TubeInferencer('heart/stcat_tiny', run[0] / 'last.pth')


@pytest.mark.parametrize('place', ['model', 'inner', 'pipeline'])
def test_a_model_file_cannot_name_code_to_run(run, tmp_path, place):
    stored, call = read_model(run[0] / 'model.safetensors'), {'type': 'os.makedirs'}
    call['name'] = str(tmp_path / 'ran')
    if place == 'pipeline':
        stored.pipeline.insert(0, call)
    else:
        stored.model = call if place == 'model' else stored.model | {'backbone': call}
    stored.write(tmp_path / 'bad.safetensors')
    with pytest.raises(InputError, match=r"'os\.makedirs', which is not registered"):
        TubeInferencer(weights=tmp_path / 'bad.safetensors')
    assert not (tmp_path / 'ran').exists()


def test_a_checkpoints_config_is_read_and_not_run(tmp_path):
    text = f'model = open({str(tmp_path / "ran")!r}, "w")\ntest_dataloader = dict()'
    torch.save({'state_dict': {}, 'meta': {'cfg': text}}, tmp_path / 'bad.pth')
    with pytest.raises(InputError, match='as plain data'):
        read_model(tmp_path / 'bad.pth')
    assert not (tmp_path / 'ran').exists()


def test_files_that_are_no_model_of_this_release_are_named(run, tmp_path):
    path, weights = tmp_path / 'm.safetensors', {'a': torch.ones(1)}
    path.write_bytes((run[0] / 'model.safetensors').read_bytes()[:-10])
    with pytest.raises(InputError, match='damaged'):
        read_model(path)
    save_file(weights, path)
    with pytest.raises(InputError, match='not a model of heart_mm'):
        read_model(path)
    save_file(weights, path, {'heart_mm_format': json.dumps(2)})
    with pytest.raises(InputError, match='newer heart_mm'):
        read_model(path)
    with pytest.raises(InputError, match='also an input'):
        export_model(run[0] / 'last.pth', run[0] / 'last.pth')
