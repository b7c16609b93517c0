import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from heart_mm.errors import InputError
from heart_mm.models import AFALoss, TemporalShift
from heart_mm.models.adaptation.vtr_detector import DomainBatch
from heart_mm.models.features import DomainOutput
from heart_mm.registry import MODELS
from tests.helpers import changed, random_sample, snapshot, tiny_grounder, tiny_model_cfg

UPSTREAM = {
    'visual': {'visual_encoder'},
    'text': {'text_encoder'},
    'frame': {'visual_encoder', 'text_encoder', 'cross_encoder'},
    'video': {'visual_encoder', 'text_encoder', 'cross_encoder'},
}


@pytest.fixture
def batch():
    torch.manual_seed(1)
    pairs = [
        random_sample(6, span=(1, 3)),
        random_sample(4, (24, 24), 'a long blue diamond', span=(0, 2)),
        random_sample(3, query='who?', domain='target'),
        random_sample(7, (40, 16), domain='target'),
    ]
    return [list(part) for part in zip(*pairs, strict=True)]


def heart(**options):
    torch.manual_seed(0)
    cfg = tiny_model_cfg()
    cfg.pseudo_labels.tau = 0.0
    model = MODELS.build({**cfg, **options}).train()
    model.adapting = True
    return model


def gradients(loss, module):
    parameters = {name: p for name, p in module.named_parameters() if p.requires_grad}
    found = torch.autograd.grad(loss, parameters.values(), allow_unused=True, retain_graph=True)
    return {name: g for name, g in zip(parameters, found, strict=True) if g is not None}


@pytest.mark.parametrize('level', UPSTREAM)
def test_only_the_encoders_below_a_discriminator_get_its_gradient_and_reversed(batch, level):
    model, afa, (inputs, samples) = tiny_grounder(), AFALoss(64, reversal=0.5), batch
    source, target = model(inputs[:2], samples[:2]), model(inputs[2:], samples[2:])
    results = afa(DomainOutput(source, None), DomainOutput(target, None))

    plain = accuracy = 0
    for output, label in ((source, 1.0), (target, 0.0)):
        values, mask = output.tokens(level)
        for clip, real in zip(values, mask, strict=True):
            logits = afa.discriminators[level](clip[real])
            error = binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))
            plain = plain + {'visual': 0.3, 'text': 0.3}.get(level, 1.0) * error / 4
            accuracy += ((logits > 0) == label).float().mean() / 4
    loss = results[f'loss_afa_{level}']
    torch.testing.assert_close((loss, results[f'afa_accuracy_{level}']), (plain, accuracy))

    on_discriminators = gradients(loss, afa)
    torch.testing.assert_close(on_discriminators, gradients(plain, afa))
    assert {name.split('.')[1] for name in on_discriminators} == {level}
    on_model = gradients(loss, model)
    reversed_plain = {name: -0.5 * g for name, g in gradients(plain, model).items()}
    torch.testing.assert_close(on_model, reversed_plain, atol=1e-7, rtol=1e-3)
    assert {name.split('.')[0] for name, g in on_model.items() if g.any()} == UPSTREAM[level]


def test_the_temporal_shift_moves_an_eighth_of_the_channels_within_each_clip(batch):
    frames = tiny_grounder().encode_frames([views.frames for views in batch[0]])
    clips, length, cells, width = frames.cells.shape
    stamps = torch.arange(clips * length).float().view(clips, length, 1, 1)
    frames.cells = stamps.repeat(1, 1, cells, width)
    moved = TemporalShift()(frames).cells - stamps
    direction = moved[0, 2, 0]  # -1 where a channel took the frame before
    assert [int((direction == d).sum()) for d in (-1, 0, 1)] == [4, 56, 4]
    for clip, real in zip(moved, frames.layout.lengths, strict=True):
        assert (clip[1 : real - 1] == direction).all()
        assert (clip[0] == direction.clamp(min=0)).all()
        assert (clip[real - 1] == direction.clamp(max=0)).all()
    assert not torch.equal(TemporalShift()(frames).cells - stamps, moved)


def test_the_visual_discriminator_reads_unshifted_features(batch):
    shifted, plain = (m(*batch, mode='loss') for m in (heart(), heart(temporal_shift=None)))
    assert shifted['loss_afa_visual'] == plain['loss_afa_visual']
    assert shifted['loss_afa_frame'] != plain['loss_afa_frame']
    assert shifted['pseudo_span'] == plain['pseudo_span']


