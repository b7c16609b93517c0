from pathlib import Path

import pytest

from tests.helpers import tiny_detector_in

SHARED = Path(__file__).parents[2] / 'shared' / 'data'


def shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f'needs the real samples in ../shared/data/{name}, which are not ours to ship')
    return SHARED / name


@pytest.fixture(scope='session')
def annotations():
    return shared('annotations')


@pytest.fixture(scope='session')
def clips():
    return shared('clips')


@pytest.fixture(scope='session')
def youcook2():
    return shared('youcook2')


@pytest.fixture(scope='session')
def tiny_detector(tmp_path_factory):
    return tiny_detector_in(tmp_path_factory.mktemp('owlvit'))


@pytest.fixture(scope='session', autouse=True)
def data_root(tmp_path_factory):
    """Where the configs look for data, in this process and in those that it starts."""
    root = tmp_path_factory.mktemp('data')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('HEART_MM_DATA', str(root))
        yield root
