import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm

LAYOUT = '{desc}: {percentage:3.0f}%|{bar}| [{elapsed}, {remaining} left]'


def share_bar(title: str, delay: float = 2) -> tqdm[Any]:
    """From 0 to 1 on standard error, once the work has taken `delay` seconds."""
    pause = 0.2 if sys.stderr.isatty() else 15
    return tqdm(desc=title, total=1, bar_format=LAYOUT, delay=delay, mininterval=pause, miniters=0)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """It is told each share of the work that is done."""
    with share_bar(title) as bar:
        yield lambda share: bar.update(min(share, 1 - bar.n))
