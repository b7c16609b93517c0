"""What makes a step fast or small changes nothing that it computes."""

import copy
from contextlib import nullcontext

import pytest
import torch
from torch import nn

from heart_mm.errors import InputError
from heart_mm.models.layers import backbones, transformer
from heart_mm.models.layers.dropout import Dropout
from heart_mm.models.layers.transformer import Attention, LayerShape
from heart_mm.models.memory import TO_TRAIN, explaining_memory
from heart_mm.registry import MODELS
from tests.helpers import random_sample, tiny_grounder, tiny_model_cfg

RESNET = {'type': 'FrozenNormResNet', 'depth': 18}


def gradients(model, inputs, samples):
    torch.manual_seed(1)
    model.zero_grad()
    model.parse_losses(model(inputs, samples, 'loss'))[0].backward()
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad}


def kept_bytes(model, inputs, samples):
    sizes = {}

    def note(x):
        sizes[x.data_ptr()] = x.nbytes
        return x

    with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        model(inputs, samples, 'loss')
    return sum(sizes.values())


@pytest.mark.parametrize('rate', [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    one, two = (Dropout(rate)(torch.ones(999, 1001)) for _ in range(2))
    assert one.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    for dropped, share in [
        (one == 0, rate),
        ((one == 0) & (two == 0), rate**2),
        ((one[:, 1:] == 0) & (one[:, :-1] == 0), rate**2),
    ]:
        assert dropped.float().mean() == pytest.approx(share, abs=0.002)
    assert Dropout(rate).eval()(one) is one


def test_dropout_in_place_with_relu_has_the_values_and_gradients_of_the_two_apart():
    x, weights, results = torch.randn(50, 7, requires_grad=True), torch.randn(50, 7), []
    for way in (Dropout(0.3).with_relu, nn.Sequential(nn.ReLU(), Dropout(0.3))):
        torch.manual_seed(0)
        y = way(x * 2)
        results.append((y, *torch.autograd.grad((y * weights).sum(), x)))
    torch.testing.assert_close(*results)


def test_attention_with_dropout_is_the_fused_kernels_on_average():
    torch.manual_seed(0)
    attention, x = Attention(LayerShape(8, 2, 8, dropout=0.2)), torch.randn(1, 5, 8)
    inputs = [x.expand(20_000, -1, -1)] * 3 + [torch.arange(5).expand(20_000, -1) < 4]
    dropped, plain = attention(*inputs), attention.eval()(*inputs)
    assert (dropped - plain).abs().max() > 0.1
    torch.testing.assert_close(dropped.mean(dim=0), plain[0], atol=0.01, rtol=0)


@pytest.mark.parametrize('kind', ['STCAT', 'TubeDETR'])
def test_parts_and_checkpointing_keep_less_and_give_the_same_gradients(kind, monkeypatch):
    inputs, samples = map(
        list, zip(*(random_sample(n, (64, 96), span=(2, 4)) for n in (24, 9)), strict=True)
    )
    plain, lean = (
        tiny_grounder(type=kind, backbone=RESNET, dropout=0.2, with_cp=with_cp).train()
        for with_cp in (False, True)
    )
    expected, memory = gradients(plain, inputs, samples), kept_bytes(plain, inputs, samples)
    monkeypatch.setattr(backbones, 'CPU_PIXELS', 2 * 64 * 96)
    assert kept_bytes(lean, inputs, samples) < kept_bytes(plain, inputs, samples) < memory
    for model in (plain, lean):
        torch.testing.assert_close(
            gradients(model, inputs, samples), expected, atol=2e-4, rtol=1e-3
        )


def test_an_encoder_in_parts_answers_alike(monkeypatch):
    model, (views, sample) = tiny_grounder(), random_sample(9)
    whole = model([views], [sample]).fused.memory
    monkeypatch.setattr(transformer, 'CPU_TOKENS', 50)
    torch.testing.assert_close(model([views], [sample]).fused.memory, whole, atol=1e-5, rtol=0)


def test_sentences_that_share_a_clip_encode_it_once_and_train_as_if_apart():
    model, seen = tiny_grounder().train(), []
    model.visual_encoder.backbone.register_forward_pre_hook(lambda _, x: seen.append(len(x[0])))
    (long, first), (short, second) = random_sample(9, span=(1, 4)), random_sample(5)
    _, third = random_sample(9, query='another thing', span=(5, 8))
    samples = [first, second, third]
    shared = gradients(model, [long, short, long], samples)
    apart = gradients(model, [long, short, copy.deepcopy(long)], samples)
    assert seen == [9 + 5, 9 + 5 + 9]
    torch.testing.assert_close(shared, apart, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('kind', ['STCAT', 'TubeDETR'])
def test_no_value_of_a_heart_step_is_read_back_by_the_host(kind, monkeypatch):
    """Meta tensors hold no values, so any such read raises."""
    text = {'type': 'TransformerTextEncoder', 'name': 'distilbert/distilroberta-base'}
    with torch.device('meta'):
        model = MODELS.build(tiny_model_cfg(type=kind, backbone=RESNET, text_encoder=text))
    model.adapting = True
    monkeypatch.setattr(torch, 'autocast', lambda *_, **__: nullcontext())  # not for this device
    monkeypatch.setattr(torch, 'is_autocast_enabled', lambda *_: False)
    pairs = [random_sample(6, domain=domain) for domain in ('source', 'target')]
    inputs = [views.map(lambda x: x.to('meta')) for views, _ in pairs]
    model.parse_losses(model(inputs, [sample for _, sample in pairs], 'loss'))[0].backward()
    model.update_teacher(0.9)
    assert model.student.visual_encoder.projection.weight.grad.is_meta


@pytest.mark.parametrize('device', ['cpu', 'cuda'])
def test_running_out_of_memory_names_the_settings_and_other_errors_pass(device):
    if device == 'cuda' and not torch.cuda.is_available():
        pytest.skip('needs a GPU')
    with pytest.raises(InputError, match=r'batch_size.*with_cp'), explaining_memory(TO_TRAIN):
        torch.empty(2**55, device=device)
    with pytest.raises(RuntimeError, match='must match'), explaining_memory(TO_TRAIN):
        torch.ones(2) + torch.ones(3)
