"""A bidirectional LSTM over packed windows, with its own backward pass.

Two thirds of a stock LSTM's work goes into projecting each token's embedding. Logs have few distinct actions, so this
one projects each of them once and looks the gates up.
"""

from typing import Any

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from training.skills.network import kernels
from training.skills.network.kernels import empty, view
from training.skills.network.packing import Packing, round_up

UNITS_MULTIPLE = 32
"""Units are padded with zeros to whole vector registers and tensor-core tiles."""


def bilstm(
    vectors: Tensor, inputs: Tensor, packing: Packing, input_weights: Tensor, hidden_weights: Tensor, bias: Tensor
) -> Tensor:
    """Equations 7 and 8, in `vectors`' precision. Returns (rows, 2, units): the forward and backward states.

    Row r reads the sum of `vectors[inputs[r]]`, from (vectors, size) and (rows, any). The weights (2, 4 units, size),
    (2, 4 units, units) and the bias (2, 4 units) are `nn.LSTM`'s, stacked by direction.
    """
    units = hidden_weights.shape[2]
    spare = round_up(units, UNITS_MULTIPLE) - units

    def padded(weights: Tensor, columns: int = 0) -> Tensor:
        return F.pad(weights.to(vectors.dtype).view(2, 4, units, -1), (0, columns, 0, spare)).flatten(1, 2)

    # Each of the vectors that a row sums brings its share of the bias.
    table = F.linear(vectors, padded(input_weights).flatten(0, 1), padded(bias / inputs.shape[1]).flatten())
    weights = padded(hidden_weights, spare)
    if not vectors.is_cuda:
        return _OnCpu.apply(table.view(2 * len(table), -1), weights, inputs, packing, units, torch.is_grad_enabled())
    both = torch.stack([2 * inputs, 2 * inputs[packing.mirror] + 1], dim=1)
    first, *others = (F.embedding(column, table.view(2 * len(table), -1)) for column in both.unbind(2))
    return _OnCuda.apply(sum(others, first), weights, packing, units)


class _OnCpu(torch.autograd.Function):
    """A step is one matrix product and one kernel. Vector v's projection for direction d is `table[2 * v + d]`."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, weights: Tensor, inputs: Tensor, packing: Packing, units: int, keep: bool
    ) -> Tensor:
        rows, slots, width = len(inputs), packing.heights[0], weights.shape[2]
        states = empty(rows, 2, units, dtype=table.dtype)
        ctx.kept, ctx.packing, ctx.table_shape = [], packing, table.shape
        ctx.save_for_backward(weights)
        for direction, targets in enumerate([torch.arange(rows).numpy(), packing.mirror.numpy()]):
            sources, recurrent = 2 * inputs.numpy()[targets] + direction, weights[direction].T.contiguous()
            # `hidden` and `cells` hold the state before each row. Without a backward pass, steps reuse one block.
            height = rows + slots if keep else slots
            gates, hidden = empty(height, 4 * width, dtype=table.dtype), empty(height, width, dtype=table.dtype)
            cells = empty(height, width, dtype=torch.float32)
            gates[:slots] = hidden[:slots] = cells[:slots] = 0
            lookup, z, h, c, out = map(view, (table, gates, hidden, cells, states))
            for first, last in packing.blocks():
                now, then = (first, last) if keep else (0, 0)
                if first:
                    torch.mm(hidden[now : now + last - first], recurrent, out=gates[now : now + last - first])
                kernels.step_forward(
                    lookup, sources[first:last], z[now:], c[now:], c[then:], h[then:], out, direction,
                    targets[first:last],
                )  # fmt: skip
            ctx.kept.append((sources, targets, gates[:rows], hidden[:rows], cells))
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        (weights,) = ctx.saved_tensors
        d_table, d_weights = empty(*ctx.table_shape, dtype=torch.float32).zero_(), torch.empty_like(weights)
        for direction in range(2):
            sources, targets, gates, hidden, cells = ctx.kept.pop(0)
            d_hidden = hidden.new_zeros(ctx.packing.heights[0], hidden.shape[1])
            d_cells, recurrent = torch.zeros(d_hidden.shape), weights[direction]
            d_lookup, z, c, d_c, d_h, d_out = map(
                view, (d_table, gates, cells, d_cells, d_hidden, d_states.contiguous())
            )
            for first, last in reversed(ctx.packing.blocks()):
                kernels.step_backward(
                    d_lookup, sources[first:last], z[first:], c[first:], d_c, d_h, d_out, direction, targets[first:last]
                )
                if first:
                    torch.mm(gates[first:last], recurrent, out=d_hidden[: last - first])
            torch.mm(gates.T, hidden, out=d_weights[direction])
        return d_table.to(weights.dtype), d_weights, None, None, None, None


class _OnCuda(torch.autograd.Function):
    """A step is one batched product and PyTorch's fused LSTM cell, for both directions at once."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, weights: Tensor, packing: Packing, units: int) -> Tensor:
        """`projected` is (rows, 2, 4 units), already in the order in which each direction reads."""
        slots, width = packing.heights[0], weights.shape[2]
        recurrent, cells = projected.new_zeros(slots, 2, 4 * width), projected.new_zeros(2 * slots, width)
        hidden: list[Tensor] = []
        ctx.kept, ctx.packing = [], packing
        for block in projected.split(packing.heights):
            height = len(block)
            if hidden:
                torch.bmm(hidden[-1][:height].transpose(0, 1), weights.mT, out=recurrent[:height].transpose(0, 1))
            before = cells[: 2 * height]
            state, cells, gates = torch.ops.aten._thnn_fused_lstm_cell(
                block.flatten(0, 1), recurrent[:height].flatten(0, 1), before
            )
            hidden.append(state.view(height, 2, width))
            ctx.kept.append((before, cells, gates))
        ctx.save_for_backward(weights, *hidden)
        states = torch.cat(hidden)
        return torch.stack([states[:, 0], states[:, 1].index_select(0, packing.mirror)], dim=1)[..., :units]

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        weights, *hidden = ctx.saved_tensors
        heights, width = ctx.packing.heights, weights.shape[2]
        d_states = F.pad(d_states, (0, width - d_states.shape[2]))
        d_hidden = torch.stack([d_states[:, 0], d_states[:, 1].index_select(0, ctx.packing.mirror)], 1).split(heights)
        d_cells = d_states.new_zeros(2 * heights[0], width)
        d_blocks = []
        for step, height in reversed(list(enumerate(heights))):
            d_gates, d_cells[: 2 * height], _ = torch.ops.aten._thnn_fused_lstm_cell_backward_impl(
                d_hidden[step].flatten(0, 1), d_cells[: 2 * height], *ctx.kept.pop(), False
            )
            d_blocks.append(d_gates.view(height, 2, -1))
            if step:
                d_hidden[step - 1][:height].transpose(0, 1).baddbmm_(d_blocks[-1].transpose(0, 1), weights)
        d_projected = torch.cat(d_blocks[::-1])
        before = [state[:height] for state, height in zip(hidden, heights[1:], strict=False)]
        previous = torch.cat([torch.zeros_like(hidden[0]), *before])
        return d_projected, torch.bmm(d_projected.permute(1, 2, 0), previous.transpose(0, 1)), None, None
