"""Actions to contextual states: the embedding and the bidirectional LSTM (Equations 3, 7 and 8)."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from training.skills.network.batches import N_GAPS, N_POSITIONS, Batch
from training.skills.network.recurrence import bilstm
from training.skills.network.settings import NetworkSettings

N_PIECES, MOST_PIECES = 2048, 16


@dataclass(frozen=True)
class Mode:
    """How to run one pass. Threads share a network, so each brings its own random numbers."""

    dtype: torch.dtype = torch.float32
    training: bool = False
    random: np.random.Generator | None = None
    """None leaves dropout to torch, whose generator is the quicker on a GPU and far the slower on a CPU."""

    def drop(self, values: Tensor, rate: float) -> Tensor:
        if not (self.training and rate) or self.random is None:
            return F.dropout(values, rate, self.training)
        draws = self.random.bit_generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
        kept = torch.from_numpy(draws >= round(rate * 2**16)).view(torch.uint8).view_as(values)
        return values * kept.to(values.dtype).mul_(1 / (1 - rate))


def uniform(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def name_pieces(names: Sequence[str]) -> Tensor:
    """(names, MOST_PIECES) Hashes of each name's runs of 1 to 3 characters, then zeros.

    Actions with like names share pieces, and so what is learnt of one. A long name keeps its lowest hashes, which like
    names also share.
    """
    pieces = np.zeros((len(names), MOST_PIECES), np.int32)
    for row, name in zip(pieces, names, strict=True):
        marked = f"\n{name}\n"
        runs = {marked[start : start + size] for size in (1, 2, 3) for start in range(len(marked) - size + 1)} - {"\n"}
        hashes = sorted(zlib.crc32(run.encode()) for run in runs)[:MOST_PIECES]
        row[: len(hashes)] = [1 + value % (N_PIECES - 1) for value in hashes]
    return torch.from_numpy(pieces)


class Encoder(nn.Module):
    pieces: Tensor

    def __init__(self, settings: NetworkSettings, n_actions: int, timed: bool, named: bool = False) -> None:
        super().__init__()
        size, units = settings.embedding_size, settings.hidden_size
        self.dropout, self.dropout_per_token = settings.embedding_dropout, settings.dropout_per_token
        self.n_context = 1 + timed if settings.context else 0
        # Small, so that an action that training never meets stays close to no input at all.
        self.embeddings = nn.Parameter(0.3 * torch.randn(n_actions, size))
        self.piece_embeddings = nn.Parameter(0.1 * torch.randn(N_PIECES, size)) if named else None
        self.register_buffer("pieces", torch.zeros(n_actions, MOST_PIECES if named else 0, dtype=torch.int32))
        self.context = nn.Parameter(torch.zeros(N_POSITIONS + N_GAPS, size)) if settings.context else None
        self.input_weights = uniform(2, 4 * units, size, fan_in=size)
        self.hidden_weights = uniform(2, 4 * units, units, fan_in=units)
        # Forget gates start open (Jozefowicz et al., 2015).
        self.bias = nn.Parameter(torch.tensor([0.0, 1, 0, 0]).repeat_interleave(units).repeat(2, 1))

    def forward(self, batch: Batch, mode: Mode) -> Tensor:
        """(rows, 2, units)"""
        vectors, inputs = F.embedding(batch.actions, self.embeddings), batch.tokens
        if self.piece_embeddings is not None:
            pieces = self.pieces.index_select(0, batch.actions)
            vectors = vectors + (F.embedding(pieces, self.piece_embeddings) * (pieces > 0)[..., None]).sum(dim=1)
        vectors = vectors.to(mode.dtype)
        if self.dropout_per_token and mode.training:
            vectors, inputs = F.embedding(inputs, vectors), torch.arange(len(inputs), device=inputs.device)
        vectors, inputs = mode.drop(vectors, self.dropout), inputs[:, None]
        if self.context is not None:
            inputs = torch.cat([inputs, len(vectors) + batch.context], dim=1)
            vectors = torch.cat([vectors, self.context.to(mode.dtype)])
        return bilstm(vectors, inputs, batch.packing, self.input_weights, self.hidden_weights, self.bias)
