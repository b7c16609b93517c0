from collections.abc import Callable, Sequence

from heart_mm.structures import Record


def _own_score(record: Record) -> float | None:
    return tube.score if (tube := record.tube()) else None


def ranked(
    records: Sequence[Record], score: Callable[[Record], float | None] = _own_score
) -> list[Record]:
    """Each sentence's answers together, the likeliest first and the unanswered last."""
    places = {query: place for place, query in enumerate(dict.fromkeys(r.query for r in records))}
    return sorted(records, key=lambda r: (places[r.query], score(r) is None, -(score(r) or 0)))
