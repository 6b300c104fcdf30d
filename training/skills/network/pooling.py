"""From packed rows to one vector for each window."""

from typing import Any

import torch
from torch import Tensor

from training.skills.network import kernels
from training.skills.network.kernels import empty, view
from training.skills.network.packing import Packing

MASKED = -1e30
"""An energy that gets no weight. Minus infinity would turn slots of pure padding into NaN."""


def softmax_by_window(energies: Tensor, packing: Packing) -> Tensor:
    """Equation 11. (rows,) -> (rows,), summing to 1 in each window."""
    grid = _on_grid(energies.masked_fill(~packing.live, MASKED), packing, MASKED)
    return grid.softmax(dim=1).flatten().gather(0, _places(packing))


def sum_by_window(states: Tensor, weights: Tensor, packing: Packing) -> Tensor:
    """Equation 9. (rows, size) and (rows,) -> (slots, size) in float32."""
    if states.is_cuda:
        return sum_on_grid(states, weights, packing)
    return _WeightedSum.apply(states.contiguous(), weights.contiguous(), packing)


def sum_on_grid(states: Tensor, weights: Tensor, packing: Packing) -> Tensor:
    """For a GPU, where padding is cheap and `index_add` adds in no fixed order."""
    shares = _on_grid(weights.to(states.dtype), packing, 0)
    return torch.bmm(shares[:, None], _on_grid(states, packing, 0))[:, 0].float()


def _places(packing: Packing) -> Tensor:
    return packing.slots * len(packing.heights) + packing.steps


def _on_grid(values: Tensor, packing: Packing, fill: float) -> Tensor:
    """(rows, ...) -> (slots, steps, ...)"""
    shape = packing.heights[0], len(packing.heights)
    grid = values.new_full((shape[0] * shape[1], *values.shape[1:]), fill)
    return grid.index_copy_(0, _places(packing), values).unflatten(0, shape)


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weights: Tensor, packing: Packing) -> Tensor:
        ctx.save_for_backward(states, weights, packing.slots)
        sums = torch.zeros(packing.heights[0], states.shape[1])
        kernels.sum_forward(*map(view, (states, weights, packing.slots, sums)))
        return sums

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        states, weights, slots = ctx.saved_tensors
        d_states, d_weights = empty(*states.shape, dtype=states.dtype), torch.empty_like(weights)
        kernels.sum_backward(*map(view, (states, weights, slots, d_sums.contiguous(), d_states, d_weights)))
        return d_states, d_weights, None
