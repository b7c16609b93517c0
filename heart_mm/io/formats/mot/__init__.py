"""MOT text, as annotation tools read and write it, with a table of sentences beside it."""

from heart_mm.io.formats.mot.exporting import mot_files, write_mot
from heart_mm.io.formats.mot.importing import read_mot

__all__ = ['mot_files', 'read_mot', 'write_mot']
