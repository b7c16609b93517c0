"""What is particular to STCAT and TubeDETR. Their parity and the contract are tested elsewhere."""

import itertools

import pytest
import torch

from heart_mm.errors import InputError
from heart_mm.models import TemporalShift
from heart_mm.models.grounders.spans import (
    actionness_of_boundaries,
    best_span,
    boundaries_of_actionness,
    span_scores,
)
from tests.helpers import random_sample, tiny_grounder

BOTH = pytest.mark.parametrize('kind', ['STCAT', 'TubeDETR'])


@pytest.fixture
def batch():
    torch.manual_seed(1)
    pairs = [random_sample(7, span=(2, 4)), random_sample(2, (17, 33), 'it', span=(1, 1))]
    return [list(part) for part in zip(*pairs, strict=True)]


@BOTH
def test_heavy_dropout_stays_finite(batch, kind):
    model = tiny_grounder(type=kind, dropout=0.6, head_dropout=0.3).train()
    sum(model(*batch, mode='loss').values()).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


@BOTH
@torch.no_grad()
def test_bfloat16_is_used_and_stays_close(batch, kind):
    exact, rounded = (
        tiny_grounder(type=kind, precision=p)(*batch) for p in ('float32', 'bfloat16')
    )
    assert rounded.frames.cells.dtype == torch.bfloat16
    torch.testing.assert_close(rounded.prediction.boxes, exact.prediction.boxes, atol=0.02, rtol=0)


@BOTH
def test_a_clip_past_the_time_table_is_refused(batch, kind):
    with pytest.raises(InputError, match='max_frames'):
        tiny_grounder(type=kind, max_frames=4)(*batch)


@pytest.mark.parametrize('perturb', [None, TemporalShift(share=0.5)])
def test_tubedetrs_backbone_trains_on_slow_frames_only_and_the_rest_still_count(batch, perturb):
    model = tiny_grounder(type='TubeDETR', stride=3)
    torch.nn.init.eye_(model.cross_encoder.fast_residual.weight)
    clips = [views.frames.requires_grad_() for views in batch[0]]

    def boxes():
        torch.manual_seed(0)
        return model.run(clips, ['a', 'b'], perturb).prediction.boxes

    before = boxes()
    before.sum().backward()
    reached = [clip.grad.flatten(1).any(dim=1).nonzero()[:, 0].tolist() for clip in clips]
    assert reached == [[0, 3, 6], [0]]
    with torch.no_grad():
        torch.testing.assert_close(boxes(), before)
        clips[0][4] += 1
        assert not torch.allclose(boxes()[:, 0, 4], before[:, 0, 4])


def test_actionness_and_boundaries_from_each_other_equal_brute_force():
    torch.manual_seed(0)
    logits, real = torch.randn(20, 6, 2), torch.arange(6).expand(20, 6) < 5
    start, end = logits[:, :5].softmax(dim=1).unbind(dim=2)
    inside = [start[:, : t + 1].sum(dim=1) * end[:, t:].sum(dim=1) for t in range(5)]
    derived = actionness_of_boundaries(logits, real).sigmoid()[:, :5]
    torch.testing.assert_close(derived, torch.stack(inside, dim=1))

    actionness, pairs = logits[..., 0], list(itertools.combinations(range(5), 2))
    spans, _ = best_span(span_scores(boundaries_of_actionness(actionness), real))
    best = [max(pairs, key=lambda p: row[p[0] : p[1] + 1].sum()) for row in actionness]
    assert list(map(tuple, spans.tolist())) == best
