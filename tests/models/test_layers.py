import json
import sys
from pathlib import Path

import pytest
import torch
import torchvision
from torch import nn
from transformers import AutoModel

from heart_mm.errors import InputError
from heart_mm.models import FrozenNormResNet, TransformerTextEncoder
from heart_mm.models.layers.transformer import Attention, LayerShape
from tests.helpers import run

DISTILROBERTA = 'distilbert/distilroberta-base'


@pytest.mark.parametrize('depth', [18, 50])
def test_the_folded_resnet_is_torchvisions(tmp_path, depth):
    torch.manual_seed(0)
    plain = torchvision.models.get_model(f'resnet{depth}').double()
    frames = torch.randn(2, 3, 40, 56, dtype=torch.double)
    plain(frames)  # moves the running statistics off their defaults
    torch.save(plain.eval().state_dict(), tmp_path / 'resnet.pth')
    folded = FrozenNormResNet(depth, str(tmp_path / 'resnet.pth')).double()
    folded.load_pretrained()

    ours, theirs = folded.train()(frames), nn.Sequential(*list(plain.children())[:-2])(frames)
    torch.testing.assert_close(ours, theirs)
    assert ours.is_contiguous(memory_format=torch.channels_last)
    (ours.square().sum() + theirs.square().sum()).backward()
    for name, parameter in folded.body.named_parameters():
        assert parameter.requires_grad == name.startswith(('layer2', 'layer3', 'layer4'))
        if parameter.requires_grad:
            torch.testing.assert_close(parameter.grad, plain.get_parameter(name).grad)


def test_weights_of_another_depth_are_refused(tmp_path):
    torch.save(torchvision.models.resnet18().state_dict(), tmp_path / 'r18.pth')
    with pytest.raises(InputError, match=r'r18\.pth: not the weights of this ResNet'):
        FrozenNormResNet(34, str(tmp_path / 'r18.pth')).load_pretrained()


def test_all_three_forms_of_attention_are_torchs():
    torch.manual_seed(0)
    theirs = nn.MultiheadAttention(16, 4, batch_first=True)
    nn.init.normal_(theirs.in_proj_bias)
    ours = Attention(LayerShape(16, 4, hidden=0, dropout=0.0))
    ours.load_state_dict(theirs.state_dict())
    query, key, value = torch.randn(3, 2, 5, 16)
    mask = torch.arange(5) < torch.tensor([[5], [2]])

    expected, weights = theirs(query, key, value, key_padding_mask=~mask)
    torch.testing.assert_close(ours(query, key, value, mask), expected)
    torch.testing.assert_close(ours.with_weights(query, key, value, mask), (expected, weights))
    torch.testing.assert_close(ours.look(query[:, 0], key, value, mask)[0], expected[:, 0])


def test_the_text_encoder_has_the_pretrained_weights_and_tokens():
    case = json.loads((Path(__file__).parents[1] / 'golden/stcat_case1.json').read_text())['input']
    encoder = TransformerTextEncoder(DISTILROBERTA).eval()
    encoder.load_pretrained()
    assert encoder.tokenize([case['sentence']]) == [case['token_ids']]
    ids = torch.tensor([case['token_ids']])
    expected = AutoModel.from_pretrained(DISTILROBERTA)(ids).last_hidden_state
    torch.testing.assert_close(encoder(ids, ids >= 0), expected)
    with pytest.raises(InputError, match='reads 512'):
        encoder.tokenize(['word ' * 600])


def test_a_model_that_cannot_be_had_is_named(tmp_path):
    with pytest.raises(InputError, match=r'Cannot load the pretrained model .*local copy'):
        TransformerTextEncoder(str(tmp_path))


NARROW_FRAMES = """
import torch
from heart_mm.models import FrozenNormResNet, SmallConvNet

torch.manual_seed(0)
for backbone, width in ((FrozenNormResNet(18), 16), (FrozenNormResNet(18), 4), (SmallConvNet(), 2)):
    frames = torch.randn(7, 3, 40, width)
    weights = [x for x in backbone.parameters() if x.requires_grad]
    exact = torch.autograd.grad(backbone(frames).square().sum(), weights)
    with torch.autocast('cpu', torch.bfloat16):
        rounded = torch.autograd.grad(backbone(frames).float().square().sum(), weights)
    print(*(float((a - b).norm() / a.norm()) for a, b in zip(exact, rounded)))
"""


def test_bfloat16_gradients_of_narrow_frames_hold_no_stray_memory():
    """The variable makes glibc fill each new allocation with NaN."""
    errors = run(sys.executable, '-c', NARROW_FRAMES, MALLOC_PERTURB_=256).stdout.split()
    assert len(errors) > 30
    assert all(float(error) < 0.3 for error in errors)
