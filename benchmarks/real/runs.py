"""One run of the table: train, score, and leave the result as JSON."""

import io
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config

from benchmarks.real.footage import tube_file
from benchmarks.real.rows import ROWS, SHIFTS, Run, scored_sets
from heart_mm.apis.configs import load_config, merge_options
from heart_mm.apis.demo import has_part
from heart_mm.apis.index import clips_of
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.apis.labelling import held_back, worth_labelling
from heart_mm.apis.runs import train
from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.datasets.filling import parts_of
from heart_mm.engine.work_dir import LAST, SOURCE, candidate_path
from heart_mm.evaluation.model_selection import HEALTH
from heart_mm.evaluation.scores import score, whole_clip_answer
from heart_mm.io.files import read_json, write_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Record


@dataclass
class Bench:
    data: Path
    work_dir: Path
    options: dict[str, Any]

    def file(self, name: str) -> Path:
        return tube_file(name, self.data, self.work_dir / 'data')

    def encode(self, paths: list[Path], shard: tuple[int, int]) -> None:
        steps = self._config('heart/features').test_dataloader.dataset.pipeline
        clips = clips_of(paths, [])[shard[0] - 1 :: shard[1]]
        for part in parts_of([*map(TRANSFORMS.build, steps)], clips, []):
            if part.missing:
                part.encode()

    def perform(self, run: Run) -> None:
        folder, began = self.work_dir / run.name, time.perf_counter()
        result: dict[str, Any] = {}
        with redirect_stdout(io.StringIO()):  # MMEngine's log, which the run's folder also keeps
            model, left_out = None, set[str]()
            if run.row != 'pretrained':
                cfg, left_out = self._configure(run)
                train(cfg, resume=True)
                model, result['seconds'] = folder / LAST, time.perf_counter() - began
            if (folder / HEALTH).exists():
                # Labels score every candidate only now, after the choice, to show how good it was.
                result['health'] = health = read_json(folder / HEALTH)
                model = candidate_path(folder, health['chosen'])
                last = candidate_path(folder, health['checks'][-1]['name'])
                if last != model:
                    result['last'] = self._scores(run, last, left_out)
            result['scores'] = self._scores(run, model, left_out)
            if run.row == 'source_model':
                result['whole_clip'] = {x: self._whole_clip(x) for x in run.shifts}
        write_json(run.result(self.work_dir), result, indent=None)

    def _config(self, name: str, folder: Path | None = None) -> Config:
        cfg = load_config(name, work_dir=folder)
        merge_options(cfg, {key: x for key, x in self.options.items() if has_part(cfg, key)})
        return cfg

    def _configure(self, run: Run) -> tuple[Config, set[str]]:
        """With the ids of the target's records that it is given the labels of."""
        shift = SHIFTS[run.shifts[0]]
        cfg = self._config(ROWS[run.row].config, self.work_dir / run.name)
        seen = self.file(f'{shift.target}.seen')
        files = {'source': self.file(shift.source), 'target': seen, 'labelled_target': seen}
        pair, left_out = cfg.train_dataloader.dataset, set[str]()
        if run.row == 'dozen':  # as `adapt` names them, and less those that it holds back
            files['source'], records = seen, read_tube_file(seen, with_answers=False)
            chosen = worth_labelling(records)
            held, left_out = held_back(chosen), {record.id for record in chosen}
            pair.source.indices = [records.index(x) for i, x in enumerate(chosen) if i not in held]
        for domain in DomainPair.parts(pair):
            pair[domain].update(ann_file=str(files[domain]), pipeline=pair.source.pipeline)
        cfg.randomness, cfg.default_hooks.insight.samples = {'seed': run.seed}, 0
        cfg.env_cfg.mp_cfg.mp_start_method = 'spawn'  # as this worker began
        if run.start:
            cfg.train_cfg.source_checkpoint = str(self.work_dir / run.start.name / SOURCE)
        elif run.row == 'source_model':
            cfg.train_cfg.adaptation.steps = 0
        return cfg, left_out

    def _scores(self, run: Run, model: Path | None, left_out: set[str]) -> dict[str, Any]:
        """Each record's vIoU and tIoU, by shift and part."""
        inferencer = TubeInferencer(weights=model)

        def scores(name: str) -> list[tuple[float, ...]]:
            records = [x for x in read_tube_file(self.file(name)) if x.id not in left_out]
            asked = [record.unlabelled() for record in records]
            found = inferencer(asked, return_datasamples=True)['predictions']
            return [score(x, y.tube())[1::-1] for x, y in zip(records, found, strict=True)]

        return {
            shift: {part: scores(name) for part, name in scored_sets(shift).items()}
            for shift in run.shifts
        }

    def _whole_clip(self, shift: str) -> dict[str, Any]:
        def whole(record: Record) -> tuple[float, ...]:
            video = Video.of(record)
            segment = record.segment or (0, len(video) - 1)
            return score(record, whole_clip_answer(segment, video.shape))[1::-1]

        sets = scored_sets(shift).items()
        return {part: [*map(whole, read_tube_file(self.file(name)))] for part, name in sets}
