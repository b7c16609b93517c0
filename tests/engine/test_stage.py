"""The supervised configs' rates, against the formulas of their authors' recipes."""

import pytest
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from torch import nn

from heart_mm.apis.configs import load_config
from heart_mm.engine.loops.stage import Stage
from heart_mm.errors import InputError

EPOCH = 30  # steps


def rates(name, options=None):
    """For each step, the rate of each part of a model."""
    cfg, model = load_config(name, options).to_dict(), nn.ModuleDict()
    for part in ('head', 'backbone', 'time_decoder'):
        model[part] = nn.Linear(1, 1)
    model['text_encoder'] = nn.ModuleDict({'body': nn.Linear(1, 1), 'resizer': nn.Linear(1, 1)})
    stage = Stage.from_cfg('source', EPOCH, cfg['train_cfg']['source'])
    with DefaultScope.overwrite_default_scope('heart_mm'):
        wrapper = build_optim_wrapper(model, cfg['optim_wrapper'])
        schedulers = stage.build_schedulers(wrapper)
    names = {p: key.split('.')[-2] for key, p in model.named_parameters()}
    for _ in range(stage.length):
        yield {names[p]: g['lr'] for g in wrapper.optimizer.param_groups for p in g['params']}
        wrapper.step()
        for scheduler in schedulers:
            scheduler.step()


def linear(step, total):
    """Ours rises from 1 / warm-up in place of 0, so that the first step is not wasted."""
    warmup = round(0.01 * total)
    return (step + 1) / warmup if step < warmup else (total - step) / (total - warmup)


@pytest.mark.parametrize(('data', 'epochs'), [('vidstg', 10), ('hcstvg_v1', 40), ('hcstvg_v2', 20)])
def test_tubedetrs_recipe(data, epochs):
    for step, found in enumerate(rates(f'supervised/tubedetr_{data}')):
        drop, text = 0.1 ** (step // (10 * EPOCH)), 5e-5 * linear(step, epochs * EPOCH)
        rest = dict.fromkeys(['head', 'time_decoder', 'resizer'], 5e-5 * drop)
        assert found == pytest.approx(rest | {'backbone': 1e-5 * drop, 'body': text}, rel=1e-6)
    assert step + 1 == epochs * EPOCH


def test_stcats_recipe_for_hcstvg():
    for step, found in enumerate(rates('supervised/stcat_hcstvg_v1')):
        drop, share = 0.1 if step >= 50 * EPOCH else 1, linear(step, 90 * EPOCH)
        stepped = {'head': 1e-4 * drop, 'backbone': 2e-5 * drop}
        sloped = {'body': 5e-5 * share, 'resizer': 5e-5 * share, 'time_decoder': 1e-4 * share}
        assert found == pytest.approx(stepped | sloped, rel=1e-6)
    assert step + 1 == 90 * EPOCH


def test_a_misspelt_group_is_refused():
    options = {'train_cfg.source.param_scheduler.0.groups': ['text']}
    with pytest.raises(InputError, match="names no group 'text'"):
        next(rates('supervised/tubedetr_vidstg', options))
