"""The losses against plain loops over the formulas."""

import math
from itertools import combinations, product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity, relu

from heart_mm.errors import InputError
from heart_mm.models.weak import RankingLoss, VisualClusteringLoss
from heart_mm.models.weak.losses import Matches, contextual_weights
from heart_mm.registry import MODELS
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.regions import Regions

NOUNS = ['pan', 'egg', 'oil', 'lid', 'cup']
SENTENCES = ['an egg in the pan', 'oil', 'the lid, the cup and the lid', 'oil on an egg']
LOSSES = {
    'contextual': RankingLoss(margin=2),
    'frame': RankingLoss(contextual=False, margin=2),
    'video': RankingLoss(contextual=False, bag='video', margin=2),
    'cluster': VisualClusteringLoss(),
}
MIL = dict(rank=dict(type='RankingLoss', margin=0.3), cluster=dict(type='VisualClusteringLoss'))
KINDS = {
    'MILGrounder': dict(losses=MIL, width=8, dropout=0.0),
    'LossWeightingGrounder': dict(dropout=0.0),
    'GroundR': dict(width=8),
}


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def scores_and_weights(clip, query):
    """(T, N, D) regions and one (D,) query."""
    scores = [max(query @ region for region in frame) for frame in clip]
    return scores, [(s - min(scores)) / (max(scores) - min(scores) + 1e-5) for s in scores]


def plain_ranking(clips, sentences, kind, margin):
    def similarity(clip, sentence):
        terms = []
        for query in sentence:
            scores, weights = scores_and_weights(clip, query)
            by_kind = {'frame': scores, 'video': [max(scores)]}
            terms.append(by_kind.get(kind) or [s * w for s, w in zip(scores, weights, strict=True)])
        return [mean(frame) for frame in zip(*terms, strict=True)]

    table = [[similarity(clip, sentence) for sentence in sentences] for clip in clips]
    return 10 * mean(
        relu(table[b][j][t] - table[b][b][t] + margin)
        + relu(table[j][b][t] - table[b][b][t] + margin)
        for b, j in product(range(len(clips)), repeat=2)
        for t in range(len(table[0][0]))
    )


def plain_clustering(clips, sentences):
    terms = []
    for clip, sentence in zip(clips, sentences, strict=True):
        for query in sentence:
            weights = [weight.detach() for weight in scores_and_weights(clip, query)[1]]
            picked = [max(frame, key=lambda region, q=query: q @ region) for frame in clip]
            terms += [
                1 - cosine_similarity(picked[t], picked[u], dim=0) * weights[t] * weights[u]
                for t, u in combinations(range(len(clip)), 2)
            ]
    return 41.3 * mean(terms)


def matches_of(clips, sentences, length=None, filler=0.0):
    length = length or max(map(len, sentences))
    rows = [torch.cat([x, x.new_full((length - len(x), x.shape[1]), filler)]) for x in sentences]
    mask = torch.arange(length) < torch.tensor([len(x) for x in sentences])[:, None]
    queries = torch.stack(rows)
    return Matches(torch.einsum('btnd,skd->bsktn', clips, queries), clips, queries, mask)


def drawn(seed, counts, frames=3, regions=4):
    torch.manual_seed(seed)
    clips = torch.randn(len(counts), frames, regions, 5, dtype=torch.double, requires_grad=True)
    return clips, [torch.randn(k, 5, dtype=torch.double, requires_grad=True) for k in counts]


batches = given(
    seed=st.integers(0, 10**6),
    counts=st.lists(st.integers(1, 3), min_size=2, max_size=4),
    frames=st.integers(2, 4),
    regions=st.integers(1, 4),
)
quickly = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.mark.parametrize('kind', LOSSES)
@quickly
@batches
def test_each_loss_and_its_gradient_equal_a_plain_loop(kind, seed, counts, frames, regions):
    clips, sentences = drawn(seed, counts, frames, regions)
    found = LOSSES[kind](matches_of(clips, sentences))
    is_ranking = kind != 'cluster'
    plain = (
        plain_ranking(clips, sentences, kind, 2)
        if is_ranking
        else plain_clustering(clips, sentences)
    )
    torch.testing.assert_close(found, plain)
    inputs = [clips, *sentences] if is_ranking else [clips]
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs), torch.autograd.grad(plain, inputs)
    )


