"""h-ATT-BiRNN and its three ablations (Sections 3 and 5.3.3)."""

from dataclasses import asdict
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F  # noqa: N812
from numpy.typing import NDArray
from torch import Tensor, nn

from training.skills.network import kernels
from training.skills.network.batches import N_COUNTS, N_POSITIONS, POSITION_EDGES, Batch
from training.skills.network.encoder import Encoder, Mode
from training.skills.network.pooling import MASKED, softmax_by_window, sum_by_window
from training.skills.network.settings import NetworkSettings

FORMAT = 1


class Output(NamedTuple):
    scores: Tensor
    """(users * draws,) In standard deviations of a graded label."""
    action_weights: Tensor
    """(rows,) Alpha."""
    session_weights: Tensor
    """(users * draws, sessions) Beta."""
    session_scores: Tensor | None = None
    """(users * draws, sessions) What each session alone says of the label, where that is trained."""


class Attention(nn.Module):
    """The energy `v . tanh(W h + b)` of Equations 11 and 14."""

    def __init__(self, size: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.dropout = settings.dropout
        self.hidden = nn.Linear(size, settings.attention_size)
        self.energy = nn.Linear(settings.attention_size, 1, bias=False)
        nn.init.zeros_(self.energy.weight)  # Attention starts as a mean. Random favourites only help it overfit.

    def forward(self, values: Tensor, mode: Mode) -> Tensor:
        """(n, size) -> (n,)"""
        if not (values.is_cuda or mode.training or torch.is_grad_enabled()):
            parts = F.linear(values, self.hidden.weight.to(values.dtype)), self.hidden.bias, self.energy.weight[0]
            return torch.from_numpy(kernels.energies(*map(kernels.view, parts)))
        return mode.drop(_linear(self.hidden, values), self.dropout).tanh().float() @ self.energy.weight[0]


class Counts(nn.Module):
    """Tells the regression how much a user has done: a sign of skill, and of how far to trust their sessions."""

    edges: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(N_COUNTS))
        self.slopes = nn.Parameter(torch.zeros(N_COUNTS, size))
        self.levels = nn.Parameter(torch.zeros(N_POSITIONS, size))
        self.register_buffer("edges", torch.tensor(POSITION_EDGES - 0.5).log().float(), persistent=False)

    def forward(self, users: Tensor, counts: Tensor, means: Tensor) -> Tensor:
        """(users * draws, size) and (users, N_COUNTS) -> (users * draws, size)"""
        counts = counts.repeat_interleave(len(users) // len(counts), dim=0)
        levels = F.embedding(torch.bucketize(counts[:, 0].contiguous(), self.edges), self.levels)
        return users * (1 + (counts - means) @ self.gain)[:, None] + (counts - means) @ self.slopes + levels


class Network(nn.Module):
    label_mean: Tensor
    label_scale: Tensor
    count_means: Tensor

    def __init__(
        self, settings: NetworkSettings, n_actions: int, timed: bool = False, pretrained: bool = False
    ) -> None:
        super().__init__()
        self.settings, self.n_actions, self.timed, self.pretrained = settings, n_actions, timed, pretrained
        size = 2 * settings.hidden_size
        self.encoder = Encoder(settings, n_actions, timed, named=pretrained)
        # Pretraining keeps the two directions apart, so a layer is added in which they meet.
        self.mixing = nn.Linear(size, size) if pretrained else None
        self.action_attention = Attention(size, settings) if settings.action_attention else None
        self.session_attention = Attention(size, settings) if settings.session_attention else None
        self.regression = nn.Linear(size, 1)
        self.session_regression = nn.Linear(size, 1) if settings.session_loss else None
        self.length = nn.Parameter(torch.zeros(size)) if settings.context else None
        self.counts = Counts(size) if settings.context else None
        self.register_buffer("label_mean", torch.tensor(0.0, dtype=torch.float64))
        self.register_buffer("label_scale", torch.tensor(1.0, dtype=torch.float64))
        self.register_buffer("count_means", torch.zeros(N_COUNTS))

    def forward(self, batch: Batch, mode: Mode) -> Output:
        states = self.encoder(batch, mode).flatten(1)
        if self.mixing is not None:
            states = states + _linear(self.mixing, states).relu()
        alpha = softmax_by_window(_energies(self.action_attention, states, mode), batch.packing)
        sessions = sum_by_window(states, alpha, batch.packing)
        if self.length is not None:
            sessions = sessions + (batch.lengths.log() - self.count_means[-1])[:, None] * self.length
        sessions = mode.drop(sessions, self.settings.dropout)

        members = batch.members.clamp(min=0)

        def by_member(values: Tensor) -> Tensor:
            return values.flatten().gather(0, members.flatten()).view_as(members)

        energies = by_member(_energies(self.session_attention, sessions, mode))
        beta = energies.masked_fill(batch.members < 0, MASKED).softmax(dim=1)  # Equation 14
        users = F.embedding_bag(members, sessions, per_sample_weights=beta, mode="sum")  # Equation 13
        if self.counts is not None:
            users = self.counts(users, batch.counts, self.count_means)
        scores = self.regression(mode.drop(users, self.settings.dropout).relu())[:, 0]  # Equation 6
        session_scores = by_member(self.session_regression(sessions)) if self.session_regression else None
        return Output(scores, alpha, beta, session_scores)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What JSON can hold, and the weights."""
        inputs = {"n_actions": self.n_actions, "timed": self.timed, "pretrained": self.pretrained}
        config = {"format": FORMAT, "settings": asdict(self.settings), "inputs": inputs}
        return config, {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, config: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        check_format(config)
        network = cls(NetworkSettings(**config["settings"]), **config["inputs"])
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network


def check_format(config: dict[str, Any]) -> None:
    if config["format"] != FORMAT:
        raise ValueError(f"This network has format {config['format']}, and prowess reads {FORMAT}. Train it again.")


def _linear(layer: nn.Linear, values: Tensor) -> Tensor:
    """In the precision of `values`."""
    return F.linear(values, layer.weight.to(values.dtype), layer.bias.to(values.dtype))


def _energies(attention: Attention | None, values: Tensor, mode: Mode) -> Tensor:
    """Without attention all energies are equal, which makes the weighted sum a mean."""
    return attention(values, mode) if attention else values.new_zeros(len(values), dtype=torch.float32)
