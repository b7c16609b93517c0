"""Full-size STCAT against the outputs of its authors' code."""

import json
import os
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import RobertaConfig

from heart_mm.models.features import GrounderOutput
from heart_mm.models.grounders.spans import read_tubes
from heart_mm.models.grounders.stcat.released import convert_weights, rename
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets, span_mask
from tests.golden import fill

pytestmark = pytest.mark.parity

OWN = Path(fill.__file__).parent
GOLDEN = Path(os.environ.get('HEART_MM_GOLDEN', OWN))
CASES = sorted(GOLDEN.glob('stcat_case*.json'))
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


def build(config, folder):
    RobertaConfig(
        vocab_size=50265, max_position_embeddings=514, type_vocab_size=1, layer_norm_eps=1e-5
    ).save_pretrained(folder)
    model = MODELS.build(
        dict(
            type='STCAT',
            backbone=dict(type='FrozenNormResNet', depth=101),
            text_encoder=dict(type='TransformerTextEncoder', name=str(folder), pretrained=False),
            max_frames=config['time_table_rows'] - 1,
            precision='float32',
            loss=dict(
                type='TubeLoss',
                weights={TERMS[name]: weight for name, weight in config['loss_weights'].items()},
                sigma=config['sigma'],
                outside_weight=config['actionness_outside_weight'],
            ),
        )
    )
    shapes = json.loads((OWN / 'stcat_keys.json').read_text())['keys']
    shapes |= {key: [config['time_table_rows'], 1, 256] for key in shapes if key.endswith('.te')}
    released = {key: torch.from_numpy(fill.fill(key, shape)) for key, shape in shapes.items()}
    model.load_state_dict(convert_weights(released))
    return model.eval()


@pytest.fixture(scope='module', params=CASES, ids=lambda path: path.stem)
def case(request, tmp_path_factory):
    data = json.loads(request.param.read_text())
    given, model = data['input'], build(data['config'], tmp_path_factory.mktemp('roberta'))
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
        model=model,
        clip=clip,
        output=output,
        targets=TubeTargets(spans, boxes, inside.float(), torch.tensor([True])),
        ids=np.array(given['frame_ids']),
        shape=given['original_height_width'],
        expected=data['expected'],
    )


def test_the_folder_has_cases():
    assert CASES, f'no stcat_case*.json in {GOLDEN}'


def test_features(case):
    fused = case.output.fused
    taps = {
        'V': case.output.frames.cells[0],
        'spatial_position': case.output.frames.positions[0],
        'X': case.output.text.values[0],
        'M': fused.memory,
        'f': fused.frame_tokens[0],
        'g': fused.video_token[0],
    }
    for name, tensor in taps.items():
        tap = case.expected['taps'][name]
        assert list(tensor.shape) == tap['shape']
        close(tensor.flatten()[tap['index']], tap['values'])
        close(tensor.square().mean().sqrt(), tap['rms'])


def test_every_layers_outputs(case):
    prediction, expected = case.output.prediction, case.expected['per_layer']
    close(prediction.boxes[:, 0], expected['boxes'])
    close(prediction.boundary_logits[:, 0], expected['start_end_logits'])
    close(prediction.actionness_logits[:, 0], expected['actionness_logits'])
    close(prediction.time_attention[-1, 0], case.expected['attention'])


def test_losses(case):
    terms = case.model.tube_loss.terms(case.output, case.targets)
    for theirs, ours in TERMS.items():
        names = [f'{theirs}_{layer}' for layer in range(5)] + [theirs]
        close(terms[ours], [case.expected['losses'][name] for name in names])


def test_total_loss_and_gradient_norms(case):
    total = sum(case.model.loss(case.output, case.targets).values())
    assert total.item() == pytest.approx(case.expected['total_loss'], rel=1e-4)
    total.backward()
    norms = {n: p.grad.norm().item() for n, p in case.model.named_parameters() if p.requires_grad}
    for key, norm in case.expected['grad_norms'].items():
        assert norms[rename(key)] == pytest.approx(norm, rel=2e-3), key
    total_norm = np.linalg.norm(list(norms.values()))
    assert total_norm == pytest.approx(case.expected['total_grad_norm'], rel=2e-3)


@torch.no_grad()
def test_one_pass_tube(case):
    (tube,) = read_tubes(case.output.prediction, [case.ids], [case.shape])
    assert [tube.span[0], tube.span[1] + 1] == case.expected['decoded']['span']
    close(tube.boxes, case.expected['decoded']['boxes_xyxy'], 0.1)


@torch.no_grad()
def test_two_pass_tube(case):
    expected = case.expected['two_pass']
    (tube,) = case.model.find_tubes([case.clip], case.output.text, [case.ids], [case.shape])
    assert [tube.span[0], tube.span[1] + 1] == expected['span']
    frames = expected['first_frame_id'] + np.arange(len(expected['boxes_xyxy']))
    close(tube.boxes_at(frames), expected['boxes_xyxy'], 0.1)
