from typing import Any

from jinja2 import Environment, PackageLoader

from heart_mm import __version__
from heart_mm.evaluation.scores import columns_of
from heart_mm.io.files import PathLike, atomic_write


def write_page(path: PathLike, **content: Any) -> None:
    pages = Environment(loader=PackageLoader(__package__, '.'), autoescape=True, trim_blocks=True)
    text = pages.get_template('page.html').render(
        content, columns_of=columns_of, version=__version__
    )
    with atomic_write(path) as partial:
        partial.write_text(text, encoding='utf-8', errors='replace')
