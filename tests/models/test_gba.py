import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.spatial.distance import cdist

from heart_mm.models import GBALoss
from heart_mm.models.features import Tokens
from heart_mm.structures.frames import length_mask


def clips(lengths):
    mask = length_mask(lengths, torch.device('cpu'))
    return Tokens(torch.randn(*mask.shape, 6, requires_grad=True), mask)


def spectrum(features, count, loss):
    x = features.detach().double().numpy()[np.linspace(0, len(features) - 1, count).astype(int)]
    x = x / np.linalg.norm(x, axis=1, keepdims=True) if loss.normalise else x
    adjacency = np.exp(-cdist(x, x, 'sqeuclidean') / (2 * loss.sigma**2)) - np.eye(count)
    laplacian = np.eye(count) - np.linalg.inv(np.diag(adjacency.sum(axis=1))) @ adjacency
    return np.sort(scipy.linalg.eigvals(laplacian).real)


@pytest.mark.parametrize('options', [{}, dict(sigma=0.4, p=1), dict(normalise=False, sigma=2.0)])
def test_distances_are_those_of_scipys_eigenvalues(options):
    torch.manual_seed(0)
    loss, lengths = GBALoss(**options), ([9, 4, 12, 2], [9, 14, 5, 3])
    source, target = map(clips, lengths)
    expected = []
    for i, (m, n) in enumerate(zip(*lengths, strict=True)):
        count = min(m, n)
        one, other = source.values[i, :m], target.values[i, :n]
        gap = spectrum(one, count, loss) - spectrum(other, count, loss)
        expected.append(np.linalg.norm(gap, loss.p))
    with torch.autocast('cpu', torch.bfloat16):
        np.testing.assert_allclose(loss.distances(source, target).detach(), expected, atol=1e-5)
    own = loss.spectrum(source).detach()[1, :4]
    np.testing.assert_allclose(own, spectrum(source.values[1, :4], 4, loss), atol=1e-5)


@pytest.mark.parametrize('normalise', [True, False])
@pytest.mark.parametrize('case', ['identical frames', 'equal spectra', 'distant', 'one frame'])
def test_gradients_stay_finite(case, normalise):
    torch.manual_seed(0)
    source, target = clips([8, 1 if case == 'one frame' else 5]), clips([8, 5])
    if case == 'identical frames':
        source.values.data[:] = source.values.data[:, :1].clone()
    elif case == 'equal spectra':
        target.values.data[:] = source.values.data
    elif case == 'distant':
        source.values.data *= 100
    distances = GBALoss(normalise=normalise).distances(source, target)
    distances.sum().backward()
    assert source.values.grad.isfinite().all()
    assert target.values.grad.isfinite().all()
    assert (source.values.grad[~source.mask] == 0).all()
    assert (distances[1] == 0) == (case in ('equal spectra', 'one frame'))
