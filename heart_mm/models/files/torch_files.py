"""Files of `torch.save`, read without running code from them."""

import argparse
import pickle
import re
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from heart_mm.errors import DamagedFile, InputError
from heart_mm.io.files import PathLike
from heart_mm.io.old_torch import is_old_torch_file

# What authors save of their command line. Python 3.13 gave paths another module.
ARGUMENTS: list[Any] = [
    argparse.Namespace,
    *((PurePosixPath, f'{module}.PosixPath') for module in ('pathlib', 'pathlib._local')),
]


def read_torch_file(path: PathLike, hint: str) -> Any:
    """Tensors are mapped, not read, so this is also a quick check of a large file.

    Args:
        hint: what to give in place of a file that is not one.
    """
    if not Path(path).is_file():
        raise InputError(f'{path}: no such file. Check the path.')
    if is_old_torch_file(path) or _is_tar(path):
        raise InputError(
            f"{path}: is in torch's format from before 1.6, which cannot be read safely. If you "
            'trust the file, save it again with torch.save(torch.load(OLD, weights_only=False), '
            'NEW), and give that.'
        )
    try:
        with torch.serialization.safe_globals(ARGUMENTS):
            return torch.load(Path(path), 'cpu', weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        code = re.search(r'GLOBAL (\S+)', str(error))
        raise InputError(
            f'{path}: holds more than plain weights{f": it would call {code[1]}" if code else ""}. '
            'If you trust the file, save its weights and any "args" alone with torch.save, and '
            'give that.'
        ) from None
    except Exception:  # a damaged file can raise nearly anything
        raise DamagedFile(f'{path}: damaged, or no checkpoint. {hint}') from None


def _is_tar(path: PathLike) -> bool:
    """The oldest format, in which torchvision's first weights are."""
    with open(path, 'rb') as file:
        return file.read(262)[257:] == b'ustar'
