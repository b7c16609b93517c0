"""Configs and tokenizers of models from transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tokenizers import Tokenizer

from heart_mm.errors import InputError
from heart_mm.models.model_file import read_settings


@contextmanager
def fetching(name: str, setting: str) -> Iterator[None]:
    """Report a pretrained model that cannot be had, with the setting that names it."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition('\n')[0]
        raise InputError(
            f'Cannot load the pretrained model {name} ({reason}). '
            f'Check that huggingface.co can be reached, or set {setting} to a local copy.'
        ) from None


class HubFiles:
    """What a model needs besides weights: from `name`, or else from the model file `stored`."""

    def __init__(self, name: str, stored: str | None, setting: str) -> None:
        from transformers import AutoConfig  # seconds that other models need not pay

        self.name, self.setting = name, setting
        files = read_settings(stored)['hub_files'].get(name) if stored else None
        self._tokenizer = None
        if files and 'tokenizer' in files:
            self._tokenizer = Tokenizer.from_str(files['tokenizer'])
        with fetching(name, setting):
            if files:
                self.config = AutoConfig.for_model(**_plain(files['config']))
            else:
                self.config = AutoConfig.from_pretrained(name, trust_remote_code=False)

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer or _fetch_tokenizer(self.name, self.setting)

    def to_store(self, with_tokenizer: bool = True) -> dict[str, Any]:
        tokenizer = {'tokenizer': self.tokenizer.to_str()} if with_tokenizer else {}
        return {'config': _plain(self.config.to_dict()), **tokenizer}


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    """Without the settings that name a local folder, or code for transformers to fetch."""
    return {
        key: _plain(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not str(key).startswith('_') and not str(key).endswith(('_implementation', 'auto_map'))
    }


@cache
def _fetch_tokenizer(name: str, setting: str) -> Tokenizer:
    from transformers import AutoTokenizer

    with fetching(name, setting):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
