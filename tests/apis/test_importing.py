"""The authors' checkpoints at full size, in the layouts that their code saves."""

import argparse
import functools
import shutil
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from heart_mm.apis.configs import load_config
from heart_mm.apis.importing import convert, import_weights
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.errors import InputError
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.models.files.released.files import read_released
from heart_mm.models.files.weights import mismatched_keys
from heart_mm.registry import MODELS
from tests.helpers import HEART_MM, Payload, numbered_video, run
from tests.released import marked_weights, mdetr_shapes, released_shapes

ARGS = argparse.Namespace(stride=2, resolution=224, fps=5, video_max_len=200, no_tsa=False)


def saved(path, **content):
    torch.save(content, path)
    return path


def converted(path, **options):
    return convert(read_released(path), path, **options)[0]


def steps(stored):
    return {step['type']: step for step in stored.pipeline}


def empty(config):
    with torch.device('meta'):
        return MODELS.build(load_config(config).model.grounder)


def test_a_tubedetr_file_becomes_a_model_that_grounds_with_no_other_file(tmp_path):
    plain, averaged = (marked_weights(released_shapes('tubedetr'), mark) for mark in (1, 2000))
    file = saved(tmp_path / 'a.pth', model=plain, model_ema=averaged, epoch=9, args=ARGS)
    model = tmp_path / 'model.safetensors'
    report = run(HEART_MM, 'import-weights', file, '--out', model).stdout
    assert f'TubeDETR, from "model_ema": {len(plain) - 3} tensors loaded, and 3' in report
    assert 'text_encoder.pooler.dense' in report
    assert 'Stride 2, 224 pixels' in report
    assert torch.equal(read_grounder_weights(model)['query'], averaged['query_embed.weight'])

    video = numbered_video(tmp_path / 'v.mp4', 20)
    offline = dict(HF_HUB_OFFLINE=1, HF_HOME=tmp_path, HF_HUB_CACHE=tmp_path)
    done = run(HEART_MM, 'ground', video, 'a Dog!', '--checkpoint', model, **offline)
    model.unlink()
    assert done.stdout.count('\n') == 1
    assert '"span": [0, 5], "boxes": {"0": [' in done.stdout  # ties: the first two of 5 a second


@pytest.mark.parametrize(
    ('rows', 'sampling', 'words_only'), [(301, 'SampleClip', True), (201, 'SampleAtRate', False)]
)
def test_stcats_dataset_shows_in_its_time_codes(tmp_path, rows, sampling, words_only):
    weights = marked_weights(released_shapes('stcat', rows))
    file = saved(tmp_path / 'a.pth', model=weights, iteration=7)
    stored = converted(file, resolution=416)
    assert sampling in steps(stored)
    assert steps(stored)['CleanSentence'].get('words_only', True) == words_only
    assert steps(stored)['ResizeClip']['short_side'] == 416
    assert not mismatched_keys(empty('heart/stcat_r2m').state_dict(), stored.weights)
    theirs = weights['ground_decoder.time_embed.te'][:, 0]
    assert torch.equal(stored.weights['time.table'][:rows], theirs)


def test_tubedetrs_settings_come_from_its_args_or_the_user(tmp_path):
    weights = marked_weights(released_shapes('tubedetr'))
    file = saved(tmp_path / 'a.pth', model=weights, model_ema=None, args=ARGS)
    stored = converted(file)
    assert read_released(file).entry == 'model'
    assert stored.model['stride'] == stored.weights['trained_stride'] == 2
    assert steps(stored)['ResizeClip'] == dict(type='ResizeClip', short_side=224, max_side=373)
    assert steps(stored)['SampleAtRate'] == dict(type='SampleAtRate', fps=5, num_frames=200)

    heart = empty('heart/tubedetr_i2o')
    heads = heart.missing_heads(stored.weights)
    assert {key.split('.')[0] for key in heads} == {'actionness_head'}
    assert not mismatched_keys(heart.state_dict(), stored.weights | heads)

    bare = saved(tmp_path / 'bare.pth', **weights)
    with pytest.raises(InputError, match='Give --stride and --resolution'):
        converted(bare)
    assert steps(converted(bare, stride=4, resolution=352))['ResizeClip']['max_side'] == 587


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (lambda c: c['model'].pop('sted_embed.layers.1.bias'), 'boundary_head.layers.1.bias'),
        (lambda c: c['model'].update({'extra.weight': torch.ones(1)}), 'no part of it.*extra.w'),
        (lambda c: c['model'].update({'bbox_embed.x': torch.ones(1)}), 'extra.*bbox_embed.x'),
        (lambda c: c['model'].update({'input_proj.bias': torch.ones(9)}), 'shape.*input_proj.bias'),
        (lambda c: c.update(args=argparse.Namespace(no_tsa=True)), 'no_tsa=True'),
        (lambda c: c.update(model={'fc.weight': torch.ones(1)}), 'of another model'),
        (lambda c: c.pop('model'), 'holds no weights'),
    ],
)
def test_a_file_that_is_not_the_released_model_is_refused(tmp_path, change, message):
    content = dict(model=marked_weights(released_shapes('tubedetr')), args=ARGS)
    change(content)
    with pytest.raises(InputError, match=rf'a\.pth: .*{message}'):
        import_weights(saved(tmp_path / 'a.pth', **content), tmp_path / 'out.safetensors')
    assert not (tmp_path / 'out.safetensors').exists()


