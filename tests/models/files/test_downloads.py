"""Checkpoints from the web and models from the hub, against servers that we control."""

import argparse
import io
import sys
import time
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig

from heart_mm.errors import InputError
from heart_mm.models.files.download import download
from heart_mm.models.files.hub import HubFiles
from heart_mm.models.files.torch_files import read_torch_file
from heart_mm.models.layers.backbones import FrozenNormResNet
from tests.helpers import Payload, run
from tests.processes import FORKS
from tests.servers import send, serving


def as_bytes(content):
    torch.save(content, file := io.BytesIO())
    return file.getvalue()


WEIGHTS = as_bytes({'model': {'a': torch.arange(5000.0)}})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    return tmp_path / 'hub/checkpoints'


def test_four_processes_download_once(cache):
    def slowly(request):
        time.sleep(1)
        send(request, WEIGHTS)

    with (
        serving(slowly) as (address, asked),
        FORKS.Pool(4, torch.hub.set_dir, [cache.parent]) as pool,
    ):
        paths = pool.starmap(download, [(f'{address}/a.pth', '')] * 4, chunksize=1)
    assert asked == ['/a.pth']
    assert [path.read_bytes() for path in paths] == [WEIGHTS] * 4


def test_a_download_that_breaks_off_is_tried_again(cache):
    def cut_first(request):
        send(request, WEIGHTS if len(asked) > 1 else WEIGHTS[:999], promised=len(WEIGHTS))

    with serving(cut_first) as (address, asked):
        assert download(f'{address}/a.pth', '').read_bytes() == WEIGHTS
    assert len(asked) == 2


def test_only_a_damaged_download_is_deleted(cache, tmp_path):
    files = {'/cut.pth': WEIGHTS[:999], '/code.pth': as_bytes(Payload(tmp_path / 'ran'))}
    with serving(lambda request: send(request, files[request.path])) as (address, _):
        with pytest.raises(InputError, match=r'cut\.pth \(it arrives damaged.* By hand'):
            download(f'{address}/cut.pth', 'By hand.')
        kept = download(f'{address}/code.pth', '')
    assert list(cache.glob('*.pth')) == [kept]
    with pytest.raises(InputError, match='more than plain weights'):
        read_torch_file(kept, '')
    assert not (tmp_path / 'ran').exists()


def test_a_path_among_the_authors_arguments_is_read(tmp_path):
    torch.save({'args': argparse.Namespace(output_dir=Path('/jobs/7'))}, tmp_path / 'a.pth')
    assert read_torch_file(tmp_path / 'a.pth', '')['args'].output_dir.parts == ('/', 'jobs', '7')


def test_a_file_from_before_torch_1_6_is_named_as_such(tmp_path):
    torch.save({}, path := tmp_path / 'old.pth', _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r'old\.pth: .* before 1\.6.* save it again'):
        FrozenNormResNet(18, str(path)).load_pretrained()


LOAD_ALL = """
from heart_mm.models import FrozenNormResNet, TransformerTextEncoder
from heart_mm.models.encoders.owlvit import OwlViTEncoder
from heart_mm.models.encoders.detector_proposals import DetectorProposals
FrozenNormResNet(18, 'timm/resnet18.a1_in1k').load_pretrained()
text = TransformerTextEncoder('sentence-transformers/all-MiniLM-L6-v2')
text.load_pretrained()
towers, proposer = OwlViTEncoder('google/owlvit-base-patch32', None, 0), DetectorProposals()
towers.load_pretrained()
print(text.tokenize(['a dog']), towers.files.tokenizer.encode('a dog').ids, proposer.fingerprint)
print(type(proposer.network).__name__)
"""


def test_a_second_run_asks_the_hub_nothing(capsys):
    exec(LOAD_ALL, {})
    first = capsys.readouterr().out
    with serving(lambda request: request.send_error(503)) as (address, asked):
        hub = dict(HF_ENDPOINT=address, HF_HUB_DISABLE_TELEMETRY=1)
        assert run(sys.executable, '-c', LOAD_ALL, **hub).stdout == first
    assert asked == []


def test_a_config_alone_is_not_taken_for_a_tokenizer(tmp_path):
    AutoConfig.for_model('roberta').save_pretrained(tmp_path)
    with pytest.raises(InputError, match='tokenizer has no vocabulary'):
        HubFiles(str(tmp_path), None, 'name').tokenizer.encode('a dog')


def test_a_cache_that_holds_only_the_config_is_completed(tmp_path):
    script = (
        'from heart_mm.models.files.hub import HubFiles\n'
        "print(HubFiles('FacebookAI/roberta-base', None, '').tokenizer.encode('a dog').ids)"
    )
    printed = run(sys.executable, '-c', script, HF_HUB_CACHE=tmp_path).stdout
    assert printed.strip() == '[0, 102, 2335, 2]'


def test_a_hub_that_keeps_breaking_off_gets_a_message(tmp_path):
    def cut(request):
        send(request, b'', promised=999, ETag='"1"', X_Repo_Commit='1' * 40)

    script = (
        'import time; time.sleep = lambda _: None\n'
        'from heart_mm.errors import InputError\n'
        'from heart_mm.models import FrozenNormResNet\n'
        "try: FrozenNormResNet(18, 'some/model').load_pretrained()\n"
        'except InputError as error: print(error)'
    )
    with serving(cut) as (address, _):
        done = run(sys.executable, '-c', script, HF_ENDPOINT=address, HF_HUB_CACHE=tmp_path)
    assert 'Cannot load the pretrained model some/model' in done.stdout
