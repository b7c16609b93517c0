import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.datasets.domain_pair import Draw, seeded
from heart_mm.engine.work_dir import require_absent
from heart_mm.io.files import write_json
from heart_mm.models.adaptation.vtr_detector import DomainBatch
from heart_mm.models.grounders.spans import read_targets
from heart_mm.registry import HOOKS
from heart_mm.structures.data_sample import SOURCE, TARGET

FORMAT = 1
FRAMES_OF_A_CLIP = 4


@HOOKS.register_module()
class InsightHook(Hook):
    """Records features and pseudo labels before and after adaptation, for `heart-mm report`.

    It changes nothing that training reads.

    Args:
        samples: of each domain. 0 switches it off.
    """

    priority = 'BELOW_NORMAL'

    def __init__(self, samples: int = 64) -> None:
        self.samples = samples

    def before_train(self, runner: Runner) -> None:
        for path in (_path(runner, moment) for moment in ('before', 'after') if self.samples):
            if path.exists() and b'"pseudo_labels": [' not in path.read_bytes():
                require_absent(path)

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if runner.train_loop.stage_step == 0:
            self._record(runner, 'before')

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if runner.train_loop.stage_step + 1 == runner.train_loop.stage.length:
            self._record(runner, 'after')

    @torch.no_grad()
    def _record(self, runner: Runner, moment: str) -> None:
        """On every process, so that none waits for another, and a labeller may gather."""
        loop = runner.train_loop
        if not (self.samples and loop.adapting and TARGET in loop.domains):
            return
        model, labeller = loop.model.evaluated, copy.deepcopy(loop.model.pseudo_labels)
        was_training = model.training
        model.eval()
        features: dict[str, list[list[float]]] = {}
        labels = []
        with seeded(0):
            for domain, batch in self._batches(loop):
                # The source has no weak view, so only the strong one treats both domains alike.
                tokens = model.run(batch.strong, batch.sentences).fused.frame_tokens.float().cpu()
                for own, clip in zip(tokens, batch.weak, strict=True):
                    frames = np.unique(np.linspace(0, len(clip) - 1, FRAMES_OF_A_CLIP).astype(int))
                    features.setdefault(domain, []).extend(_rounded(own[frames]))
                if domain == TARGET and labeller:
                    labels += _pseudo_labels(loop.model.teacher, labeller, batch)
        model.train(was_training)
        if is_main_process():
            content = {'format': FORMAT, 'features': features, 'pseudo_labels': labels}
            write_json(_path(runner, moment), content, indent=None)

    def _batches(self, loop: Any) -> Iterator[tuple[str, DomainBatch]]:
        pair, size = loop.dataloader.dataset, loop.sampler.batch_size
        for domain in (name for name in (SOURCE, TARGET) if name in pair.samples):
            chosen = np.random.default_rng(0).permutation(pair.samples[domain])[: self.samples]
            for first in range(0, len(chosen), size):
                draws = [Draw(domain, (i,), seed=i) for i in chosen[first : first + size].tolist()]
                data = loop.model.data_preprocessor(pseudo_collate(pair.__getitems__(draws)))
                yield domain, DomainBatch(data['inputs'], data['data_samples'])


def _path(runner: Runner, moment: str) -> Path:
    return Path(runner.work_dir, 'insight', f'{moment}.json')


def _pseudo_labels(teacher: Any, labeller: Any, batch: DomainBatch) -> list[dict[str, Any]]:
    """Spans are positions among the sampled frames."""
    prediction = teacher.run(batch.weak, batch.sentences).prediction
    answers = read_targets(prediction)
    labels = labeller.label(teacher, batch.weak, batch.sentences, None)
    return [
        {
            'id': sample.record.id,
            'query': sample.record.query,
            'frames': sample.frame_ids.tolist(),
            'actionness': _rounded(prediction.actionness_logits[-1, i, : len(clip)].sigmoid()),
            'answer': answers.spans[i].tolist(),
            'label': labels.spans[i].tolist(),
            'kept': bool(labels.kept[i]),
        }
        for i, (sample, clip) in enumerate(zip(batch.samples, batch.weak, strict=True))
    ]


def _rounded(values: torch.Tensor) -> list[Any]:
    return values.cpu().double().nan_to_num().round(decimals=3).tolist()
