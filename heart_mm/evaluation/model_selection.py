"""What can be said of an adaptation without target labels, and which model to keep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import fmean, stdev
from typing import Any

HEALTH = 'health.json'
SURE_ERRORS, PLAIN_ERRORS = 2.0, 1.0  # in standard errors of a paired difference
FEWEST_TO_PROVE = 5  # samples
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

    def summary(self) -> dict[str, Any]:
        accuracies = [x for name, x in self.training.items() if name.startswith('afa_accuracy')]
        row = {'name': self.name, 'samples': len(self.scores), **self.training}
        row |= {'score': fmean(self.scores), 'span': self.span} if self.scores else {}
        return row | ({'discriminator': fmean(accuracies)} if accuracies else {})


def choose(checks: Sequence[Check], tolerance: float) -> Check:
    """The latest candidate that is not plainly worse than another.

    That is by more than `tolerance` and a standard error. With a tolerance of 0, the first also
    stays unless a later one is surely better.
    """
    first, *later = checks
    if not tolerance:
        later = [x for x in later if _sure_gain(x, first, SURE_ERRORS, FEWEST_TO_PROVE) > 0]
    for check in reversed(later):
        if all(_sure_gain(x, check, PLAIN_ERRORS, 2) <= tolerance for x in (first, *later)):
            return check
    return first


def _sure_gain(check: Check, other: Check, errors: float, fewest: int) -> float:
    gains = [own - rival for own, rival in zip(check.scores, other.scores, strict=True)]
    if len(gains) < fewest:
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
    if not first['samples']:
        return f'Chosen: {name}, the last model. No target sample was held out to check it.'
    score = next(row['score'] for row in report['checks'] if row['name'] == name)
    return (
        f'Chosen: {name}. Its score {held_out} went from {first["score"]:.2f} to {score:.2f}. '
        'That shows how steady the answers are; only labels can measure a gain.'
    )


def _warnings(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    first, last = rows[0], rows[-1]
    signs = {
        'So few samples can show only a large change. Give more target videos.': (
            first['samples'] < 10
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
