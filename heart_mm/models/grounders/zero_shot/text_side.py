"""All that the zero-shot grounder needs of its detector to search stored footage."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer
lazy from huggingface_hub import try_to_load_from_cache
lazy from huggingface_hub.errors import HFValidationError

from heart_mm import __version__
from heart_mm.io.feature_store import MODELS, FeatureStore, text_array
from heart_mm.models.encoders.clip_text import ACTIVATION, ClipTextTower
from heart_mm.models.grounders.zero_shot.candidates import CLASS_WEIGHT, principal_axes
from heart_mm.models.grounders.zero_shot.queries import QueryEncoder
lazy from heart_mm.models.files.weights import digest_of
lazy from heart_mm.models.grounders.zero_shot.model import LinkedDetector

WEIGHTS = 'model.safetensors'
POSITIONS = 'text_model.embeddings.position_embedding.weight'


@dataclass
class TextSide:
    digest: str  # of the whole model
    tokenizer: str  # as JSON
    sizes: dict[str, Any]  # those of `ClipTextTower`
    family: str  # which leads the keys of the tower's weights
    weights: dict[str, np.ndarray]  # by their keys in the detector

    @classmethod
    def of(cls, model: LinkedDetector) -> Self | None:
        """None if its text tower is of another kind than CLIP's."""
        files = model.towers.files
        config, own = files.config.text_config, model.towers.detector.state_dict()
        if config.hidden_act != ACTIVATION:
            return None
        sizes = {
            'heads': config.num_attention_heads,
            'layers': config.num_hidden_layers,
            'epsilon': config.layer_norm_eps,
        }
        wanted = f'{files.config.model_type}.text_', CLASS_WEIGHT
        weights = {key: x.cpu().numpy() for key, x in own.items() if key.startswith(wanted)}
        tokenizer = files.tokenizer.to_str()
        return cls(cls.digest_of(model), tokenizer, sizes, files.config.model_type, weights)

    @staticmethod
    def digest_of(model: LinkedDetector) -> str:
        """The same for a model and its export."""
        own = {key: x.detach() for key, x in model.named_parameters()}
        config = model.towers.files.config
        towers = config.vision_config, config.text_config
        shapes = [(x.num_attention_heads, x.hidden_act, x.layer_norm_eps) for x in towers]
        return hashlib.sha256(repr((digest_of(own), shapes)).encode()).hexdigest()

    def queries(self) -> QueryEncoder:
        """They are on the detector's `principal_axes`, as its candidates are."""
        own = {key.removeprefix(f'{self.family}.'): x for key, x in self.weights.items()}
        tower, axes = ClipTextTower(own, **self.sizes), principal_axes(own[CLASS_WEIGHT])
        tokenizer = Tokenizer.from_str(self.tokenizer)
        return QueryEncoder(tokenizer, len(own[POSITIONS]), lambda rows: tower(rows) @ axes)

    def remember(self, name: str, store: FeatureStore) -> None:
        """Store what only transformers can work out. The weights stay in the model's own file."""
        if not (path := _weights_file(name)):
            return
        with safe_open(path, 'np') as file:
            kinds = {key: file.get_slice(key).get_dtype() for key in file.offset_keys()}
        if all(kinds.get(key) == 'F32' for key in self.weights):
            note = json.dumps(vars(self) | {'weights': list(self.weights)})
            store.write(MODELS, _key(path, store), {'note': text_array(note)})

    @classmethod
    def recall(cls, name: str, store: FeatureStore) -> Self | None:
        if not (path := _weights_file(name)) or not (
            entry := store.read(MODELS, _key(path, store))
        ):
            return None
        note = json.loads(entry['note'].tobytes())
        with safe_open(path, 'np') as file:
            weights = {key: file.get_tensor(key) for key in note['weights']}
        return cls(**note | {'weights': weights})


def _weights_file(name: str) -> Path | None:
    try:
        path = Path(name, WEIGHTS) if Path(name).is_dir() else try_to_load_from_cache(name, WEIGHTS)
    except HFValidationError:
        return None
    return Path(path) if isinstance(path, str | Path) and Path(path).is_file() else None


def _key(weights: Path, store: FeatureStore) -> object:
    paths = sorted(x for x in weights.parent.iterdir() if x.suffix in ('.json', '.txt'))
    return __version__, store.identify([weights, *paths])
