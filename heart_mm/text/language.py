"""English words and nouns. The tagger is HanTa, whose package holds its model."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

lazy from HanTa.HanoverTagger import HanoverTagger

WORD = r'[^\W_]+(?:-[^\W_]+)*'
TOKEN = re.compile(rf"\b(?:is|are|was|were|do|does|did|has|have)(?=n't)|n't|'s\b|{WORD}|[,;:.?!]")
LONGEST_WORD = 40  # the tagger takes seconds over a few hundred letters
# Tags of the C5 set. Loanwords such as "tofu" are unclassified, and "whisks" looks like a verb.
NAME, NOUN_TAGS, PLURAL_TAGS = 'NP0', ('NN', 'UNC'), ('NN2', 'VVZ')
NOT_PLURAL = ('us', 'er')  # it takes "hummus" and "surfer" for plurals
IRREGULAR = {'leaves': 'leaf'}


@cache
def _tagger() -> Any:

    return HanoverTagger('morphmodel_en.pgz')


def _plain(text: str) -> str:
    return unicodedata.normalize('NFKC', text).lower().replace('\u2019', "'")


@lru_cache(maxsize=2**16)
def singular(word: str) -> str:
    """Of a word in lower case. Any other word than a plural stays as it is."""
    if word in IRREGULAR or word.endswith(NOT_PLURAL) or len(word) > LONGEST_WORD:
        return IRREGULAR.get(word, word)
    is_plural = _tagger().analyze(word)[1] in PLURAL_TAGS
    return _tagger().analyze(word, pos='NN2')[0] if is_plural else word


def base_words(text: str) -> tuple[str, ...]:
    """The words in lower case and in the singular, as which two spellings of a noun compare."""
    return tuple(map(singular, re.findall(r'[^\W_]+', _plain(text))))


def mentions(sentence: str, noun: str) -> bool:
    return f' {" ".join(base_words(noun))} ' in f' {" ".join(base_words(sentence))} '


@lru_cache(maxsize=2**16)
def tagged_nouns(sentence: str) -> tuple[str, ...]:
    """In the singular and in the sentence's order, with repeats."""
    tokens = [token[:LONGEST_WORD] for token in TOKEN.findall(_plain(sentence))]
    tags = _tagger().tag_sent(tokens, taglevel=0, casesensitive=False) if tokens else []
    return tuple(singular(x) for x, tag in zip(tokens, tags, strict=True) if _is_noun(x, tag))


def _is_noun(word: str, tag: str) -> bool:
    if not unicodedata.name(word[0], '').startswith('LATIN'):
        return False
    if tag == NAME:  # without capitals, it reads the "add" of "add tofu" as one
        return not _tagger().analyze(word)[1].startswith('V')
    return tag.startswith(NOUN_TAGS)
