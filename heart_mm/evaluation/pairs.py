"""Joining predictions to true records. A pair is always about one video and one sentence."""

import filecmp
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path

from heart_mm.errors import InputError
from heart_mm.evaluation.units import require_comparable
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import stream_tube_file
from heart_mm.io.validation import FRAME_COUNT_SLACK
from heart_mm.structures import Record, Tube


class Pairs:
    """Each true record with its predicted tube, whatever the order and the ids of the two files.

    Ids, segments and nouns only choose among predictions of the same video and sentence. Records
    whose ids agree come first, as they are read, so files in one order are never held.
    """

    def __init__(self, truth_file: PathLike, prediction_file: PathLike) -> None:
        self.truth_file, self.prediction_file = truth_file, prediction_file
        self.unanswered = self.unmatched = 0  # truths and predictions, once all have been read
        self._likeness = cache(self._video_likeness)

    def __iter__(self) -> Iterator[tuple[Record, Tube | None]]:
        truths = self.unanswered = 0
        for truth, match in self._joined():
            tube = match.tube() if match else None
            if match and tube:
                require_comparable(truth, match)
            truths, self.unanswered = truths + 1, self.unanswered + (tube is None)
            yield truth, tube
        if not truths:
            raise InputError(
                f'{self.truth_file}: no records. Give the file that holds the true tubes.'
            )
        if self.unanswered == truths:
            raise InputError(
                f'{self.prediction_file}: has no span and boxes for any video and sentence of '
                f'{self.truth_file}. Give what `heart-mm ground --queries` writes for that file.'
            )

    def _joined(self) -> Iterator[tuple[Record, Record | None]]:
        unread, waiting = stream_tube_file(self.prediction_file), []
        passed: dict[str, Record] = {}
        by_position: dict[int, tuple[str, int]] = {}
        for truth in stream_tube_file(self.truth_file):
            while truth.id not in passed and (record := next(unread, None)):
                passed[record.id] = record
            match = passed.get(truth.id)
            if (
                match
                and self._asks_the_same(truth, match)
                and _same_segment(truth, match)
                and _same_noun(truth, match)
            ):
                if not (truth.has_own_id and match.has_own_id):
                    # Only the order tells repeats apart, so their answers must not differ.
                    question = hash((truth.video, _words(truth), truth.segment, truth.noun))
                    other, answer = by_position.setdefault(question, (match.origin, _answer(match)))
                    if answer != _answer(match):
                        raise _undecided(truth, other, match.origin)
                yield truth, passed.pop(truth.id)
            else:
                waiting.append(truth)

        passed |= {record.id: record for record in unread}
        yield from self._by_content(waiting, passed)
        self.unmatched = len(passed)

    def _by_content(
        self, truths: list[Record], free: dict[str, Record]
    ) -> Iterator[tuple[Record, Record | None]]:
        """Takes the predictions that it uses out of `free`."""
        asked: dict[Hashable, list[Record]] = defaultdict(list)
        for record in free.values():
            asked[_question(record)].append(record)

        def candidates(truth: Record) -> list[Record]:
            found = asked.get(_question(truth), ())
            found = [x for x in found if x.id in free and self._asks_the_same(truth, x)]
            best = max((self._likeness(truth.video, x.video) for x in found), default=0)
            return [x for x in found if self._likeness(truth.video, x.video) == best]

        # A truth that another's prediction would also fit waits until that one is taken.
        for is_strict in (True, False):
            left, askers = [], Counter(map(_question, truths))
            for truth in truths:
                found = candidates(truth)
                if is_strict:
                    found = [x for x in found if _same_segment(truth, x) and _same_noun(truth, x)]
                else:  # it searched another segment
                    is_alone = askers[_question(truth)] == 1
                    found = [
                        x
                        for x in found
                        if _same_id(truth, x) or (is_alone and _same_noun(truth, x))
                    ]
                found = [x for x in found if _same_id(truth, x)] or found
                found = [x for x in found if x.segment == truth.segment] or found
                if rival := next((x for x in found if _answer(x) != _answer(found[0])), None):
                    raise _undecided(truth, found[0].origin, rival.origin)
                if found:
                    yield truth, free.pop(found[0].id)
                else:
                    left.append(truth)
            truths = left

        for truth in truths:
            if near := next(iter(candidates(truth)), None) or free.get(truth.id):
                raise InputError(
                    f'{near.origin}: {self._difference(truth, near)} than {truth.origin}, which '
                    'has no prediction of its own. Ground that file again, or correct a line.'
                )
            yield truth, None

    def _difference(self, truth: Record, other: Record) -> str:
        if _words(truth) != _words(other):
            return 'has another sentence'
        if not self._likeness(truth.video, other.video):
            return f'is about another video ({other.video}, not {truth.video})'
        return 'has another segment or noun'

    def _asks_the_same(self, truth: Record, other: Record) -> bool:
        is_same_sentence = truth.query == other.query or _words(truth) == _words(other)
        return is_same_sentence and self._likeness(truth.video, other.video) > 0

    def _video_likeness(self, true: Path, predicted: Path) -> float:
        """0 for two videos. Where they are not here to compare, it is how far their paths agree."""
        if true == predicted or os.path.realpath(true) == os.path.realpath(predicted):
            return float('inf')
        if true.is_file() and predicted.is_file():
            return filecmp.cmp(true, predicted, shallow=False)
        ends = [os.path.abspath(x).replace('\\', '/').split('/')[::-1] for x in (true, predicted)]
        common = len(list(takewhile(bool, map(str.__eq__, *ends, strict=False))))
        # A path that counts from its file must agree in full, and another in its last folder.
        written = zip((true, predicted), (self.truth_file, self.prediction_file), strict=True)
        depths = [
            len(x.relative_to(y).parts)
            for x, file in written
            if x.is_relative_to(y := Path(file).parent)
        ]
        return common if common >= min(depths, default=2) else 0


def _words(record: Record) -> str:
    """Letter case, spaces and punctuation do not make another sentence."""
    plain = unicodedata.normalize('NFKC', record.query).casefold()
    return ' '.join(re.findall(r'\w+', plain)) or plain


def _same_id(truth: Record, other: Record) -> bool:
    return truth.has_own_id and other.has_own_id and truth.id == other.id


def _same_segment(truth: Record, other: Record) -> bool:
    if not (truth.segment and other.segment):
        return True
    return all(
        abs(a - b) <= FRAME_COUNT_SLACK for a, b in zip(truth.segment, other.segment, strict=True)
    )


def _same_noun(truth: Record, other: Record) -> bool:
    return not (truth.noun and other.noun) or truth.noun.casefold() == other.noun.casefold()


def _question(record: Record) -> Hashable:
    return record.video.stem.casefold(), _words(record)


def _answer(record: Record) -> int:
    tube = record.tube()
    return hash(tube and (tube.span, tube.frames.tobytes(), tube.boxes.tobytes()))


def _undecided(truth: Record, one: str, other: str) -> InputError:
    return InputError(
        f'{truth.origin}: both {one} and {other} answer its video and sentence, and differently. '
        'Give these records the same ids in both files.'
    )
