"""The pretrained detector as the head uses it: frozen, and outside its checkpoints."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
lazy from transformers.initialization import no_init_weights

from heart_mm.errors import InputError
from heart_mm.io.feature_store import version_of_files
from heart_mm.models.files.model_file import read_attached
from heart_mm.models.files.weights import Weights, check_state_dict
from heart_mm.models.grounders.zero_shot.model import LinkedDetector
from heart_mm.models.grounders.zero_shot.searcher import ZeroShotSearcher
from heart_mm.models.grounders.zero_shot.text_side import TextSide
from heart_mm.registry import MODELS
from heart_mm.structures import Record, Span, Tube

MAX_SIDE = 768  # as in `heart/owlvit`, so that both find the same entries in the store


@MODELS.register_module()
@dataclass
class PretrainedDetector:
    """It reads every sentence for the head, and answers those that the head was not taught.

    Args:
        name: an OWL-ViT on huggingface.co, or a folder that holds one.
        stored: an exported model that holds it.
    """

    name: str = 'google/owlvit-base-patch32'
    stored: str | None = None

    @property
    def model(self) -> LinkedDetector:
        version = self.stored and version_of_files([Path(self.stored)])[0]
        return _load(self.name, self.stored, version)

    def embed(self, sentence: str) -> Tensor:
        """(2, E) at unit length: the sentence's subject, and all of it."""
        return _embed(self.model, sentence)

    def find(self, record: Record, segment: Span, device: torch.device) -> Tube:
        searcher = _searcher(self.model.to(device))
        return searcher.search([(searcher.encode(searcher.open(record), segment), [record])])[0][0]

    def to_store(self) -> tuple[dict[str, Any], Weights]:
        """What an exported model keeps of it."""
        return self.model.towers.files.to_store(), self.model.towers.detector.state_dict()


@lru_cache(maxsize=1)  # a student, its teacher and every candidate share it
def _load(name: str, stored: str | None, version: object) -> LinkedDetector:
    # Its first use may be in any step, and must leave that step's random numbers as they were.
    with torch.inference_mode(False), torch.random.fork_rng(devices=[]), no_init_weights():
        if stored:
            weights = read_attached(stored, name)
            with torch.device('meta'):  # nothing is allocated for sizes that the file lacks
                own = LinkedDetector(name, stored).towers.detector.state_dict()
            check_state_dict(own, weights, stored)
        model = LinkedDetector(name, stored)
        if stored:
            model.towers.detector.load_state_dict(weights)
        else:
            model.init_weights()
    return model.eval().requires_grad_(False)


@lru_cache(maxsize=100_000)
def _embed(model: LinkedDetector, sentence: str) -> Tensor:
    with torch.inference_mode(False), torch.autocast(model.action.device.type, enabled=False):
        return model.queries(sentence)[:2].cpu()


@lru_cache(maxsize=1)
def _searcher(model: LinkedDetector) -> ZeroShotSearcher:
    if not (text := TextSide.of(model)):
        raise InputError(f"{model.towers.files.name} has another text tower than CLIP's.")
    return ZeroShotSearcher.of(model, text, MAX_SIDE)
