"""One run of the table: train, score, and leave the result as JSON."""

import io
import re
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from benchmarks.adaptation.rows import ROWS, Run
from heart_mm.apis.configs import load_config, merge_options
from heart_mm.apis.demo import benchmark_options
from heart_mm.apis.runs import test, train
from heart_mm.engine.work_dir import LAST, SOURCE, candidate_path
from heart_mm.evaluation.model_selection import HEALTH
from heart_mm.io.files import read_json, write_json


def configure(run: Run, work_dir: Path, options: dict[str, Any]) -> Config:
    cfg = load_config(ROWS[run.row].config, work_dir=work_dir / run.name)
    merge_options(cfg, benchmark_options(cfg, work_dir / 'data', run.shifts[0], run.seed, options))
    cfg.env_cfg.mp_cfg.mp_start_method = 'spawn'  # as this worker began
    if run.start:
        cfg.train_cfg.source_checkpoint = str(work_dir / run.start.name / SOURCE)
    else:
        cfg.train_cfg.adaptation.steps = 0
    return cfg


def perform(run: Run, work_dir: Path, options: dict[str, Any]) -> None:
    folder = work_dir / run.name
    with redirect_stdout(io.StringIO()):  # MMEngine's log, which the run's folder also keeps
        cfg, began = configure(run, work_dir, options), time.perf_counter()
        train(cfg, resume=True)
        result: dict[str, Any] = {'seconds': time.perf_counter() - began, 'hardware': _hardware()}

        def score(model: Path, shift: str) -> dict[str, Any]:
            cfg.test_dataloader.dataset.domain = shift
            return test(cfg, model)

        if (folder / HEALTH).exists():
            # Labels score every candidate only now, after the choice, to show how good it was.
            health, (shift,) = read_json(folder / HEALTH), run.shifts
            names = [check['name'] for check in health['checks']]
            found = {name: score(candidate_path(folder, name), shift) for name in names}
            result['health'], result['scores'] = health, {shift: found[health['chosen']]}
            result['candidates'] = {name: rows['all']['m_vIoU'] for name, rows in found.items()}
        else:
            result['scores'] = {shift: score(folder / LAST, shift) for shift in run.shifts}
    write_json(run.result(work_dir), result)


def _hardware() -> str:
    if torch.cuda.is_available():
        device = torch.cuda.get_device_name()
    else:
        device = re.findall(r'model name\s*: (.*)', Path('/proc/cpuinfo').read_text())[0]
    return f'{device}, torch {torch.__version__.partition("+")[0]}'
