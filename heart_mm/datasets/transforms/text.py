import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.registry import TRANSFORMS

SIDE = re.compile(r'\b(left|right)(?=(?:most)?\b)', re.IGNORECASE)
COLOUR = re.compile(
    r'\b(red|orange|yellow|green|blue|purple|violet|pink|brown|gr[ae]y|beige|tan|khaki|navy|cyan'
    r'|teal|maroon|magenta|gold|golden|silver|blonde?)(d?ish)?\b',
    re.IGNORECASE,
)


def names_a_colour(sentence: str) -> bool:
    """In English. Black and white do not count: they stay as they are in greyscale."""
    return COLOUR.search(sentence) is not None


def swap_left_and_right(sentence: str) -> str:
    """Swap the whole words and their -most forms, keeping the letter case."""

    def opposite(match: re.Match[str]) -> str:
        word = match[0]
        other = 'right' if word.lower() == 'left' else 'left'
        if word.isupper():
            return other.upper()
        return other.capitalize() if word[0].isupper() else other

    return SIDE.sub(opposite, sentence)


class SentenceTransform(ABC):
    """A step that changes only the sentences."""

    @abstractmethod
    def change(self, sentence: str) -> str: ...

    def __call__(self, results: Results) -> Results:
        for own in sentences(results):
            own['query'] = self.change(own['query'])
        return results


@TRANSFORMS.register_module()
@dataclass
class CleanSentence(SentenceTransform):
    """Lower the case. With `words_only`, also drop punctuation and numbers, as STCAT does."""

    words_only: bool = True

    def change(self, sentence: str) -> str:
        sentence = sentence.lower()
        if self.words_only:
            words = [word for word in re.split(r'\W+', sentence) if any(map(str.isalpha, word))]
            sentence = ' '.join(words) or sentence
        return sentence
