import base64
import json

import pytest

from heart_mm.models.files.allowed_hub_files import check_hub_files
from heart_mm.models.files.hub import HubFiles


def stored(name):
    return json.loads(json.dumps(HubFiles(str(name), None, '').to_store()))


def replace(content):
    return {'type': 'Replace', 'pattern': {'String': 'd'}, 'content': content}


def mapping(content):
    return {'type': 'Precompiled', 'precompiled_charsmap': base64.b64encode(content).decode()}


def framing(token):
    return {'type': 'BertProcessing', 'sep': ['a', token], 'cls': ['b', token]}


@pytest.mark.parametrize(
    'change',
    [
        {'normalizer': replace('d' * 1000)},
        {'normalizer': {'type': 'Sequence', 'normalizers': [replace('dd')] * 12}},
        {'normalizer': {'normalizers': [replace('dd')] * 12}},
        {'normalizer': mapping(bytes(4) + b'd' * 1000)},
        {'normalizer': mapping(b'\xff')},
        {'post_processor': {'type': 'Sequence', 'processors': [framing(1)] * 2}},
        {'post_processor': framing(10**8)},
        {'post_processor': None},
    ],
)
def test_a_tokenizer_gives_few_tokens_and_only_known_ones(tiny_detector, change):
    files = stored(tiny_detector)
    check_hub_files(files, 'LinkedDetector', 'it')
    files['tokenizer'] = json.dumps(json.loads(files['tokenizer']) | change)
    with pytest.raises(ValueError, match='tokenizer that is damaged'):
        check_hub_files(files, 'LinkedDetector', 'it')


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'image_size': 512, 'patch_size': 1}, '512 patches'),
        ({'num_labels': 10**6}, 'num_labels may not be'),
        ({'hidden_size': 1e12}, 'cannot be used.*hidden_size'),
    ],
)
def test_sizes_that_few_weights_could_meet_are_bounded_too(tiny_detector, change, message):
    files = stored(tiny_detector)
    files['config']['vision_config'] |= change
    with pytest.raises(ValueError, match=message):
        check_hub_files(files, 'LinkedDetector', 'it')


@pytest.mark.parametrize('kind', ['mra', 'yoso', 'fnet', 'longformer'])
def test_a_text_model_is_of_a_listed_kind(kind):
    files = stored('sentence-transformers/all-MiniLM-L6-v2')
    check_hub_files(files, 'TransformerWords', 'it')
    files['config']['model_type'] = kind
    with pytest.raises(ValueError, match='does not take'):
        check_hub_files(files, 'TransformerWords', 'it')
