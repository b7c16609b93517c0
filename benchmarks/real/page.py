"""The results as Markdown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.real.rows import JOINED, JOINS, REAL, ROWS, SHIFTS, SIMULATED, runs_of
from benchmarks.tables import spread, table
from heart_mm.evaluation.model_selection import advice
from heart_mm.io.files import read_json

BOTH = 'seen', 'unseen'
ORDER = (
    *('whole_clip', 'pretrained', 'source_model', 'source_only', 'self_training', 'mdd', 'cst'),
    *('refinement', 'debiasing', 'no_reset', 'heart', 'default', 'oracle', 'dozen'),
)

type Results = dict[tuple[str, str], dict[int, dict[str, Any]]]  # by row and shift, then by seed


def tables(work_dir: Path) -> str:
    results: Results = defaultdict(dict)
    for run in (run for row in ROWS for run in runs_of(row) if run.result(work_dir).exists()):
        result = read_json(run.result(work_dir))
        for shift in result['scores']:
            own = {'last': result.get('last', result['scores'])[shift], **result['scores'][shift]}
            results[run.row, shift][run.seed] = own | {'health': result.get('health')}
            if whole := result.get('whole_clip'):
                results['whole_clip', shift][0] = whole[shift]
    real = {SHIFTS[x].title: ((x,), BOTH) for x in REAL} | {'Mean': (REAL, BOTH)}
    others = {SHIFTS[x].title: ((x,), BOTH) for x in (*SIMULATED, 'none')}
    groups = {
        'Real shifts': REAL,
        'Untuned real shifts': REAL[2:],
        'Untuned cameras': SIMULATED[1:],
    }
    halves = {f'{name}, {part}': (x, (part,)) for name, x in groups.items() for part in BOTH}
    joined = {f'{x.capitalize()}, {part}': ((x,), (part,)) for x in JOINED for part in JOINS}
    sections = {
        'Real shifts': _table(results, real),
        'Simulated cameras, and no shift': _table(results, others),
        'Seen and unseen groups': _table(results, halves, 'source_only', 'default', 'oracle'),
        'Joined clips': _table(results, joined, 'whole_clip', 'source_only', 'heart', 'default'),
        'The label-free choice': _choice(results),
    }
    return '\n\n'.join(f'### {title}\n\n{x}' for title, x in sections.items())


def _viou(result: dict[str, Any], parts: Sequence[str] = BOTH) -> float:
    return 100 * fmean(viou for part in parts for viou, _ in result[part])


def _table(
    results: Results, columns: Mapping[str, tuple[Sequence[str], Sequence[str]]], *rows: str
) -> str:
    def cell(row: str, shifts: Sequence[str], parts: Sequence[str]) -> str:
        if row == 'oracle' and 'seen' in parts:  # it has trained on those labels
            return ''
        each = [results[row, shift] for shift in shifts]
        seeds = sorted(set.intersection(*map(set, each)))
        return spread([fmean(_viou(own[seed], parts) for own in each) for seed in seeds])

    titles = {'whole_clip': 'Whole-clip answer'} | {name: x.title for name, x in ROWS.items()}
    lines = ([titles[row], *(cell(row, *x) for x in columns.values())] for row in rows or ORDER)
    return table(['m_vIoU', *columns], (line for line in lines if any(line[1:])))


def _choice(results: Results) -> str:
    lines = []
    for shift in (x for x in SHIFTS if results['default', x]):
        runs, starts = results['default', shift], results['source_model', shift]
        healths = [run['health'] for run in runs.values()]
        ends = [(x['checks'][0], x['checks'][-1]) for x in healths]
        gains = [
            [100 * (last.get('score', 0) - first.get('score', 0)) for first, last in ends],
            [_viou(run['last']) - _viou(starts[seed]) for seed, run in runs.items()],
            [_viou(run) - _viou(starts[seed]) for seed, run in runs.items()],
        ]
        lines.append(
            [
                SHIFTS[shift].title,
                ', '.join(x['chosen'].removeprefix('step-') for x in healths),
                *(', '.join(f'{x:+.1f}' for x in own) for own in gains),
                '; '.join(
                    sorted({x.partition('.')[0] for own in healths for x in advice(own)[1:]})
                ),
            ]
        )
    titles = 'Chosen', "Last model's label-free gain", 'Its true gain', "The export's", 'Warnings'
    return table(['By seed', *titles], lines)
