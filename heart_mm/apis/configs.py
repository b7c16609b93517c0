from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

import heart_mm.registry  # noqa: F401  (before the config does, which would hide its errors)
from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike

_PACKAGE = Path(__file__).parents[1]
# Inside an installed package, or beside it in a checkout.
PACKAGED = (_PACKAGE / '.mim' if (_PACKAGE / '.mim').is_dir() else _PACKAGE.parent) / 'configs'


def packaged_configs() -> list[str]:
    paths = sorted(PACKAGED.glob('[!_]*/*.py'))
    return [path.relative_to(PACKAGED).with_suffix('').as_posix() for path in paths]


def load_config(
    name: PathLike, options: Mapping[str, Any] | None = None, work_dir: PathLike | None = None
) -> Config:
    """Read a config file, or a packaged config such as `heart/stcat_i2o`.

    `options` changes it by dotted keys. The work folder defaults to `work_dirs/<config name>`.
    """
    path = Path(name)
    if not path.is_file():
        path = PACKAGED / f'{str(name).removesuffix(".py")}.py'
    if not path.is_file():
        raise InputError(f'{name}: no such config. Give a path, or one of {packaged_configs()}.')
    try:
        read = Config.fromfile(path)
        # Formatting its text would take 0.2 s for each log and checkpoint.
        cfg = Config(read.to_dict(), read.text, read.filename, format_python_code=False)
        cfg.merge_from_dict(dict(options or {}))
    except (SyntaxError, NameError, OSError, KeyError, TypeError) as error:
        raise InputError(f'{name}: cannot be read with its options ({error}).') from None
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or Path('work_dirs', path.stem))
    return cfg


def dataset_configs(cfg: Config, loaders: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The datasets of those loaders that `cfg` has, each domain's apart."""
    for dataset in (cfg[loader].dataset for loader in loaders if cfg.get(loader)):
        yield from DomainPair.parts(dataset).values() if dataset.type == 'DomainPair' else [dataset]
