"""CLIP's text tower in NumPy. Importing torch and transformers takes many times as long."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

ACTIVATION = 'quick_gelu'


@dataclass
class ClipTextTower:
    weights: Mapping[str, np.ndarray]  # of `text_model` and `text_projection`, as in transformers
    heads: int
    layers: int
    epsilon: float

    def __call__(self, rows: list[list[int]]) -> np.ndarray:
        """(len(rows), D) from token ids. It is causal, so rows share the work on a common start."""
        ended = [tuple(row[: row.index(max(row)) + 1]) for row in rows]  # read at the end token
        starts = dict.fromkeys(row[: end + 1] for row in ended for end in range(len(row)))
        places = {start: place for place, start in enumerate(starts)}
        mask = np.full((len(starts), len(starts)), -np.inf, np.float32)
        for start, place in places.items():
            mask[place, [places[start[: end + 1]] for end in range(len(start))]] = 0

        table = 'text_model.embeddings.{}_embedding.weight'.format
        x = self.weights[table('token')][[start[-1] for start in starts]]
        x = x + self.weights[table('position')][[len(start) - 1 for start in starts]]
        for layer in (f'text_model.encoder.layers.{n}' for n in range(self.layers)):
            x = x + self._attend(f'{layer}.self_attn', self._norm(f'{layer}.layer_norm1', x), mask)
            hidden = self._linear(f'{layer}.mlp.fc1', self._norm(f'{layer}.layer_norm2', x))
            x = x + self._linear(f'{layer}.mlp.fc2', hidden * (1 + np.tanh(0.851 * hidden)) / 2)
        ends = self._norm('text_model.final_layer_norm', x[[places[row] for row in ended]])
        return ends @ self.weights['text_projection.weight'].T

    def _attend(self, name: str, x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        query, key, value = (
            self._linear(f'{name}.{part}_proj', x).reshape(len(x), self.heads, -1).swapaxes(0, 1)
            for part in 'qkv'
        )
        scores = query @ key.mT / query.shape[2] ** 0.5 + mask
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = weights @ value / weights.sum(axis=2, keepdims=True)
        return self._linear(f'{name}.out_proj', mixed.swapaxes(0, 1).reshape(x.shape))

    def _linear(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self.weights[f'{name}.weight'].T + self.weights[f'{name}.bias']

    def _norm(self, name: str, x: np.ndarray) -> np.ndarray:
        x = x - x.mean(axis=1, keepdims=True)
        x = x / np.sqrt((x * x).mean(axis=1, keepdims=True) + self.epsilon)
        return x * self.weights[f'{name}.weight'] + self.weights[f'{name}.bias']
