"""A few labelled clips: which to label, which to hold back, and the score on those."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.datasets.transforms import SampleKeyFrames
from heart_mm.errors import VideoError
from heart_mm.evaluation.scores import score, summarise
from heart_mm.io.feature_store import FeatureStore
from heart_mm.io.files import PathLike
from heart_mm.io.stored_video import StoredVideo
from heart_mm.io.validation import segment_within
from heart_mm.models import DinoV2Encoder
from heart_mm.models.grounders.feature_head.model import FEWEST_VIDEOS
from heart_mm.structures import Record

DOZEN = 12
MOST_COMPARED = 300  # clips
HELD_SHARE, MOST_HELD = 5, 20  # one video in this many, and at most


def worth_labelling(records: Sequence[Record], count: int = DOZEN) -> list[Record]:
    """A typical clip of each kind of scene, for the commonest sentences in turn."""
    by_sentence = defaultdict(list)
    for record in records[:: -(-len(records) // MOST_COMPARED)]:
        by_sentence[record.query].append(record)
    # A sentence needs so many videos in order to be learnt, and one to hold back.
    groups = sorted(by_sentence.values(), key=len, reverse=True)[: count // (FEWEST_VIDEOS + 1)]
    groups = [own for own in groups if len(own) > FEWEST_VIDEOS]
    if sum(map(len, groups)) < count:
        groups = [[*own for own in by_sentence.values()]]
    turns = [i for turn in range(count) for i, own in enumerate(groups) if turn < len(own)]
    encoder, quotas = DinoV2Encoder(), Counter(turns[:count])
    return [*_typical(groups[i], quota, encoder) for i, quota in quotas.items()]


def _typical(records: list[Record], count: int, encoder: DinoV2Encoder) -> list[Record]:
    if len(records) <= count:
        return records
    store, read, rows = FeatureStore.default(), [], []
    for record in records:
        with suppress(VideoError):
            video = StoredVideo(record, store)
            keys = SampleKeyFrames().keys(len(video), video.fps, segment_within(record, len(video)))
            tokens = video.features(encoder, [int(keys[len(keys) // 2])])
            rows.append((tokens['codes'] * tokens['unit'][..., None]).mean(axis=(0, 1, 2)))
            read.append(record)
    if len(read) <= count:
        return read
    scenes = np.array(rows)
    kinds, chosen = cut_tree(linkage(scenes, 'ward'), count)[:, 0], []
    for members in (np.flatnonzero(kinds == kind) for kind in np.unique(kinds)):
        distances = np.linalg.norm(scenes[members] - scenes[members].mean(axis=0), axis=1)
        chosen.append(read[members[distances.argmin()]])
    return chosen


def held_back(records: Sequence[Record]) -> list[int]:
    """The positions of whole videos' records. No sentence is left with too few to be learnt."""
    sentences: dict[Path, set[str]] = defaultdict(set)
    for record in records:
        sentences[record.video].add(record.query)
    counts = Counter([*own for own in sentences.values()])
    videos = [list(sentences)[i] for i in np.random.default_rng(0).permutation(len(sentences))]
    held: list[Path] = []
    for _ in range(min(round(len(videos) / HELD_SHARE), MOST_HELD)):
        spare = {x: min(counts[query] for query in sentences[x]) for x in videos if x not in held}
        video = max(spare, key=lambda x: (spare[x] != FEWEST_VIDEOS, spare[x]))
        if spare[video] != FEWEST_VIDEOS:
            held.append(video)
            counts.subtract(sentences[video])
    return [i for i, record in enumerate(records) if record.video in held]


def mean_viou(
    records: Sequence[Record], model: PathLike | None, options: Mapping[str, Any] | None = None
) -> float:
    """Of a model file, or else of the pretrained detector. An unreadable video scores 0."""
    asked = [record.unlabelled() for record in records]
    inferencer = TubeInferencer(weights=model, options=options)
    found = inferencer(asked, keep_going=True, return_datasamples=True)['predictions']
    return summarise([score(x, y.tube()) for x, y in zip(records, found, strict=True)])['m_vIoU']
