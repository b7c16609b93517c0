import re

SIDE = re.compile(r'\b(left|right)(?=(?:most)?\b)', re.IGNORECASE)


def swap_left_and_right(sentence: str) -> str:
    """Swap the whole words and their -most forms, keeping the letter case."""

    def opposite(match: re.Match[str]) -> str:
        word = match[0]
        other = 'right' if word.lower() == 'left' else 'left'
        if word.isupper():
            return other.upper()
        return other.capitalize() if word[0].isupper() else other

    return SIDE.sub(opposite, sentence)
