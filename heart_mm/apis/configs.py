from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine.config import Config

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
lazy from heart_mm.datasets.domain_pair import DomainPair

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
    import_module('heart_mm.registry')  # before the config does, which would hide its errors
    cfg = read_config(name, options, with_imports=True)
    cfg.work_dir = str(
        work_dir or cfg.get('work_dir') or Path('work_dirs', Path(cfg.filename).stem)
    )
    return cfg


def read_config(name: PathLike, options: Mapping[str, Any] | None, with_imports: bool) -> Config:
    """Without its `custom_imports`, this needs no torch."""
    path = Path(name)
    if not path.is_file():
        path = PACKAGED / f'{str(name).removesuffix(".py")}.py'
    if not path.is_file():
        raise InputError(f'{name}: no such config. Give a path, or one of {packaged_configs()}.')
    try:
        read = Config.fromfile(path, import_custom_modules=with_imports)
        # Formatting its text would take 0.2 s for each log and checkpoint.
        cfg = Config(read.to_dict(), read.text, read.filename, format_python_code=False)
        merge_options(cfg, options or {})
    except (SyntaxError, NameError, OSError, KeyError, TypeError) as error:
        raise InputError(f'{name}: cannot be read with its options ({error}).') from None
    return cfg


def merge_options(cfg: Config, options: Mapping[str, Any]) -> None:
    """A key names an item of a list by its number or its type: `custom_hooks.EMATeacherHook`."""
    cfg.merge_from_dict({numbered(cfg, key): value for key, value in options.items()})


def numbered(cfg: Config, key: str) -> str:
    """The dotted key with a number in place of each type."""
    node: Any = cfg
    names = key.split('.')
    for depth, name in enumerate(names):
        if isinstance(node, list | tuple):
            kinds = [x.get('type') if isinstance(x, dict) else None for x in node]
            if not name.isdecimal() and kinds.count(name) != 1:
                raise InputError(
                    f'{key}: that list has {kinds.count(name)} parts of the type {name}. '
                    f'Give a number, or one of {", ".join(map(str, kinds))}.'
                )
            names[depth] = name if name.isdecimal() else str(kinds.index(name))
            node = dict(enumerate(node)).get(int(names[depth]))
        else:
            node = node.get(name) if isinstance(node, Config | dict) else None
    return '.'.join(names)


def dataset_configs(cfg: Config, loaders: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The datasets of those loaders that `cfg` has, each domain's apart."""
    for dataset in (cfg[loader].dataset for loader in loaders if cfg.get(loader)):
        yield from DomainPair.parts(dataset).values() if dataset.type == 'DomainPair' else [dataset]
