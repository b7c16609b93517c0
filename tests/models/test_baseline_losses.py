"""MDD and CST against their formulas, written plainly."""

from itertools import combinations

import numpy as np
import pytest
import torch

from heart_mm.models import CSTLoss
from heart_mm.models.losses.frame_classes import FrameClasses
from heart_mm.models.losses.mdd import divergence


def frames(count, seed):
    torch.manual_seed(seed)
    return FrameClasses(torch.randn(count, 6), 3 * torch.randn(count), torch.rand(count) < 0.5)


def unit(frames):
    rows = frames.features.double().numpy()
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_mdd_is_the_sum_of_three_mean_squared_distances():
    source, target = frames(9, 0), frames(7, 1)
    wanted = np.mean(
        [((s - t) ** 2).sum() for s, t in zip(unit(source), unit(target), strict=False)]
    )
    for domain in (source, target):
        pairs = combinations(zip(unit(domain), domain.inside, strict=True), 2)
        wanted += np.mean([((a - b) ** 2).sum() for (a, x), (b, y) in pairs if x == y])
    assert float(divergence(source, target)) == pytest.approx(wanted, rel=1e-5)


def test_mdd_with_no_pair_of_one_class_has_only_its_first_term():
    apart = FrameClasses(torch.eye(2), torch.zeros(2), torch.tensor([True, False]))
    assert float(divergence(apart, apart._replace(features=-torch.eye(2)))) == 4


def test_csts_cycle_is_a_ridge_regression_from_the_target_to_the_source():
    source, target = frames(9, 0), frames(12, 1)
    true, pseudo = (np.eye(2)[x.inside.long()] - 1 / 2 for x in (source, target))
    rows = np.vstack([unit(target), 1e-3**0.5 * np.eye(6)])
    weights = np.linalg.lstsq(rows, np.vstack([pseudo, np.zeros((6, 2))]))[0]
    wanted = ((unit(source) @ weights - true) ** 2).mean()
    assert float(CSTLoss().cycle(source, target)) == pytest.approx(wanted, rel=1e-5)


def test_csts_entropy_is_tsallis():
    logits = frames(8, 0).logits
    classes = (torch.stack([logits, torch.zeros(8)], dim=1) / 2).softmax(dim=1)
    wanted = ((1 - (classes**1.9).sum(dim=1)) / 0.9).mean()
    torch.testing.assert_close(CSTLoss().entropy(logits), wanted)