def test_the_teacher_reads_the_weak_view_and_the_student_the_strong_one(batch):
    model = heart(temporal_shift=None)
    target = DomainBatch.select('target', *batch)
    labels, results = model.label(target).boxes, model(*batch, mode='loss')
    assert not model.teacher.training
    assert not labels.requires_grad

    target.inputs[0].frames += 1
    assert torch.equal(model.label(target).boxes, labels)
    assert model(*batch, mode='loss')['loss_afa_visual'] != results['loss_afa_visual']
    target.inputs[0].weak += 1
    assert not torch.equal(model.label(target).boxes, labels)


@pytest.mark.parametrize(
    ('part', 'marks'),
    [('afa', ('afa_',)), ('gba', ('gba',)), ('pseudo_labels', ('unsup', 'pseudo'))],
)
def test_each_part_can_be_switched_off(batch, part, marks):
    whole, rest = (
        heart(temporal_shift=None, **options)(*batch, mode='loss') for options in ({}, {part: None})
    )
    assert rest.keys() == {key for key in whole if not any(m in key for m in marks)} != whole.keys()
    assert rest['loss_l1'] == whole['loss_l1']


def test_the_weights_of_the_total_loss(batch):
    def terms(**options):
        return heart(temporal_shift=None, **options)(*batch, mode='loss')

    paper, other = terms(), terms(unsup_weight=0.5, gba=dict(type='GBALoss', weight=1.0))
    torch.testing.assert_close(paper['loss_gba'], 100 * other['loss_gba'])
    torch.testing.assert_close(paper['loss_unsup_l1'], 2 * other['loss_unsup_l1'])
    assert paper['loss_l1'] == other['loss_l1']


def test_a_step_in_bfloat16_stays_close_to_float32(batch):
    def step(precision):
        cfg = tiny_model_cfg(
            backbone=dict(type='FrozenNormResNet', depth=18),
            text_encoder=dict(type='TransformerTextEncoder', name='distilbert/distilroberta-base'),
            precision=precision,
        )
        model = heart(grounder=cfg.grounder).eval()
        total, logged = model.parse_losses(model(*batch, mode='loss'))
        total.backward()
        assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
        return {name: value.item() for name, value in logged.items()}

    exact, rounded = step('float32'), step('bfloat16')
    assert rounded != exact
    for name in ('loss_l1', 'loss_boundary', 'loss_afa_visual', 'loss_afa_frame'):
        assert rounded[name] == pytest.approx(exact[name], rel=0.05)


def test_a_batch_that_keeps_nothing_has_a_zero_loss(batch):
    results = heart(pseudo_labels=dict(type='PseudoLabelRefiner', tau=1.0))(*batch, mode='loss')
    assert [float(v.detach()) for k, v in results.items() if 'unsup' in k] == [0] * 5
    assert results['pseudo_kept'] == 0


def test_the_ema_moves_every_weight_and_buffer_of_the_teacher_and_nothing_else():
    model = heart()
    for tensor in model.student.state_dict().values():
        tensor += torch.rand_like(tensor) + 1 if tensor.is_floating_point() else 7
    before = snapshot(model)
    model.update_teacher(alpha=0.9)
    after = snapshot(model)
    assert changed(before, after) == {key for key in before if key.startswith('teacher.')}
    assert after['teacher.longest_clip'] == 7  # a count is copied
    for key in model.teacher.state_dict().keys() - {'longest_clip'}:
        expected = 0.9 * before[f'teacher.{key}'] + 0.1 * before[f'student.{key}']
        torch.testing.assert_close(after[f'teacher.{key}'], expected)


def test_a_base_models_weights_load_into_both_copies():
    model, weights = heart(), {k: v + 1 for k, v in snapshot(tiny_grounder()).items()}
    model.load_state_dict(weights)
    assert not changed(weights, snapshot(model.teacher)) | changed(weights, snapshot(model.student))


@pytest.mark.parametrize('options', [dict(hidden=32), dict(decoder_layers=1)])
def test_weights_of_another_model_are_refused(options):
    with pytest.raises(InputError, match='does not fit this model'):
        heart().load_state_dict(tiny_grounder(**options).state_dict())
