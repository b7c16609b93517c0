"""The table of adaptation methods, the arithmetic of its page, and the speed table's model."""

import sys

from benchmarks.adaptation.page import BEGIN, END, write_page
from benchmarks.adaptation.rows import ROWS, runs_of
from benchmarks.speed.parts import write_model
from heart_mm.apis.configs import PACKAGED, packaged_configs
from heart_mm.io.files import read_json, write_json
from heart_mm.models.files.stored_models import read_model
from tests.helpers import REPO, SHORT_RUN, as_arguments, run


def test_a_run_brings_its_source_model_and_is_not_done_twice(tmp_path):
    options = SHORT_RUN | {'train_dataloader.dataset.target.videos': 8, 'custom_hooks.1.checks': 2}
    command = sys.executable, '-m', 'benchmarks.adaptation', '--work-dir', tmp_path, '--jobs', 1
    page = tmp_path / 'page.md'
    page.write_text(f'{BEGIN}{END}')
    command += '--page', page, '--only', 'default-scale-1', *as_arguments(options)
    assert '2 of 78 runs are done' in run(*command, cwd=REPO).stdout
    result = read_json(tmp_path / 'results/default-scale-1.json')
    start = read_json(tmp_path / 'results/source_model-1.json')['scores']['scale']['all']
    assert result['candidates']['source'] == start['m_vIoU']
    chosen = result['candidates'][result['health']['chosen']]
    assert result['scores']['scale']['all']['m_vIoU'] == chosen
    assert not run(*command, cwd=REPO).stderr


def test_the_page_on_a_worked_example(tmp_path):
    assert {row.config for row in ROWS.values()} <= set(packaged_configs())
    for row in ROWS:
        for each in runs_of(row):
            x = {'source_only': 50, 'oracle': 70, 'default': 64}.get(row, 55) + each.seed
            x -= 4 * (row == 'default' and each.shifts == ('scale',))
            rows = {'all': dict(m_vIoU=x, m_tIoU=90), 'whole_clip': dict(m_vIoU=3, m_tIoU=40)}
            result = dict(seconds=60, hardware='A CPU', scores=dict.fromkeys(each.shifts, rows))
            result |= dict(health={'chosen': 'step-2'}, candidates=dict(a=x + 1.5, b=x, c=x - 2))
            write_json(each.result(tmp_path), result)
    page = tmp_path / 'page.md'
    page.write_text(f'Before\n{BEGIN}\nold\n{END}\nAfter\n')
    write_page(page, tmp_path)
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1], 'old' in lines) == ('Before', 'After', False)
    assert '| Oracle | 71.0 ± 1.0 | 71.0 ± 1.0 | 71.0 ± 1.0 | 71.0 ± 1.0 |  |' in lines
    assert '| Default recipe | 70 ± 0 | 70 ± 0 | 50 ± 0 | 70 ± 0 | 65 ± 0 | 70 ± 0 |' in lines
    assert '| scale | 2, 2, 2 | 59.0 | 61.0 | 62.5 | 1.5 | +10.0 |' in lines


def test_the_speed_tables_model_opens_though_its_config_names_pretrained_weights(tmp_path):
    config, out = tmp_path / 'config.py', tmp_path / 'model.safetensors'
    config.write_text(
        f'_base_ = {str(PACKAGED / "heart/stcat_tiny.py")!r}\n'
        "model = dict(grounder=dict(pretrained='mdetr.pth'))\n"
    )
    write_model('', str(config), str(out))
    assert read_model(out).model['type'] == 'STCAT'
