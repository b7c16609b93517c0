"""What every base model owes to training, adaptation and inference. A new one joins `SMALL`."""

import copy
import re
from inspect import isabstract

import numpy as np
import pytest
import torch

from heart_mm.apis.configs import load_config
from heart_mm.apis.inferencer import TubeInferencer
from heart_mm.models import FeatureHead, Grounder
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import with_hub_files
from heart_mm.registry import MODELS
from heart_mm.structures.cells import OTHER_CHANNELS
from heart_mm.structures.targets import TubeTargets
from heart_mm.structures.views import Views
from tests.helpers import (
    EXAMPLE,
    REPO,
    changed,
    numbered_video,
    random_sample,
    snapshot,
    tiny_model_cfg,
)

CPU = torch.device('cpu')
LEVELS = ('visual', 'text', 'frame', 'video', 'decoder')
ROBERTA = dict(type='TransformerTextEncoder', name='distilbert/distilroberta-base')
SMALL = {
    'STCAT': ('heart/stcat_tiny', {}),
    'STCAT-resnet-roberta': (
        'heart/stcat_tiny',
        dict(backbone=dict(type='FrozenNormResNet', depth=18), text_encoder=ROBERTA),
    ),
    'TubeDETR': ('heart/tubedetr_tiny', dict(stride=3, passes=1)),
    'TubeDETR-no-actionness-head': ('heart/tubedetr_tiny', dict(loss=None)),
    'LinkedDetector': ('heart/owlvit', dict(key_stride=3, min_keys=2)),
    'FeatureHead': ('heart/features', dict(channels=24, axes=4, text_channels=16, familiar=0.0)),
    'HeatmapGrounder': (EXAMPLE / 'heatmap_tiny.py', {}),
}


@pytest.fixture(scope='module', params=SMALL)
def cfg(request):
    config, changes = SMALL[request.param]
    if request.param == 'LinkedDetector':
        changes = changes | {'name': str(request.getfixturevalue('tiny_detector'))}
    if request.param == 'FeatureHead':
        name = str(request.getfixturevalue('tiny_detector'))
        changes = changes | {'detector': dict(type='PretrainedDetector', name=name)}
    return load_config(config).to_dict()['model']['grounder'] | changes | {'precision': 'float32'}


@pytest.fixture(scope='module')
def built(cfg):
    torch.manual_seed(0)
    model = MODELS.build(cfg)
    with torch.no_grad():  # a part that starts at zero would hide what flows through it
        for weight in model.parameters():
            weight += 0.02 * torch.randn_like(weight) * (not weight.any())
    return model


@pytest.fixture
def model(built):
    built.zero_grad()
    built.precision = 'float32'
    return built.eval()


def make_batch(model, domain='source'):
    """Clips of different lengths and sizes, with sentences of different lengths."""
    torch.manual_seed(1)
    shapes = [(7, 32, 40), (12, 48, 24), (1, 32, 40), (2, 17, 33)]
    queries = ['the red disc', 'a man in a green hat and jeans walks to the left', 'it', 'who?']
    spans = [(2, 4), (0, 11), (0, 0), (1, 1)]
    inputs, samples = [], []
    for shape, query, span in zip(shapes, queries, spans, strict=True):
        pixels = torch.randint(256, (*shape, 3), dtype=torch.uint8)
        if isinstance(model, FeatureHead):
            cells = shape[0], shape[1] // 8, shape[2] // 8, 24 + OTHER_CHANNELS
            pixels = torch.randint(256, cells, dtype=torch.uint8)
        inputs.append(Views(model.data_preprocessor.normalise(pixels)))
        samples.append(random_sample(shape[0], query=query, span=span, domain=domain)[1])
    return inputs, samples


@pytest.fixture
def batch(model):
    return make_batch(model)


def registered():
    load_config(SMALL['HeatmapGrounder'][0])
    MODELS.import_from_location()
    parts = MODELS.module_dict.items()
    return {name for name, x in parts if issubclass(x, Grounder) and not isabstract(x)}


def test_every_registered_base_model_is_held_to_this():
    assert registered() == {name.partition('-')[0] for name in SMALL}


def test_no_adaptation_code_names_a_base_model():
    package = REPO / 'heart_mm'
    paths = [*package.glob('engine/**/*.py'), *package.glob('models/adaptation/*.py')]
    paths += [package / f'models/losses/{name}.py' for name in ('afa', 'gba')]
    names = re.compile('|'.join([*registered(), 'detr', 'owl']), re.IGNORECASE)
    assert [path.name for path in paths if names.search(path.read_text())] == []


