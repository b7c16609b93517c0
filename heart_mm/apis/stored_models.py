"""Models as files: reading one as plain data, building it, and exporting it."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import Registry

from heart_mm.engine.checkpoints import read_checkpoint, read_grounder_weights
from heart_mm.errors import InputError
from heart_mm.files import PathLike, require_other_file
from heart_mm.models.layers.hub import HubFiles
from heart_mm.models.model_file import ModelFile, is_model_file
from heart_mm.models.weak import ObjectGrounder
from heart_mm.registry import MODELS, TRANSFORMS, signature_of

MODEL_KEY, PIPELINE_KEY = 'model.grounder', 'test_dataloader.dataset.pipeline'
OWN_DECODER = {'mmaction.DecordInit': 'OpenVideo', 'mmaction.DecordDecode': 'DecodeFrames'}


def export_model(checkpoint: PathLike, out: PathLike) -> None:
    """Write the model that answers, with everything that it needs, as one safetensors file."""
    require_other_file(out, checkpoint)
    with_hub_files(read_model(checkpoint)).write(out)


def read_model(path: PathLike) -> ModelFile:
    """From an exported model or a training checkpoint. Nothing in either is executed."""
    if is_model_file(path):
        stored = ModelFile.read(path).require_model(path)
        for part in _parts([stored.model, stored.pipeline]):
            if part.get('name') in stored.hub_files:
                part['stored'] = str(Path(path).absolute())
        return stored

    weights = read_grounder_weights(path)
    try:
        body = ast.parse(read_checkpoint(path)['meta']['cfg']).body
        cfg = {node.targets[0].id: node.value for node in body}  # type: ignore[attr-defined]
        model, loader = _literal(cfg['model']), _literal(cfg['test_dataloader'])
        pipeline = [
            {'type': OWN_DECODER[step['type']]} if step['type'] in OWN_DECODER else step
            for step in loader['dataset']['pipeline']
        ]
    except KeyError, TypeError, AttributeError, ValueError, SyntaxError:
        raise InputError(
            f'{path}: does not record its model and test pipeline as plain data. '
            'Use a checkpoint of a config that has a test_dataloader.'
        ) from None
    for step in pipeline:
        step.pop('disk_cache', None)  # a folder of the machine that trained it
    model = model.get('grounder', model)
    for part in _parts(model):
        part.pop('pretrained', None)  # where the weights once came from
    return ModelFile(weights, model, pipeline)


def with_hub_files(stored: ModelFile) -> ModelFile:
    """The same model, holding what each part that takes `stored` would otherwise download."""
    whole = ModelFile(stored.weights, copy.deepcopy(stored.model), copy.deepcopy(stored.pipeline))
    for part in _parts([whole.model, whole.pipeline]):
        kind = MODELS.module_dict.get(part['type'])
        if kind and 'stored' in (parameters := signature_of(kind).parameters):
            name = part.get('name', parameters['name'].default)
            public_name = Path(name).name if Path(name).is_dir() else name  # no private paths
            if hasattr(kind, 'to_store'):  # in the pipeline, so its weights are not the model's
                files, whole.attached[public_name] = MODELS.build(part).to_store()
            else:
                files = HubFiles(name, part.get('stored'), f"{part['type']}'s `name`").to_store()
            part.pop('stored', None)
            part['name'], whole.hub_files[public_name] = public_name, files
    return whole


def adopt(cfg: Config, stored: ModelFile, path: PathLike, options: Mapping[str, Any]) -> None:
    """Give `cfg` a stored model and its test pipeline, then those `options` that change them."""
    _require_registered(stored.model, path, MODELS)
    _require_registered(stored.pipeline, path, TRANSFORMS, MODELS)  # a step may hold a proposer
    if any('disk_cache' in step for step in stored.pipeline):
        raise InputError(
            f'{path}: names a folder to write to, which no export does. Export it again.'
        )
    cfg.model = {'type': 'TeacherStudent', 'grounder': stored.model}
    if is_weak(stored):  # its configs have no teacher around it
        options = {
            re.sub(r'^model\.(grounder\.)?', f'{MODEL_KEY}.', k): x for k, x in options.items()
        }
    changes = {key: x for key, x in options.items() if key.startswith((MODEL_KEY, PIPELINE_KEY))}
    cfg.merge_from_dict({PIPELINE_KEY: stored.pipeline})
    try:
        cfg.merge_from_dict(changes)
    except (KeyError, TypeError) as error:
        raise InputError(f'{path}: the options do not fit its settings ({error}).') from None


def is_weak(stored: ModelFile) -> bool:
    kind = MODELS.module_dict.get(str((stored.model or {}).get('type')), object)
    return isinstance(kind, type) and issubclass(kind, ObjectGrounder)


def _require_registered(cfg: Any, path: PathLike, *registries: Registry) -> None:
    """MMEngine would import and call any dotted name, so a file may name registered parts only."""
    for registry in registries:
        registry.import_from_location()
    for part in _parts(cfg):
        if '_scope_' in part or not any(str(part['type']) in x.module_dict for x in registries):
            raise InputError(
                f'{path}: needs the part {part["type"]!r}, which is not registered. If it is '
                'yours, also give a config whose custom_imports names its module.'
            )


def _parts(cfg: Any) -> Iterator[dict[str, Any]]:
    """Every dict in `cfg` that has a type."""
    if isinstance(cfg, dict) and 'type' in cfg:
        yield cfg
    if isinstance(cfg, dict | list | tuple):
        for value in list(cfg.values() if isinstance(cfg, dict) else cfg):
            yield from _parts(value)


def _literal(node: ast.expr) -> Any:
    """`ast.literal_eval` that also reads `dict(...)`, as MMEngine prints a config."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == 'dict':
        named = {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        return dict(*map(_literal, node.args)) | named
    if isinstance(node, ast.Dict):
        return {_literal(k): _literal(v) for k, v in zip(node.keys, node.values, strict=True) if k}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    return ast.literal_eval(node)
