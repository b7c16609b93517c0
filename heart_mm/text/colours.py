"""English words for colours."""

import re

BASIC_COLOURS = frozenset(
    'red orange yellow green blue purple pink brown grey black white'.split()  # noqa: SIM905
)
COLOURS = BASIC_COLOURS | frozenset(
    'gray beige cream tan khaki navy cyan teal turquoise maroon magenta olive violet gold golden '  # noqa: SIM905
    'silver blond blonde'.split()
)
SHADES = frozenset({'dark', 'light', 'pale', 'bright'})
HUE = re.compile(rf'\b({"|".join(sorted(COLOURS - {"black", "white"}))})(d?ish)?\b', re.IGNORECASE)


def names_a_colour(sentence: str) -> bool:
    """Black and white do not count: they stay as they are in greyscale."""
    return HUE.search(sentence) is not None
