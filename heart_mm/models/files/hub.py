"""Configs and tokenizers of models from transformers."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from tokenizers import Tokenizer
lazy import httpx2
lazy from huggingface_hub import constants
lazy from transformers import AutoConfig, AutoTokenizer

from heart_mm.errors import InputError
from heart_mm.models.files.model_file import read_settings

LONGEST_WAIT = 86_400  # seconds
LEFT_OUT = re.compile(
    r'_.*|.*_implementation|auto_map|output_(hidden_states|attentions)|return_dict|chunk_size_feed.*'
)


def bound_waiting() -> None:
    """A mirror may ask for an endless HF_HUB_ETAG_TIMEOUT, which overflows httpcore2's poll."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)


def fetch[T](load: Callable[..., T], name: str, setting: str, **options: Any) -> T:
    """`load(name)` from the local copy if that is whole, and else from the hub.

    So a second run needs no network, and gets the same weights.

    Args:
        setting: that which names the model, for the error.
    """
    with suppress(OSError, ValueError):
        return load(name, local_files_only=True, **options)
    bound_waiting()
    try:
        return load(name, **options)
    except (OSError, ValueError, httpx2.HTTPError) as error:
        reason = str(error).strip().partition('\n')[0]
        raise InputError(
            f'Cannot load the pretrained model {name} ({reason}). '
            f'Check that huggingface.co can be reached, or set {setting} to a local copy.'
        ) from None


class HubFiles:
    """What a model needs besides weights: from `name`, or else from the model file `stored`."""

    def __init__(self, name: str, stored: str | None, setting: str) -> None:

        self.name, self.setting = name, setting
        files = read_settings(stored)['hub_files'].get(name) if stored else None
        self._tokenizer = None
        if files and 'tokenizer' in files:
            self._tokenizer = _as_it_comes(Tokenizer.from_str(files['tokenizer']))
        if files:
            self.config = AutoConfig.for_model(**_plain(files['config']))
        else:
            self.config = fetch(AutoConfig.from_pretrained, name, setting, trust_remote_code=False)

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer or _fetch_tokenizer(self.name, self.setting)

    def to_store(self, with_tokenizer: bool = True) -> dict[str, Any]:
        tokenizer = {'tokenizer': self.tokenizer.to_str()} if with_tokenizer else {}
        return {'config': _plain(self.config.to_dict()), **tokenizer}


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    """Without the settings that name a folder or code, or change what a forward pass returns."""
    return {
        key: _plain(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not LEFT_OUT.fullmatch(str(key))
    }


@cache
def _fetch_tokenizer(name: str, setting: str) -> Tokenizer:

    return _as_it_comes(fetch(_load_tokenizer, name, setting))


def _as_it_comes(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _load_tokenizer(name: str, **options: Any) -> Tokenizer:
    loaded = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    # Given a config alone, transformers makes a tokenizer that knows no word.
    if len(loaded) <= len(loaded.added_tokens_decoder) + len(loaded.all_special_tokens):
        raise OSError('its tokenizer has no vocabulary')
    return loaded.backend_tokenizer
