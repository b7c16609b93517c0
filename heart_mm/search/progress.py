import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

LAYOUT = '{desc}: {percentage:3.0f}%|{bar}| [{elapsed}, {remaining} left]'


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """On standard error, once the work has taken a while. It is told each share that is done."""
    pause = 0.2 if sys.stderr.isatty() else 15
    with tqdm(
        desc=title, total=1, bar_format=LAYOUT, delay=2, mininterval=pause, miniters=0
    ) as bar:
        yield lambda share: bar.update(min(share, 1 - bar.n))
