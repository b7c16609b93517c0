"""Checkpoints from the web, fetched once into torch's cache however many processes ask."""

import hashlib
import time
from itertools import count
from pathlib import Path

import torch
from tqdm import tqdm
lazy import httpx2
lazy from filelock import FileLock

from heart_mm.errors import DamagedFile, InputError
from heart_mm.io.files import atomic_write
from heart_mm.models.files.model_file import is_model_file
from heart_mm.models.files.torch_files import read_torch_file

WEB = 'http://', 'https://'
PAUSES = 1, 4  # seconds before each further try
SILENCE = 60  # seconds without a byte that end a try


def download(url: str, hint: str) -> Path:
    """Two addresses that end in one name do not share a file. Only a damaged one is deleted."""
    digest = hashlib.sha256(url.encode()).hexdigest()[:8]
    name = url.partition('?')[0].rpartition('/')[2]
    path = Path(torch.hub.get_dir(), 'checkpoints', f'{digest}-{name}')
    if path.exists():  # also where the cache is read-only
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f'{path}.lock'):
        for tried in count():
            try:
                if not path.exists():
                    _fetch(url, path)
                break
            except (httpx2.HTTPError, httpx2.InvalidURL, DamagedFile) as error:
                if tried == len(PAUSES) or not _may_pass(error):
                    reason = str(error).partition('\n')[0]
                    raise InputError(f'Cannot download {url} ({reason}). {hint}') from None
                time.sleep(PAUSES[tried])
    return path


def _fetch(url: str, path: Path) -> None:
    with atomic_write(path, durable=True) as partial:
        with httpx2.stream('GET', url, follow_redirects=True, timeout=SILENCE) as response:
            size = int(response.raise_for_status().headers.get('content-length', 0))
            bar = tqdm(desc=path.name, total=size, unit='B', unit_scale=True, mininterval=2)
            with bar, partial.open('wb') as file:
                for chunk in response.iter_bytes():  # it raises if fewer come than were promised
                    bar.update(file.write(chunk))
        _require_whole(partial)


def _require_whole(path: Path) -> None:
    try:
        if not is_model_file(path):
            read_torch_file(path, '')
    except DamagedFile:
        raise DamagedFile('it arrives damaged, or is no checkpoint') from None
    except InputError:
        pass  # whole, so it is kept. Whoever reads it says why it is refused


def _may_pass(error: Exception) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == 429
    return isinstance(error, httpx2.TransportError)
