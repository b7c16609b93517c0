import io
import json

import pytest

from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.io.queries import read_queries
from heart_mm.search.batches import ground_into, ground_to_stream
from tests.helpers import numbered_video


@pytest.fixture(scope='module')
def model(tiny_detector):
    return TubeInferencer(options={'model.grounder.name': str(tiny_detector)})


@pytest.fixture
def records(tmp_path):
    videos = [numbered_video(tmp_path / f'{length}.mp4', length) for length in (3, 4, 5)]
    return read_queries([{'video': v, 'query': q} for q in ('a dog', 'a cat') for v in videos])


def watch(model, monkeypatch, stop_at=None):
    seen, searcher = [], model.answerer.searcher

    def watched(query):
        if len(seen) == stop_at:
            raise KeyboardInterrupt
        seen.append(query.video.stem)
        return type(searcher).open(searcher, query)

    monkeypatch.setattr(searcher, 'open', watched)
    monkeypatch.setattr(searcher, 'batch_size', 1)
    return seen


@pytest.mark.parametrize(('is_changed', 'again'), [(False, ['5']), (True, ['3', '4', '5'])])
def test_an_interrupted_batch_goes_on_unless_its_inputs_changed(
    model, records, tmp_path, monkeypatch, is_changed, again
):
    ground_into(tmp_path / 'whole.jsonl', model.answerer, records)
    watch(model, monkeypatch, stop_at=2)
    with pytest.raises(KeyboardInterrupt):
        ground_into(tmp_path / 'found.jsonl', model.answerer, records)
    (journal,) = tmp_path.glob('found.*')
    assert [r.id for r in read_queries(journal)] == ['0', '3', '1', '4']
    with journal.open('a') as file:
        file.write('{"id": "2", "score": 1}')  # cut short by a kill
    if is_changed:
        numbered_video(tmp_path / '3.mp4', 3)

    seen = watch(model, monkeypatch)
    assert ground_into(tmp_path / 'found.jsonl', model.answerer, records) == []
    assert seen == again
    assert (tmp_path / 'found.jsonl').read_text() == (tmp_path / 'whole.jsonl').read_text()
    assert journal.exists() == is_changed


def test_a_folder_of_videos_is_ranked_alike_by_every_way_in(model, records, tmp_path):
    found = model(tmp_path, ['a dog', 'a cat'])['predictions']
    assert [row['query'] for row in found] == ['a dog'] * 3 + ['a cat'] * 3
    assert found[0]['score'] > found[1]['score'] > found[2]['score']
    ground_to_stream(stream := io.BytesIO(), model.answerer, records, is_ranked=True)
    ground_into(tmp_path / 'found.jsonl', model.answerer, records, is_ranked=True)
    for lines in (stream.getvalue(), (tmp_path / 'found.jsonl').read_bytes()):
        assert [json.loads(line)['id'] for line in lines.splitlines()] == [x['id'] for x in found]
    assert all(x['span_seconds'] == [x['span'][0] / 25, (x['span'][1] + 1) / 25] for x in found)


def test_a_window_in_seconds_is_searched_as_its_own_segment_would_be(model, tmp_path, monkeypatch):
    video = numbered_video(tmp_path / 'long.mp4', 30)
    parts = model([{'video': video, 'query': 'it', 'segment': [n, n + 9]} for n in (0, 10, 20)])
    monkeypatch.setattr(model.answerer, 'window', 10 / 25)
    (found,) = model(video, 'it')['predictions']
    best = max(parts['predictions'], key=lambda row: row['score'])
    assert found['segment'] == [0, 29]
    assert best['boxes'].items() <= found['boxes'].items()
