"""Full-size STCAT and TubeDETR against the outputs of their authors' code."""

import json
import os
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import RobertaConfig

from heart_mm.apis.importing import KEYS, convert
from heart_mm.models.features import GrounderOutput, Search
from heart_mm.models.files.released.files import Released
from heart_mm.models.grounders.spans import read_tubes
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets, span_mask
from tests.golden import fill
from tests.released import filled_weights

pytestmark = pytest.mark.parity

OWN = Path(fill.__file__).parent
GOLDEN = Path(os.environ.get('HEART_MM_GOLDEN', OWN))
MODELS_BY_FILE = {'stcat': 'STCAT', 'tubedetr': 'TubeDETR'}
CASES = sorted(GOLDEN.glob('*_case*.json'))
TERMS = {
    'loss_bbox': 'l1',
    'loss_giou': 'giou',
    'loss_sted': 'boundary',
    'loss_actioness': 'actionness',
    'loss_guided_attn': 'time_attention',
}


def close(actual, expected, tolerance=1e-4):
    actual = actual.detach().numpy() if torch.is_tensor(actual) else actual
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def build(name, config, folder):
    """Through the converter of `import-weights`, with the settings that it gives."""
    RobertaConfig(
        vocab_size=50265, max_position_embeddings=514, type_vocab_size=1, layer_norm_eps=1e-5
    ).save_pretrained(folder)
    weights = filled_weights(name.lower(), config['time_table_rows'])
    args = {'stride': config.get('stride'), 'resolution': 352}
    stored, _ = convert(Released(name, 'model', weights, args), 'case', text_encoder=str(folder))
    loss = dict(
        type='TubeLoss',
        weights={ours: config['loss_weights'].get(theirs, 0) for theirs, ours in TERMS.items()},
        sigma=config['sigma'],
        outside_weight=config.get('actionness_outside_weight', 0.3),
    )
    model = MODELS.build(stored.model | dict(precision='float32', loss=loss))
    model.load_state_dict(stored.weights)
    return model.eval()


@pytest.fixture(scope='module', params=CASES, ids=lambda path: path.stem)
def case(request, tmp_path_factory):
    data = json.loads(request.param.read_text())
    name = MODELS_BY_FILE[request.param.stem.partition('_')[0]]
    given, model = data['input'], build(name, data['config'], tmp_path_factory.mktemp('roberta'))
    pixels = fill.frames(**given['frames'])
    assert zlib.crc32(pixels.tobytes()) == given['frames_crc32']
    clip = model.data_preprocessor.normalise(torch.from_numpy(pixels))
    close(clip, fill.normalise(pixels), 1e-5)

    frames, text = model.encode_frames([clip]), model.text_encoder([given['token_ids']])
    fused = model.fuse(frames, text)
    output = GrounderOutput(model.decode(fused), frames, text, fused)

    spans = torch.tensor([data['target']['span']])
    inside = span_mask(spans, len(clip))
    boxes = torch.zeros(1, len(clip), 4)
    boxes[inside] = torch.tensor(data['target']['boxes'])
    return SimpleNamespace(
        name=name,
        model=model,
        clip=clip,
        output=output,
        targets=TubeTargets(spans, boxes, inside.float(), torch.tensor([True])),
        ids=np.array(given['frame_ids']),
        shape=given['original_height_width'],
        weighted_terms=data['config']['loss_weights'],
        expected=data['expected'],
    )


def test_the_folder_has_cases():
    assert CASES, f'no *_case*.json in {GOLDEN}'


def test_features(case):
    frames, fused = case.output.frames, case.output.fused
    taps = {
        'spatial_position': frames.positions[0],
        'X': case.output.text.values[0],
        'M': fused.memory,
    }
    if case.name == 'STCAT':
        taps |= {'V': frames.cells[0], 'f': fused.frame_tokens[0], 'g': fused.video_token[0]}
    else:
        taps |= {'V_slow': frames.cells[0, :: case.model.stride], 'V_fast': frames.detached[0]}
    for name, tensor in taps.items():
        tap = case.expected['taps'][name]
        assert list(tensor.shape) == tap['shape']
        close(tensor.flatten()[tap['index']], tap['values'])
        close(tensor.square().mean().sqrt(), tap['rms'])


def test_every_layers_outputs(case):
    prediction, expected = case.output.prediction, case.expected['per_layer']
    close(prediction.boxes[:, 0], expected['boxes'])
    close(prediction.boundary_logits[:, 0], expected['start_end_logits'])
    if case.name == 'STCAT':
        close(prediction.actionness_logits[:, 0], expected['actionness_logits'])
    close(prediction.time_attention[-1, 0], case.expected['attention'])


def test_losses(case):
    terms = case.model.tube_loss.terms(case.output, case.targets)
    for theirs in case.weighted_terms:
        names = [f'{theirs}_{layer}' for layer in range(5)] + [theirs]
        close(terms[TERMS[theirs]], [case.expected['losses'][name] for name in names])


def test_total_loss_and_gradient_norms(case):
    total = sum(case.model.loss(case.output, case.targets).values())
    assert total.item() == pytest.approx(case.expected['total_loss'], rel=1e-4)
    total.backward()
    norms = {n: p.grad.norm().item() for n, p in case.model.named_parameters() if p.requires_grad}
    for key, norm in case.expected['grad_norms'].items():
        assert norms[KEYS[case.name].rename(key)] == pytest.approx(norm, rel=2e-3), key
    total_norm = np.linalg.norm(list(norms.values()))
    assert total_norm == pytest.approx(case.expected['total_grad_norm'], rel=2e-3)


@torch.no_grad()
def test_one_pass_tube(case):
    (tube,) = read_tubes(case.output.prediction, [case.ids], [case.shape], case.model.corner_range)
    assert [tube.span[0], tube.span[1] + 1] == case.expected['decoded']['span']
    close(tube.boxes, case.expected['decoded']['boxes_xyxy'], 0.1)


@torch.no_grad()
def test_the_tube_that_users_get(case, monkeypatch):
    """STCAT's is from two passes, and TubeDETR's from one."""
    monkeypatch.setattr(case.model, 'encode_text', lambda _: case.output.text)  # given as token ids
    ((tube,),) = case.model.find_tubes([Search(case.clip, case.ids, case.shape, ['its sentence'])])
    expected, frames = case.expected['decoded'], case.ids
    if case.name == 'STCAT':
        expected = case.expected['two_pass']
        frames = expected['first_frame_id'] + np.arange(len(expected['boxes_xyxy']))
    assert [tube.span[0], tube.span[1] + 1] == expected['span']
    close(tube.boxes_at(frames), expected['boxes_xyxy'], 0.1)
