"""AdamW with a learning rate for each parameter group, and optionally Muon for the backbone's layers."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from ..modeling.model import ModularModel

_MUON_MOMENTUM, _MUON_UPDATE_RMS = 0.9, 0.4
"""`_MUON_UPDATE_RMS` is the root mean square of a Muon update, in units of the learning rate."""


class MuonAdamW(torch.optim.AdamW):
    """AdamW and Muon in one optimiser. The "peak" key of each group is its learning rate at the end of the warm-up.

    PyTorch's Muon is not used: it computes in bfloat16, which many CPUs emulate slowly, and on one matrix at a time.
    """

    def __init__(self, model: ModularModel) -> None:
        config = model.config
        parameter_groups: dict[tuple[str, bool], list[nn.Parameter]] = defaultdict(list)
        for parameter_name, parameter in model.named_parameters():
            if parameter.requires_grad:
                rate_setting = (
                    "learning_rate"
                    if ".backbone." in parameter_name
                    else "encoder_rate"
                    if ".encoder." in parameter_name
                    else "module_rate"
                )
                parameter_groups[
                    rate_setting,
                    config.muon
                    and rate_setting == "learning_rate"
                    and ".layers." in parameter_name
                    and parameter.dim() == 2,
                ].append(parameter)
        super().__init__(
            [
                {"params": parameters, "peak": getattr(config, rate_setting), "muon": uses_muon}
                for (rate_setting, uses_muon), parameters in parameter_groups.items()
            ],
            weight_decay=config.weight_decay,
            fused=True,
        )

    @torch.no_grad()
    def apply_gradients(self) -> None:
        """Apply one Muon and AdamW update, and clear the gradients."""
        for group in self.param_groups:
            if group["muon"]:
                self._apply_muon_update(group)
        self.step()
        self.zero_grad()

    def _apply_muon_update(self, group: dict[str, Any]) -> None:
        directions_by_shape = defaultdict(list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                state = self.state[parameter]
                state.setdefault("step", torch.zeros(()))  # AdamW requires this key in each state that it loads
                state["momentum"] = _MUON_MOMENTUM * state.get("momentum", 0) + parameter.grad
                directions_by_shape[parameter.shape].append(
                    (parameter, parameter.grad + _MUON_MOMENTUM * state["momentum"])
                )
                parameter.grad = None  # so that AdamW skips this parameter
        for shape, parameter_direction_pairs in directions_by_shape.items():
            parameters, directions = zip(*parameter_direction_pairs, strict=True)
            for parameter, update in zip(parameters, _orthogonalize_matrices(torch.stack(directions)), strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update, alpha=group["lr"] * _MUON_UPDATE_RMS * max(shape) ** 0.5)


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Return `matrices` with singular values near 1, by five Newton-Schulz iterations with Muon's coefficients."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize_matrices(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram_matrices = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices,
            torch.baddbmm(gram_matrices, gram_matrices, gram_matrices, beta=-4.775, alpha=2.0315),
            matrices,
            beta=3.4445,
        )
    return matrices
