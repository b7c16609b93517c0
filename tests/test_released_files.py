"""What version 0.5.0 wrote still opens, and gives the same tubes."""

import numpy as np
import pytest

from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.models.files.stored_models import export_model


@pytest.mark.parametrize('name', ['adapted.safetensors', 'last.pth'])
def test_a_model_and_its_export_give_the_stored_tubes(released, name, tmp_path):
    export_model(released / name, tmp_path / 'again.safetensors')
    stored = read_tube_file(released / 'tubes.jsonl')
    for model in (released / name, tmp_path / 'again.safetensors'):
        found = TubeInferencer(weights=model, device='cpu')(stored, return_datasamples=True)
        for ours, theirs in zip(found['predictions'], stored, strict=True):
            assert (ours.tube().span, ours.extra) == (theirs.tube().span, theirs.extra)
            np.testing.assert_allclose(ours.tube().boxes, theirs.tube().boxes, atol=0.02)
            assert ours.tube().score == pytest.approx(theirs.tube().score, abs=1e-4)
