"""Comparing a model's weights with a file's."""

from collections.abc import Mapping

from torch import Tensor

from heart_mm.errors import InputError

Weights = dict[str, Tensor]
OPTIONAL = {'box_side', 'longest_clip'}  # a model that was trained elsewhere lacks these


def misfits(own: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> list[str]:
    """The keys that are missing, extra or of another shape."""
    reshaped = {key for key in own.keys() & given.keys() if own[key].shape != given[key].shape}
    return sorted(((own.keys() ^ given.keys()) - OPTIONAL) | reshaped)


def require_fit(own: Mapping[str, Tensor], given: Mapping[str, Tensor], name: str) -> None:
    if wrong := misfits(own, given):
        raise InputError(
            f'{name} does not fit this model: {len(wrong)} weights are missing, extra or of '
            f'another shape, such as {wrong[0]}. Use the config that it was trained with.'
        )
