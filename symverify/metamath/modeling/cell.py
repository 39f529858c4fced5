"""The computation cell (equation 4): encodes the previous line's exact value, or else its tokens with an MLP."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...algebra.arithmetic import Value
from ..networks import copy_to_device

_FEATURE_COUNT = 4


def _extract_value_features(value: Value | None) -> list[float]:
    if value is None:
        return [0.0] * _FEATURE_COUNT
    return [float(value < 0), float(value == 0), float(value.denominator == 1), math.log1p(abs(value)) / 5]


class Cell(nn.Module):
    """Encodes the previous line of a chain as an input to the next step."""

    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        self.exact = nn.Linear(_FEATURE_COUNT, width)
        self.mlp = nn.Sequential(nn.Linear(embedding_width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, line_embeddings: Tensor, values: Sequence[Value | None]) -> Tensor:
        """Return one vector per line, from its entry in `values` or, if that is None, its mean token embedding."""
        has_value = copy_to_device(line_embeddings.device, [value is not None for value in values])
        value_encoding = self.exact(
            copy_to_device(line_embeddings.device, [_extract_value_features(value) for value in values])
        )
        return torch.where(
            has_value[:, None],
            value_encoding,
            self.mlp(nn.functional.layer_norm(line_embeddings, line_embeddings.shape[-1:])),
        )
