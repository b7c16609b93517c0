"""A tensor in torch's format from before 1.6, which `torch.load` reads only by running its code.

It is five pickles (a magic number, a version, the system, the tensor and its storages' keys), then
the storage's length as an int64, and its values.
"""

import pickle
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from heart_mm.io.files import PathLike

MAGIC = pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)
STORAGES = frozendict(
    HalfStorage='<f2', FloatStorage='<f4', DoubleStorage='<f8', IntStorage='<i4', LongStorage='<i8'
)


class _Layout(NamedTuple):
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in values


class _InertUnpickler(pickle.Unpickler):
    """Gives a tensor's `_Layout`, and can reach nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ('torch', 'torch.cuda') and name in STORAGES:
            return STORAGES[name]
        if module == 'torch._utils' and name in ('_rebuild_tensor', '_rebuild_tensor_v2'):
            return lambda *parts: _Layout(*parts[:4])
        if (module, name) in (('collections', 'OrderedDict'), ('torch', 'Size')):
            return lambda items=(): tuple(items)
        raise pickle.UnpicklingError(f'{module}.{name} is no part of a tensor')

    def persistent_load(self, storage: Any) -> str:
        _, dtype, _, _, _, view = storage
        if view is not None or dtype not in STORAGES.values():
            raise pickle.UnpicklingError('not a whole storage of numbers')
        return dtype


def is_old_torch_file(path: PathLike) -> bool:
    with open(path, 'rb') as file:
        return file.read(len(MAGIC)) == MAGIC


def read_old_tensor(path: PathLike) -> np.ndarray:
    """Raises `ValueError` if the file is anything but one whole tensor."""
    with open(path, 'rb') as file:
        layout, count = _read_header(file)
        values = np.fromfile(file, layout.dtype)
    shape, strides = layout.shape, layout.strides
    last = layout.offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    is_inside = min(layout.offset, *strides) >= 0 and min(shape) > 0 and last < count
    if len(values) != count or not is_inside or np.prod(shape, dtype=float) > count:
        raise ValueError('the tensor does not fit its values')
    in_bytes = [step * values.itemsize for step in strides]
    return np.ascontiguousarray(as_strided(values[layout.offset :], shape, in_bytes))


def _read_header(file: BinaryIO) -> tuple[_Layout, int]:
    try:
        *_, layout, _ = (_InertUnpickler(file, encoding='latin1').load() for _ in range(5))
        numbers = layout.offset, *layout.shape, *layout.strides
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError('not a tensor') from error
    if layout.dtype not in STORAGES.values() or not layout.shape or {*map(type, numbers)} != {int}:
        raise ValueError('not a tensor')
    return layout, int.from_bytes(file.read(8), 'little')
