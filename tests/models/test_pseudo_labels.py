import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch.nn.utils.rnn import pad_sequence

from heart_mm.models import PseudoLabelRefiner
from heart_mm.models.features import Prediction
from heart_mm.structures.frames import length_mask


def prediction(boundaries, actionness):
    """Padding holds large logits, so that any leak from it wins."""

    def padded(clips):
        return pad_sequence(clips, batch_first=True, padding_value=9.0)[None]

    mask = length_mask([len(clip) for clip in actionness], torch.device('cpu'))
    boxes = torch.rand(1, *mask.shape, 4)
    return Prediction(boxes, padded(boundaries), padded(actionness), mask, states=boxes[0])


def by_the_paper(logits, actionness, refiner):
    """Eq. 10 to 13, one span at a time and in exact arithmetic."""
    a, frames = [Fraction(value) for value in actionness], len(actionness)
    start, end = softmax(logits, axis=0).T

    def mean(s, e):
        return sum(a[s : e + 1]) / (e - s + 1)

    def tiou(one, other):
        one, other = (set(range(s, e + 1)) for s, e in (one, other))
        return len(one & other) / len(one | other)

    def contrast(span):
        outside = a[: span[0]] + a[span[1] + 1 :]
        return mean(*span) - sum(outside) / len(outside)

    pairs = sorted(itertools.combinations(range(frames), 2), key=lambda p: -start[p[0]] * end[p[1]])
    spans = pairs[:1] or [(0, 0)]
    first = spans[0]
    if refiner.second_span:
        spans += [
            p for p in pairs if tiou(p, first) < refiner.tau_iou and mean(*p) > refiner.tau_act
        ][:1]
    if refiner.contrast_span and frames > 1:
        peak = min(range(frames), key=lambda t: (-a[t], abs(t - (frames - 1) / 2)))
        around = itertools.product(range(peak + 1), range(peak, frames))
        spans.append(max((span for span in around if span != (0, frames - 1)), key=contrast))

    s, e = min(span[0] for span in spans), max(span[1] for span in spans)
    weights = np.zeros(frames)
    weights[s : e + 1] = [x / mean(s, e) for x in a[s : e + 1]] if refiner.weigh_frames else 1
    return mean(*first) > refiner.tau, first, (s, e), weights


@pytest.mark.parametrize(
    'options',
    [
        {},
        dict(tau_act=0.6),
        dict(second_span=False),
        dict(tau_act=0.6, contrast_span=False, weigh_frames=False),
        dict(tau=0.45, tau_iou=0.25, tau_act=0.75),
    ],
)
def test_refinement_equals_a_brute_force_reading_of_the_equations(options):
    torch.manual_seed(0)
    lengths = [1, 2, 3, *torch.randint(4, 20, (120,)).tolist()]
    boundaries = [2 * torch.randn(length, 2) for length in lengths]
    actionness = [0.5 + 1.5 * torch.randn(length) for length in lengths]
    for clip in actionness[::3]:
        clip[torch.randint(len(clip), (2,))] = clip.max()  # tied peaks
    refiner, given = PseudoLabelRefiner(**options), prediction(boundaries, actionness)
    tubes, scores = refiner(given), given.actionness_logits[0].sigmoid()

    seen = Counter()
    for i, length in enumerate(lengths):
        clip = boundaries[i].double().numpy(), scores[i, :length].tolist()
        kept, first, span, weights = by_the_paper(*clip, refiner)
        assert (tubes.kept[i], tuple(tubes.spans[i].tolist())) == (kept, span)
        padding = (0, max(lengths) - length)
        np.testing.assert_allclose(tubes.box_weights[i], np.pad(weights, padding), rtol=1e-5)
        seen.update([('kept', kept), ('extended', span != first)])
    assert len(seen) == 4
    assert torch.equal(tubes.boxes, given.boxes[-1])


TIME = torch.arange(64)


@pytest.mark.parametrize(
    ('actionness', 'span'),
    [
        (torch.where((TIME >= 20) & (TIME <= 39), 0.9, 0.1), [20, 39]),
        (torch.exp(-((TIME - 30) ** 2) / 128), [26, 34]),
    ],
)
def test_worked_examples_of_the_contrast_span(actionness, span):
    boundaries = torch.zeros(64, 2)
    boundaries[30, 0] = boundaries[31, 1] = 5
    given = prediction([boundaries], [actionness.logit(1e-7)])
    assert PseudoLabelRefiner(second_span=False)(given).spans.tolist() == [span]


def test_the_threshold_is_strict_and_can_be_switched_off():
    given = prediction([torch.randn(6, 2)], [torch.zeros(6)])
    kept = [bool(PseudoLabelRefiner(tau)(given).kept) for tau in (0.49, 0.5, None)]
    assert kept == [True, False, True]