@pytest.mark.parametrize('kind', LOSSES)
@quickly
@batches
def test_neither_order_nor_padding_changes_a_loss(kind, seed, counts, frames, regions):
    clips, sentences = drawn(seed, counts, frames, regions)
    order, loss = torch.randperm(len(counts)).tolist(), LOSSES[kind]
    expected = loss(matches_of(clips, sentences))
    shuffled = matches_of(clips[order], [sentences[i] for i in order])
    torch.testing.assert_close(loss(shuffled), expected)
    torch.testing.assert_close(loss(matches_of(clips, sentences, length=7, filler=99.0)), expected)


def test_fixed_weights_change_only_the_gradient():
    clips, sentences = drawn(0, [1, 1])
    found = RankingLoss(margin=99, fixed_weights=True)(matches_of(clips, sentences))
    torch.testing.assert_close(found, plain_ranking(clips, sentences, 'contextual', 99))
    # No hinge is slack, and each of the 2 x 2 x 3 terms holds a pair's score twice.
    pairs = [(b, j, *scores_and_weights(clips[b], sentences[j][0])) for b in (0, 1) for j in (0, 1)]
    plain = sum(
        (-1) ** (b == j) * 2 * score * weight.detach() * 10 / 12
        for b, j, scores, weights in pairs
        for score, weight in zip(scores, weights, strict=True)
    )
    torch.testing.assert_close(*(torch.autograd.grad(loss, clips) for loss in (found, plain)))


def test_the_worked_example_of_contextual_similarity():
    scores = torch.tensor([2.0, 4.0, 3.0])
    assert (scores * contextual_weights(scores)).tolist() == pytest.approx([0, 4, 1.5], abs=1e-4)
    assert contextual_weights(torch.tensor([[3.0, 3.0]])).tolist() == [[0, 0]]
    assert contextual_weights(torch.tensor([3.0])).tolist() == [0]


def test_clustering_looks_at_each_clips_own_frames():
    """Read from the batch's first frame, the second clip's two winners would be one region."""
    clips = torch.tensor([[[[0.0, 1]], [[0, 1]], [[0, 1]]], [[[1, 1]], [[1, -1]], [[0, 5]]]])
    query = torch.tensor([[1.0, 0]])
    assert VisualClusteringLoss(1)(matches_of(clips, [query, query])) == pytest.approx(1)
    clips[1, 1] = clips[1, 0]  # now they do agree, in one of the six pairs of frames
    assert VisualClusteringLoss(1)(matches_of(clips, [query, query])) == pytest.approx(5 / 6, 1e-4)


def test_one_frame_has_nothing_to_cluster():
    assert VisualClusteringLoss(1)(matches_of(*drawn(0, [1, 2], frames=1))) == 1


def test_a_whole_clip_has_no_contextual_weight():
    with pytest.raises(InputError, match='contextual=False'):
        RankingLoss(bag='video')


def model_and_batch(kind, frames=7, **options):
    torch.manual_seed(0)
    parts = dict(
        nouns=dict(type='ListedNouns', classes=NOUNS), words=dict(type='LearnedWords', channels=8)
    )
    model = MODELS.build(
        dict(type=kind, channels=6, feature_scale=0.5, **parts, **KINDS[kind] | options)
    )
    inputs = [Regions(torch.randn(frames, 3, 6), None, None) for _ in SENTENCES]
    return model, inputs, [TubeDataSample(metainfo={'query': query}) for query in SENTENCES]


def total(model, inputs, samples):
    return sum(model(inputs, samples, mode='loss').values())


def word_vectors(model):
    table = dict(zip(NOUNS, model.words.embedding.weight, strict=True))
    named = [['egg', 'pan'], ['oil'], ['lid', 'cup', 'lid'], ['oil', 'egg']]
    return named, [torch.stack([table[noun] for noun in nouns]) for nouns in named]


def assert_same_gradients(model, found, plain):
    torch.testing.assert_close(found, plain)
    weights = list(model.parameters())
    gradients = (torch.autograd.grad(loss, weights) for loss in (found, plain))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize('kind', KINDS)
def test_the_order_of_a_batch_does_not_change_a_models_loss(kind):
    model, inputs, samples = model_and_batch(kind)
    expected = total(model, inputs, samples)
    for order in ([3, 2, 1, 0], [1, 3, 0, 2]):
        shuffled = total(model, [inputs[i] for i in order], [samples[i] for i in order])
        torch.testing.assert_close(shuffled, expected)


