"""What the weakly supervised methods share: nouns in, the best region of each frame out."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from heart_mm.errors import InputError
from heart_mm.models.adaptation.running_mean import ema_update
from heart_mm.models.grounders.base import UNKNOWN_WINDOW
from heart_mm.models.precision import autocast
from heart_mm.models.weak.losses import Matches, own
from heart_mm.models.weak.tubes import read_tube
from heart_mm.registry import MODELS
from heart_mm.structures import Record
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.frames import length_mask
from heart_mm.structures.regions import Regions

SCORES_AT_ONCE = 2**12  # nouns x frames in prediction, each of which may take N x D values
SHOWN_NOUNS = 8


class _Untouched(BaseDataPreprocessor):
    """The model moves the features itself, and the samples hold no tensor."""

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        return data


class ObjectGrounder(BaseModel):
    """A model that finds each noun's region. A subclass gives two embeddings and its loss.

    Args:
        nouns: what finds a sentence's queries.
        words: their vectors.
        channels: C, of the proposals' features.
        feature_scale: multiplies those. None scales each region's to unit length.
        rank_penalty: times the log of a region's rank among the proposals, comes off its
            similarity. Few sentences then leave the proposer's own first choice standing.
        precision: as for `Grounder`. These models are too small to gain from less than float32.
    """

    score_levels: Tensor
    running_means = ('score_levels',)
    _is_init: bool
    window = UNKNOWN_WINDOW
    works_untrained = False

    def __init__(
        self,
        nouns: dict[str, Any],
        words: dict[str, Any],
        channels: int,
        feature_scale: float | None = None,
        rank_penalty: float = 0,
        precision: str = 'float32',
    ) -> None:
        super().__init__(_Untouched())
        self.nouns = MODELS.build(nouns)
        self.words = MODELS.build(words, default_args={'vocabulary': self.nouns.vocabulary})
        self.channels, self.feature_scale, self.precision = channels, feature_scale, precision
        self.rank_penalty = rank_penalty
        # What a noun usually scores in a clip that does not name it, and at best in one that does.
        self.register_buffer('score_levels', torch.zeros(2))

    @abstractmethod
    def embed_regions(self, features: Tensor) -> Tensor:
        """(..., C) to (..., D)."""

    @abstractmethod
    def embed_words(self, vectors: Tensor) -> Tensor:
        """(nouns, the words' channels) to (nouns, D). There is no padding among them."""

    @abstractmethod
    def loss(self, matches: Matches, features: Tensor, nouns: list[list[str]]) -> dict[str, Tensor]:
        """Weighted terms by name. `features` are the (B, T, N, C) that were embedded."""

    def similarity(self, regions: Tensor, queries: Tensor) -> Tensor:
        """(B, T, N, D) and (S, K, D) to (B, S, K, T, N)."""
        return torch.einsum('btnd,skd->bsktn', regions, queries)

    def init_weights(self) -> None:
        if not self._is_init:
            for module in list(self.words.modules()):
                if load := getattr(module, 'load_pretrained', None):
                    load()
            self._is_init = True

    def queries(self, sentence: str) -> list[str]:
        """Its nouns, without those that have no vector, unless that is all of them."""
        nouns = self.nouns.find(sentence)
        return [noun for noun in nouns if self.words.knows(noun)] or nouns

    def noun_of(self, record: Record) -> str:
        """The noun that the record's tube follows: its own, or else its sentence's first."""
        named = [self.nouns.name_of(record.noun)] if record.noun else self.queries(record.query)
        if named and named[0] and self.words.knows(named[0]):
            return named[0]
        hint = 'Name the thing in English, or give it as the noun.'
        if known := self.nouns.vocabulary:
            more = f' and {len(known) - SHOWN_NOUNS} more' * (len(known) > SHOWN_NOUNS)
            hint = f'Use one of its nouns: {", ".join(known[:SHOWN_NOUNS])}{more}.'
        text = record.noun or record.query
        raise InputError(f'{record.origin}: the model knows no noun in "{text:.60}". {hint}')

    def match(self, features: Tensor, nouns: Sequence[Sequence[str]]) -> Matches:
        """(B, T, N, C) scaled features against the nouns of each sentence."""
        counts = [len(sentence) for sentence in nouns]
        with autocast(self.precision, features.device):
            packed = self.embed_words(self.words([*sentence for sentence in nouns]))
            queries = pad_sequence(list(packed.split(counts)), batch_first=True)
            regions = self.embed_regions(features)
            similarity = self.similarity(regions, queries)
        ranks = torch.arange(1, features.shape[2] + 1, device=features.device)
        similarity = similarity.float() - self.rank_penalty * ranks.log()
        mask = length_mask(counts, features.device)
        return Matches(similarity, regions.float(), queries.float(), mask)

    def scaled(self, features: Tensor) -> Tensor:
        if features.shape[-1] != self.channels:
            raise InputError(
                f'The regions have {features.shape[-1]} channels and the model takes '
                f'{self.channels}. Set model.channels, or use the proposer that it trained with.'
            )
        features = features.to(self.score_levels.device, non_blocking=True).float()
        scale = self.feature_scale
        return normalize(features, dim=-1) if scale is None else features * scale

    def forward(  # type: ignore[override]
        self, inputs: list[Regions], data_samples: list[TubeDataSample], mode: str = 'tensor'
    ) -> Any:
        if mode == 'predict':
            self._predict(inputs, data_samples)
            return data_samples
        if len({regions.features.shape for regions in inputs}) > 1:
            raise InputError('A batch needs clips of one length. Give SampleByClock num_frames.')
        features = self.scaled(torch.stack([regions.features for regions in inputs]))
        nouns = [self.queries(sample.query) for sample in data_samples]
        matches = self.match(features, nouns)
        if mode != 'loss':
            return matches
        self._note_levels(matches, nouns)
        return self.loss(matches, features, nouns)

    @torch.no_grad()
    def _note_levels(self, matches: Matches, nouns: list[list[str]]) -> None:
        is_absent = (~shared_nouns(nouns, matches.mask.device)) & matches.mask  # (B, B, K)
        absent = (matches.best.mean(dim=-1) * is_absent).sum() / is_absent.sum()
        present = (own(matches.best).amax(dim=-1) * matches.mask).sum() / matches.mask.sum()
        ema_update(self.score_levels, torch.stack([absent, present]), momentum=0.02)

    def _predict(self, inputs: Sequence[Regions | None], samples: list[TubeDataSample]) -> None:
        """Sets `pred_tube`, which is None without frames or without a noun that the model knows."""
        clips: dict[int, tuple[Regions, list[TubeDataSample]]] = {}
        for regions, sample in zip(inputs, samples, strict=True):
            sample.pred_tube = sample.pred_noun = None
            with suppress(InputError):
                sample.pred_noun = self.noun_of(sample.record)
            if regions:
                height, width = sample.ori_shape
                sample.proposals = regions.boxes * np.array([width, height] * 2, dtype=float)
            if regions and sample.pred_noun:
                clips.setdefault(id(regions), (regions, []))[1].append(sample)

        absent, present = self.score_levels.tolist()
        for regions, asked in clips.values():
            nouns = list(dict.fromkeys(sample.pred_noun for sample in asked))
            parts = regions.features.split(max(1, SCORES_AT_ONCE // len(nouns)))
            found = [self.match(self.scaled(x[None]), [nouns]) for x in parts]
            scores = torch.cat([x.best[0, 0] for x in found], dim=1).cpu().numpy()
            winners = torch.cat([x.winners[0, 0] for x in found], dim=1).cpu().numpy()
            for sample in asked:
                row = nouns.index(sample.pred_noun)
                boxes = sample.proposals[np.arange(len(regions.boxes)), winners[row]]
                sample.pred_tube = read_tube(
                    sample.frame_ids,
                    regions.is_regular,
                    scores[row].astype(float),
                    boxes,
                    sample.segment,
                    (absent, present),
                )


def shared_nouns(nouns: Sequence[Sequence[str]], device: torch.device) -> Tensor:
    """(B, B, K): at [b, s, k], whether sentence b also has the k-th noun of sentence s."""
    numbers = {noun: i for i, noun in enumerate({*own for own in nouns})}
    rows = [torch.tensor([numbers[noun] for noun in sentence]) for sentence in nouns]
    ids = pad_sequence(rows, batch_first=True, padding_value=-1)
    is_shared = (ids[:, None, None] == ids[None, :, :, None]).any(dim=-1) & (ids >= 0)
    return is_shared.to(device, non_blocking=True)
