import json
import math
import shutil

import numpy as np
import pytest
import torch

from heart_mm.apis import runs
from heart_mm.apis.checking import check_data
from heart_mm.apis.configs import load_config, packaged_configs
from heart_mm.apis.converting import convert
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import read_tube_file, tube_row
from heart_mm.io.formats.youcook2 import in_features, in_videos, read_sentences, read_tracks
from tests.helpers import Payload, logged_scalars, write_json
from tests.trees import youcook2_tree

SEGMENTS, BOXES = 'youcookii_annotations_trainval.json', 'yc2_bb_val_annotations.json'


def rows(boxes, segments):
    return [tube_row(record) for record in read_tracks(boxes, segments, in_features('.'))]


def test_all_three_layouts_give_the_same_tracks(youcook2, tmp_path):
    listed = rows(youcook2 / BOXES, youcook2 / SEGMENTS)
    boxes = [box for row in listed for box in row['boxes'].values()]
    assert (len(listed), len(boxes), sum(map(bool, boxes))) == (62, 510, 285)
    assert listed[0]['query'] == 'place the crisp bacon on the toast spread with mayonnaise'
    assert (listed[0]['noun'], listed[0]['boxes']['0']) == ('bacon', [358, 327, 423, 346])
    keyed = youcook2 / 'yc2_bb_val_annotations_2018.json'
    assert rows(keyed, youcook2 / SEGMENTS) == listed
    text = keyed.read_text().replace('rwidth', 'width').replace('rheight', 'height')
    (tmp_path / 'release.json').write_text(text.replace('"segments"', '"annotations"'))
    assert rows(tmp_path / 'release.json', youcook2 / SEGMENTS) == listed


def test_training_reads_only_the_training_videos(youcook2):
    records = read_sentences(youcook2 / SEGMENTS, 'training', in_features('root'))
    pack = json.loads((youcook2 / 'yc2_training_vid.json').read_text())['database']
    assert {record.id[:-3] for record in records} == set(pack)
    assert str(records[0].video) == f'root/roi_pooled_feat/training/{records[0].id}.pth'
    assert not any(record.answer for record in records)


def test_the_public_test_file_has_questions_and_no_answers(youcook2, tmp_path):
    path = youcook2 / 'yc2_bb_public_test_annotations.json'
    with pytest.raises(InputError, match=r'La18gziFmlM, segment 0: is not in .*trainval'):
        rows(path, youcook2 / SEGMENTS)
    times = {
        name: dict(
            subset='testing',
            annotations=[
                dict(id=int(i), segment=[0, len(x['objects'][0]['boxes'])])
                for i, x in video['segments'].items()
                if x['objects']
            ],
        )
        for name, video in json.loads(path.read_text())['database'].items()
    }
    found = rows(path, write_json(tmp_path / 'times.json', {'database': times}))
    assert [row['query'] for row in found[:2]] == ['water', 'onion']
    assert not any('boxes' in row for row in found)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv('HEART_MM_DATA', str(tmp_path))
    return youcook2_tree(tmp_path / 'youcook2')


def test_in_a_video_a_box_stands_in_the_middle_of_its_second_in_the_videos_pixels(tree):
    convert(tree / BOXES, tree / 'val.jsonl', tree / SEGMENTS, videos=tree / 'videos')
    eggs, _, pans = read_tube_file(tree / 'val.jsonl')
    assert (eggs.segment, eggs.tube().frames.tolist()) == ((0, 74), [12, 38, 62])
    assert (pans.segment, pans.tube().frames.tolist()) == ((150, 229), [162, 188, 212, 229])
    np.testing.assert_allclose(pans.tube().boxes[:2], [[8, 4, 12, 8], [np.nan] * 4])
    with pytest.raises(InputError, match=r'_val\.mp4: No such file'):
        convert(tree / BOXES, tree / 'none.jsonl', tree / SEGMENTS, videos=tree / 'roi_box')