def test_the_model_is_the_posters_with_no_padding_in_its_batch_norm():
    model, inputs, samples = model_and_batch('MILGrounder')
    clips = [model.region_layers[0](0.5 * x.features).tanh() for x in inputs]
    vectors, norm = word_vectors(model)[1], model.word_layers[1]
    words = model.word_layers[0](torch.cat(vectors))
    words = (words - words.mean(dim=0)) / (words.var(dim=0, correction=0) + 1e-5).sqrt()
    sentences = (norm.weight * words + norm.bias).tanh().split([len(x) for x in vectors])
    plain = plain_ranking(clips, sentences, 'contextual', 0.3) + plain_clustering(clips, sentences)
    assert_same_gradients(model, total(model, inputs, samples), plain)


@pytest.mark.parametrize(('weighting', 'interaction'), [(True, True), (True, False), (False, True)])
def test_loss_weighting_equals_a_plain_loop(weighting, interaction):
    model, inputs, samples = model_and_batch(
        'LossWeightingGrounder', loss_weighting=weighting, object_interaction=interaction
    )
    clips = [relu(model.region_layers[0](0.5 * x.features)) for x in inputs]
    named, sentences = word_vectors(model)

    def score(clip, sentence, t):
        return mean(
            max((q @ v / math.sqrt(8)).sigmoid() for v in clips[clip][t])
            for q in sentences[sentence]
        )

    def guess(sentence, t):
        angles = [[k / 10000 ** (i // 2 * 2 / 8) for i in range(8)] for k in range(len(sentence))]
        places = [
            [(math.cos if i % 2 else math.sin)(x) for i, x in enumerate(row)] for row in angles
        ]
        encoded = model.interaction.encoder(sentence + torch.tensor(places))
        return (
            model.interaction.head(torch.cat([encoded, sentence], dim=1))
            .sigmoid()[:, t // 2]
            .mean()
        )

    terms = []
    for b, t in product(range(4), range(7)):
        matched = score(b, b, t)
        hinge = mean(
            (relu(score(b, j, t) - matched + 0.1) + relu(score(j, b, t) - matched + 0.1)) / 2
            for j in range(4)
            if not set(named[b]) & set(named[j])
        )
        confidence = mean([matched] * weighting + ([guess(sentences[b], t)] if interaction else []))
        terms.append(0.9 * confidence * hinge - 0.1 * (2 * confidence).log())
    assert_same_gradients(model, total(model, inputs, samples), mean(terms))


def test_a_rank_penalty_comes_off_the_later_proposals():
    plain, inputs, samples = model_and_batch('MILGrounder')
    wary = model_and_batch('MILGrounder', rank_penalty=2)[0]
    lost = plain(inputs, samples).similarity - wary(inputs, samples).similarity
    torch.testing.assert_close(lost, torch.tensor([0, math.log(4), math.log(9)]).expand_as(lost))


def test_groundr_equals_a_plain_loop():
    model, inputs, samples = model_and_batch('GroundR')
    terms = []
    for regions, nouns, vectors in zip(inputs, *word_vectors(model), strict=True):
        for (noun, vector), frame in product(
            zip(nouns, vectors, strict=True), 0.5 * regions.features
        ):
            hidden = relu(model.word_layer(vector) + model.region_layer(frame))
            pooled = (model.attention(hidden).softmax(dim=0) * frame).sum(dim=0)
            terms.append(-model.classifier(pooled).log_softmax(dim=0)[NOUNS.index(noun)])
    assert_same_gradients(model, total(model, inputs, samples), mean(terms))


@pytest.mark.parametrize('kind', KINDS)
def test_a_batch_whose_sentences_all_share_their_nouns_stays_finite(kind):
    model, inputs, _ = model_and_batch(kind)
    assert total(model, inputs, [TubeDataSample(metainfo={'query': 'oil'})] * 4).isfinite()
    assert model.score_levels.isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
@pytest.mark.parametrize('kind', KINDS)
def test_a_gpu_gives_the_same_loss(kind):
    model, inputs, samples = model_and_batch(kind)
    expected = total(model, inputs, samples)
    torch.testing.assert_close(
        total(model.cuda(), inputs, samples).cpu(), expected, atol=1e-3, rtol=1e-3
    )
