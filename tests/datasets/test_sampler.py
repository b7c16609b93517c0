from heart_mm.datasets.sampler import Phase, StepSampler

SIZES = {'source': 7, 'target': 12}
PHASES = [Phase('source', 5, ['source']), Phase('adaptation', 6, ['source', 'target'])]


def batches(batch_size=4, seed=1, step=0, phases=PHASES):
    sampler = StepSampler(SIZES, step_size=4, batch_size=batch_size)
    sampler.plan(phases, seed, step)
    return list(sampler)


def draws(batches, domain):
    return [draw for batch in batches for draw in batch if draw.domain == domain]


def test_an_epoch_is_one_pass_over_the_target_while_the_source_cycles():
    assert not draws(batches()[:5], 'target')
    source, target = ([d.sample for d in draws(batches()[5:], name)] for name in SIZES)
    assert sorted(target[:12]) == sorted(target[12:]) == list(range(12))
    assert target[:12] != target[12:]
    assert sorted(source[7:14]) == list(range(7))
    assert len(source) == len(target)


def test_draws_depend_only_on_the_seed_and_the_step():
    assert batches() != batches(seed=2)
    assert all(batches(step=step) == batches()[step:] for step in (3, 5, 9))
    assert batches(phases=PHASES[1:]) == batches()[5:]
    assert all(draws(batches(batch_size=1), name) == draws(batches(), name) for name in SIZES)


def test_every_draw_has_its_own_augmentation():
    seeds = [draw.seed for batch in batches() for draw in batch]
    assert len(set(seeds)) == len(seeds)
