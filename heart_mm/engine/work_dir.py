"""A run's folder: the names of its files, its one owner, and what a run must leave alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmengine.dist import is_main_process

from heart_mm.errors import InputError
from heart_mm.io.files import PARTIAL, PathLike
from heart_mm.io.outputs import exclusively
from heart_mm.models.files.checkpoints import read_checkpoint
from heart_mm.models.files.model_file import FORMAT_KEY

LAST, SOURCE, CHOSEN = 'last.pth', 'source.pth', 'chosen.pth'
SOURCE_MODEL, ADAPTED_MODEL = 'source.safetensors', 'adapted.safetensors'
SUMMARY = 'summary.json'
CANDIDATES = 'candidates'
POINTER = 'last_checkpoint'  # MMEngine's note of the latest one
HINT = 'Move it, or give another --work-dir.'


def candidate_path(work_dir: PathLike, name: str) -> Path:
    return Path(work_dir, CANDIDATES, f'{name}.pth')


@contextmanager
def owning(work_dir: PathLike) -> Iterator[None]:
    """Refuse any other run in the folder. The first process of a job holds it for all."""
    if not is_main_process():
        yield
        return
    refusal = f'{work_dir} is in use by another run. Wait for it, or give another --work-dir.'
    with exclusively(Path(work_dir, '.run.lock'), refusal):
        yield


def remove_partial_files(work_dir: PathLike) -> None:
    """What a kill during a write has left."""
    for folder in (Path(work_dir), Path(work_dir, CANDIDATES)) if is_main_process() else ():
        for path in folder.glob(f'{PARTIAL}*.pth'):
            path.unlink()


def require_no_earlier_run(work_dir: PathLike, trains_source: bool) -> None:
    if (last := Path(work_dir, LAST)).exists():
        raise InputError(
            f'{last} holds an earlier run. Continue it with --resume, or give another --work-dir.'
        )
    if trains_source and (source := Path(work_dir, SOURCE)).exists():
        raise InputError(
            f'{source} would be replaced. Give it as --source-checkpoint, or another --work-dir.'
        )
    pointer = Path(work_dir, POINTER)
    if pointer.exists() and not pointer.read_bytes().endswith(LAST.encode()):
        require_absent(pointer)


def require_absent(*paths: Path) -> None:
    """For a run's results, which it writes once, at its end."""
    if found := next((path for path in paths if path.exists()), None):
        raise InputError(f'{found} would be replaced, and this run did not make it. {HINT}')


def require_own_candidate(path: Path) -> None:
    """A start that was killed may have left one, which the next writes again."""
    with suppress(InputError):
        if FORMAT_KEY in read_checkpoint(path).get('meta', {}):
            return
    require_absent(path)
