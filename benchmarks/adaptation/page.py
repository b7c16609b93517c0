"""The results as Markdown, between two marks of a page whose prose stays as it is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from benchmarks.adaptation.rows import EVERY, ROWS, SEEDS, TUNED, UNSHIFTED, UNTUNED, runs_of
from heart_mm.errors import InputError
from heart_mm.files import read_json, read_text, replacing

BEGIN, END = '<!-- tables: written by benchmarks.adaptation -->', '<!-- end of tables -->'
MAIN = [name for name, row in ROWS.items() if row.seeds == SEEDS]
OTHERS = [name for name in ROWS if name not in MAIN]
BESIDE_OTHERS = 'source_only', 'self_training', 'heart', 'default'

Results = dict[tuple[str, str], list[dict[str, Any]]]  # by row and shift, one for each seed


def write_page(page: Path, work_dir: Path) -> str:
    """Give the tables. They go into the page once every run is there."""
    runs = [run for row in ROWS for run in runs_of(row)]
    found = {run: read_json(path) for run in runs if (path := run.result(work_dir)).exists()}
    if len(found) < len(runs):
        return f'{len(found)} of {len(runs)} runs are done, so {page} stays as it is.'
    results: Results = defaultdict(list)
    for run, result in found.items():
        for shift in run.shifts:
            results[run.row, shift].append(result | result['scores'][shift])
    sections = {
        'm_vIoU': _main(results, 'm_vIoU'),
        'm_tIoU': _main(results, 'm_tIoU'),
        'Share of the gap won back': _won_back(results),
        'The label-free choice': _choice(results),
        f'Other rows, seed {SEEDS[0]}': _others(results),
        'Hardware': _hardware(list(found.values())),
    }
    tables = '\n\n'.join(f'### {title}\n\n{table}' for title, table in sections.items())
    before, begin, rest = read_text(page).partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise InputError(f'{page}: has no place for the tables. Add the lines {BEGIN} and {END}.')
    with replacing(page) as partial:
        partial.write_text(f'{before}{begin}\n\n{tables}\n\n{end}{after}')
    return tables


def _main(results: Results, metric: str) -> str:
    shifts = (*EVERY, UNSHIFTED)
    whole = (results['source_only', shift][0]['whole_clip'][metric] for shift in shifts)
    lines = [['Whole-clip answer', *(f'{x:.1f}' for x in whole)]]
    for row in MAIN:
        cells = (_spread([x['all'][metric] for x in results[row, shift]]) for shift in shifts)
        lines.append([ROWS[row].title, *cells])
    return _table(['', *shifts], lines)


def _won_back(results: Results) -> str:
    def shares(row: str, shift: str) -> list[float]:
        own, low, high = (
            [x['all']['m_vIoU'] for x in results[name, shift]]
            for name in (row, 'source_only', 'oracle')
        )
        return [100 * (x - a) / (b - a) for x, a, b in zip(own, low, high, strict=True)]

    groups = {shift: [shift] for shift in EVERY} | {'all four': [*EVERY], 'untuned': [*UNTUNED]}
    lines = []
    for row in ('self_training', 'heart', 'default'):
        by_seed = (zip(*(shares(row, x) for x in group), strict=True) for group in groups.values())
        lines.append([ROWS[row].title, *(_spread([*map(fmean, x)], 0) for x in by_seed)])
    return _table(['%', *groups], lines)


def _choice(results: Results) -> str:
    lines = []
    for shift in (*EVERY, UNSHIFTED):
        runs, controls = results['default', shift], results['source_only', shift]
        exported = [run['all']['m_vIoU'] for run in runs]
        last = [[*run['candidates'].values()][-1] for run in runs]
        best = [max(run['candidates'].values()) for run in runs]
        misses = [a - b for a, b in zip(best, exported, strict=True)]
        gains = [a - b['all']['m_vIoU'] for a, b in zip(exported, controls, strict=True)]
        chosen = ', '.join(run['health']['chosen'].removeprefix('step-') for run in runs)
        means = (f'{fmean(x):.1f}' for x in (last, exported, best))
        lines.append([shift, chosen, *means, f'{max(misses):.1f}', f'{min(gains):+.1f}'])
    titles = 'Steps chosen', 'Last teacher', 'Exported', 'Best (oracle)'
    return _table(['', *titles, 'Worst miss of the best', 'Least gain on source only'], lines)


def _others(results: Results) -> str:
    def cell(row: str, shift: str) -> str:
        return '{m_tIoU:.1f} / {m_vIoU:.1f}'.format(**results[row, shift][0]['all'])

    rows = (*BESIDE_OTHERS, *OTHERS)
    lines = (
        [ROWS[x].title, *(cell(x, shift) for shift in TUNED), f'`{ROWS[x].config}`'] for x in rows
    )
    return _table(['m_tIoU / m_vIoU', *TUNED, 'Config'], lines)


def _hardware(results: Sequence[dict[str, Any]]) -> str:
    lines = []
    for name, count in Counter(result['hardware'] for result in results).items():
        minutes = [result['seconds'] / 60 for result in results if result['hardware'] == name]
        lines.append([name, str(count), f'{median(minutes):.1f}', f'{max(minutes):.1f}'])
    return _table(['One thread each', 'Runs', 'Median minutes', 'Longest'], lines)


def _spread(values: Sequence[float], digits: int = 1) -> str:
    return f'{fmean(values):.{digits}f} ± {stdev(values):.{digits}f}' if values else ''


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = [f'| {" | ".join(cells)} |' for cells in (header, *lines)]
    return '\n'.join([rows[0], '|' + '---|' * len(header), *rows[1:]])
