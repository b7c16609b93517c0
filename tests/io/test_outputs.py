"""No command replaces a file that is not its own unchanged result."""

import json
import os
import threading

import pytest

from heart_mm.errors import InputError
from heart_mm.io.files import write_json
from heart_mm.io.outputs import Output
from heart_mm.io.video import Video
from heart_mm.models.files.stored_models import export_model
from tests.helpers import HEART_MM, numbered_video, run, write_lines


def write(path, value, maker='ground', **options):
    with Output(path, maker, **options).writing():
        write_json(path, value)


def test_only_an_unchanged_result_of_the_same_command_is_replaced(tmp_path):
    path = tmp_path / 'found.jsonl'
    path.touch(0o600)  # as mktemp leaves it
    write(path, 1)
    write(path, 2)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ('2\n', 0o600)
    with pytest.raises(InputError, match='give --overwrite'):
        write(path, 3, 'export')
    with pytest.raises(InputError, match='give --overwrite'):
        write(path.copy(tmp_path / 'labels.jsonl'), 3)

    started = Output(path, 'ground')
    path.write_text('3\n')  # edited while the command runs
    with pytest.raises(InputError, match='give --overwrite'), started.writing():
        pass
    write(path, 4, overwrite=True)
    with pytest.raises(InputError, match='also an input'):
        write(path, 5, inputs=[path], overwrite=True)
    assert sorted(x.name for x in tmp_path.iterdir()) == ['found.jsonl', 'labels.jsonl']


def test_a_link_is_written_through_and_its_target_is_guarded(tmp_path):
    link, target = tmp_path / 'link', tmp_path / 'elsewhere/found'
    link.symlink_to(target)
    write(link, 1)
    write(link, 2)
    assert (link.is_symlink(), target.read_text()) == (True, '2\n')
    target.write_text('labels')
    with pytest.raises(InputError, match='exists'):
        write(link, 3)


@pytest.fixture
def ground(tmp_path, tiny_detector):
    numbered_video(tmp_path / 'a.mp4', 3)
    return 'ground', 'a.mp4', 'it', '--cfg-options', f'model.grounder.name={tiny_detector}'


def test_ground_keeps_labels_and_other_videos_and_redoes_its_own(tmp_path, ground):
    labels, other = write_lines(tmp_path / 'true.jsonl', {}), numbered_video(tmp_path / 'b.mp4', 5)
    for flag, path in (('--out', labels), ('--render', other)):
        before = path.read_bytes()
        done = run(HEART_MM, *ground, flag, path, cwd=tmp_path, succeeds=False)
        assert ('--overwrite' in done.stderr, path.read_bytes()) == (True, before)
    for flags in (['--overwrite'], []):
        run(HEART_MM, *ground, '--out', labels, '--render', other, *flags, cwd=tmp_path)
    assert len(Video(other)) == 3


def test_pipes_are_written_through_and_a_second_writer_is_refused(tmp_path, ground):
    received = {}
    for name in ('tubes', 'shown.mp4'):
        os.mkfifo(tmp_path / name)
    read = lambda name: received.update({name: (tmp_path / name).read_bytes()})  # noqa: E731
    readers = [threading.Thread(target=read, args=[x], daemon=True) for x in ('tubes', 'shown.mp4')]
    [reader.start() for reader in readers]
    run(HEART_MM, *ground, '--out', 'tubes', '--render', 'shown.mp4', cwd=tmp_path)
    [reader.join(60) for reader in readers]
    assert json.loads(received['tubes'])['video'] == str(tmp_path / 'a.mp4')
    assert (received['shown.mp4'][4:8], (tmp_path / 'tubes').is_fifo()) == (b'ftyp', True)

    with Output(tmp_path / 'found.jsonl', 'ground').held():
        done = run(HEART_MM, *ground, '--out', 'found.jsonl', cwd=tmp_path, succeeds=False)
    assert 'being written by another command' in done.stderr


def test_an_export_replaces_no_checkpoint_and_no_other_runs_model(released, tmp_path):
    last = (released / 'last.pth').copy(tmp_path / 'last.pth')
    with pytest.raises(InputError, match='exists'):
        export_model(released / 'adapted.safetensors', last)
    for _ in range(2):
        export_model(last, tmp_path / 'm.safetensors')
    with pytest.raises(InputError, match='exists'):
        export_model(released / 'last.pth', tmp_path / 'm.safetensors')