@torch.no_grad()
def test_the_output_has_its_shapes_and_masks(model, batch):
    output = model(*batch)
    prediction, layers = output.prediction, len(output.prediction.boxes)
    assert prediction.frame_mask.sum(dim=1).tolist() == [7, 12, 1, 2]
    assert prediction.boxes.shape == (layers, 4, 12, 4)
    assert prediction.boundary_logits.shape == (layers, 4, 12, 2)
    assert prediction.actionness_logits.shape == (layers, 4, 12)
    assert ((prediction.boxes >= 0) & (prediction.boxes <= 1)).all()
    for level in LEVELS:
        values, mask = output.tokens(level)
        assert values.shape == (*mask.shape, model.width), level
        assert mask.dtype == torch.bool
        assert mask.reshape(4, -1).any(dim=1).all()
        assert values.isfinite().all()


@torch.no_grad()
def test_the_stages_run_apart_and_each_input_counts(model, batch):
    clips, sentences = [views.frames for views in batch[0]], [s.query for s in batch[1]]
    frames = model.encode_frames(clips)
    other = model.decode(model.fuse(frames, model.encode_text(sentences[::-1])))
    apart = model.decode(model.fuse(frames, model.encode_text(sentences)))  # `frames` is unspoilt
    whole = model.run(clips, sentences).prediction
    torch.testing.assert_close(apart.boxes, whole.boxes)
    perturbed = model.run(clips, sentences, lambda f: f.map(lambda x: x.roll(1, 3))).prediction
    for different in (other, perturbed):
        assert not torch.allclose(different.actionness_logits, whole.actionness_logits)


@torch.no_grad()
def test_a_clip_is_the_same_alone_and_in_any_batch(model, batch):
    inputs, samples = batch
    together, tubes = model(inputs, samples), model.predict(inputs, samples)
    for i, views in enumerate(inputs):
        alone = model([views], [samples[i]])
        for name in ('boxes', 'boundary_logits', 'actionness_logits'):
            in_batch = getattr(together.prediction, name)[:, i : i + 1, : len(views.frames)]
            torch.testing.assert_close(in_batch, getattr(alone.prediction, name), atol=1e-4, rtol=0)
        for level in LEVELS:
            (values, mask), (own, own_mask) = together.tokens(level), alone.tokens(level)
            torch.testing.assert_close(values[i][mask[i]], own[own_mask], atol=1e-4, rtol=0)

        (tube,), ids = model.predict([views], [samples[i]]), samples[i].frame_ids.tolist()
        assert tube.span == tubes[i].span
        assert [i for i in ids if tube.span[0] <= i <= tube.span[1]] == [*tube.visible()[0]]
        assert ids[0] <= tube.span[0] <= tube.span[1] <= ids[-1]
        assert (tube.boxes[:, 2:] >= tube.boxes[:, :2]).all()
        assert 0 <= tube.score <= 1
        np.testing.assert_allclose(tube.boxes / 120, tubes[i].boxes / 120, atol=1e-4)


def test_a_batchs_loss_is_the_mean_of_its_clips_with_boxes_pooled(model, batch):
    together = model(*batch, mode='loss')
    alone = [model([views], [sample], mode='loss') for views, sample in zip(*batch, strict=True)]
    boxes = [int(sample.gt_instances.visible.sum()) for sample in batch[1]]
    for name, value in together.items():
        is_per_box = name in ('loss_l1', 'loss_giou', 'loss_box', 'loss_cell_attention')
        mean = np.average([x[name].item() for x in alone], weights=boxes if is_per_box else None)
        assert value.item() == pytest.approx(mean, rel=1e-4), name


def test_a_dropped_clip_adds_nothing(model, batch):
    inputs, samples = batch
    output, targets = model(inputs, samples), TubeTargets.from_samples(samples, CPU)
    targets.kept[1:] = False
    torch.testing.assert_close(model.loss(output, targets), model(inputs[:1], samples[:1], 'loss'))

    targets.kept[:] = False
    total = sum(model.loss(output, targets).values())
    total.backward()
    assert total == 0
    assert not any(p.grad.any() for p in model.parameters() if p.grad is not None)


