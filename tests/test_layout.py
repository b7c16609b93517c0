"""Imports point one way."""

import ast
import sys

import pytest

from tests.helpers import REPO, run

LAYERS = [
    {'errors', '__init__'},
    {'limits'},
    {'structures'},
    {'io'},
    {'text', 'compat'},
    {'registry'},
    {'models', 'datasets', 'evaluation'},
    {'search', 'engine', 'visualization'},
    {'apis', 'fork_server'},
    {'cli'},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f'{path} has a relative import'
            yield from (f'{node.module}.{name.name}' for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def test_a_module_imports_only_from_its_own_folder_and_from_lower_layers():
    wrong = []
    for path in (REPO / 'heart_mm').rglob('*.py'):
        own = path.relative_to(REPO).with_suffix('').parts[1]
        for name in (x for x in imports_of(path) if x.startswith('heart_mm.')):
            other = name.split('.')[1].replace('__version__', '__init__')
            if other != own and HEIGHT[other] >= HEIGHT[own]:
                wrong.append(f'{path} imports {name}')
    assert not wrong


def test_the_code_of_model_files_imports_no_model():
    names = {*imports_of(path) for path in (REPO / 'heart_mm/models/files').rglob('*.py')}
    folders = {name.split('.')[2] for name in names if name.startswith('heart_mm.models.')}
    assert folders == {'files', 'losses', 'precision'}  # the last two for names of settings


@pytest.mark.parametrize('module', ['cli.main', 'apis.index', 'text.noun_list', 'search.batches'])
def test_these_start_without_torch(module):
    run(sys.executable, '-c', f'import sys, heart_mm.{module}; assert "torch" not in sys.modules')


def test_the_imports_that_the_manual_has_ever_shown_work():
    lines = [
        'apis.inferencer import TubeInferencer',
        'apis.configs import load_config',
        'apis.runs import train, test',
        'errors import InputError',
        'registry import MODELS',
        'models import Grounder',
        'models.features import FrameFeatures, FusedFeatures, Prediction, Tokens',
        'models.grounders.spans import boundaries_of_actionness, actionness_of_boundaries',
        'models.layers.text import TextEncoder',
        'models.layers.transformer import MLP, Head, attention_weights',
        'models.layers.visual import VisualEncoder, grid_features',
        'datasets.transforms.text import SentenceTransform',
        'datasets.transforms.loading import sentences',
        'structures import Record',
    ]
    run(sys.executable, '-c', '\n'.join(f'from heart_mm.{line}' for line in lines))
