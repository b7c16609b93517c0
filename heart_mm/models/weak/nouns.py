"""Which words of a sentence are its queries."""

from heart_mm.registry import MODELS
from heart_mm.text.language import base_words, tagged_nouns
from heart_mm.text.noun_list import MAX_NOUN, NounList


@MODELS.register_module()
class ListedNouns(NounList):
    """Those of a closed list: finite-class training, or any list of nouns that you supply."""


@MODELS.register_module()
class TaggedNouns:
    """Every word that a tagger of English takes for a noun: infinite-class training."""

    vocabulary = None

    def name_of(self, noun: str) -> str | None:
        return (' '.join(base_words(noun)) or None) if len(noun) <= MAX_NOUN else None

    def find(self, sentence: str) -> list[str]:
        return [name for noun in tagged_nouns(sentence) if (name := self.name_of(noun))]
