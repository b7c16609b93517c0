"""The student's view and the teacher's second look, against what the pixels show."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_convert, masks_to_boxes

from heart_mm.engine.hooks.health import negative_query
from heart_mm.evaluation.scores import score
from heart_mm.models import AgreementLabeller, StudentView
from heart_mm.models.adaptation.consistency import self_consistency
from heart_mm.models.adaptation.warps import draw_pace
from heart_mm.models.features import GrounderOutput, Prediction
from heart_mm.models.grounders.spans import boundaries_of_actionness, read_tubes
from heart_mm.structures import Record, Tube
from heart_mm.structures.frames import length_mask
from heart_mm.structures.targets import TubeTargets, span_mask

SIZES = (9, 60, 80), (6, 50, 40), (12, 64, 64)  # frames, height, width
CPU = torch.device('cpu')


def painted(dtype=torch.float32):
    """Clips with a moving block in channel 0 and a still one in channel 1, lit during the span."""
    clips, spans = [], []
    for length, height, width in SIZES:
        clip = torch.zeros(length, 3, height, width)
        first, last = sorted(torch.randperm(length)[:2].tolist())
        top, left = torch.randint(4, 12, (2,)).tolist()
        for t in range(first, last + 1):
            clip[t, 0, top + t : top + t + 20, left : left + 16] = 255
            clip[t, 1, -20:-4, -20:-4] = 255
        clips.append(clip.to(dtype))
        spans.append((first, last))
    return clips, torch.tensor(spans)


def seen(clips, channels=None):
    """(B, T) whether each frame shows the block, and its (B, T, 4) box."""
    lit = torch.zeros(len(clips), max(map(len, clips)), dtype=torch.bool)
    boxes = torch.zeros(*lit.shape, 4)
    for i, clip in enumerate(clips):
        masks = clip[:, channels[i] if channels else 0] > 127
        lit[i, : len(clip)] = shown = masks.flatten(1).any(dim=1)
        corners = masks_to_boxes(masks[shown]) + torch.tensor([0, 0, 1, 1])
        size = torch.tensor(clip.shape[:1:-1]).repeat(2)
        boxes[i, lit[i]] = box_convert(corners / size, 'xyxy', 'cxcywh')
    return lit, boxes


def tubes_of(clips, spans):
    lit, boxes = seen(clips)
    return TubeTargets(spans, boxes, lit.float(), torch.ones(len(clips), dtype=torch.bool))


class Reader:
    """Answers from the pixels: the sentence is the channel. `stuck` clips get a fixed box."""

    autocast = torch.no_grad

    def __init__(self, stuck=(), deaf=False):
        self.stuck, self.deaf = list(stuck), deaf

    def run(self, clips, sentences):
        return GrounderOutput(self.decode((clips, self.encode_text(sentences))), clips, None, None)

    def find_tubes(self, searches):
        def tubes(channels):
            prediction = self.run([x.frames for x in searches], channels).prediction
            return read_tubes(prediction, [x.frame_ids for x in searches], [(1, 1)] * len(channels))

        columns = zip(*(x.sentences for x in searches), strict=True)
        return list(zip(*map(tubes, columns), strict=True))

    def encode_text(self, sentences):
        return [0 if self.deaf else int(sentence) for sentence in sentences]

    def fuse(self, clips, channels):
        return clips, channels

    def decode(self, fused):
        lit, boxes = seen(*fused)
        boxes[self.stuck] = torch.tensor([0.2, 0.2, 0.05, 0.05])
        logits = 10.0 * (2 * lit - 1)[None]
        real = length_mask([len(clip) for clip in fused[0]], CPU)
        return Prediction(boxes[None], boundaries_of_actionness(logits), logits, real, None)


@pytest.mark.parametrize('dtype', [torch.float32, torch.uint8])
def test_the_tube_follows_its_object_into_the_students_view(dtype):
    widths, lengths = set(), set()
    for seed in range(30):
        torch.manual_seed(seed)
        clips, spans = painted(dtype)
        before = tubes_of(clips, spans)
        shown, tubes = StudentView()(clips, before)
        assert [(x.shape, x.dtype) for x in shown] == [(x.shape, x.dtype) for x in clips]
        lit, boxes = seen(shown)
        assert torch.equal(lit, span_mask(tubes.spans, lit.shape[1]))
        assert torch.equal(lit, tubes.box_weights > 0)
        torch.testing.assert_close(tubes.boxes[lit], boxes[lit], atol=1.3 / 40, rtol=0)
        widths.add(float(tubes.boxes[0, lit[0], 2][0] * 80 / 16))
        lengths.add(int(lit[2].sum() - before.box_weights[2].sum()))
    assert min(widths) < 0.8 < 1.25 < max(widths)
    assert min(lengths) < 0 < max(lengths)


def test_a_change_of_pace_keeps_the_order_and_the_span_for_every_span():
    torch.manual_seed(0)
    for length in range(1, 9):
        for first, last in zip(*np.triu_indices(length), strict=True):
            frames, (start, end) = draw_pace(length, (int(first), int(last)), pace=3.0)
            assert frames == sorted(frames)
            assert len(frames) == length > frames[-1]
            assert [t for t, x in enumerate(frames) if first <= x <= last] == [
                *range(start, end + 1)
            ]


def test_a_tube_with_no_box_keeps_the_whole_picture():
    clips, spans = painted()
    tubes = tubes_of(clips, spans)
    tubes.box_weights[1] = 0
    assert tubes.hulls()[1].tolist() == [0, 0, 1, 1]
    first, last = box_convert(tubes.boxes[0, spans[0]], 'cxcywh', 'xyxy')
    torch.testing.assert_close(tubes.hulls()[0], torch.cat([first[:2], last[2:]]))


def test_overlap_is_the_metrics_viou():
    torch.manual_seed(0)
    spans = torch.randint(8, (2, 20, 2)).sort().values
    one, other = (TubeTargets(x, 0.3 + 0.3 * torch.rand(20, 8, 4), None, None) for x in spans)

    def tube(tubes, i):
        corners = box_convert(tubes.boxes[i], 'cxcywh', 'xyxy').double().numpy()
        return Tube(tuple(tubes.spans[i].tolist()), np.arange(8), corners)

    wanted = [score(Record('', '', 'x', answer=tube(one, i)), tube(other, i)) for i in range(20)]
    assert one.overlap(other).tolist() == pytest.approx([x.viou for x in wanted], abs=1e-6)


def test_labels_that_hold_in_a_second_view_are_kept_and_the_bar_follows_the_data():
    torch.manual_seed(0)
    (clips, spans), labeller = painted(), AgreementLabeller()
    labels = labeller.label(Reader(stuck=[1]), clips, '000')
    assert labels.kept.tolist() == [True, False, True]
    assert torch.equal(labels.spans, spans)
    assert (labels.overlap(tubes_of(clips, spans))[[0, 2]] > 0.9).all()

    level = float(labeller.level)
    assert 0.55 < level < 0.8
    for _ in range(20):
        labeller.label(Reader(), clips, '000')
    assert level + 0.1 < labeller.level < 1


def test_the_label_free_score_ranks_a_right_model_over_a_stuck_or_deaf_one():
    def mean_score(model, negatives='111'):
        torch.manual_seed(0)
        clips, spans = painted()
        scores, shares = self_consistency(model, clips, '000', negatives, StudentView(prob=1.0))
        assert shares == pytest.approx((spans.diff()[:, 0] + 1) / torch.tensor([9, 6, 12]))
        return np.mean(scores)

    assert mean_score(Reader()) > 0.85
    assert mean_score(Reader(deaf=True)) <= 0
    assert mean_score(Reader(stuck=[0, 1, 2])) < -0.5
    assert mean_score(Reader(deaf=True), [None] * 3) > 0.85  # there is no other sentence to ask


def test_a_negative_query_has_other_words():
    records = [Record('', '', x) for x in ('A dog.', 'a dog', 'a cat', 'a dog')]
    assert [negative_query(records, i) for i in range(4)] == ['a cat', 'a cat', 'a dog', 'a cat']
    assert negative_query(records[:2], 0) is None
