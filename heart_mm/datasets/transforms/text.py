import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.registry import TRANSFORMS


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
