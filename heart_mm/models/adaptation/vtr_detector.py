import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from mmengine.dist import all_reduce
from mmengine.model import BaseModel
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from heart_mm.errors import InputError
from heart_mm.models.adaptation.student_view import Change
from heart_mm.models.features import DomainOutput
from heart_mm.models.files.weights import check_state_dict, weights_below
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import read_targets
from heart_mm.registry import MODELS
from heart_mm.structures.data_sample import DOMAINS, LABELLED_TARGET, SOURCE, TARGET, TubeDataSample
from heart_mm.structures.targets import TubeTargets, count_together
from heart_mm.structures.views import Views


class DomainBatch(NamedTuple):
    """One domain's share of a batch."""

    inputs: list[Views]
    samples: list[TubeDataSample]

    @classmethod
    def select(cls, domain: str, inputs: list[Views], samples: list[TubeDataSample]) -> Self:
        members = [
            i for i, sample in enumerate(samples) if sample.get('domain', 'source') == domain
        ]
        return cls([inputs[i] for i in members], [samples[i] for i in members])

    @property
    def strong(self) -> list[Tensor]:
        return [views.frames for views in self.inputs]

    @property
    def weak(self) -> list[Tensor]:
        return [views.frames if views.weak is None else views.weak for views in self.inputs]

    @property
    def sentences(self) -> list[str]:
        return [sample.query for sample in self.samples]


@dataclass
class Supervision:
    """What the student is to learn from one domain's share of a batch."""

    labels: TubeTargets  # true or pseudo, on the clips as they are
    tubes: TubeTargets  # the same in the student's view
    warps: Sequence[Change] | None = None  # from the clips to that view


