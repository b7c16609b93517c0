"""One process of `test_distributed`: `ranks.py FOLDER`, alone or under torchrun."""

import os
import sys
from pathlib import Path

import torch

from heart_mm.apis import runs
from heart_mm.apis.configs import packaged_configs
from heart_mm.models import PseudoLabelRefiner
from heart_mm.registry import MODELS
from tests.helpers import NO_VALIDATION, run_with, short_config, snapshot

FOLDER = Path(sys.argv[1])
RANK, SIZE = int(os.environ.get('RANK', '0')), int(os.environ.get('WORLD_SIZE', '1'))
COMMON = {'launcher': 'pytorch' if SIZE > 1 else 'none', 'default_hooks.insight.samples': 2}
SHORTEST = {'train_cfg.source.steps': 1, 'train_cfg.adaptation.steps': 2}


@MODELS.register_module()
class Picky(PseudoLabelRefiner):
    """Keeps the labels of the first three samples in a step of four, so batches keep unequally."""

    calls = 0

    def label(self, teacher, clips, *arguments):
        labels = super().label(teacher, clips, *arguments)
        places = torch.arange(len(clips)) + (self.calls * SIZE + RANK) * len(clips)
        labels.kept, self.calls = places % 4 < 3, self.calls + 1
        return labels


def configure(name, config, options):
    return short_config(FOLDER / f'{SIZE}-{name}', COMMON | options, config)


def first_steps(config, batch_size, steps=1, **model):
    """The last step's log and gradients and the final weights, from one source model and data."""
    options = {
        'train_dataloader.batch_size': batch_size,
        'train_dataloader.dataset.target.videos': 8,
        'train_cfg.step_size': 4,
        'train_cfg.source_checkpoint': str(FOLDER / 'source.pth'),
        'train_cfg.adaptation.steps': steps,
        'default_hooks.insight.samples': 0,
        'optim_wrapper.clip_grad': None,
        'optim_wrapper.optimizer.type': 'SGD',  # Muon would magnify rounding
        **{f'model.{key}': value for key, value in model.items()},
    }
    gradients = {}

    def watch(runner):
        named = [
            (key, p) for key, p in runner.train_loop.model.named_parameters() if p.requires_grad
        ]
        runner.optim_wrapper.optimizer.register_step_pre_hook(
            lambda *_: gradients.update({key: p.grad.clone() for key, p in named})
        )

    cfg = configure(f'{config.replace("/", "-")}-{batch_size}-{len(model)}', config, options)
    cfg.train_cfg.adaptation.optim_wrapper.optimizer.lr = 1e-4
    runner = run_with(cfg, before_train_iter=watch)
    scalars = runner.message_hub.log_scalars.items()
    log = {key: x.current() for key, x in scalars if 'loss' in key or 'pseudo' in key}
    health = [x.scores for hook in runner.hooks for x in getattr(hook, 'checks', ())]
    return log, gradients, snapshot(runner.train_loop.model), health


def divisions():
    """One global batch, divided in each way that this many processes allow."""
    picky = {'pseudo_labels.type': 'Picky', 'temporal_shift': None}
    sizes = [size for size in (4, 2, 1) if size * SIZE <= 4]
    return {
        'plain': [first_steps('heart/stcat_tiny', size, **picky) for size in sizes],
        'random': first_steps('heart/stcat_tiny', 2, **{'grounder.dropout': 0.1}),
        'default': first_steps('heart_plus/stcat_tiny', 2, steps=2, **{'pseudo_labels.ratio': 1.0}),
    }


def scores(batch_size):
    options = {'test_dataloader.batch_size': batch_size, 'test_dataloader.dataset.videos': 5}
    dump = FOLDER / f'{SIZE}-{batch_size}.jsonl'
    return runs.test(configure('test', 'heart/stcat_tiny', options), FOLDER / 'source.pth', dump)


def final_weights():
    """Of every tiny recipe and ablation. In the last, one process meets NaN in one step."""
    finals = {}
    for name in (name for name in packaged_configs() if 'tiny' in name):
        steps = {'default_hooks.insight.samples': 0} if name.startswith('weak/') else SHORTEST
        cfg = configure(name.replace('/', '-'), name, steps | {'train_cfg.step_size': 8})
        if (cfg.model.get('pseudo_labels') or {}).get('type') == 'PseudoLabelRefiner':
            cfg.model.pseudo_labels.type = 'Picky'
        finals[name] = snapshot(runs.train(cfg).train_loop.model)

    def spoil(runner):
        is_spoilt = runner.iter == 1 and RANK == 1
        runner.train_loop.model.student.tube_loss.weights['l1'] = float('nan') if is_spoilt else 5.0

    cfg = configure('nan', 'heart/stcat_tiny', SHORTEST | {'log_level': 'WARNING'})
    return finals | {'nan': snapshot(run_with(cfg, before_train_iter=spoil).train_loop.model)}


if __name__ == '__main__':
    if SIZE == 1:
        cfg = short_config(FOLDER, NO_VALIDATION | {'train_cfg.source.steps': 20})
        cfg.train_cfg.adaptation.steps = 0
        runs.train(cfg)
    results = {'scores': [scores(batch_size) for batch_size in (1, 4)]}
    results |= divisions() if SIZE < 3 else {}
    results |= {'weights': final_weights()} if SIZE == 2 else {}
    torch.save(results, FOLDER / f'{SIZE}-{RANK}.pt')
