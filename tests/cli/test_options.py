import argparse

import pytest

from heart_mm.cli.options import add_cfg_options


@pytest.mark.parametrize(
    ('text', 'value'),
    [
        ('my footage/t.jsonl', 'my footage/t.jsonl'),
        ('May, 2020/a  b.csv', 'May, 2020/a  b.csv'),
        ('[olive oil, pan]', ['olive oil', 'pan']),
        ('(48, 64)', (48, 64)),
        ('None', None),
        ('1e-3', 0.001),
    ],
)
def test_a_value_is_as_typed(tmp_path, monkeypatch, text, value):
    (tmp_path / 'May, 2020').mkdir()
    (tmp_path / 'May, 2020/a  b.csv').touch()
    monkeypatch.chdir(tmp_path)
    add_cfg_options(parser := argparse.ArgumentParser())
    assert parser.parse_args(['--cfg-options', f'a.b={text}']).cfg_options == {'a.b': value}
