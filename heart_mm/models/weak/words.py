"""Vectors for nouns. Each kind has `channels`, `knows`, and a forward pass on a list of nouns.

`vocabulary` is every noun that the model can meet, if that is known.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.io.files import read_lines
from heart_mm.models.layers.text import TransformerTextEncoder
from heart_mm.registry import MODELS

REMEMBERED = 100_000  # nouns


def _key(word: str) -> int:
    digest = hashlib.blake2b(word.encode(errors='replace'), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class WordTable(nn.Module):
    """The weights hold a hash of each row's word, so a changed list cannot mix the rows up."""

    keys: Tensor
    _rows: dict[int, int] | None

    def __init__(self, words: Sequence[str], rows: int) -> None:
        super().__init__()
        self.register_buffer('keys', torch.zeros(rows, dtype=torch.int64))
        self._set_words(words)

    def row_of(self, word: str) -> int | None:
        if self._rows is None:
            self._rows = {key: row for row, key in enumerate(self.keys.tolist())}
        return self._rows.get(_key(word))

    def _set_words(self, words: Sequence[str]) -> None:
        self.keys[: len(words)] = torch.tensor([_key(word) for word in words], dtype=torch.int64)
        self._rows = None

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._rows = None


@MODELS.register_module()
class LearnedWords(WordTable):
    """An embedding of each listed noun, trained from nothing."""

    def __init__(self, channels: int = 200, vocabulary: Sequence[str] | None = None) -> None:
        if not vocabulary:
            raise InputError(
                'LearnedWords needs a list of nouns. Set model.nouns to ListedNouns, or '
                'model.words to TransformerWords or GloVeWords.'
            )
        super().__init__(vocabulary, len(vocabulary))
        self.channels, self.embedding = channels, nn.Embedding(len(vocabulary), channels)

    def knows(self, noun: str) -> bool:
        return self.row_of(noun) is not None

    def rows(self, nouns: Sequence[str]) -> Tensor:
        if unknown := [noun for noun in nouns if not self.knows(noun)]:
            raise InputError(
                f'The weights have no "{unknown[0]}". Use the nouns that they were trained with.'
            )
        return torch.tensor([self.row_of(noun) for noun in nouns], device=self.keys.device)

    def forward(self, nouns: Sequence[str]) -> Tensor:
        return self.embedding(self.rows(nouns))


@MODELS.register_module()
class GloVeWords(WordTable):
    """Fixed vectors from a text file with a word and its numbers on each line.

    They become part of the weights. A noun of several words is their mean, and an unknown one is 0.

    Args:
        max_words: without a vocabulary, this many from the top of the file are kept.
    """

    vectors: Tensor

    def __init__(
        self,
        pretrained: str | None = None,
        channels: int = 200,
        max_words: int = 400_000,
        vocabulary: Sequence[str] | None = None,
    ) -> None:
        self.wanted = {part for noun in vocabulary or () for part in _parts(noun)}
        super().__init__([], len(self.wanted) or max_words)
        self.pretrained, self.channels = pretrained, channels
        self.register_buffer('vectors', torch.zeros(len(self.keys), channels, dtype=torch.half))

    def load_pretrained(self) -> None:
        found: dict[str, np.ndarray] = {}
        for word, vector in self._read():
            found.setdefault(word, vector)
            if len(found) == len(self.keys):
                break
        if not found:
            raise InputError(f'{self.pretrained}: has none of the nouns. Give a GloVe text file.')
        self._set_words(list(found))
        self.vectors[: len(found)] = torch.from_numpy(np.stack(list(found.values())))

    def _read(self) -> Iterator[tuple[str, np.ndarray]]:
        if not self.pretrained:
            raise InputError('Set model.words.pretrained to a file such as glove.6B.200d.txt.')
        for number, line in enumerate(read_lines(self.pretrained), start=1):
            word, rest = [*line.split(maxsplit=1), '', ''][:2]
            is_header = number == 1 and rest.strip().isdigit()  # word2vec's two counts
            if not word or is_header or (self.wanted and word.lower() not in self.wanted):
                continue
            values = rest.split()
            if len(values) > self.channels and not values[0][-1].isdigit():
                continue  # a "word" with spaces, such as ". . ."
            try:
                vector = np.array(values, dtype=np.float32).astype(np.float16)
            except ValueError:
                vector = np.empty(0, np.float16)
            if len(vector) != self.channels or not np.isfinite(vector).all():
                raise InputError(
                    f'{self.pretrained}:{number}: not a word and {self.channels} numbers. '
                    "Give a GloVe text file, and set model.words.channels to its vectors' length."
                )
            yield word.lower(), vector

    def knows(self, noun: str) -> bool:
        return bool(self._known_rows(noun))

    def forward(self, nouns: Sequence[str]) -> Tensor:
        rows = map(self._known_rows, nouns)
        return torch.stack([self.vectors[x].float().sum(dim=0) / max(len(x), 1) for x in rows])

    def _known_rows(self, noun: str) -> list[int]:
        return [row for part in _parts(noun) if (row := self.row_of(part)) is not None]


def _parts(noun: str) -> list[str]:
    return noun.replace('-', ' ').split()


@MODELS.register_module()
class TransformerWords(nn.Module):
    """Fixed vectors from a BERT-like encoder: the mean of its outputs for the noun alone.

    Args:
        name, stored: as for `TransformerTextEncoder`.
    """

    def __init__(
        self,
        name: str = 'sentence-transformers/all-MiniLM-L6-v2',
        stored: str | None = None,
        vocabulary: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.encoder = TransformerTextEncoder(name, stored=stored).requires_grad_(False)
        self.channels = self.encoder.out_channels
        self._vectors: dict[str, Tensor] = {}

    def knows(self, noun: str) -> bool:
        return True

    def forward(self, nouns: Sequence[str]) -> Tensor:
        if len(self._vectors) > REMEMBERED:
            self._vectors.clear()
        for noun in set(nouns) - self._vectors.keys():
            self._vectors[noun] = self._encode(noun)
        return torch.stack([self._vectors[noun] for noun in nouns]).to(self.encoder.model.device)

    @torch.no_grad()
    def _encode(self, noun: str) -> Tensor:
        """One at a time, so that a vector does not depend on the batch that first met it."""
        ids = torch.tensor(self.encoder.tokenize([noun]), device=self.encoder.model.device)
        with torch.autocast(ids.device.type, enabled=False):
            return self.encoder.eval()(ids, torch.ones_like(ids, dtype=torch.bool))[0].mean(dim=0)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._vectors.clear()
        super()._load_from_state_dict(*args, **kwargs)
