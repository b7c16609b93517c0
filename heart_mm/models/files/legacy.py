"""Names that files of earlier versions hold."""

from typing import Any

from heart_mm.models.files.allowed_parts import parts_in

RENAMED = frozendict(TeacherStudent='VTRDetector')  # in checkpoints of 0.5.0
REMOVED = frozendict(DomainPair='glossary', AgreementLabeller='max_zoom')


def upgraded(cfg: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's config, changed in place to today's names."""
    for part in parts_in(cfg):
        part['type'] = RENAMED.get(str(part['type']), part['type'])
        part.pop(REMOVED.get(str(part['type']), ''), None)
    return cfg