@pytest.mark.parametrize(
    ('name', 'old', 'new', 'message'),
    [
        (BOXES, '"xtl"', '"x"', "video _val: .*'xtl' is missing"),
        (BOXES, '"rwidth": 720', '"rwidth": 0', 'video _val: .*0 x 540'),
        (BOXES, '"xtl": 90', '"xtl": 900', 'video _val: .*eggs of segment 0 has a wrong box'),
        (BOXES, '"database"', '"videos"', "'database' is missing"),
        (SEGMENTS, '[0, 3]', '[0, 2]', 'video _val: .*3 boxes for 2 seconds'),
        (SEGMENTS, '[0, 3]', '[3, 0]', 'video -train: .*from second 3 to 0'),
    ],
)
def test_a_changed_file_is_named(tree, name, old, new, message):
    (tree / name).write_text((tree / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_tracks(tree / BOXES, tree / SEGMENTS, in_videos(tree))


def configure(name, tree, options=None):
    loaders = {f'{split}_dataloader.num_workers': 0 for split in ('train', 'val', 'test')}
    short = {
        'train_cfg.training.steps': 2,
        'default_hooks.logger.interval': 1,
        'log_level': 'ERROR',
    }
    cfg = load_config(
        name, loaders | short | {'model.channels': 16} | (options or {}), tree / 'run'
    )
    if name.endswith('videos'):
        for dataset in (cfg.train_dataloader.dataset.target, cfg.val_dataloader.dataset):
            dataset.pipeline[2].proposer = {'type': 'MSERProposals'}
        cfg.test_dataloader, cfg.model.channels = cfg.val_dataloader, 256
    return cfg


@pytest.mark.parametrize('name', [name for name in packaged_configs() if 'youcook2' in name])
def test_every_config_trains_and_scores_on_a_download(tree, name):
    cfg = configure(name, tree, {'model.words.max_words': 9} if 'ict' in name else {})
    loop = runs.train(cfg).train_loop
    assert loop.sampler.sizes == {'target': 3}  # "stir well" has no noun
    *steps, scores = logged_scalars(tree / 'run')
    assert [math.isfinite(step['loss']) for step in steps] == [True, True]
    assert (scores['official/box_count'], scores['official/unanswered']) == (6, 0)
    if not name.endswith('videos'):
        assert (scores['official/upper_bound'], scores['official/random']) == pytest.approx(
            (100, 5)
        )
        assert scores['shi/upper_bound'] == pytest.approx(200 / 67)
    tested = runs.test(cfg, tree / 'run/last.pth')['all']
    assert (tested['protocol'], tested['box_macro']) == ('shi', scores['shi/box_macro'])


def test_a_checkpoint_needs_neither_the_list_nor_glove_and_cannot_read_a_video(tree):
    runs.train(configure('weak/contextual_mil_youcook2', tree))
    (tree / 'class_file.csv').unlink(), (tree / 'glove.6B.200d.txt').unlink()
    model = TubeInferencer(weights=tree / 'run/last.pth')
    with pytest.raises(InputError, match='official features, which cannot be made from a video'):
        model(next(tree.rglob('_val.mp4')), 'two eggs')


def test_damaged_features_are_listed_score_0_and_run_no_code(tree):
    cfg = configure('weak/contextual_mil_youcook2', tree)
    assert check_data('weak/contextual_mil_youcook2').problems == []
    runs.train(cfg)
    torch.save(Payload(tree / 'ran'), tree / 'roi_pooled_feat/validation/_val_00.pth')
    (problem,) = check_data('weak/contextual_mil_youcook2').problems
    assert '_val_00.pth: missing, damaged' in problem
    scores = runs.test(cfg, tree / 'run/last.pth', protocol='official')['all']
    assert (scores['unanswered'], scores['box_count'], scores['upper_bound']) == (1, 6, 50)
    assert not (tree / 'ran').exists()


def test_a_missing_download_is_named_with_its_source(tree):
    shutil.rmtree(tree / 'roi_pooled_feat/training')
    (tree / BOXES).unlink()
    with pytest.raises(InputError, match=r'(?s)-train_00.pth is missing.*bb_val.*youcook2.eecs'):
        runs.train(configure('weak/contextual_mil_youcook2', tree))
