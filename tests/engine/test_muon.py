import copy

import torch

from heart_mm.engine import Muon


def test_matrices_step_as_in_torchs_muon_and_the_rest_as_in_adamw():
    torch.manual_seed(0)
    hidden, other = [(32, 20), (32, 20), (16, 48), (16, 2, 3, 3)], [(32,), (4, 32), (2000, 16)]
    ours = [torch.randn(shape, requires_grad=True) for shape in hidden + other]
    start = copy.deepcopy(ours)
    theirs = [x.detach().clone().flatten(min(1, x.dim() - 1)).requires_grad_() for x in ours]
    settings = dict(lr=0.01, weight_decay=0.1)
    optimisers = (
        Muon(ours, **settings),
        torch.optim.Muon(theirs[:4], momentum=0.9, adjust_lr_fn='match_rms_adamw', **settings),
        torch.optim.AdamW(theirs[4:], **settings),
    )
    for _ in range(3):
        for own, their in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            their.grad = own.grad.reshape(their.shape).clone()
        for optimiser in optimisers:
            optimiser.step()
    for own, their, before in zip(ours, theirs, start, strict=True):
        moved, wanted = own - before, their.reshape(own.shape) - before
        assert (moved - wanted).norm() < 0.03 * wanted.norm()  # torch's works in bfloat16
