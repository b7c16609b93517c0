"""A sentence as the detector's queries, whichever library runs its text tower."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, batched, pairwise
from typing import Any

from array_api_compat import array_namespace
from tokenizers import Tokenizer

from heart_mm.errors import InputError
from heart_mm.models.grounders.zero_shot.matching import Matcher
from heart_mm.structures.arrays import Array

MAX_TOKENS = 512  # of a sentence, over all its windows


@dataclass
class QueryEncoder:
    tokenizer: Tokenizer
    window_size: int  # the tokens that the tower reads
    tower: Callable[[list[list[int]]], Array]  # rows of token ids to their (rows, D) embeddings

    def __call__(self, sentence: str) -> Array:
        """(L, D): each of the matcher's queries, as the mean of its phrases at unit length.

        A phrase past the tower's limit is read in windows, whose embeddings are averaged.
        """
        queries = Matcher.queries(sentence)
        windows = [self.windows(phrase, queries[0][0]) for phrase in (*x for x in queries)]
        embedded = _unit(self.tower([*own for own in windows]))
        return _means(_unit(_means(embedded, windows)), queries)

    def windows(self, phrase: str, subject: str) -> list[list[int]]:
        """Token ids that hold all of the phrase, cut between words where a word fits.

        Each later window is led by the subject, so that it still describes the same thing.
        """
        tokenizer, room = self.tokenizer, self.window_size - 2

        def ids(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False).ids

        if (count := len(ids(phrase))) > MAX_TOKENS:
            raise InputError(
                f'The sentence "{phrase[:60]}..." has {count} tokens, and {MAX_TOKENS} are read. '
                'Shorten it.'
            )
        lead = ids(subject)[: room // 2]
        windows: list[list[int]] = [[]]
        for word in map(ids, phrase.split()):
            for piece in batched(word, room - len(lead), strict=False):
                if len(windows[-1]) + len(piece) > room:
                    windows.append(list(lead))
                windows[-1] += piece
        first, last = tokenizer.encode('').ids
        return [[first, *window, last] for window in windows]


def _means(rows: Array, groups: list[list[Any]]) -> Array:
    """The mean of each group's rows, which follow each other."""
    xp, ends = array_namespace(rows), accumulate(map(len, groups), initial=0)
    return xp.stack([xp.mean(rows[first:end], axis=0) for first, end in pairwise(ends)])


def _unit(rows: Array) -> Array:
    lengths = array_namespace(rows).linalg.vector_norm(rows, axis=1, keepdims=True)
    return rows / lengths.clip(min=1e-12)
