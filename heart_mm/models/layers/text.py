"""Sentence encoders. Each has `tokenize`, `out_channels`, and a forward pass on token ids."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
lazy from transformers import AutoModel

from heart_mm.errors import InputError
from heart_mm.models.features import Tokens
from heart_mm.models.files.hub import HubFiles, fetch
from heart_mm.models.layers.positions import sine_code
from heart_mm.registry import MODELS
from heart_mm.structures.frames import length_mask

SETTING = "the text encoder's `name`"
WORD_GAIN = 16


class TextEncoder(nn.Module):
    """A sentence encoder and a projection to `width` channels."""

    def __init__(self, body: dict[str, Any], width: int, dropout: float) -> None:
        super().__init__()
        self.body = MODELS.build(body)
        self.projection = nn.Linear(self.body.out_channels, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(dropout)

    def forward(self, token_ids: Sequence[Sequence[int]]) -> Tokens:
        device = self.projection.weight.device
        ids = pad_sequence([torch.tensor(row) for row in token_ids], batch_first=True)
        mask = length_mask([len(row) for row in token_ids], device)
        hidden = self.body(ids.to(device, non_blocking=True), mask)
        return Tokens(self.dropout(self.norm(self.projection(hidden))), mask)


@MODELS.register_module()
class TransformerTextEncoder(nn.Module):
    """A BERT-like model from transformers.

    Args:
        name: a model on huggingface.co, or a folder that holds one.
        pretrained: false leaves the weights random.
        stored: an exported model that holds its config and tokenizer.
    """

    def __init__(
        self,
        name: str = 'FacebookAI/roberta-base',
        pretrained: bool = True,
        stored: str | None = None,
    ) -> None:

        super().__init__()
        self.name, self.pretrained = name, pretrained
        self.files = HubFiles(name, stored, SETTING)
        self.model = AutoModel.from_config(self.files.config, dtype=torch.float32)
        self.model.pooler = None  # unused, and a parameter without a gradient stalls DDP
        self.out_channels = self.files.config.hidden_size

    def load_pretrained(self) -> None:
        if self.pretrained:
            weights = fetch(type(self.model).from_pretrained, self.name, SETTING).state_dict()
            self.model.load_state_dict({key: weights[key] for key in self.model.state_dict()})

    def tokenize(self, sentences: Sequence[str]) -> list[list[int]]:
        token_ids = [self.files.tokenizer.encode(sentence).ids for sentence in sentences]
        limit = self.model.config.max_position_embeddings - 2
        for sentence, row in zip(sentences, token_ids, strict=True):
            if len(row) > limit:
                raise InputError(
                    f'The sentence "{sentence[:60]}..." has {len(row)} tokens and {self.name} '
                    f'reads {limit}. Shorten it.'
                )
        return token_ids

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        # For so few tokens, a CPU takes longer to cast the weights than to use them.
        with torch.autocast('cpu', enabled=False):
            # From a plain mask, transformers would wait for the device to see if it is all true.
            bias = torch.where(mask, 0.0, -torch.inf)[:, None, None]
            return self.model(input_ids=ids, attention_mask=bias).last_hidden_state


@MODELS.register_module()
class WordEncoder(nn.Module):
    """Word embeddings that train from nothing, for any vocabulary.

    A word is the sum of two rows that its hash picks, so two words almost never share both. Rows
    start near zero, where a word that training never met says nothing.
    """

    def __init__(self, channels: int = 64, buckets: int = 4096) -> None:
        super().__init__()
        self.embedding = nn.Embedding(buckets, channels)
        nn.init.normal_(self.embedding.weight, std=0.01)
        self.out_channels = channels

    def tokenize(self, sentences: Sequence[str]) -> list[list[int]]:
        split = (re.findall(r'\w+', sentence.lower()) or [''] for sentence in sentences)
        return [[zlib.crc32(word.encode()) for word in words] for words in split]

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        buckets = self.embedding.num_embeddings
        words = self.embedding(ids % buckets) + self.embedding(ids // buckets % buckets)
        order = torch.arange(ids.shape[1], device=ids.device)
        # The gain lets a new word catch up with the others in a few hundred steps.
        return WORD_GAIN * words + sine_code(order, self.out_channels)
