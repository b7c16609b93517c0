"""Models as files: reading one as plain data, building it, and exporting it."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError
from heart_mm.io.config_text import parse_config
from heart_mm.io.files import PathLike
from heart_mm.io.outputs import Output, made_from
from heart_mm.models.files.allowed_hub_files import check_hub_files
from heart_mm.models.files.allowed_parts import check_settings, parts_in
from heart_mm.models.files.checkpoints import read_checkpoint, read_grounder_weights
from heart_mm.models.files.hub import HubFiles
from heart_mm.models.files.model_file import ModelFile, is_model_file, read_settings
from heart_mm.registry import MODELS, signature_of

OWN_DECODER = {'mmaction.DecordInit': 'OpenVideo', 'mmaction.DecordDecode': 'DecodeFrames'}


def export_model(checkpoint: PathLike, out: PathLike, overwrite: bool = False) -> None:
    """Write the model that answers, with everything that it needs, as one safetensors file."""
    output = Output(out, made_from('export', checkpoint), [checkpoint], overwrite)
    whole = with_hub_files(read_model(checkpoint))
    with _naming(checkpoint):  # or it would write a file that nothing opens
        for part, name in _hub_parts(whole):
            _check_stored(json.loads(json.dumps(whole.hub_files)), part, name)
    with output.writing():
        whole.write(out)


def read_model(path: PathLike) -> ModelFile:
    """From an exported model or a training checkpoint, with every setting checked.

    Nothing in either is executed. Only a checkpoint may name a model of huggingface.co.
    """
    is_export = is_model_file(path)
    stored = ModelFile.read(path).require_model(path) if is_export else _from_checkpoint(path)
    with _naming(path):
        # A run that started from an export has its tokenizer there.
        parts = () if is_export else parts_in([stored.model, stored.pipeline])
        holders = {id(part): str(part.pop('stored')) for part in parts if 'stored' in part}
        check_settings(stored.model, stored.pipeline)
        for part, name in _hub_parts(stored):
            holder = path if is_export else holders.get(id(part))
            if holder and is_model_file(holder):
                _check_stored(read_settings(holder)['hub_files'], part, name)
                part['stored'] = str(Path(holder).absolute())
    return stored


def _check_stored(hub_files: dict[str, Any], part: dict[str, Any], name: str) -> None:
    check_hub_files(hub_files.get(name), part['type'], f'the model {name!r:.100}')


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(
            f'{path}: {error}. Export the model again, or ask for a sound copy.'
        ) from None


def _from_checkpoint(path: PathLike) -> ModelFile:
    weights = read_grounder_weights(path)
    try:
        cfg = parse_config(read_checkpoint(path)['meta']['cfg'])
        model = cfg['model'].get('grounder', cfg['model'])
        pipeline = [
            {'type': OWN_DECODER[step['type']]} if step['type'] in OWN_DECODER else step
            for step in cfg['test_dataloader']['dataset']['pipeline']
        ]
    except KeyError, TypeError, AttributeError:
        raise InputError(
            f'{path}: does not record its model and test pipeline as plain data. '
            'Use a checkpoint of a config that has a test_dataloader.'
        ) from None
    for part in parts_in([model, pipeline]):
        # Files of the machine that trained it.
        for key in part.keys() & {'pretrained', 'disk_cache', 'init_cfg'}:
            del part[key]
        if part.get('_scope_') == 'heart_mm':
            del part['_scope_']
    return ModelFile(weights, model, pipeline)


def _hub_parts(stored: ModelFile) -> Iterator[tuple[dict[str, Any], str]]:
    """Each part that is built on a model from transformers, and that model's name."""
    MODELS.import_from_location()
    for part in parts_in([stored.model, stored.pipeline]):
        kind = MODELS.module_dict.get(part['type'])
        if kind and 'stored' in (parameters := signature_of(kind).parameters):
            yield part, part.get('name', parameters['name'].default)


def with_hub_files(stored: ModelFile) -> ModelFile:
    """The same model, holding what each part that takes `stored` would otherwise download."""
    whole = ModelFile(stored.weights, copy.deepcopy(stored.model), copy.deepcopy(stored.pipeline))
    for part, name in _hub_parts(whole):
        public_name = Path(name).name if Path(name).is_dir() else name  # no private paths
        if hasattr(MODELS.module_dict[part['type']], 'to_store'):  # its weights are not the model's
            files, whole.attached[public_name] = MODELS.build(part).to_store()
        else:
            files = HubFiles(name, part.get('stored'), f"{part['type']}'s `name`").to_store()
        part.pop('stored', None)
        part['name'], whole.hub_files[public_name] = public_name, files
    return whole
