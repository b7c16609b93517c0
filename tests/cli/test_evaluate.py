import json
import sys

import pytest

from tests.helpers import HEART_MM, run, write_lines


def tube(name, first, last, **fields):
    boxes = {str(frame): [0, 0, 10, 10] for frame in (first, last)}
    return {'id': name, 'video': 'absent.mp4', 'query': f'the {name}', 'boxes': boxes, **fields}


def evaluate(tmp_path, truths, predictions, *flags, **options):
    truth, found = tmp_path / 'gt.jsonl', tmp_path / 'pred.jsonl'
    write_lines(truth, *truths)
    write_lines(found, *predictions)
    return run(HEART_MM, 'evaluate', '--gt', truth, '--pred', found, *flags, **options)


TRUTHS = [
    tube('dog', 0, 9, kind='declarative', segment=[0, 19]),
    tube('cat', 0, 9, kind='interrogative', segment=[0, 19]),
    tube('cow', 0, 9, kind='interrogative', segment=[0, 19]),
]


def test_files_are_joined_by_id_and_an_unanswered_sample_scores_zero(tmp_path):
    predictions = [tube('cat', 0, 3), tube('yak', 0, 9), tube('dog', 0, 9)]
    done = evaluate(tmp_path, TRUTHS, predictions, '--json')
    scores = json.loads(done.stdout)
    expected = {'m_tIoU': 140 / 3, 'm_vIoU': 140 / 3, 'vIoU@0.3': 200 / 3, 'vIoU@0.5': 100 / 3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert [kind['m_vIoU'] for kind in scores['kinds'].values()] == [100, 20]
    assert (scores['protocol'], scores['samples'], scores['whole_clip']['m_tIoU']) == (
        'paper',
        3,
        50,
    )
    assert 'no prediction' in done.stderr
    assert 'lacks' in done.stderr

    lines = evaluate(tmp_path, TRUTHS, predictions).stdout.splitlines()
    assert lines[1].split() == ['all', '46.67', '46.67', '66.67', '33.33', '3']


def test_files_that_do_not_belong_together_are_refused(tmp_path):
    done = evaluate(tmp_path, TRUTHS, [tube('yak', 0, 1)], succeeds=False)
    assert 'has no span and boxes for any video and sentence' in done.stderr


def test_the_light_commands_import_no_torch():
    check = "import sys, heart_mm.cli.main; print({'torch', 'mmengine', 'av'} & set(sys.modules))"
    assert run(sys.executable, '-c', check).stdout.strip() == 'set()'


def test_protocols_by_name(tmp_path):
    truths = [tube('dog', 0, 9, segment=[0, 19], FPS='25', dataset=' HC-STVG v1'), TRUTHS[1]]
    found = [tube('dog', 0, 9)]
    done = evaluate(tmp_path, truths, found, '--protocol', 'stcat')
    assert done.stdout.split()[:2] == ['stcat', 'protocol']
    assert done.stdout.splitlines()[1].split() == ['all', '90.00', '90.00', *['100.00'] * 3, '1']
    assert 'are left out' in done.stderr

    # The truth moves to frames 1 to 10. Of 0, 5 and 10, only frame 5 is in both spans.
    scores = json.loads(
        evaluate(tmp_path, truths[:1], found, '--protocol=tubedetr', '--json').stdout
    )
    assert (scores['protocol'], scores['m_vIoU']) == ('tubedetr', pytest.approx(100 / 3))
    done = evaluate(tmp_path, TRUTHS, found, '--protocol=tubedetr', succeeds=False)
    assert 'gt.jsonl:1: the tubedetr protocol' in done.stderr
