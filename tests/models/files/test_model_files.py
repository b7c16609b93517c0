"""A model file from a stranger can name no module, path or download, and ask for no more memory."""

import copy
import json
import math
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import DetrConfig

from heart_mm.apis import runs
from heart_mm.apis.configs import load_config, packaged_configs
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.apis.loading import load_model
from heart_mm.errors import InputError
from heart_mm.models.files import allowed_parts
from heart_mm.models.files.allowed_hub_files import check_hub_files
from heart_mm.models.files.hub import HubFiles
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import export_model, read_model, with_hub_files
from heart_mm.registry import MODELS, TRANSFORMS, signature_of
from tests.helpers import numbered_video, short_config, tiny_grounder
from tests.mutation import mutated_bytes, mutated_json


def settings_of(name):
    cfg = json.loads(json.dumps(load_config(name).to_dict()))
    model, pipeline = (
        cfg['model'].get('grounder', cfg['model']),
        cfg['test_dataloader']['dataset']['pipeline'],
    )
    for part in allowed_parts.parts_in([model, pipeline]):
        part.pop('pretrained', None)
        part.pop('disk_cache', None)
        if isinstance(part.get('classes'), str):  # as training does
            part['classes'] = [['pan']]
    return {'model': model, 'pipeline': pipeline}


TINY = settings_of('heart/stcat_tiny')


@pytest.fixture(scope='module')
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp('files')
    ModelFile(tiny_grounder().state_dict(), **TINY).write(folder / 'sound.safetensors')
    numbered_video(folder / 'a.mp4', 4)
    return folder / 'sound.safetensors'


def test_every_packaged_model_is_allowed_and_every_setting_is_listed():
    for name in packaged_configs():
        allowed_parts.check_settings(**settings_of(name))
    parts = MODELS.module_dict | TRANSFORMS.module_dict
    for kind, allowed in allowed_parts.PARTS.items():
        taken = set(signature_of(parts[kind]).parameters) - {'kwargs', 'stored', 'vocabulary'}
        assert taken <= allowed.keys(), kind


def weak(nouns, words):
    return {**settings_of('weak/contextual_mil_tiny')['model'], 'nouns': nouns, 'words': words}


def hostile(folder):
    """Changes to a sound file, and what the refusal says of each."""
    secret = str(folder / 'secret.txt')
    regions = settings_of('weak/contextual_mil_tiny')['pipeline']
    cache = {'type': 'DecodeFrames', 'disk_cache': {'folder': str(folder / 'ran')}}
    steps, model = TINY['pipeline'], TINY['model']
    text = {'type': 'TransformerTextEncoder', 'name': 'some/model'}
    return [
        ({'model': model | {'_scope_': 'intruder'}}, "the setting '_scope_'"),
        ({'model': {'type': 'Own', 'inner': {'_scope_': 'intruder'}}}, "the setting '_scope_'"),
        ({'model': {'type': 'intruder.Own'}}, 'not registered'),
        ({'pipeline': cache}, 'not a list'),
        ({'pipeline': [*steps[:2], cache, *steps[3:]]}, 'disk_cache is'),
        ({'pipeline': steps[::-1]}, 'do not lead from a video'),
        ({'model': model | {'pretrained': 'http://127.0.0.1:1/a.pth'}}, 'pretrained is'),
        ({'model': model | {'text_encoder': text}}, 'would be downloaded'),
        ({'model': model | {'text_encoder': text | {'stored': secret}}}, "the setting 'stored'"),
        (
            {
                'model': weak({'type': 'ListedNouns', 'classes': secret}, {'type': 'LearnedWords'}),
                'pipeline': regions,
            },
            'classes is',
        ),
        (
            {
                'model': weak({'type': 'TaggedNouns'}, {'type': 'TransformerWords'}),
                'pipeline': regions,
            },
            'would be downloaded',
        ),
        ({'model': model | {'encoder_layers': 10**6}}, 'encoder_layers is 1000000'),
        (
            {'pipeline': [*steps[:3], {'type': 'ResizeClip', 'shape': [10**5] * 2}, steps[4]]},
            'shape is',
        ),
        (
            {
                'pipeline': [
                    steps[0],
                    {'type': 'SampleClip', 'num_frames': 9999},
                    steps[2],
                    {'type': 'ResizeClip', 'shape': [8000] * 2},
                    steps[4],
                ]
            },
            'pixels',
        ),
    ]


