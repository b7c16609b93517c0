"""The manual's walk-through, from a wheel and outside the checkout."""

import json
import re
import shlex
import shutil
import sys
import zipfile

import pytest
import yaml

from heart_mm.apis.configs import packaged_configs
from tests.helpers import HEART_MM, REPO, as_arguments, numbered_video, run, small_head

PAGES = [REPO / 'README.md', *sorted(REPO.glob('docs/*.md'))]


def test_the_walk_through_runs_at_small_size(tmp_path, tiny_detector):
    page = (REPO / 'docs/own-footage.md').read_text()
    (tmp_path / 'new.csv').write_text(re.search(r'```csv\n(.*?)```', page, re.DOTALL)[1])
    for name in ('dog.mp4', 'street.mov'):
        numbered_video(tmp_path / 'videos' / name, 9)
    small = {'model.grounder.name': tiny_detector}
    options = {'ground': small, 'index': small, 'adapt': small | {'train_cfg.adaptation.steps': 2}}
    lines = ''.join(re.findall(r'```bash\n(.*?)```', page, re.DOTALL)).splitlines()
    printed = {}
    for _, command, *arguments in map(shlex.split, lines):
        if command in options and '--checkpoint' not in arguments:
            arguments += as_arguments(options[command])
        printed[command] = run(HEART_MM, command, *arguments, cwd=tmp_path).stdout
    assert printed['evaluate'].splitlines()[1].split()[:3] == ['all', '100.00', '100.00']
    assert 'Started from the pretrained detector' in printed['adapt']
    assert all((tmp_path / x).exists() for x in ('shown.mp4', 'run/report.html', 'scored.html'))
    ranked = [json.loads(x)['score'] for x in (tmp_path / 'ranked.jsonl').read_text().splitlines()]
    assert len(ranked) == 2
    assert ranked[0] >= ranked[1]


def test_the_way_from_no_boxes_to_a_tube_model_runs_at_small_size(
    tmp_path, tiny_detector, tiny_encoder
):
    page = (REPO / 'docs/weak-grounding.md').read_text()
    for name in ('clip', 'other'):
        numbered_video(tmp_path / f'{name}.mp4', 9)
    for name in ('train', 'new'):
        (tmp_path / f'{name}.csv').write_text('video,query\nclip.mp4,a pan\nother.mp4,two dogs')
    small = small_head(tiny_detector, tiny_encoder)
    steps = dict.fromkeys(['train_cfg.source.steps', 'train_cfg.adaptation.steps'], 1)
    options = {'train': ['train_cfg.training.steps=2'], 'adapt': as_arguments(small | steps)}
    lines = re.findall(r'```bash\n(.*?)```', page, re.DOTALL)[1].splitlines()
    for _, command, *arguments in map(shlex.split, lines):
        run(HEART_MM, command, *arguments, *options.get(command, ()), cwd=tmp_path)
    labels = map(json.loads, (tmp_path / 'labels.jsonl').read_text().splitlines())
    assert [line['noun'] for line in labels if line['boxes']] == ['pan', 'dog']
    assert all((tmp_path / x).exists() for x in ('shown.mp4', 'run/adapted.safetensors'))


def test_a_wheel_holds_the_configs_the_tools_the_index_and_the_page(tmp_path):
    source = shutil.copytree(
        REPO, tmp_path / 'source', ignore=shutil.ignore_patterns('.*', 'work_dirs', 'data', 'build')
    )
    run(
        sys.executable,
        '-m',
        'pip',
        'wheel',
        '--no-deps',
        '--no-build-isolation',
        source,
        cwd=tmp_path,
    )
    with zipfile.ZipFile(next(tmp_path.glob('*.whl'))) as wheel:
        wheel.extractall(tmp_path / 'site')
    folder = tmp_path / 'site/heart_mm/.mim'
    assert (folder / 'tools/dist_train.sh').exists()
    assert (folder.parent / 'visualization/report/page.html').exists()
    show = 'from heart_mm.apis.configs import *; print(load_config("heart/stcat_tiny").filename)'
    done = run(sys.executable, '-c', show, cwd=tmp_path, PYTHONPATH=tmp_path / 'site')
    assert done.stdout.splitlines()[-1] == str(folder / 'configs/heart/stcat_tiny.py')

    metafiles = yaml.safe_load((folder / 'model-index.yml').read_text())['Import']
    models = [
        x for name in metafiles for x in yaml.safe_load((folder / name).read_text())['Models']
    ]
    assert all((folder / model['Config']).exists() for model in models)
    listed = {name for name in packaged_configs() if not name.startswith('comparisons/')}
    assert {model['Name'] for model in models} == listed


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text()):
        path = page.parent / name if name else page
        assert path.exists(), name
        if anchor:
            titles = re.findall(r'^#+ (.*)', path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r'[^\w -]', '', x.lower()).replace(' ', '-') for x in titles]
