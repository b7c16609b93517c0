"""Markdown tables of means over seeds."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev


def spread(values: Sequence[float], digits: int = 1) -> str:
    figures = [summary(values) for summary in (fmean, stdev)[: len(values)]]
    return ' ± '.join(f'{x:.{digits}f}' for x in figures)


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [f'| {" | ".join(cells)} |' for cells in (header, *lines)]
    return '\n'.join([rows[0], '|' + '---|' * len(header), *rows[1:]])
