"""A pretrained model that a pipeline step runs. An export holds it beside its own weights."""

from functools import cached_property
from typing import Any, ClassVar

import torch

from heart_mm.errors import InputError
from heart_mm.models.files.hub import HubFiles, fetch
from heart_mm.models.files.model_file import read_attached
from heart_mm.models.files.weights import Weights, check_state_dict


class FrozenModel:
    """It is loaded only when it is needed."""

    name: str  # on huggingface.co, or a folder
    stored: str | None  # an exported model that holds it
    family: ClassVar[str]  # its `model_type`
    example: ClassVar[str]
    setting: ClassVar[str]  # that names it, for errors

    def auto_class(self) -> Any:
        raise NotImplementedError

    @cached_property
    def network(self) -> Any:
        config, auto = HubFiles(self.name, self.stored, self.setting).config, self.auto_class()
        if config.model_type != self.family:
            raise InputError(
                f'{self.name} is a {config.model_type} model. Set {self.setting} to one of the '
                f'kind {self.family}, such as {self.example}.'
            )
        if self.stored:
            weights = read_attached(self.stored, self.name)
            with torch.device('meta'):  # nothing is allocated for sizes that the file lacks
                check_state_dict(auto.from_config(config).state_dict(), weights, self.stored)
            network = auto.from_config(config, dtype=torch.float32)
            network.load_state_dict(weights)
        else:
            network = fetch(auto.from_pretrained, self.name, self.setting, dtype=torch.float32)
        return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def to_store(self) -> tuple[dict[str, Any], Weights]:
        """What an exported model keeps of it."""
        files = HubFiles(self.name, self.stored, self.setting).to_store(with_tokenizer=False)
        return files, self.network.state_dict()
