"""The results as Markdown, between two marks of a page whose prose stays as it is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.adaptation.rows import EVERY, FIRST_TWO, ROWS, SEEDS, UNSHIFTED, UNTUNED, runs_of
from benchmarks.tables import spread, table
from heart_mm.errors import InputError
from heart_mm.io.files import atomic_write, read_json

BEGIN, END = '<!-- tables: written by benchmarks.adaptation -->', '<!-- end of tables -->'
MAIN = [name for name, row in ROWS.items() if row.seeds == SEEDS]
OTHERS = [name for name in ROWS if name not in MAIN]
BESIDE_OTHERS = 'source_only', 'self_training', 'heart', 'default'

Results = dict[tuple[str, str], dict[int, dict[str, Any]]]  # by row and shift, then by seed


def write_page(page: Path | None, work_dir: Path) -> str:
    """Give the tables of the runs that are done, and put them into any page."""
    runs = [run for row in ROWS for run in runs_of(row)]
    found = {run: read_json(path) for run in runs if (path := run.result(work_dir)).exists()}
    results: Results = defaultdict(dict)
    for run, result in found.items():
        for shift in run.shifts:
            results[run.row, shift][run.seed] = result | result['scores'][shift]
    sections = {
        'm_vIoU': _main(results, 'm_vIoU'),
        'm_tIoU': _main(results, 'm_tIoU'),
        'Share of the gap won back': _won_back(results),
        'The label-free choice': _choice(results),
        f'Other rows, seed {SEEDS[0]}': _others(results),
        'Hardware': _hardware(list(found.values())),
    }
    status = f'{len(found)} of {len(runs)} runs are done.'
    if len(found) < len(runs):
        status = f'**{status}** A figure without a spread is of one seed, and a gap was not run.'
    tables = '\n\n'.join([status, *(f'### {title}\n\n{x}' for title, x in sections.items())])
    if page is None:
        return tables
    before, begin, rest = page.read_text('utf-8').partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise InputError(f'{page}: has no place for the tables. Add the lines {BEGIN} and {END}.')
    with atomic_write(page) as partial:
        partial.write_text(f'{before}{begin}\n\n{tables}\n\n{end}{after}')
    return tables


def _scores(results: Results, row: str, shift: str, metric: str = 'm_vIoU') -> dict[int, float]:
    return {seed: result['all'][metric] for seed, result in results[row, shift].items()}


def _main(results: Results, metric: str) -> str:
    shifts = (*EVERY, UNSHIFTED)
    whole = ([x['whole_clip'][metric] for x in results['source_model', s].values()] for s in shifts)
    lines = [['Whole-clip answer', *(spread(x[:1]) for x in whole)]]
    for row in MAIN:
        cells = (spread([*_scores(results, row, shift, metric).values()]) for shift in shifts)
        lines.append([ROWS[row].title, *cells])
    return table(['', *shifts], lines)


def _won_back(results: Results) -> str:
    def cell(row: str, shifts: Sequence[str]) -> str:
        """Each seed's mean over the shifts, for the seeds that have them all."""
        shares = defaultdict(list)
        for shift in shifts:
            own, low, high = (_scores(results, x, shift) for x in (row, 'source_only', 'oracle'))
            for seed in own.keys() & low.keys() & high.keys():
                shares[seed].append(100 * (own[seed] - low[seed]) / (high[seed] - low[seed]))
        return spread([fmean(x) for x in shares.values() if len(x) == len(shifts)], digits=0)

    groups = {shift: (shift,) for shift in EVERY} | {'all four': EVERY, 'untuned': UNTUNED}
    rows = 'self_training', 'heart', 'default'
    lines = ([ROWS[row].title, *(cell(row, x) for x in groups.values())] for row in rows)
    return table(['%', *groups], lines)


def _choice(results: Results) -> str:
    lines = []
    for shift in (x for x in (*EVERY, UNSHIFTED) if results['default', x]):
        runs, controls = results['default', shift], _scores(results, 'source_only', shift)
        exported = _scores(results, 'default', shift)
        last = [[*run['candidates'].values()][-1] for run in runs.values()]
        best = {seed: max(run['candidates'].values()) for seed, run in runs.items()}
        miss = max(best[seed] - exported[seed] for seed in runs)
        gains = [exported[seed] - controls[seed] for seed in runs.keys() & controls.keys()]
        chosen = ', '.join(run['health']['chosen'].removeprefix('step-') for run in runs.values())
        means = (f'{fmean(x):.1f}' for x in (last, exported.values(), best.values()))
        lines.append([shift, chosen, *means, f'{miss:.1f}', f'{min(gains):+.1f}' if gains else ''])
    titles = 'Steps chosen', 'Last teacher', 'Exported', 'Best (oracle)'
    return table(['', *titles, 'Worst miss of the best', 'Least gain on source only'], lines)


def _others(results: Results) -> str:
    def cell(row: str, shift: str) -> str:
        result = results[row, shift].get(SEEDS[0])
        return '{m_tIoU:.1f} / {m_vIoU:.1f}'.format(**result['all']) if result else ''

    lines = (
        [ROWS[row].title, *(cell(row, shift) for shift in FIRST_TWO), f'`{ROWS[row].config}`']
        for row in (*BESIDE_OTHERS, *OTHERS)
    )
    return table(['m_tIoU / m_vIoU', *FIRST_TWO, 'Config'], lines)


def _hardware(results: Sequence[dict[str, Any]]) -> str:
    lines = []
    for name, count in Counter(result['hardware'] for result in results).items():
        minutes = [result['seconds'] / 60 for result in results if result['hardware'] == name]
        lines.append([name, str(count), f'{median(minutes):.1f}', f'{max(minutes):.1f}'])
    return table(['One thread each', 'Runs', 'Median minutes', 'Longest'], lines)
