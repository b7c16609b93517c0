STRAIGHT_QUOTES = str.maketrans('\u2018\u2019\u201c\u201d', '\'\'""')


def typed_plainly(sentence: str) -> str:
    """A word processor's quotes and spaces would be other tokens than a keyboard's."""
    return ' '.join(sentence.translate(STRAIGHT_QUOTES).split())
