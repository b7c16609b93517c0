import contextlib
import io

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from heart_mm.io.old_torch import read_old_tensor
from tests.helpers import Payload

WHOLE = torch.arange(120.0).view(4, 5, 6)


def old_bytes(content):
    torch.save(content, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    return file.getvalue()


@pytest.mark.parametrize(
    'tensor', [WHOLE, WHOLE.double(), WHOLE.half(), WHOLE.permute(2, 0, 1), WHOLE[1:, ::2, 3:]]
)
def test_a_tensor_comes_back_whatever_its_layout(tmp_path, tensor):
    (tmp_path / 'a.pth').write_bytes(old_bytes(tensor))
    np.testing.assert_array_equal(read_old_tensor(tmp_path / 'a.pth'), tensor.numpy(), strict=True)


def test_code_a_cut_and_a_view_past_the_values_are_refused(tmp_path):
    whole = old_bytes(WHOLE)
    too_long = whole.replace(b'K\x04K\x05K\x06', b'K\x09K\x05K\x06')
    assert too_long != whole
    for content in (old_bytes(Payload(tmp_path / 'ran')), old_bytes({}), whole[:-4], too_long):
        (tmp_path / 'a.pth').write_bytes(content)
        with pytest.raises(ValueError, match='tensor'):
            read_old_tensor(tmp_path / 'a.pth')
    assert not (tmp_path / 'ran').exists()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, 330), st.integers(0, 255))
def test_a_changed_header_is_refused_or_reads_only_the_files_values(tmp_path_factory, at, byte):
    content, path = bytearray(old_bytes(WHOLE)), tmp_path_factory.getbasetemp() / 'changed.pth'
    content[at] = byte
    path.write_bytes(content)
    with contextlib.suppress(ValueError):
        found = read_old_tensor(path)
        assert all(value.tobytes() in content for value in found.flat)
