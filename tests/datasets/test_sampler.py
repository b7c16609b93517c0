from hypothesis import given
from hypothesis import strategies as st

from heart_mm.datasets.sampler import Phase, StepSampler

SIZES = {'source': 7, 'target': 12}
ALONE = {name: [[i] for i in range(size)] for name, size in SIZES.items()}
PHASES = [Phase('source', 5, ['source']), Phase('adaptation', 6, ['source', 'target'])]


def batches(batch_size=4, seed=1, step=0, phases=PHASES):
    sampler = StepSampler(ALONE, step_size=4, batch_size=batch_size)
    sampler.plan(phases, seed, step)
    return list(sampler)


def draws(batches, domain):
    return [draw for batch in batches for draw in batch if draw.domain == domain]


def test_an_epoch_is_one_pass_over_the_target_while_the_source_cycles():
    assert not draws(batches()[:5], 'target')
    source, target = ([d.samples[0] for d in draws(batches()[5:], name)] for name in SIZES)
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


@given(st.lists(st.integers(1, 11), min_size=1, max_size=9), st.integers(1, 5))
def test_groups_stay_together_and_each_pass_still_holds_every_sample_once(sizes, batch_size):
    groups = [[100 * clip + i for i in range(size)] for clip, size in enumerate(sizes)]
    sampler = StepSampler({'source': groups}, batch_size, batch_size)
    sampler.plan([Phase('source', sum(sizes), ['source'])], seed=0, step=0)  # `batch_size` passes
    found = list(sampler)
    assert all(sum(len(draw.samples) for draw in batch) == batch_size for batch in found)
    loads = [draw.samples for draw in draws(found, 'source')]
    assert all(len({sample // 100 for sample in load}) == 1 for load in loads)
    everything = [sample for group in groups for sample in group]
    assert sorted(sample for load in loads for sample in load) == sorted(everything * batch_size)


def test_clips_of_a_batchs_size_fill_their_own_batches_in_every_pass():
    groups = [list(range(4 * clip, 4 * clip + 4)) for clip in range(50)] + [[200]]
    sampler = StepSampler({'source': groups}, step_size=4, batch_size=4)
    sampler.plan([Phase('source', 201, ['source'])], seed=0, step=0)
    assert len(draws(sampler, 'source')) < 201 + 4 * 3  # a few at the end of each pass are split
