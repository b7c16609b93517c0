"""Checking a tube file, or all the data of a config, before a run finds out."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from heart_mm.errors import listing_problems
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import stream_tube_file
from heart_mm.io.formats.youcook2 import FEATURES_SUFFIX
from heart_mm.io.validation import check_records
from heart_mm.structures import Record
lazy from heart_mm.apis.configs import dataset_configs, load_config
lazy from heart_mm.io.formats.youcook2_features import read_features
lazy from heart_mm.registry import DATASETS

LOADERS = 'train_dataloader', 'val_dataloader', 'test_dataloader'


class Findings(NamedTuple):
    records: int
    videos: int
    problems: list[str]  # each as `file:line: what is wrong`


def check_data(
    name: PathLike, options: Mapping[str, Any] | None = None, jobs: int | None = None
) -> Findings:
    problems: list[str] = []
    records: list[Record] = []
    path = Path(name)
    if is_config := path.suffix == '.py' or not (path.suffix or path.is_file()):
        records += _config_records(name, options or {}, problems)
    else:
        with listing_problems(problems):
            records += stream_tube_file(path)
        if not records and not problems:
            problems.append(f'{name}: no records. List videos and sentences in it.')
    distinct = {(record.origin, record.id): record for record in records}.values()
    filmed = (x for x in distinct if not (is_config and x.video.suffix == FEATURES_SUFFIX))
    problems += check_records(filmed, jobs)
    videos = {record.video for record in distinct}
    return Findings(len(distinct), len(videos), list(dict.fromkeys(problems)))


def _config_records(
    name: PathLike, options: Mapping[str, Any], problems: list[str]
) -> Iterator[Record]:

    for part in dataset_configs(load_config(name, options), LOADERS):
        records: list[Record] = []
        # In test mode no record is filtered out.
        unfiltered = {'pipeline': [], 'lazy_init': True, 'test_mode': True}
        with listing_problems(problems):
            dataset = DATASETS.build({**copy.deepcopy(part), **unfiltered})
            everything = dataset.read_records()
            if (official := dataset.official_count()) not in (None, len(everything)):
                problems.append(
                    f'{dataset.ann_file}: gives {len(everything):,} sentences, and the official '
                    f'files give {official:,}. Download it again, or scores will not compare.'
                )
            records = list(filter(dataset.uses, everything))
            if dataset.is_download and (problem := dataset.missing_videos(records)[0]):
                problems.append(problem)
                records = [record for record in records if record.video.exists()]
        for record in records:
            if dataset.labelled and not record.answer and not part.get('test_mode'):
                problems.append(f'{record.origin}: no span or boxes to train on. Add them.')
            yield record if dataset.labelled else record.unlabelled()
        for path in sorted({x.video for x in records if x.video.suffix == FEATURES_SUFFIX}):
            with listing_problems(problems):
                read_features(path)
