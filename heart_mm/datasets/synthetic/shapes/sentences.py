"""What is said of a shape. Only its colour tells it from the others."""

import numpy as np

from heart_mm.datasets.synthetic.shapes.scenes import Shape

SYNONYMS = {
    'red': 'crimson',
    'green': 'emerald',
    'blue': 'azure',
    'yellow': 'lemon',
    'purple': 'violet',
    'square': 'box',
    'disc': 'circle',
    'diamond': 'rhombus',
}
PLAIN = {
    'declarative': ['the {colour} {form} lights up'],
    'interrogative': ['which {colour} shape lights up?'],
}
REWORDED = {
    'declarative': [
        'well, a {form} that is {colour} glows for a while',
        'at some point there is a light on the {colour} {form}',
        'look how it shines, that {form} in {colour}',
    ],
    'interrogative': [
        'so when exactly does the {colour} one glow?',
        'can you find what lights up and is {colour}, please?',
    ],
}


def describe(rng: np.random.Generator, shape: Shape, reworded: bool) -> tuple[str, str]:
    """The kind of sentence, and the sentence."""
    kind, colour, form = str(rng.choice(list(PLAIN))), shape.colour, shape.form
    if reworded:
        colour = rng.choice([colour, f'{SYNONYMS[colour]} {colour}', SYNONYMS[colour]])
        form = rng.choice([form, SYNONYMS[form]])
    pattern = str(rng.choice((REWORDED if reworded else PLAIN)[kind]))
    return kind, pattern.format(colour=colour, form=form)