@torch.no_grad()
def test_frame_weights_weigh_the_box_terms(model, batch):
    output, targets = model(*batch), TubeTargets.from_samples(batch[1], CPU)

    def l1(*weights):
        targets.box_weights.zero_()[0, 2:5] = torch.tensor(weights)
        terms = model.loss(output, targets)
        return terms.get('loss_l1', terms.get('loss_box')).item()

    assert l1(0.5, 0, 2.5) == pytest.approx((0.5 * l1(1, 0, 0) + 2.5 * l1(0, 0, 1)) / 3)
    assert l1(1, 0, 0) != l1(0, 0, 1)


@pytest.mark.parametrize('precision', ['float32', 'bfloat16'])
def test_training_reaches_every_parameter_and_stays_finite(model, batch, precision):
    model.train().precision = precision
    output = model(*batch)
    sum(model.loss(output, TubeTargets.from_samples(batch[1], CPU)).values()).backward()
    assert output.prediction.boxes.dtype == torch.float32
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
    with torch.no_grad():
        (tube,) = model.eval().predict(batch[0][3:], batch[1][3:])
    assert np.isfinite(tube.boxes).all()


def test_the_encoders_are_its_own_and_apart_and_leave_a_decoder(model):
    encoders = model.encoders()
    assert encoders.keys() == {'visual', 'text', 'cross_modal'}
    owned = [p for encoder in encoders.values() for p in encoder.parameters()]
    assert len(set(owned)) == len(owned)
    assert set(owned) < set(model.parameters())


def test_heart_trains_the_student_by_a_change_of_config_alone(cfg):
    torch.manual_seed(0)
    settings = tiny_model_cfg()
    settings.grounder, settings.pseudo_labels.tau = cfg, None
    heart = MODELS.build(settings).train()
    heart.adapting = True
    source, target = (make_batch(heart.student, domain) for domain in ('source', 'target'))
    teacher, student = snapshot(heart.teacher), snapshot(heart.student)
    losses = heart(source[0] + target[0][::-1], source[1] + target[1][::-1], mode='loss')
    box = 'box' if isinstance(heart.student, FeatureHead) else 'l1'
    assert {'loss_gba', 'loss_afa_frame', f'loss_unsup_{box}', f'loss_{box}'} < losses.keys()
    heart.parse_losses(losses)[0].backward()
    torch.optim.SGD(heart.parameters(), lr=0.01).step()
    assert all(weight.isfinite().all() for weight in heart.parameters())
    assert not changed(teacher, snapshot(heart.teacher))
    heart.update_teacher(0.5)
    assert changed(teacher, snapshot(heart.teacher)) <= changed(student, snapshot(heart.student))
    assert changed(teacher, snapshot(heart.teacher))


def test_an_exported_model_answers_alike_and_sentences_share_a_clip(
    cfg, model, tmp_path, tiny_encoder
):
    is_head = isinstance(model, FeatureHead)
    pipeline = load_config(f'heart/{"features" if is_head else "stcat_tiny"}').to_dict()
    pipeline = pipeline['test_pipeline']
    if is_head:
        pipeline[2]['encoder'].update(name=str(tiny_encoder), cells=12)
    stored = ModelFile(model.state_dict(), copy.deepcopy(cfg), pipeline)
    with_hub_files(stored).write(tmp_path / 'model.safetensors')
    inferencer = TubeInferencer(weights=tmp_path / 'model.safetensors', device='cpu')
    video, sentences = numbered_video(tmp_path / 'v.mp4', 9), ['a dog', 'the man in a hat sits']
    together = inferencer(video, sentences)['predictions']

    inferencer.answerer.searcher.model = model
    for row, sentence in zip(together, sentences, strict=True):
        (alone,) = inferencer(video, sentence)['predictions']
        assert (alone['span'], alone['score']) == (row['span'], pytest.approx(row['score']))
        np.testing.assert_allclose(*([*x['boxes'].values()] for x in (alone, row)), atol=0.011)
    assert together[0]['score'] != together[1]['score']


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
@torch.no_grad()
def test_a_gpu_gives_the_cpus_tubes(model, batch):
    inputs, samples = batch
    moved = copy.deepcopy(model).cuda().predict([v.map(torch.Tensor.cuda) for v in inputs], samples)
    for on_cpu, on_gpu in zip(model.predict(inputs, samples), moved, strict=True):
        np.testing.assert_allclose(on_gpu.boxes / 120, on_cpu.boxes / 120, atol=1e-2)
