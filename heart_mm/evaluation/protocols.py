"""Which frames a score counts. Each published number needs the protocol of its own evaluator."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heart_mm.errors import InputError
from heart_mm.structures import Record, Span, Tube
from heart_mm.structures.record import HCSTVG, YOUCOOK2
from heart_mm.structures.sampling import frames_at_rate

DEFAULT_PROTOCOL = 'paper'
TUBEDETR_FPS, TUBEDETR_FRAMES = 5, 200


class Reference(NamedTuple):
    """A true tube as one evaluator reads it."""

    truth: Tube
    counted: np.ndarray | None = None  # the frames that vIoU and sIoU count; None is all
    spatial_span: Span | None = None  # the frames of sIoU, for an evaluator that reports it


class Protocol(NamedTuple):
    reference: Callable[[Record, Tube], Reference]
    counts_unanswered: bool = True


def _stcat(record: Record, truth: Tube) -> Reference:
    """It holds the span's end as an included frame, and scores as if it were excluded."""
    first, last = truth.span
    end = last if record.dataset == HCSTVG else last + 1
    end = min(end, record.segment[1]) if record.segment else end
    return Reference(replace(truth, span=(first, end - 1)), spatial_span=(first, end))


def _tubedetr(record: Record, truth: Tube) -> Reference:
    """It counts its sampled frames only, and reads HC-STVG's frame numbers one too late."""
    if record.segment is None or record.fps is None:
        raise InputError(
            f'{record.origin}: the tubedetr protocol counts {TUBEDETR_FPS} frames a second of the '
            'segment. Give the true record its "segment" and its video\'s "fps".'
        )
    if record.dataset == HCSTVG:
        truth = Tube((truth.span[0] + 1, truth.span[1] + 1), truth.frames + 1, truth.boxes)
    counted = frames_at_rate(record.segment, TUBEDETR_FPS / record.fps, TUBEDETR_FRAMES)
    return Reference(truth, counted, truth.span)


PROTOCOLS = frozendict(
    paper=Protocol(lambda record, truth: Reference(truth)),
    stcat=Protocol(_stcat, counts_unanswered=False),
    tubedetr=Protocol(_tubedetr),
)


class ObjectProtocol(NamedTuple):
    """How box accuracy is measured."""

    square: int | None  # boxes are compared in a square of this side, with their far edges included
    asks_the_sentence: bool  # an object that the sentence does not name is a miss
    classes: dict[str, int]  # by dataset, the classes of a macro mean; else those that are visible


OBJECT_PROTOCOLS = frozendict(
    official=ObjectProtocol(None, asks_the_sentence=False, classes={}),
    shi=ObjectProtocol(224, asks_the_sentence=True, classes={YOUCOOK2: 67}),
)


def get_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f'The protocol {name!r} is unknown. Use one of {list(PROTOCOLS)}.')
    return PROTOCOLS[name]