def test_a_file_cannot_run_code_and_a_broken_one_is_named(tmp_path):
    file = saved(tmp_path / 'a.pth', model={}, args=Payload(tmp_path / 'ran'))
    with pytest.raises(InputError, match=r'would call .*open'):
        read_released(file)
    assert not (tmp_path / 'ran').exists()
    with pytest.raises(InputError, match='also an input'):
        import_weights(file, file)
    for content in (b'', b'<html>Sign in</html>', file.read_bytes()[:300]):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r'a\.pth: damaged'):
            read_released(file)


@pytest.fixture(scope='module')
def mdetr(tmp_path_factory):
    plain, averaged = (marked_weights(mdetr_shapes(), mark) for mark in (1, 2000))
    averaged['query_embed.weight'] = torch.arange(100.0)[:, None].expand(100, 256) + 7
    path = tmp_path_factory.mktemp('served') / 'pretrained_resnet101_checkpoint.pth'
    return saved(
        path, model=plain, model_ema=averaged, args=argparse.Namespace(output_dir=path)
    ), averaged


@pytest.fixture
def served(mdetr, tmp_path, monkeypatch):
    """The address of MDETR's file on a server of our own, and an empty download cache."""
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    handler = functools.partial(SimpleHTTPRequestHandler, directory=mdetr[0].parent)
    with ThreadingHTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}/{mdetr[0].name}'
        server.shutdown()


def started(config, source):
    model = MODELS.build(
        load_config(config, {'model.grounder.pretrained': str(source)}).model.grounder
    )
    model.init_weights()
    return model.state_dict()


def marks(weights):
    """The tensors that hold one number throughout, by name."""
    return {key: x.flatten()[0].item() for key, x in weights.items() if x.min() == x.max()}


def test_stcat_starts_from_a_downloaded_mdetr(mdetr, served):
    ours, theirs = marks(started('heart/stcat_i2o', served)), marks(mdetr[1])
    layer = 'transformer.decoder.layers.3.'
    pairs = {
        'visual_encoder.backbone.body.bn1.running_var': 'backbone.0.body.bn1.running_var',
        'text_encoder.norm.bias': 'transformer.resizer.layer_norm.bias',
        'cross_encoder.spatial_layers.5.self_norm.bias': 'transformer.encoder.layers.5.norm1.bias',
        'box_decoder.layers.3.self_attention.in_proj_weight': f'{layer}self_attn.in_proj_weight',
        'box_decoder.layers.3.cross_norm.weight': f'{layer}norm3.weight',
        'box_decoder.norm.weight': 'transformer.decoder.norm.weight',
        'box_decoder.head.layers.2.weight': 'bbox_embed.layers.2.weight',
    }
    assert {key: ours[key] for key in pairs} == {key: theirs[name] for key, name in pairs.items()}
    unused = ('cross_attn_image', 'query_embed', 'pooler', 'position_ids', 'class_', 'contrastive')
    used = {mark for key, mark in theirs.items() if not any(word in key for word in unused)}
    assert sorted(mark for mark in ours.values() if mark in theirs.values()) == sorted(used)


def test_tubedetr_starts_from_an_imported_mdetr_which_cannot_answer_itself(mdetr, tmp_path):
    path = tmp_path / 'mdetr.safetensors'
    report = import_weights(mdetr[0], path)
    assert sorted(report.loaded + report.left_out) == sorted(mdetr[1])
    assert 'class_embed.weight' in report.left_out

    ours, theirs = marks(started('supervised/tubedetr_vidstg', path)), marks(mdetr[1])
    assert ours['query'] == 7
    assert ours['cross_encoder.fast_residual.weight'] == 0
    assert {theirs[key] for key in report.loaded if key in theirs} < set(ours.values())
    for use in (read_grounder_weights, lambda file: TubeInferencer(weights=file)):
        with pytest.raises(InputError, match='holds MDETR, which finds no spans'):
            use(path)
    path.unlink()


def test_a_start_that_cannot_be_had_or_does_not_fit_names_the_cure(mdetr, served, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(('127.0.0.1', 0))
        with pytest.raises(InputError, match=r'Cannot download .*model\.grounder\.pretrained'):
            started('heart/stcat_tiny', f'http://127.0.0.1:{unheard.getsockname()[1]}/a.pth')

    cut_off = mdetr[0].with_name('cut.pth')
    cut_off.write_bytes(mdetr[0].read_bytes()[:5000])
    url = served.replace(mdetr[0].name, cut_off.name)
    with pytest.raises(InputError, match=r'http://.*cut\.pth .*damaged'):
        started('heart/stcat_tiny', url)
    shutil.copy(mdetr[0], cut_off)  # the next try fetches it again
    with pytest.raises(InputError, match=r'does not fit .*pretrained=None'):
        started('heart/stcat_tiny', url)
