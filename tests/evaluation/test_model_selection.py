import numpy as np
import pytest

from heart_mm.evaluation.model_selection import Check, choose, format_health, health_report


def checks(*gains, samples=100):
    """Candidates whose paired differences from the first have a standard error of about 0.01."""
    rng = np.random.default_rng(0)
    base, noise = rng.random(samples), 0.1 * rng.standard_normal((len(gains), samples))
    noise -= noise.sum(axis=1, keepdims=True) / max(samples, 1)
    later = [Check(f'step-{i}', [*base + x + noise[i]], 0.5) for i, x in enumerate(gains)]
    return [Check('source', [*base], 0.5), *later]


@pytest.mark.parametrize(
    ('gains', 'chosen'),
    [
        ((0.05, 0.1, 0.15), 'step-2'),
        ((0.05, 0.15, 0.05), 'step-1'),  # it peaked, then drifted
        ((0.05, 0.15, 0.145), 'step-2'),  # a tie goes to the later one
        ((0.01, 0.015, 0.005), 'source'),  # no gain is proved
        ((-0.1, -0.2, -0.3), 'source'),
        ((), 'source'),
    ],
)
def test_the_choice(gains, chosen):
    assert choose(checks(*gains), tolerance=0).name == chosen


@pytest.mark.parametrize(
    ('gains', 'samples', 'chosen'),
    [
        ((0.0, -0.015), 100, 'step-1'),  # within the tolerance and the noise
        ((0.0, -0.05), 100, 'step-0'),
        ((-0.05, -0.1), 100, 'source'),
        ((0.01,), 4, 'step-0'),  # as 19 videos leave
        ((-0.3,), 4, 'source'),
        ((0.0,), 0, 'step-0'),
    ],
)
def test_a_recipe_that_is_known_to_help_is_kept_unless_it_is_plainly_worse(gains, samples, chosen):
    assert choose(checks(*gains, samples=samples), tolerance=0.01).name == chosen


@pytest.mark.parametrize('samples', [0, 1, 4])
def test_with_nothing_to_judge_by_an_unproved_recipe_keeps_its_source_model(samples):
    text = format_health(health_report(checks(0.5, samples=samples), 0))
    assert 'Chosen: source' in text
    assert 'Give more target videos' in text


def test_the_report_names_each_bad_sign_only_when_it_is_there():
    found, signs = checks(0.1), ('Few pseudo labels', 'Spans grew', 'tell the domains apart')
    found[1].training = dict(pseudo_kept=0.8, afa_accuracy_text=0.5, afa_accuracy_frame=0.7)
    text = format_health(health_report(found, 0))
    assert text.splitlines()[2].split()[2:] == ['0.50', '0.80', '-', '-', '0.60']
    assert not any(sign in text for sign in signs)
    found[1].span, found[1].training = 0.9, dict(pseudo_kept=0.1, afa_accuracy_text=0.99)
    assert all(sign in format_health(health_report(found, 0)) for sign in signs)


def test_candidates_are_compared_on_the_samples_that_all_of_them_read():
    first = Check('source', [0.9] + [0.1] * 6, 0.5)
    later = Check('step-1', [None] + [0.3] * 6, 0.5)
    report = health_report([first, later], 0)
    assert report['chosen'] == 'step-1'
    assert [(x['samples'], x['score']) for x in report['checks']] == [
        (6, pytest.approx(x)) for x in (0.1, 0.3)
    ]
