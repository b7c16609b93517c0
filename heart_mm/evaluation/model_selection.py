"""What can be said of an adaptation without target labels, and which model to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import fmean, stdev
from typing import Any, Self

HEALTH = 'health.json'
SAFE_ERRORS, TIE_ERRORS = 2.0, 1.0  # in standard errors of a paired difference
FEWEST_SAMPLES = 5
CLEAR_GAIN = 0.03
COLUMNS = {
    'score': 'score',
    'span': 'span',
    'pseudo_kept': 'kept',
    'pseudo_span': 'pseudo span',
    'pseudo_agreement': 'agreement',
    'discriminator': 'discriminator',
}


@dataclass
class Check:
    """One candidate model on the held-out target samples."""

    name: str
    scores: list[Any]  # each sample's `self_consistency`, or None if its video was unreadable
    span: float  # the mean share of a clip that its answers cover
    training: dict[str, float] = field(default_factory=dict)  # means since the check before

    def aligned(self, others: Sequence[float | None]) -> Self:
        """With a place for each of `others`. Checkpoints of 0.5.0 have none for the unreadable."""
        if len(self.scores) == len(others):
            return self
        fits = len(self.scores) == sum(x is not None for x in others)
        own = iter(self.scores if fits else ())
        return replace(self, scores=[None if x is None else next(own, None) for x in others])

    def summary(self) -> dict[str, Any]:
        accuracies = [x for name, x in self.training.items() if name.startswith('afa_accuracy')]
        row = {'name': self.name, 'samples': len(self.scores), **self.training}
        row |= {'score': fmean(self.scores), 'span': self.span} if self.scores else {}
        return row | ({'discriminator': fmean(accuracies)} if accuracies else {})


def choose(checks: Sequence[Check], tolerance: float) -> Check:
    """The latest candidate that is safe and ties with the best of those; else the first.

    One is safe if its score is surely less than `tolerance` below the first's. With few samples,
    only a large gain is sure.
    """
    safe = [x for x in checks[1:] if _sure_gain(x, checks[0], SAFE_ERRORS) > -tolerance]
    if not safe:
        return checks[0]
    best = max(safe, key=lambda check: sum(check.scores))
    return next(check for check in reversed(safe) if _sure_gain(best, check, TIE_ERRORS) <= 0)


def _sure_gain(check: Check, other: Check, errors: float) -> float:
    gains = [own - rival for own, rival in zip(check.scores, other.scores, strict=True)]
    if len(gains) < FEWEST_SAMPLES:
        return -math.inf
    return fmean(gains) - errors * stdev(gains) / math.sqrt(len(gains))


def health_report(checks: Sequence[Check], tolerance: float) -> dict[str, Any]:
    """On the samples that every candidate has answered."""
    common = [None not in row for row in zip(*(x.scores for x in checks), strict=True)]
    checks = [replace(x, scores=list(compress(x.scores, common))) for x in checks]
    return {'chosen': choose(checks, tolerance).name, 'checks': [x.summary() for x in checks]}


def format_health(report: Mapping[str, Any]) -> str:
    """A table of the checks, and what it suggests."""
    rows = report['checks']
    widths = {key: max(len(title), 5) + 2 for key, title in COLUMNS.items()}
    lines = ['model'.ljust(12) + ''.join(title.rjust(widths[k]) for k, title in COLUMNS.items())]
    for row in rows:
        cells = ((f'{row[k]:.2f}' if k in row else '-').rjust(w) for k, w in widths.items())
        lines.append(row['name'].ljust(12) + ''.join(cells))
    return '\n'.join([*lines, '', *advice(report)])


def advice(report: Mapping[str, Any]) -> list[str]:
    return [_verdict(report), *_warnings(report['checks'])]


def _verdict(report: Mapping[str, Any]) -> str:
    first, name = report['checks'][0], report['chosen']
    held_out = f'on {first["samples"]} held-out target samples'
    if name == first['name']:
        return f'Chosen: {name}, the model as it began. No later one proved safe {held_out}.'
    score = next(row['score'] for row in report['checks'] if row['name'] == name)
    gain = score - first['score']
    meaning = 'suggests that adapting helped' if gain >= CLEAR_GAIN else 'suggests little change'
    return (
        f'Chosen: {name}. Its score {held_out} went from {first["score"]:.2f} to {score:.2f}, '
        f'which {meaning}. It shows how steady the answers are; only labels can prove them right.'
    )


def _warnings(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    first, last = rows[0], rows[-1]
    signs = {
        'So few samples can show only a large gain. Give more target videos.': (
            first['samples'] < 30
        ),
        'Few pseudo labels were kept: the model may not work on this footage at all.': (
            last.get('pseudo_kept', 1) < 0.2
        ),
        'Spans grew much longer. If the actions here are no longer, that is drift.': (
            last.get('span', 0) > 1.25 * first.get('span', 1)
        ),
        'The discriminators still tell the domains apart: alignment has not worked.': (
            last.get('discriminator', 0) > 0.8
        ),
    }
    return [sign for sign, is_seen in signs.items() if is_seen]
