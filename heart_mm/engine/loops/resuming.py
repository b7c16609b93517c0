"""A run goes on only with the settings and the data that it began with."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heart_mm.errors import InputError
from heart_mm.io.config_text import parse_config
from heart_mm.models.files.legacy import upgraded
from heart_mm.structures import Record, Tube

COMPARED = (
    'model',
    'optim_wrapper',
    'auto_scale_lr',
    'train_cfg',
    'train_dataloader',
    'custom_hooks',
)
# These change the speed, the guards, or where a file lies, whose content is compared instead.
FREE = re.compile(
    r'num_workers|pin_memory|persistent_workers|prefetch_factor|batch_size|accumulative_counts'
    r'|step_size|with_cp|cache_mb|disk_cache|val_interval|max_skipped|max_unreadable'
    r'|source_checkpoint|pretrained|stored|ann_file|video_list|\w+_root|fused|results'
    r'|whole_clips'
)
SHOWN = 5
HINT = 'Resume with what the run began with, or start a new one in another --work-dir.'


def require_same_settings(saved: str, current: str, path: str) -> None:
    """Both are a config's text."""
    before, now = (_compared(upgraded(parse_config(text))) for text in (saved, current))
    if changes := list(_changes(before, now, '')):
        more = f', and {len(changes) - SHOWN} more' * (len(changes) > SHOWN)
        refuse(path, f'other settings: {"; ".join(changes[:SHOWN])}{more}')


def refuse(path: str, difference: str) -> None:
    raise InputError(f'{path} is of a run with {difference}. {HINT}')


def _compared(cfg: dict[str, Any]) -> dict[str, Any]:
    hooks = [x for x in cfg.get('custom_hooks') or () if x.get('type') != 'ProgressHook']
    return {key: cfg.get(key) for key in COMPARED} | {'custom_hooks': hooks}


def _changes(before: Any, now: Any, name: str) -> Iterator[str]:
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        before, now = dict(enumerate(before)), dict(enumerate(now))
    if isinstance(before, dict) and isinstance(now, dict):
        for key in (key for key in before | now if not FREE.fullmatch(str(key))):
            yield from _changes(before.get(key), now.get(key), f'{name}.{key}')
    elif before != now:
        yield f'{name[1:]} was {before!r:.60} and is {now!r:.60}'


def fingerprint(records: Sequence[Record]) -> tuple[int, str]:
    """The count, and a hash of what training reads. Moving the folder changes neither."""
    digest = hashlib.sha256()
    for record in records:
        digest.update(
            ascii((record.video.name, record.query, record.segment, record.noun)).encode()
        )
        if isinstance(tube := record.answer, Tube):  # the others are a dataset's own
            digest.update(repr(tuple(map(int, tube.span))).encode())
            digest.update(tube.frames.astype('<i8').tobytes() + tube.boxes.astype('<f8').tobytes())
    return len(records), digest.hexdigest()


def require_same_data(
    saved: Mapping[str, Any], current: Mapping[str, Any], files: Mapping[str, str], path: str
) -> None:
    """Each domain's `fingerprint`."""
    for domain in saved.keys() & current.keys():
        (count, digest), (new_count, new_digest) = saved[domain], current[domain]
        if digest != new_digest:
            change = f'has {new_count:,} sentences, and had {count:,}'
            change = change if count != new_count else 'has other sentences, videos or labels now'
            refuse(path, f'other data: the {domain}, {files[domain]}, {change}')
