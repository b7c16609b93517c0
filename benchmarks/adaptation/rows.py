"""What the table holds."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from heart_mm.datasets.synthetic.shapes import SHIFTS

TUNED = 'appearance', 'wording', 'scale'  # the shifts whose labels have guided a setting
UNTUNED = tuple(shift for shift in SHIFTS if shift not in TUNED)
EVERY, FIRST_TWO = (*TUNED, *UNTUNED), TUNED[:2]
UNSHIFTED = 'unshifted'
SEEDS = 0, 1, 2


class Row(NamedTuple):
    title: str
    config: str
    shifts: tuple[str, ...] = FIRST_TWO
    seeds: tuple[int, ...] = SEEDS[:1]
    start: str | None = 'source_model'  # the row whose model it starts from; None trains one
    reads_target: bool = True  # if not, one run serves every shift


ROWS = {
    'source_model': Row(
        'Source model', 'heart_plus/stcat_tiny_source_only', (*EVERY, UNSHIFTED), SEEDS, None, False
    ),
    'source_only': Row(
        'Source only',
        'heart_plus/stcat_tiny_source_only',
        (*EVERY, UNSHIFTED),
        SEEDS,
        reads_target=False,
    ),
    'self_training': Row('Self-training', 'comparisons/stcat_tiny_self_training', EVERY, SEEDS),
    'heart': Row('HEART', 'heart/stcat_tiny', EVERY, SEEDS),
    'default': Row('Default recipe', 'heart_plus/stcat_tiny', (*EVERY, UNSHIFTED), SEEDS),
    'oracle': Row('Oracle', 'heart_plus/stcat_tiny_oracle', EVERY, SEEDS),
    'heart_control': Row(
        "Source only, with HEART's views", 'heart/stcat_tiny_source_only', reads_target=False
    ),
    'mdd': Row('+ MDD', 'comparisons/stcat_tiny_mdd'),
    'cst': Row('+ CST', 'comparisons/stcat_tiny_cst'),
    'mean_teacher': Row('Mean teacher', 'comparisons/stcat_tiny_mean_teacher'),
    'refinement': Row('Refinement only', 'comparisons/stcat_tiny_refinement'),
    'debiasing': Row('Debiasing only', 'comparisons/stcat_tiny_debiasing'),
    'no_reset': Row('HEART without the reset', 'comparisons/stcat_tiny_no_reset'),
    'few_labels': Row('Oracle on 10 videos + default recipe', 'heart_plus/stcat_tiny_few_labels'),
    'tubedetr_model': Row(
        'TubeDETR: source model', 'heart/tubedetr_tiny_source_only', start=None, reads_target=False
    ),
    'tubedetr_source_only': Row(
        'TubeDETR: source only',
        'heart/tubedetr_tiny_source_only',
        start='tubedetr_model',
        reads_target=False,
    ),
    'tubedetr_self_training': Row(
        'TubeDETR: self-training', 'comparisons/tubedetr_tiny_self_training', start='tubedetr_model'
    ),
    'tubedetr_heart': Row('TubeDETR: HEART', 'heart/tubedetr_tiny', start='tubedetr_model'),
}


class Run(NamedTuple):
    row: str
    seed: int
    shifts: tuple[str, ...]  # it adapts to the first, if to any, and is scored on all

    @property
    def name(self) -> str:
        shift = f'-{self.shifts[0]}' if ROWS[self.row].reads_target else ''
        return f'{self.row}{shift}-{self.seed}'

    @property
    def start(self) -> Run | None:
        row = ROWS[self.row].start
        return None if row is None else Run(row, self.seed, ROWS[row].shifts)

    def matches(self, pattern: str) -> bool:
        return fnmatch(self.name, pattern)

    def result(self, work_dir: Path) -> Path:
        return work_dir / 'results' / f'{self.name}.json'


def runs_of(row: str) -> Iterator[Run]:
    shifts = ROWS[row].shifts
    for seed in ROWS[row].seeds:
        for group in [(shift,) for shift in shifts] if ROWS[row].reads_target else [shifts]:
            yield Run(row, seed, group)
