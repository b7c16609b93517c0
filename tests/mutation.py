"""Valid files with a few faults, for property tests of their readers."""

import copy

from hypothesis import strategies as st

ODD_TEXT = [
    '',
    ' ',
    '"',
    ',',
    ';',
    '\t',
    '\n',
    '\0',
    '-1',
    '0',
    '1e999',
    'nan',
    '9' * 30,
    '[',
    '{',
    '~',
    '\\ud800',
    'é',
    '.',
]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**12,
    0.5,
    float('nan'),
    '',
    'x',
    '/etc/passwd',
    'os.system',
    [],
    [1],
    [[]],
    {},
    {'type': 'WordEncoder'},
    {'a': 1},
]


@st.composite
def mutated_bytes(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        at, length = draw(st.integers(0, len(content))), draw(st.integers(0, 4))
        new = draw(st.sampled_from(ODD_TEXT).map(str.encode) | st.binary(max_size=2))
        content = content[:at] + new + content[at + length :]
    return content


def _places(value):
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, part in inner:
        yield value, key
        yield from _places(part)


@st.composite
def mutated_json(draw, value, new_keys=('extra',)):
    value = copy.deepcopy(value)
    parent, key = draw(st.sampled_from(list(_places(value))))
    action = draw(st.sampled_from(['replace', 'replace', 'delete', 'add']))
    if action == 'delete':
        del parent[key]
    else:
        key = (
            draw(st.sampled_from(new_keys)) if action == 'add' and isinstance(parent, dict) else key
        )
        parent[key] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
    return value
