"""What the table holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SEEDS = 0, 1, 2
JOINS = 'after', 'beside'


class Shift(NamedTuple):
    title: str
    source: str
    target: str  # a run adapts to its `seen` groups, and is scored on those and on the `unseen`


SHIFTS = frozendict(
    outdoor=Shift('Indoor to outdoor', 'indoor', 'outdoor'),
    thermal=Shift('Visible to thermal', 'visible', 'thermal'),
    indoor=Shift('Outdoor to indoor', 'outdoor', 'indoor'),
    visible=Shift('Thermal to visible', 'thermal', 'visible'),
    poor=Shift('Poor camera', 'indoor', 'outdoor.poor'),
    night=Shift('Night', 'indoor', 'outdoor.night'),
    negative=Shift('Negative', 'indoor', 'outdoor.negative'),
    none=Shift('No shift', 'indoor.seen', 'indoor.unseen'),
)
REAL, SIMULATED = ('outdoor', 'thermal', 'indoor', 'visible'), ('poor', 'night', 'negative')
TUNED = 'outdoor', 'thermal', 'poor'  # the shifts whose labels have guided a setting
JOINED = ('outdoor',)  # in the sky, most objects are too small to tell their class


class Row(NamedTuple):
    title: str
    config: str
    shifts: tuple[str, ...] = (*REAL, 'poor')
    seeds: tuple[int, ...] = SEEDS[:1]
    reads_target: bool = True  # if not, one run serves every shift of its source


EVERY, CONTROL = tuple(SHIFTS), 'heart_plus/features_source_only'
ROWS = frozendict(
    source_model=Row('Source model', CONTROL, EVERY, SEEDS, reads_target=False),
    dozen=Row('Twelve target labels, no source', 'heart_plus/features', REAL[:2], SEEDS),
    source_only=Row('Source only', CONTROL, EVERY, SEEDS, reads_target=False),
    default=Row('Default recipe', 'heart_plus/features', EVERY, SEEDS),
    oracle=Row('Oracle', 'heart_plus/features_oracle', REAL + SIMULATED, SEEDS),
    heart=Row('HEART', 'heart/features'),
    self_training=Row('Self-training', 'comparisons/features_self_training'),
    refinement=Row('HEART, refinement only', 'comparisons/features_refinement'),
    debiasing=Row('HEART, debiasing only', 'comparisons/features_debiasing'),
    no_reset=Row('HEART without the reset', 'comparisons/features_no_reset'),
    mdd=Row('Self-training + MDD', 'comparisons/features_mdd'),
    cst=Row('Self-training + CST', 'comparisons/features_cst'),
    pretrained=Row('Pretrained detector', 'heart/owlvit', REAL),
)
UNSTARTED = 'source_model', 'dozen', 'pretrained'  # the others start from the source model


class Run(NamedTuple):
    row: str
    seed: int
    shifts: tuple[str, ...]  # all of one source. It adapts to the first, if to any

    @property
    def name(self) -> str:
        data = self.shifts[0] if ROWS[self.row].reads_target else SHIFTS[self.shifts[0]].source
        return f'{self.row}-{data}-{self.seed}'

    @property
    def start(self) -> Run | None:
        starts = () if self.row in UNSTARTED else runs_of('source_model')
        return next((x for x in starts if x.seed == self.seed and self.shifts[0] in x.shifts), None)

    def result(self, work_dir: Path) -> Path:
        return work_dir / 'results' / f'{self.name}.json'


def runs_of(row: str) -> Iterator[Run]:
    groups: dict[str, list[str]] = {}
    for shift in ROWS[row].shifts:
        groups.setdefault(shift if ROWS[row].reads_target else SHIFTS[shift].source, []).append(
            shift
        )
    for seed in ROWS[row].seeds:
        for shifts in groups.values():
            yield Run(row, seed, tuple(shifts))


def scored_sets(shift: str) -> dict[str, str]:
    """The name of each, by its part in the table."""
    parts = ('seen', 'unseen', *JOINS * (shift in JOINED))
    return {part: f'{SHIFTS[shift].target}.{part}' for part in parts}
