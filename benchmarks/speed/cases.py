"""What is timed. A case's inputs are made only if it runs."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed import inputs
from heart_mm.cli.main import COMMANDS

STCAT, TUBEDETR = 'heart/stcat_i2o', 'heart/tubedetr_i2o'
CONFIGS = Path(__file__).parents[2] / 'configs'
Command = list[Any]


class Case(NamedTuple):
    name: str
    command: Callable[[bool], Command]  # of the baseline, or of the code as it is
    has_baseline: bool = False


def cases(folder: Path, has_gpu: bool) -> Iterator[Case]:
    data = partial(inputs.dataset, folder)

    def part(name: str, clips: int = 4, sentences: int = 4, **arguments: Any) -> Any:
        def command(plain: bool) -> Command:
            given = {'tubes': str(data(clips, sentences)), 'config': STCAT, 'plain': plain}
            return [
                sys.executable,
                '-m',
                'benchmarks.speed.parts',
                name,
                json.dumps(given | arguments),
            ]

        return command

    def cli(arguments: Callable[[], Command]) -> Callable[[bool], Command]:
        own = [Path(sys.executable).with_name('heart-mm')]
        baseline = [sys.executable, '-m', 'benchmarks.speed.plain']
        return lambda plain: [*(baseline if plain else own), *arguments()]

    def model(config: str = STCAT) -> Path:
        if not (path := folder / f'{Path(config).name}.safetensors').exists():
            subprocess.run(
                part('write_model', out=str(path), config=config)(False),
                check=True,
                capture_output=True,
            )
        return path

    for frames in (16, 64):
        yield Case(f'pass: {frames} frames', part('one_pass', frames=frames), True)
    with_cp = {'model.grounder.with_cp': True}
    yield Case('pass: 64 frames, with_cp', part('one_pass', frames=64, **with_cp))
    yield Case('pass: 64 frames, TubeDETR', part('one_pass', frames=64, config=TUBEDETR))

    def training(stage: str, batch_size: int, **options: Any) -> Any:
        options |= {
            'train_cfg.step_size': 8 if has_gpu else batch_size,
            'train_dataloader.batch_size': batch_size,
            'train_dataloader.num_workers': (os.process_cpu_count() or 1) - 1,
        }
        return part('training', 8, stage=stage, steps=22 if has_gpu else 2, **options)

    for stage in ('source', 'adaptation'):
        yield Case(f'step: {stage}', training(stage, 1), has_gpu or stage == 'source')
        if has_gpu:
            yield Case(f'step: {stage}, batches of 2', training(stage, 2))
            # Crops change the frames' shape, and cuDNN chooses its kernels for each new one.
            yield Case(f'step: {stage}, with crops', training(stage, 1, crops=True))
        if has_gpu or stage == 'source':
            shared = training(stage, 4, **{'train_cfg.share_clips': True})
            yield Case(f'step: {stage}, 4 sentences share a clip', shared)

    for frames in (8, 64):
        yield Case(f'load: {frames} frames', part('loading', 4, 1, frames=frames), True)
    yield Case('load: 64 frames, cached', part('loading', 4, 1, frames=64, cache=True))

    def test(clips: int) -> Command:
        dataset = {'_delete_': True, 'type': 'TubeFileDataset', 'test_mode': True}
        config = folder / f'test-{clips}.py'
        config.write_text(
            f'_base_ = {str(CONFIGS / STCAT) + ".py"!r}\n'
            f'test_dataloader = dict(dataset={dataset | {"ann_file": str(data(clips))}})\n'
        )
        return ['test', config, model(), '--work-dir', folder / 'test']

    for clips in (2, 10):
        yield Case(f'test: {clips} clips x 4', cli(partial(test, clips)), clips == 2)

    def ground(sentences: int, minutes: int = 0) -> Command:
        video = inputs.long_film(folder, minutes) if minutes else inputs.film(folder / 'clip-0.mp4')
        return ['ground', video, *inputs.SENTENCES[:sentences], '--checkpoint', model()]

    def ground_file(clips: int, sentences: int = 4, config: str = STCAT) -> Command:
        out = folder / 'found.jsonl'
        return [
            'ground',
            '--queries',
            data(clips, sentences),
            '--out',
            out,
            '--checkpoint',
            model(config),
        ]

    for count in (1, 6):
        yield Case(f'ground: STCAT, 1 clip x {count}', cli(partial(ground, count)))
    yield Case('ground: STCAT, 4 clips x 4', cli(partial(ground_file, 4)))
    for minutes in (6, 60):
        yield Case(f'ground: STCAT, {minutes} minutes', cli(partial(ground, 1, minutes)))

    for clips in (10, 100):
        many = partial(ground_file, clips, 1000, 'heart/stcat_tiny')
        yield Case(f'ground: tiny STCAT, {clips} clips x 1,000', cli(many))

    def evaluate(count: int) -> Command:
        files = [inputs.tube_file(folder / f'{count}-{n}.jsonl', count, count, n) for n in (0, 1)]
        return ['evaluate', '--gt', files[0], '--pred', files[1]]

    for count in (16, 10_000, 100_000):
        yield Case(f'evaluate: {count:,} tubes', cli(partial(evaluate, count)))
    for clips in (4, 40):
        yield Case(
            f'check-data: {clips} clips', cli(partial(lambda n: ['check-data', data(n)], clips))
        )
    for command in ('', *COMMANDS):
        arguments = [*command.split(), '--help']
        yield Case(f'start: {" ".join(arguments)}', cli(arguments.copy))
    yield Case(
        'start: imports of any command that runs a model',
        lambda _: [sys.executable, '-c', 'import heart_mm.apis.runs'],
    )
