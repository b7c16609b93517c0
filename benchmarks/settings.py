import json
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError
from heart_mm.io.files import read_json, write_json


def claim(folder: Path, options: dict[str, Any]) -> None:
    """A table keeps its finished runs, which would pass for runs under any later options."""
    path = folder / 'settings.json'
    if not path.exists():
        write_json(path, options)
    elif read_json(path) != json.loads(json.dumps(options)):
        raise InputError(f'{folder} holds runs with other settings. Give another --work-dir.')