@MODELS.register_module()
class VTRDetector(BaseModel):
    """The paper's video tube retrieval (VTR) detector.

    It is two copies of a base model: a student that trains, and a teacher that labels the target.
    In the source stage only the supervised loss applies. In adaptation so does every part that is
    not None. With the first four, this is HEART.

    Args:
        grounder: the base model.
        pseudo_labels: turns the teacher's predictions into targets for the student.
        temporal_shift: perturbs the student's frame features.
        afa, gba, mdd, cst: losses between the two domains.
        unsup_weight: of the loss on pseudo labels.
        unsup_terms: the only terms of the base model's loss that pseudo labels feed.
        student_view: changes every clip that has a tube, and the tube with it, in both stages.
    """

    teacher_is_current: Tensor

    def __init__(
        self,
        grounder: dict[str, Any],
        pseudo_labels: dict[str, Any] | None = None,
        temporal_shift: dict[str, Any] | None = None,
        afa: dict[str, Any] | None = None,
        gba: dict[str, Any] | None = None,
        unsup_weight: float = 1.0,
        student_view: dict[str, Any] | None = None,
        mdd: dict[str, Any] | None = None,
        cst: dict[str, Any] | None = None,
        unsup_terms: Sequence[str] | None = None,
    ) -> None:
        student: Grounder = MODELS.build(grounder)
        super().__init__(student.data_preprocessor)
        self.student = student
        self.teacher = copy.deepcopy(student).requires_grad_(False).eval()
        self.pseudo_labels = MODELS.build(pseudo_labels) if pseudo_labels else None
        self.temporal_shift = MODELS.build(temporal_shift) if temporal_shift else None
        self.student_view = MODELS.build(student_view) if student_view else None
        self.alignment = nn.ModuleDict()
        if afa:
            self.alignment['afa'] = MODELS.build({**afa, 'width': student.width})
        for name, part in {'gba': gba, 'mdd': mdd, 'cst': cst}.items():
            if part:
                self.alignment[name] = MODELS.build(part)
        self.unsup_weight, self.unsup_terms = unsup_weight, unsup_terms
        self.adapting = False  # the loop sets this
        # False once the student has trained on and no EMA has followed it.
        self.register_buffer('teacher_is_current', torch.tensor(True))

    @property
    def uses_target(self) -> bool:
        return self.pseudo_labels is not None or len(self.alignment) > 0

    @property
    def evaluated(self) -> Grounder:
        """The model that answers: the teacher, unless it no longer follows the student."""
        return self.teacher if self.teacher_is_current else self.student

    def init_weights(self) -> None:
        if not self._is_init:
            self.student.init_weights()
            self.start_from(self.student.state_dict())

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Give both the student and the teacher these weights of a base model."""
        self.student.load_state_dict(weights)
        self.teacher.load_state_dict(weights)
        self.teacher_is_current.fill_(True)
        self._is_init = True

    @torch.no_grad()
    def update_teacher(self, alpha: float) -> None:
        """teacher = alpha x teacher + (1 - alpha) x student, buffers included."""
        teacher = [*self.teacher.parameters(), *self.teacher.buffers()]
        student = [*self.student.parameters(), *self.student.buffers()]
        averaged, goals = [], []
        for own, goal in zip(teacher, student, strict=True):
            if own.is_floating_point():
                averaged.append(own)
                goals.append(goal)
            else:
                own.copy_(goal)
        get_ema_multi_avg_fn(alpha)(averaged, goals, None)
        self.teacher_is_current.fill_(True)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def forward(  # type: ignore[override]
        self,
        inputs: list[Views],
        data_samples: list[TubeDataSample],
        mode: str = 'tensor',
        plan: dict[str, Supervision] | None = None,
    ) -> Any:
        if mode == 'loss':
            if plan is None:
                (plan,) = self.plan_step([{'inputs': inputs, 'data_samples': data_samples}])
            return self.loss(inputs, data_samples, plan)
        if mode == 'predict' and self.adapting and self.evaluated is self.teacher:
            tubes = self.student.predict(inputs, data_samples)
            for sample, tube in zip(data_samples, tubes, strict=True):
                sample.student_tube = tube
        return self.evaluated(inputs, data_samples, mode)

    def plan_step(self, batches: Iterable[dict[str, Any]]) -> list[dict[str, Supervision]]:
        """Each batch's tubes by domain, before the student sees any.

        Losses divide by the boxes and kept labels of the whole step, which are known only once the
        teacher has labelled all of it.
        """
        plans = [self._plan(batch['inputs'], batch['data_samples']) for batch in batches]
        for domain in plans[0]:
            counts = count_together([plan[domain].tubes for plan in plans])
            for plan in plans:
                plan[domain].tubes.counts = counts
        return plans

    def loss(
        self, inputs: list[Views], samples: list[TubeDataSample], plan: dict[str, Supervision]
    ) -> dict[str, Tensor]:
        self.teacher_is_current.fill_(False)
        source, target, labelled_target = (DomainBatch.select(d, inputs, samples) for d in DOMAINS)
        results: dict[str, Tensor] = {}
        if source.samples:
            on_source = self.forward_student(source, plan[SOURCE])
            results |= self._terms(on_source, 'loss')
        if labelled_target.samples:
            seen = self.forward_student(labelled_target, plan[LABELLED_TARGET])
            results |= self._terms(seen, 'loss_labelled_target')
        if target.samples:
            on_target = self.forward_student(target, plan.get(TARGET))
            for alignment in self.alignment.values():
                results |= alignment(on_source, on_target)
            if TARGET in plan:
                results |= self._pseudo_terms(on_target)
                results |= _pseudo_label_health(plan[TARGET].labels, on_target)
        return results

    @torch.no_grad()
    def label(self, target: DomainBatch, source: TubeTargets | None = None) -> TubeTargets:
        assert self.pseudo_labels is not None
        labels = self.pseudo_labels.label(self.teacher, target.weak, target.sentences, source)
        known = torch.tensor([self.teacher.knows(sentence) for sentence in target.sentences])
        return replace(labels, kept=labels.kept & known.to(labels.kept.device, non_blocking=True))

    def _plan(self, inputs: list[Views], samples: list[TubeDataSample]) -> dict[str, Supervision]:
        parts = {domain: DomainBatch.select(domain, inputs, samples) for domain in DOMAINS}
        labelled = (domain for domain in (SOURCE, LABELLED_TARGET) if parts[domain].samples)
        device = self.teacher_is_current.device
        labels = {x: TubeTargets.from_samples(parts[x].samples, device) for x in labelled}
        self._note_length(samples)
        if parts[TARGET].samples and self.pseudo_labels:
            labels[TARGET] = self.label(parts[TARGET], labels.get(SOURCE))
        plan = {domain: Supervision(tubes, tubes) for domain, tubes in labels.items()}
        if self.student_view:
            for domain, own in plan.items():
                clips, sentences = parts[domain].strong, parts[domain].sentences
                own.warps, own.tubes = self.student_view.draw(clips, own.labels, sentences)
        return plan

    def _note_length(self, samples: list[TubeDataSample]) -> None:
        """Long videos are later searched in windows of this length."""
        longest = max(int(x.frame_ids[-1] - x.frame_ids[0]) + 1 for x in samples)
        all_reduce(self.student.longest_clip.clamp_(min=longest), 'max')

    def forward_student(self, batch: DomainBatch, wanted: Supervision | None) -> DomainOutput:
        clips, tubes = batch.strong, wanted.tubes if wanted else None
        if wanted and wanted.warps:
            clips = [warp(clip) for warp, clip in zip(wanted.warps, clips, strict=True)]
        shift = self.temporal_shift if self.adapting else None
        return DomainOutput(self.student.run(clips, batch.sentences, perturb=shift), tubes)

    def _terms(self, seen: DomainOutput, prefix: str) -> dict[str, Tensor]:
        assert seen.tubes is not None
        terms = self.student.loss(seen.output, seen.tubes)
        return {name.replace('loss', prefix, 1): x for name, x in terms.items()}

    def _pseudo_terms(self, seen: DomainOutput) -> dict[str, Tensor]:
        terms = self._terms(seen, 'loss_unsup')
        names = [f'loss_unsup_{name}' for name in self.unsup_terms or ()] or list(terms)
        if unknown := set(names) - terms.keys():
            known = [name.removeprefix('loss_unsup_') for name in terms]
            raise InputError(f'There is no {unknown.pop()}. Set model.unsup_terms from {known}.')
        return {name: self.unsup_weight * terms[name] for name in names}

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        """Load a base model's own checkpoint into both copies, and refuse one that does not fit.

        MMEngine would only warn, and go on with random weights.
        """
        if f'{prefix}teacher_is_current' not in state_dict:
            for key in [key for key in state_dict if key.startswith(prefix)]:
                name, value = key.removeprefix(prefix), state_dict.pop(key)
                state_dict[f'{prefix}student.{name}'] = state_dict[f'{prefix}teacher.{name}'] = (
                    value
                )
            state_dict[f'{prefix}teacher_is_current'] = torch.tensor(True)
            for key, value in self.state_dict(prefix=prefix).items():  # the other parts start anew
                if not key.removeprefix(prefix).startswith(('student.', 'teacher.')):
                    state_dict.setdefault(key, value)
        student = weights_below(f'{prefix}student.', state_dict)
        check_state_dict(self.student.state_dict(), student, 'The checkpoint')
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


@torch.no_grad()
def _pseudo_label_health(tubes: TubeTargets, seen: DomainOutput) -> dict[str, Tensor]:
    """The share of samples kept, the share of its clip that a pseudo span covers, and the vIoU of
    the student's answer with the teacher's."""
    assert seen.tubes is not None
    prediction = seen.output.prediction
    return {
        'pseudo_kept': tubes.kept.float().mean(),
        'pseudo_span': tubes.shares(prediction.frame_mask).mean(),
        'pseudo_agreement': read_targets(prediction).overlap(seen.tubes).mean(),
    }
