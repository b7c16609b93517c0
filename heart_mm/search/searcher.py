"""The contract of inference. Windows, ranking and batches are written once above it."""

from collections.abc import Sequence
from typing import Protocol

from heart_mm.structures import Record, Span, Tube


class Footage(Protocol):
    """What a search needs to know of a video besides its frames."""

    def __len__(self) -> int: ...

    @property
    def fps(self) -> float: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    def seconds(self, span: Span) -> tuple[float, float]: ...


class Searcher[V: Footage, E](Protocol):
    """A model with all that leads from a video to it. V is its video, and E its encoded clip."""

    batch_size: int  # pairs of a clip and a sentence that one `search` should get
    follows_nouns: bool  # its tubes are of a record's `noun`

    @property
    def fingerprint(self) -> str:
        """A hash of all that its answers depend on."""

    @property
    def window(self) -> int:
        """The frames of a long video that one clip should cover."""

    def prepare(self, query: Record) -> Record:
        """The query as it will be answered. Raises `InputError` if it cannot be."""

    def open(self, query: Record) -> V: ...

    def encode(self, video: V, frames: Span) -> E:
        """The work that no sentence changes."""

    def search(self, clips: Sequence[tuple[E, Sequence[Record]]]) -> list[list[Tube]]:
        """A tube with a score for each query of each clip, in the video's frames and pixels."""
