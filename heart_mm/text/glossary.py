"""Words that the source never uses, explained by the company that they keep on the target."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

WORD = re.compile(r'\w+')
FEWEST_MEETINGS = 5
LEAST_SHARE = 0.25  # of a new word's uses, those beside its gloss
LEAST_LIFT = 3.0  # that share, over the share of all sentences that have the gloss


class Glossary:
    """Where the target often says "crimson red" and the source only "red", one explains the other.

    A teacher that reads the gloss finds the right tube, from which a student learns the new word.
    """

    def __init__(self, source: Iterable[str], target: Iterable[str]) -> None:
        known = {*_words(sentence) for sentence in source}
        sentences = [_words(sentence) for sentence in target]
        uses = Counter(word for words in sentences for word in set(words))
        meetings = Counter(
            pair for words in sentences for pair in {*pairwise(words), *pairwise(words[::-1])}
        )
        self.glosses: dict[str, str] = {}
        for (word, gloss), count in sorted(meetings.items(), key=lambda x: (-x[1], x[0])):
            least = max(LEAST_SHARE, LEAST_LIFT * uses[gloss] / len(sentences)) * uses[word]
            if word not in known and gloss in known and count >= max(least, FEWEST_MEETINGS):
                self.glosses.setdefault(word, gloss)

    def explain(self, sentence: str) -> str:
        """The sentence with each new word followed by its gloss, unless it has that already."""
        present = _words(sentence)

        def glossed(match: re.Match[str]) -> str:
            gloss = self.glosses.get(match[0].lower())
            return match[0] if gloss is None or gloss in present else f'{match[0]} {gloss}'

        return WORD.sub(glossed, sentence)


def _words(sentence: str) -> list[str]:
    return WORD.findall(sentence.lower())
