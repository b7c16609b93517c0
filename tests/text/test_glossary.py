from heart_mm.text.glossary import Glossary

SOURCE = ['the red dog', 'the blue cat', 'the grey fox', 'the tan owl']


def test_a_new_word_is_explained_by_the_known_word_that_it_keeps_meeting():
    target = ['the crimson red dog', 'the Crimson cat', 'the cat, blue azure'] * 5
    target += ['well the grey fox', 'the tan owl'] * 10 + ['the rare fox'] * 4
    glossary = Glossary(SOURCE, target)
    assert glossary.glosses == {'crimson': 'red', 'azure': 'blue'}  # "the" is beside everything
    assert glossary.explain('Well, a CRIMSON fox!') == 'Well, a CRIMSON red fox!'
    assert glossary.explain('the crimson red dog') == 'the crimson red dog'


def test_with_no_new_words_nothing_changes():
    assert Glossary(SOURCE, SOURCE * 9).glosses == Glossary(SOURCE, []).glosses == {}
