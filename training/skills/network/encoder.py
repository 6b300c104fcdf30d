"""Actions to contextual states: the embedding and the bidirectional LSTM (Equations 3, 7 and 8)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from training.skills.network.batches import N_GAPS, N_POSITIONS, Batch
from training.skills.network.recurrence import bilstm
from training.skills.network.settings import NetworkSettings


@dataclass(frozen=True)
class Mode:
    """How to run one pass. Threads share a network, so each brings its own random numbers."""

    dtype: torch.dtype = torch.float32
    dropout: float = 0.0
    generator: torch.Generator | None = None

    def drop(self, values: Tensor) -> Tensor:
        if not self.dropout or values.is_cuda:
            return F.dropout(values, self.dropout)
        kept = torch.empty_like(values).bernoulli_(1 - self.dropout, generator=self.generator)
        return values * kept.div_(1 - self.dropout)


def uniform(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


class Encoder(nn.Module):
    def __init__(self, settings: NetworkSettings, n_actions: int, timed: bool) -> None:
        super().__init__()
        size, units = settings.embedding_size, settings.hidden_size
        self.dropout_per_token = settings.dropout_per_token
        self.n_context = 1 + timed if settings.context else 0
        # Small, so that an action that training never meets stays close to no input at all.
        self.embeddings = nn.Parameter(0.3 * torch.randn(n_actions, size))
        self.context = nn.Parameter(torch.zeros(N_POSITIONS + N_GAPS, size)) if settings.context else None
        self.input_weights = uniform(2, 4 * units, size, fan_in=size)
        self.hidden_weights = uniform(2, 4 * units, units, fan_in=units)
        # Forget gates start open (Jozefowicz et al., 2015).
        self.bias = nn.Parameter(torch.tensor([0.0, 1, 0, 0]).repeat_interleave(units).repeat(2, 1))

    def forward(self, batch: Batch, mode: Mode) -> Tensor:
        """(rows, 2, units)"""
        vectors, inputs = F.embedding(batch.actions, self.embeddings).to(mode.dtype), batch.tokens
        if self.dropout_per_token and mode.dropout:
            vectors, inputs = F.embedding(inputs, vectors), torch.arange(len(inputs), device=inputs.device)
        vectors, inputs = mode.drop(vectors), inputs[:, None]
        if self.context is not None:
            inputs = torch.cat([inputs, len(vectors) + batch.context], dim=1)
            vectors = torch.cat([vectors, self.context.to(mode.dtype)])
        return bilstm(vectors, inputs, batch.packing, self.input_weights, self.hidden_weights, self.bias)