def test_what_a_file_may_not_say_is_refused_by_every_way_in(sound, tmp_path, monkeypatch):
    (tmp_path / 'intruder.py').write_text('')
    (tmp_path / 'secret.txt').write_text('hush')
    monkeypatch.syspath_prepend(tmp_path)
    path, cfg = tmp_path / 'bad.safetensors', short_config(tmp_path / 'run')
    uses = [
        lambda: TubeInferencer(weights=path),
        lambda: export_model(path, tmp_path / 'out.safetensors'),
        lambda: runs.test(cfg, path),
    ]
    for change, message in hostile(tmp_path):
        ModelFile(ModelFile.read(sound).weights, **TINY | change).write(path)
        for use in uses:
            with pytest.raises(InputError, match=rf'bad\.safetensors: .*{message}'):
                use()
    assert 'intruder' not in sys.modules
    assert {x.name for x in tmp_path.iterdir()} == {'intruder.py', 'secret.txt', path.name}


def test_sizes_that_the_weights_lack_are_not_allocated_and_nan_is_refused(sound, tmp_path):
    stored, path = read_model(sound), tmp_path / 'bad.safetensors'
    stored.model |= {'width': 65_536, 'hidden': 65_536}  # a terabyte
    stored.write(path)
    with pytest.raises(InputError, match='does not fit'):
        TubeInferencer(weights=path)
    stored = read_model(sound)
    stored.weights['time.table'] = stored.weights['time.table'] * torch.nan
    stored.write(path)
    with pytest.raises(InputError, match=r'time\.table holds values that are not finite'):
        TubeInferencer(weights=path)


@pytest.mark.parametrize(
    'change',
    [
        {'backbone': 'hf-hub:some/model'},
        {'backbone': 'local-dir:models'},
        {'pretrained_cfg': {'file': 'weights.pth'}},
        {'checkpoint_path': 'weights.pth'},
        {'use_pretrained_backbone': True},
        {'model_type': 'timm_wrapper'},
    ],
)
def test_a_detectors_backbone_can_name_no_file(change):
    config = json.loads(json.dumps(DetrConfig().to_dict()))
    files = {'config': {key: x for key, x in config.items() if not key.startswith('_')}}
    check_hub_files(files, 'DetectorProposals', 'it')
    files['config']['backbone_config'] |= change
    with pytest.raises(ValueError, match='may not be'):
        check_hub_files(files, 'DetectorProposals', 'it')


def test_a_text_models_config_has_bounds_and_its_own_tokenizer():
    files = json.loads(json.dumps(HubFiles('FacebookAI/roberta-base', None, '').to_store()))
    check_hub_files(files, 'TransformerTextEncoder', 'it')
    for change in ({'num_hidden_layers': 10**5}, {'vocab_size': 9}, {'attn_implementation': 'a'}):
        with pytest.raises(ValueError, match='it'):
            check_hub_files(
                files | {'config': files['config'] | change}, 'TransformerTextEncoder', 'it'
            )


def answers_or_is_named(path):
    try:
        (found,) = TubeInferencer(weights=path)(path.with_name('a.mp4'), 'it')['predictions']
    except InputError as error:
        return str(path) in str(error) or 'not a finite number' in str(error)
    return math.isfinite(found['score'])


NEW_KEYS = '_scope_', 'pretrained', 'stored', 'disk_cache', 'name', 'max_frames', 'type'


@settings(max_examples=150, deadline=None, derandomize=True)
@given(mutated_json(TINY, NEW_KEYS))
def test_changed_settings_are_refused_or_answer(sound, changed):
    path = sound.with_name('changed.safetensors')
    ModelFile(ModelFile.read(sound).weights, changed.get('model'), changed.get('pipeline')).write(
        path
    )
    assert answers_or_is_named(path)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_changed_bytes_are_refused_or_answer(sound, data):
    content, path = sound.read_bytes(), sound.with_name('changed.safetensors')
    head = data.draw(mutated_bytes(content[:1500]))
    path.write_bytes(head.ljust(1500)[:1500] + content[1500:])
    assert answers_or_is_named(path)


@pytest.fixture(scope='module')
def detector(sound, tiny_detector):
    loaded, *_ = load_model(
        'heart/owlvit', None, 'cpu', {'model.grounder.name': str(tiny_detector)}
    )
    model = {'type': 'LinkedDetector', 'name': str(tiny_detector)}
    pipeline = settings_of('heart/owlvit')['pipeline']
    return with_hub_files(ModelFile(loaded.state_dict(), model, pipeline))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data())
def test_a_changed_hub_config_is_refused_or_answers(sound, detector, data):
    stored, path = copy.copy(detector), sound.with_name('changed.safetensors')
    ((name, files),) = stored.hub_files.items()
    config = data.draw(mutated_json(json.loads(json.dumps(files['config'])), NEW_KEYS))
    stored.hub_files = {name: files | {'config': config}}
    stored.write(path)
    assert answers_or_is_named(path)
