import csv

import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from heart_mm.errors import InputError
from heart_mm.io.formats.youcook2 import in_features, read_tracks
from heart_mm.models.weak import GloVeWords, LearnedWords, TransformerWords
from heart_mm.text.language import base_words, mentions, tagged_nouns
from heart_mm.text.noun_list import NounList

GLOVE = 'the 0.5 0.5\npan 1 2\nOlive 3 4\noil -1 0\npan 9 9\n. . . 7 7\negg 5 6\n'


@pytest.mark.parametrize(
    ('sentence', 'nouns'),
    [
        ('slice the guanciale', 'guanciale'),
        ('Heat some ghee in a pan.', 'ghee pan'),
        ('A Dog Runs', 'dog'),
        ('two men put leaves, knives and hummus on 3 plates', 'man leaf knife hummus plate'),
        ('the surfer\u2019s dog isn\u2019t on the board', 'surfer dog board'),
        ('add kimchi and miso to the tofu', 'kimchi miso tofu'),
        ('add tofu', 'tofu'),
        ('\u72d7 \u5728 \u8dd1', ''),
        ('stir it well', ''),
        ('?!', ''),
    ],
)
def test_the_tagger_gives_singular_nouns(sentence, nouns):
    assert tagged_nouns(sentence) == tuple(nouns.split())


def test_a_very_long_word_is_cut_for_the_tagger():
    assert tagged_nouns(f'the {"abc" * 1600} of a dog')[-1] == 'dog'


def test_a_list_finds_its_classes_in_order_with_repeats_and_the_longest_phrase():
    nouns = NounList(['Tomato', 'oil', 'olive oil', ['courgette', 'zucchini'], 'olive'])
    found = nouns.find('Olive-oil on TOMATOES, zucchinis, an olive and a tomato; boil in oil')
    assert found == ['olive oil', 'tomato', 'courgette', 'olive', 'tomato', 'oil']


def test_youcook2s_spellings_are_67_classes_with_or_without_its_table(youcook2):
    table = NounList(youcook2 / 'class_file.csv')
    with (youcook2 / 'class_file.csv').open() as file:
        rows = [[cell for cell in row[1:] if cell] for row in csv.reader(file)]
    assert table.classes == rows
    assert [len(set(map(base_words, row))) for row in rows] == [1] * 67
    assert len({base_words(row[0]) for row in rows}) == 67
    missed = [x for x in table.vocabulary if tagged_nouns(f'add the {x}') != base_words(x)]
    assert set(missed) <= {'it', 'them', 'that', 'they'}
    assert table.name_of('leaf') == 'leaves'
    files = 'yc2_bb_val_annotations.json', 'youcookii_annotations_trainval.json'
    for record in read_tracks(*(youcook2 / name for name in files), in_features('.')):
        assert table.name_of(record.noun) in table.find(record.query)
        assert mentions(record.query, record.noun)


@pytest.mark.parametrize(
    'text',
    [
        'pan,wok\nolive oil\n',
        '\ufeffPAN ; Wok\r\n\r\n;\r\n"Olive  oil"\r\n',
        'My kitchen\nnoun\tsynonym\npan\twok\nolive oil\npan',
        'synonym,noun\n0.0,pan,wok\n1.0,olive oil',
        'Kitchen\n0,pan,wok\n,olive oil',
        'Kitchen classes\nindex,name\n0,pan,,wok\n1,olive oil,,',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    (tmp_path / 'nouns.csv').write_text(text, newline='')
    assert NounList(tmp_path / 'nouns.csv').classes == [['pan', 'wok'], ['olive oil']]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('pan,wok\npot,woks', 'nouns.csv:2: "woks" also stands for "pan"'),
        ('pan, egg, oil', 'nouns.csv:1: these would be one class'),
        ('n/a,pan\n1,egg', 'nouns.csv:1: starts with no number'),
        ('\n\n', 'nouns.csv: no nouns'),
        ('pan\n' + 'x' * 200, 'nouns.csv:2: .* is not a noun'),
    ],
)
def test_a_wrong_list_is_named(tmp_path, text, message):
    (tmp_path / 'nouns.csv').write_text(text)
    with pytest.raises(InputError, match=message):
        NounList(tmp_path / 'nouns.csv')


def test_an_accent_may_be_a_character_of_its_own():
    assert NounList(['cre\u0300me']).find('add cr\u00e8me') == ['cr\u00e8me']


def test_a_thing_is_not_taken_for_a_header(tmp_path):
    (tmp_path / 'nouns.txt').write_text('bottle\nlabel\ncap')
    assert NounList(tmp_path / 'nouns.txt').vocabulary == ['bottle', 'label', 'cap']


def glove(tmp_path, text=GLOVE, **options):
    (tmp_path / 'glove.txt').write_text(text)
    words = GloVeWords(str(tmp_path / 'glove.txt'), **{'channels': 2, 'max_words': 9, **options})
    words.load_pretrained()
    return words


@pytest.mark.parametrize('header', ['', '7 2\n'])
@pytest.mark.parametrize('vocabulary', [None, ['pan', 'olive oil', 'wok']])
def test_glove_gives_the_files_vectors_and_keeps_them_in_its_weights(tmp_path, header, vocabulary):
    words = GloVeWords(channels=2, max_words=9, vocabulary=vocabulary)
    assert not words.knows('pan')
    words.load_state_dict(glove(tmp_path, header + GLOVE, vocabulary=vocabulary).state_dict())
    assert words(['olive oil', 'wok', 'pan']).tolist() == [[1, 2], [0, 0], [1, 2]]
    assert [words.knows(noun) for noun in ('pan', 'wok', 'egg')] == [True, False, not vocabulary]


def test_glove_keeps_the_top_of_the_file(tmp_path):
    assert [glove(tmp_path, max_words=2).knows(noun) for noun in ('pan', 'oil')] == [True, False]


@pytest.mark.parametrize(
    ('text', 'options', 'message'),
    [
        (GLOVE, {'channels': 200}, 'glove.txt:1: not a word and 200 numbers'),
        ('pan 1 2\negg 1 nan', {}, 'glove.txt:2: '),
        ('pan 1 2\negg 1 2 3', {}, 'glove.txt:2: '),
        (GLOVE, {'vocabulary': ['wok']}, 'has none of the nouns'),
    ],
)
def test_a_wrong_glove_file_is_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        glove(tmp_path, text, **options)


def test_learned_rows_follow_their_words_whatever_the_list_has_become():
    trained, words = (LearnedWords(4, x.split()) for x in ('pan egg oil', 'egg wok pan'))
    words.load_state_dict(trained.state_dict())
    assert torch.equal(words(['pan', 'egg']), trained(['pan', 'egg']))
    with pytest.raises(InputError, match='no "wok"'):
        words(['wok'])


def test_transformer_vectors_are_the_pretrained_encoders_means_also_in_training():
    words = TransformerWords()
    words.encoder.load_pretrained()
    name = words.encoder.name
    tokens = AutoTokenizer.from_pretrained(name)('olive oil', return_tensors='pt')
    expected = AutoModel.from_pretrained(name)(**tokens).last_hidden_state[0].mean(dim=0)
    torch.testing.assert_close(words.train()(['pan', 'olive oil'])[1], expected, atol=1e-4, rtol=0)
    assert not any(weight.requires_grad for weight in words.parameters())
