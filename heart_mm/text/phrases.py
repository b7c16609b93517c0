"""An English sentence as the short phrases that a detector understands.

Given "a book that a woman opens", a detector finds the woman as gladly as the book. A sentence
that these rules cannot split is its own subject.
"""

import re
from typing import NamedTuple

from heart_mm.text.colours import BASIC_COLOURS, COLOURS, SHADES


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words('a an the his her its their another')
LINKS = _words(
    'about above across against along around as at away behind below beneath beside between by '
    'down for from in inside into near next off on onto outside over past through to toward '
    'towards under up with that which who whose where when while is are was were has have does '
    'then , ; : . ? !'
)
ADJECTIVES = COLOURS | SHADES | _words('big large small little tall short long young old')
CLOTHES_IN_S = _words('trousers pants shorts jeans leggings clothes glasses sunglasses shoes boots')
BEFORE_A_PART = _words('in with wearing')
MAX_PARTS = 2


class Phrases(NamedTuple):
    subject: str  # what to find
    parts: list[str]  # what it wears or carries, which should lie inside its box


def split_phrases(sentence: str) -> Phrases:
    words = re.findall(r'[,;:.?!]|[^\s,;:.?!]+', sentence.lower())
    if words[:1] == ['who']:
        return Phrases('a person', [])
    if words[:2] in (['there', 'is'], ['there', 'are']):
        words = words[2:]
    if not words or words[0] in {'what', *LINKS}:
        return Phrases(sentence, [])

    at = _phrase_end(words, 0, is_part=False)
    subject, parts = ' '.join(words[:at]), list[str]()
    if ',' in words[at:] and words[at] not in BEFORE_A_PART:  # "the runner on the left, in red"
        at = words.index(',', at) + 1
    while len(parts) < MAX_PARTS and _leads_to_part(words[at : at + 2], after_part=bool(parts)):
        start, at = at + 1, _phrase_end(words, at + 1, is_part=True)
        parts.append(' '.join(words[start:at]))
    return Phrases(subject, parts)


def in_every_colour(phrase: str) -> list[str]:
    """The phrase with each basic colour in place of its own, or alone if it names none."""
    words = phrase.split()
    places = [at for at, word in enumerate(words) if set(word.split('-')) & (COLOURS | SHADES)]
    if not places:
        return [phrase]
    before, after = words[: places[0]], words[places[-1] + 1 :]
    return [' '.join([*before, colour, *after]) for colour in sorted(BASIC_COLOURS)]


def _leads_to_part(pair: list[str], after_part: bool) -> bool:
    if len(pair) < 2 or pair in (['in', 'the'], ['in', 'front']) or pair[1] in LINKS:
        return False
    return pair[0] in BEFORE_A_PART or (after_part and pair[0] == 'and' and not _is_verb(pair[1]))


def _phrase_end(words: list[str], start: int, is_part: bool) -> int:
    """Where the noun phrase at `start` ends. It has at least one word after its article."""
    for at in range(start + 1 + (words[start] in ARTICLES), len(words)):
        word, following = words[at], ''.join(words[at + 1 : at + 2])
        awaits_noun = words[at - 1] in ADJECTIVES
        is_participle = word.endswith('ing') or (
            word.endswith('ed') and following in LINKS | ARTICLES
        )
        if (
            word in LINKS | ARTICLES
            or (word == 'and' and not (awaits_noun and following in ADJECTIVES))
            or (is_participle and not awaits_noun)
            or (is_part and _is_verb(word))  # in a subject it may as well be a plural
        ):
            return at
    return len(words)


def _is_verb(word: str) -> bool:
    return word.endswith('s') and not word.endswith('ss') and word not in CLOTHES_IN_S | ARTICLES
