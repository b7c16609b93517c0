import numpy as np
import pytest
import torch

from heart_mm.errors import InputError
from heart_mm.structures.targets import TubeTargets
from tests.helpers import random_sample, tiny_grounder

CPU = torch.device('cpu')


@pytest.fixture
def batch():
    torch.manual_seed(1)
    pairs = [
        random_sample(7, (32, 40), 'the red disc', span=(2, 4)),
        random_sample(12, (48, 24), 'which green shape lights up at the left?', span=(0, 11)),
        random_sample(1, (32, 40), 'it', span=(0, 0)),
        random_sample(2, (17, 33), 'a blue one', span=(1, 1)),
    ]
    return [list(part) for part in zip(*pairs, strict=True)]


def run(model, inputs, samples):
    return model(inputs, samples, mode='tensor')


@pytest.mark.parametrize(
    'parts',
    [
        {},
        dict(
            backbone=dict(type='FrozenNormResNet', depth=18),
            text_encoder=dict(type='TransformerTextEncoder', name='distilbert/distilroberta-base'),
        ),
    ],
    ids=['tiny', 'resnet-roberta'],
)
@torch.no_grad()
def test_a_clip_is_the_same_alone_and_in_any_batch(batch, parts):
    model, (inputs, samples) = tiny_grounder(**parts), batch
    together, tubes = run(model, inputs, samples).prediction, model.predict(inputs, samples)
    for i, views in enumerate(inputs):
        alone = run(model, [views], [samples[i]]).prediction
        for name in ('boxes', 'boundary_logits', 'actionness_logits'):
            in_batch = getattr(together, name)[:, i : i + 1, : len(views.frames)]
            torch.testing.assert_close(in_batch, getattr(alone, name), atol=1e-4, rtol=0)
        (tube,) = model.predict([views], [samples[i]])
        assert tube.span == tubes[i].span
        assert tube.frames.tolist() == samples[i].frame_ids.tolist()
        np.testing.assert_allclose(tube.boxes / 120, tubes[i].boxes / 120, atol=1e-4)


def test_a_batchs_loss_is_the_mean_of_its_clips_with_boxes_pooled(batch):
    model, (inputs, samples) = tiny_grounder(), batch
    together = model(inputs, samples, mode='loss')
    alone = [model([views], [sample], mode='loss') for views, sample in zip(*batch, strict=True)]
    boxes = [int(sample.gt_instances.visible.sum()) for sample in samples]
    for name, value in together.items():
        is_per_box = name in ('loss_l1', 'loss_giou', 'loss_cell_attention')
        mean = np.average([x[name].item() for x in alone], weights=boxes if is_per_box else None)
        assert value.item() == pytest.approx(mean, rel=1e-4), name


def test_a_dropped_clip_adds_nothing(batch):
    model, (inputs, samples) = tiny_grounder(), batch
    output, targets = run(model, inputs, samples), TubeTargets.from_samples(samples, CPU)
    targets.kept[1:] = False
    torch.testing.assert_close(model.loss(output, targets), model(inputs[:1], samples[:1], 'loss'))

    targets.kept[:] = False
    total = sum(model.loss(output, targets).values())
    total.backward()
    assert total == 0
    assert all((p.grad == 0).all() for p in model.parameters() if p.requires_grad)


def test_frame_weights_weigh_the_box_terms(batch):
    model, inputs, samples = tiny_grounder(), batch[0][:1], batch[1][:1]
    output, targets = run(model, inputs, samples), TubeTargets.from_samples(samples, CPU)
    targets.box_weights[0, 2:5] = torch.tensor([0.5, 0.0, 2.5])
    errors = (output.prediction.boxes[:, 0] - targets.boxes[0]).abs().sum(dim=2)
    expected = (0.5 * errors[:, 2] + 2.5 * errors[:, 4]) / 3
    torch.testing.assert_close(model.tube_loss.terms(output, targets)['l1'], expected)


@pytest.mark.parametrize('precision', ['float32', 'bfloat16'])
def test_training_with_heavy_dropout_reaches_every_parameter_and_stays_finite(batch, precision):
    model = tiny_grounder(dropout=0.6, head_dropout=0.3, precision=precision).train()
    sum(model(*batch, mode='loss').values()).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


@torch.no_grad()
def test_bfloat16_is_used_and_stays_close(batch):
    exact, rounded = (run(tiny_grounder(precision=p), *batch) for p in ('float32', 'bfloat16'))
    assert rounded.frames.cells.dtype == torch.bfloat16
    assert rounded.prediction.boxes.dtype == torch.float32
    torch.testing.assert_close(rounded.prediction.boxes, exact.prediction.boxes, atol=0.02, rtol=0)


def test_a_clip_past_the_time_table_is_refused():
    with pytest.raises(InputError, match='max_frames'):
        run(tiny_grounder(max_frames=4), *([part] for part in random_sample(5)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
@torch.no_grad()
def test_a_gpu_gives_the_cpus_boxes(batch):
    inputs, samples = batch
    on_cpu = run(tiny_grounder(), inputs, samples).prediction.boxes
    on_gpu = run(tiny_grounder().cuda(), [v.map(torch.Tensor.cuda) for v in inputs], samples)
    torch.testing.assert_close(on_gpu.prediction.boxes.cpu(), on_cpu, atol=1e-2, rtol=0)
