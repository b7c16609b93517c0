"""The default `adapt`: the head on stored features."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from heart_mm.apis import runs
from heart_mm.apis.adapt import adapt
from heart_mm.apis.configs import load_config
from heart_mm.apis.index import index
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.apis.labelling import held_back, mean_viou, worth_labelling
from heart_mm.errors import InputError, InputWarning
from heart_mm.io.files import read_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import write_video
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import read_model
from heart_mm.structures import Record
from tests.helpers import HEART_MM, as_arguments, changed, run, small_head, write_lines

SENTENCES = 'a red square', 'the blue box slides'
COLOURS = (230, 40, 40), (40, 40, 230)
FRAMES, SIDE = 20, 14


def film(folder, name, count):
    """Two squares drift, in turn in the upper half and the lower. A sentence names one."""
    rng, rows = np.random.default_rng(list(name.encode())), []
    for number in range(count):
        frames = np.tile(rng.integers(90, 130, (1, 64, 96, 1), np.uint8), (FRAMES, 1, 1, 3))
        for kind, colour in enumerate(COLOURS):
            top = int(rng.integers(16)) + 32 * ((number + kind) % 2)
            lefts = np.linspace(*rng.integers(96 - SIDE, size=2), FRAMES).astype(int).tolist()
            for frame, left in zip(frames, lefts, strict=True):
                frame[top : top + SIDE, left : left + SIDE] = colour
            boxes = {str(t): [x, top, x + SIDE, top + SIDE] for t, x in enumerate(lefts)}
            rows.append(dict(video=f'{name}{number}.mp4', query=SENTENCES[kind], boxes=boxes))
        write_video(folder / f'{name}{number}.mp4', frames, fps=25)
    return write_lines(folder / f'{name}.jsonl', *rows)


@pytest.fixture(scope='module')
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp('squares')
    return film(folder, 'few', 10), film(folder, 'target', 8)


@pytest.fixture(scope='module')
def options(tiny_detector, tiny_encoder):
    steps = {'train_cfg.source.steps': 2, 'train_cfg.adaptation.steps': 2}
    # A detector of random weights finds all sentences alike.
    return small_head(tiny_detector, tiny_encoder) | steps | {'model.grounder.familiar': 0.999}


@pytest.fixture(scope='module')
def taught(files, options, tmp_path_factory):
    folder = tmp_path_factory.mktemp('taught')
    own = {**options, 'train_cfg.source.steps': 200, 'train_cfg.adaptation.steps': 10}
    inputs = '--labelled', files[0], '--target', files[1], '--work-dir', folder
    return folder / 'adapted.safetensors', run(HEART_MM, 'adapt', *inputs, *as_arguments(own))


def test_a_few_labels_teach_it_to_follow_the_sentence_and_it_says_how_well(taught, files):
    model, done = taught
    assert mean_viou(read_tube_file(files[1]), model) > 50  # either square at random: under 40
    few = read_tube_file(files[0])
    after = mean_viou([few[i] for i in held_back(few)], model)
    assert 'On 4 labelled sentences that were held back' in done.stdout
    assert f'for the pretrained detector to {after:.1f}.' in done.stdout
    assert 'on the labelled clips: 16 sentences about 8 videos' in done.stdout
    assert 'Recipe: heart_plus/features, which is our own' in done.stdout


def test_a_sentence_that_it_was_not_taught_gets_the_detectors_tube(taught, files, tiny_detector):
    video, sentences = files[1].with_name('target0.mp4'), ['a dog that jumps', SENTENCES[0]]
    ours = TubeInferencer(weights=taught[0])(video, sentences)['predictions']
    detector = TubeInferencer(options={'model.grounder.name': str(tiny_detector)})
    theirs = detector(video, sentences)['predictions']
    assert ours[0] == theirs[0]
    assert ours[1] != theirs[1]


def test_the_export_needs_nothing_else_and_finds_what_its_run_stored(taught, files, tmp_path):
    stored = read_model(taught[0])
    names = stored.model['detector']['name'], stored.pipeline[2]['encoder']['name']
    assert not any(Path(name).exists() for name in names)
    assert index([files[1]], weights=taught[0]).new_seconds == 0
    new = film(tmp_path, 'new', 1)
    assert [index([new], weights=taught[0]).new_seconds for _ in 'ab'] == [FRAMES / 25, 0]

    stored = ModelFile.read(taught[0])
    del stored.model['detector']  # whose default would be downloaded
    stored.write(tmp_path / 'bad.safetensors')
    with pytest.raises(InputError, match="lacks the setting 'detector'"):
        read_model(tmp_path / 'bad.safetensors')


def test_test_and_ground_agree(taught, files, tmp_path):
    cfg = load_config('heart/features', {'test_dataloader.dataset.ann_file': files[1]}, tmp_path)
    tested = runs.test(cfg, taught[0])['all']['m_vIoU']
    assert tested == pytest.approx(mean_viou(read_tube_file(files[1]), taught[0]), abs=0.1)


def test_neither_the_targets_labels_nor_those_held_back_reach_a_weight(files, options, tmp_path):
    def weights(name, spoilt):
        folder = shutil.copytree(files[0].parent, tmp_path / name)
        for path, positions in zip(files, spoilt, strict=True):
            lines = path.read_text().splitlines()
            for i in positions:
                lines[i] = lines[i].partition('"boxes"')[0] + '"boxes": {"3": [0, 0, 5, 5]}}'
            (folder / path.name).write_text('\n'.join(lines))
        job = dict(labelled=folder / files[0].name, options=options)
        adapt(folder / files[1].name, folder / 'run', **job)
        return read_model(folder / 'run/last.pth').weights

    held, clean = held_back(read_tube_file(files[0])), weights('clean', ([], []))
    assert not changed(clean, weights('unread', (held, range(16))))
    assert changed(clean, weights('read', (set(range(20)) - set(held), [])))


def test_it_learns_a_new_sentence_and_names_those_that_it_cannot_help(taught, files, tmp_path):
    def reworded(path, name, old, new):
        (own := path.with_name(name)).write_text(path.read_text().replace(old, new))
        return own

    few = reworded(files[0], 'cubes.jsonl', SENTENCES[0], 'a crimson cube')
    target = reworded(files[1], 'cats.jsonl', SENTENCES[1], 'a cat')
    job = dict(checkpoint=taught[0], labelled=few, options={'train_cfg.adaptation.steps': 2})
    with pytest.warns(InputWarning, match=r'cannot help 8 of .* 16 sentences, such as "a cat"'):
        adapt(target, tmp_path, **job)
    assert 'also learnt the labelled clips' in ' '.join(read_json(tmp_path / 'summary.json'))
    model = TubeInferencer(weights=tmp_path / 'adapted.safetensors').answerer.searcher.model
    assert [*map(model.knows, ('a crimson cube', *SENTENCES, 'a cat'))] == [True] * 3 + [False]
    with pytest.raises(InputError, match='another kind of model'):
        adapt(target, tmp_path / 'other', checkpoint=taught[0], config='heart_plus/stcat_tiny')


@pytest.mark.parametrize(
    ('videos', 'held'),
    [((6, 6), (1, 1)), ((3, 3, 3, 3), 2), ((2, 2, 8), (0, 0, 2)), ((2, 2, 2), 0), ((1,) * 10, 2)],
)
def test_holding_back_leaves_each_sentence_enough_videos(videos, held):
    sentences = [str(kind) for kind, count in enumerate(videos) for _ in range(count)]
    records = [Record('', Path(f'{i}.mp4'), x) for i, x in enumerate(sentences)]
    counts = Counter(sentences[i] for i in held_back(records))
    found = tuple(counts[str(kind)] for kind in range(len(videos)))
    assert held in (found, sum(found))
    assert all(n - own >= 2 for n, own in zip(videos, found, strict=True) if n > 1)


def test_the_clips_to_label_cover_each_sentence_and_each_kind_of_scene(tmp_path):
    rng, records = np.random.default_rng(0), []
    stripes = np.indices((64, 64)) // 4 % 2
    scenes = [200 * stripes[0], 200 * (stripes[0] ^ stripes[1]), np.full((64, 64), 99)]
    for number, kind in enumerate([0, 0, 0, 0, 1, 2, 0, 0, 0]):
        frame = (scenes[kind] + rng.integers(3, size=(64, 64))).astype(np.uint8)
        write_video(tmp_path / f'{number}.mp4', [np.dstack([frame] * 3)], fps=25)
        records.append(Record(str(kind), tmp_path / f'{number}.mp4', 'ab'[number > 5]))
    chosen = sorted((x.query, x.id) for x in worth_labelling(records, count=6))
    assert chosen == [('a', '0'), ('a', '1'), ('a', '2'), *[('b', '0')] * 3]


@pytest.mark.parametrize(
    'name', ['heart/features', 'comparisons/features_mdd', 'comparisons/features_cst']
)
def test_the_papers_methods_train_it_under_the_runner(files, options, tmp_path, name):
    adapt(files[1], tmp_path, files[0], config=name, options=options)
    before, after = (read_model(tmp_path / f'{x}.safetensors') for x in ('source', 'adapted'))
    assert changed(before.weights, after.weights) >= {'visual.inlet.weight', 'text.weight'}
