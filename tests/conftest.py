from pathlib import Path

import pytest

from heart_mm.models.files.hub import bound_waiting
from tests.helpers import tiny_detector_in, tiny_encoder_in

SHARED = Path(__file__).parents[2] / 'shared'

bound_waiting()  # tests also download by themselves


def shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f'needs the files in ../shared/{name}, which the project does not ship')
    return SHARED / name


@pytest.fixture(scope='session')
def annotations():
    return shared('data/annotations')


@pytest.fixture(scope='session')
def clips():
    return shared('data/clips')


@pytest.fixture(scope='session')
def youcook2():
    return shared('data/youcook2')


@pytest.fixture(scope='session')
def cases():
    return shared('cases')


@pytest.fixture(scope='session')
def released():
    return shared('released/0.5.0')


@pytest.fixture(scope='session')
def tiny_detector(tmp_path_factory):
    return tiny_detector_in(tmp_path_factory.mktemp('owlvit'))


@pytest.fixture(scope='session')
def tiny_encoder(tmp_path_factory):
    return tiny_encoder_in(tmp_path_factory.mktemp('dinov2'))


@pytest.fixture(scope='session', autouse=True)
def data_root(tmp_path_factory):
    """Where the configs look for data, in this process and in those that it starts."""
    root = tmp_path_factory.mktemp('data')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('HEART_MM_DATA', str(root))
        patch.setenv('XDG_STATE_HOME', str(tmp_path_factory.mktemp('state')))
        patch.setenv('HEART_MM_CACHE', str(tmp_path_factory.mktemp('cache')))
        yield root
