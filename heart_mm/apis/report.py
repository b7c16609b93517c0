"""The report of a run, of predictions, or of both."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL
from heart_mm.io.config_text import parse_config
from heart_mm.io.files import PathLike, is_stream, read_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.outputs import Output
from heart_mm.io.queries import read_queries
from heart_mm.structures import Record
from heart_mm.visualization.report.cases import describe_predictions
from heart_mm.visualization.report.page import write_page
from heart_mm.visualization.report.training import describe_run, log_files
lazy from heart_mm.apis.searchers import open_searcher
lazy from heart_mm.io.progress import progress_bar
lazy from heart_mm.search.answers import Answerer
lazy from heart_mm.search.batches import ground_into

REPORT = 'report.html'
UNLABELLED_CASES = 12  # sentences of the target that are grounded if nothing else is given
MODELS = {
    'before adaptation': ('source.safetensors', 'candidates/source.pth', 'source.pth'),
    'adapted': ('adapted.safetensors', 'chosen.pth', 'last.pth'),
}


def write_report(
    run: PathLike | None = None,
    predictions: Sequence[PathLike] = (),
    truth: PathLike | None = None,
    out: PathLike | None = None,
    protocol: str = DEFAULT_PROTOCOL,
    overwrite: bool = False,
) -> Path:
    """Write the page, by default into the run's folder or beside the last predictions.

    Args:
        run: the work folder of `adapt`, `train` or the demo.
        predictions: tube files. Without any, the run's own models answer `truth`.
    """
    if run is None and not predictions:
        raise InputError("Give a run's folder, or a file of predictions.")
    folder = Path(run) if run else None
    page = Path(out or (folder / REPORT if folder else Path(predictions[-1]).with_suffix('.html')))
    if page.suffix.lower() not in ('.html', '.htm') and not is_stream(page):
        raise InputError(f'{page}: a report is a web page. End its name in .html.')
    output = Output(page, 'report', [truth, *predictions], overwrite)
    title = folder.resolve().name if folder else Path(predictions[-1]).name

    if (
        folder and (folder / 'results.json').exists() and (folder / 'adapted').is_dir()
    ):  # the demo's
        demo = read_json(folder / 'results.json')
        if not predictions and not truth:
            predictions = [folder / f'{name}.jsonl' for name in ('source_only', 'adapted')]
            truth = folder / demo['truth']
        folder, title = folder / 'adapted', 'The demo, on generated videos'
    if folder and not log_files(folder) and not _models(folder):
        raise InputError(f'{run}: holds no run. Give the --work-dir of adapt, train or demo.')

    content = describe_run(folder) if folder else {}
    with tempfile.TemporaryDirectory() as scratch:
        is_distinct = len({Path(path).stem for path in predictions}) == len(predictions)
        named = {Path(path).stem if is_distinct else str(path): path for path in predictions}
        if folder and not named:
            named = _answer(folder, truth, Path(scratch))
        content |= describe_predictions(named, truth, protocol) if named else {}
    with output.writing():
        write_page(page, title=title, protocol=protocol, **content)
    return page


def _models(folder: Path) -> dict[str, Path]:
    found = {
        name: [folder / x for x in files if (folder / x).exists()] for name, files in MODELS.items()
    }
    return {name: paths[0] for name, paths in found.items() if paths}


def _answer(folder: Path, truth: PathLike | None, scratch: Path) -> dict[str, PathLike]:
    models = _models(folder)
    if truth and not models:
        raise InputError(f'{folder}: holds no model to score. Give its predictions too.')
    if truth:
        records = read_queries(truth)
    else:
        models, records = dict([*models.items()][-1:]), _some_of_the_target(folder)
    if not records:
        return {}

    for name, model in models.items():
        with progress_bar(f'Grounding, {name}') as on_progress:
            answerer = Answerer(open_searcher(weights=model), None, True, on_progress)
            ground_into(scratch / f'{name}.jsonl', answerer, records)
    return {name: scratch / f'{name}.jsonl' for name in models}


def _some_of_the_target(folder: Path) -> list[Record]:
    dumps = sorted(folder.glob('*/vis_data/config.py'))
    cfg = parse_config(dumps[-1].read_text()) if dumps else {}
    domains = (cfg.get('train_dataloader') or {}).get('dataset') or {}
    listed = domains.get('target') or {}
    target = listed.get('ann_file') if listed.get('type') == 'TubeFileDataset' else None
    if not target or not Path(target).exists():
        return []
    records = [r for r in read_tube_file(target, with_answers=False) if r.video.exists()]
    return records[:: max(1, -(-len(records) // UNLABELLED_CASES))]
