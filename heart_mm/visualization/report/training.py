"""What a run's folder holds for the report: its log, health checks and `InsightHook`'s records."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from heart_mm.evaluation.model_selection import COLUMNS, HEALTH, advice
from heart_mm.evaluation.scores import table_rows
from heart_mm.io.files import read_json, read_lines
from heart_mm.visualization.report import charts

MOMENTS = 'before', 'after'
EXAMPLES = 3  # of each fate of a pseudo label
TERMS = {
    'loss_unsup_': 'pseudo labels',
    'loss_labelled_target_': 'target labels',
    'loss_afa_': 'AFA',
    'loss_gba': 'GBA',
    'loss_mdd': 'MDD',
    'loss_cst_': 'CST',
    'loss_rank': 'ranking',
    'loss_cluster': 'visual clustering',
    'loss_confidence': 'confidence',
    'loss_naming': 'naming',
    'loss_': 'source labels',
}


def describe_run(folder: Path) -> dict[str, Any]:
    logs = _logs(folder)
    paths = {moment: folder / 'insight' / f'{moment}.json' for moment in MOMENTS}
    insights = {moment: read_json(path) for moment, path in paths.items() if path.exists()}
    health = read_json(folder / HEALTH) if (folder / HEALTH).exists() else None
    embeddings = {moment: charts.embedding(own['features']) for moment, own in insights.items()}
    return {
        'curves': _curves([log for log in logs if 'loss' in log]),
        'validation': next((rows for log in reversed(logs) if (rows := table_rows(log))), None),
        'health': health and {'columns': COLUMNS, 'advice': advice(health), **health},
        'fates': _fates(insights),
        'embeddings': {moment: chart for moment, chart in embeddings.items() if chart},
    }


def log_files(folder: Path) -> list[Path]:
    return sorted(folder.glob('*/vis_data/scalars.json'))


def _logs(folder: Path) -> list[dict[str, Any]]:
    """Of all the run's starts. Where it was resumed, the later lines replace the earlier."""
    logs = {}
    for line in (*read_lines(path) for path in log_files(folder)):
        with suppress(ValueError):  # a kill cut it short
            log = json.loads(line)
            logs[log['step'], 'loss' in log] = log
    return [logs[key] for key in sorted(logs)]


def _curves(logs: list[dict[str, Any]]) -> dict[str, str]:
    losses: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    signs: dict[str, dict[int, float]] = defaultdict(dict)
    rivals: dict[str, dict[int, float]] = defaultdict(dict)
    for log in logs:
        for key, value in log.items():
            if term := next((TERMS[prefix] for prefix in TERMS if key.startswith(prefix)), None):
                losses[term][log['step']] += value
            elif key.startswith('pseudo_'):
                signs[COLUMNS[key]][log['step']] = value
            elif key.startswith('afa_accuracy_'):
                rivals[key.removeprefix('afa_accuracy_')][log['step']] = value
    groups = {'Losses': losses, 'Pseudo labels': signs, "Discriminators' accuracy": rivals}
    return {
        title: charts.curves(lines, shares=lines is not losses)
        for title, lines in groups.items()
        if lines
    }


def _fates(insights: dict[str, Any]) -> list[dict[str, Any]]:
    by_fate: dict[str, list[dict[str, Any]]] = {'kept': [], 'extended': [], 'dropped': []}
    for moment, insight in insights.items():
        for label in insight['pseudo_labels']:
            (start, end), (first, last) = label['answer'], label['label']
            fate = 'extended' if last - first > end - start else 'kept'
            by_fate[fate if label['kept'] else 'dropped'].append(label | {'moment': moment})
    return [
        {
            'name': fate,
            'counts': {m: sum(label['moment'] == m for label in labels) for m in insights},
            'examples': [x | {'chart': charts.pseudo_label(x)} for x in labels[:EXAMPLES]],
        }
        for fate, labels in by_fate.items()
        if any(by_fate.values())
    ]
