"""Fitting the network to labels (Section 4)."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from training.skills.histories import Histories
from training.skills.network.batches import Batch, gaps_vary, user_counts
from training.skills.network.descent import Check, Descent, OnStep, seeded
from training.skills.network.encoder import Mode
from training.skills.network.hardware import device_for
from training.skills.network.model import Network
from training.skills.network.pretraining import Pretrained
from training.skills.network.sampling import Queue, Sample, deal, draw, expected_actions
from training.skills.network.scoring import score
from training.skills.network.settings import NetworkSettings

MOST_STOP_USERS = 2000
"""More would slow the checks down without changing which is best."""


def fit(
    histories: Histories,
    labels: ArrayLike,
    train_users: ArrayLike,
    stop_users: ArrayLike,
    n_actions: int,
    pairwise: bool,
    settings: NetworkSettings,
    embeddings: NDArray[np.float32] | None = None,
    encoder: Pretrained | None = None,
    on_step: OnStep | None = None,
) -> tuple[Network, list[Check]]:
    """Train on `train_users`, and return the network as it was when it did best on `stop_users`, on the CPU.

    `labels` has one value for each of `histories`' users, and only those two groups' are read. If `pairwise`, the
    higher of its two values is the positive one. `embeddings` (n_actions, any size) replaces the random ones.
    A pretrained `encoder` for the same actions replaces the LSTM too, whatever its size, and is left unchanged.
    """
    labels = np.asarray(labels, np.float64)
    train_users, stop_users = np.asarray(train_users, np.int64), np.asarray(stop_users, np.int64)
    stop_users = np.random.default_rng(settings.seed).permutation(stop_users)[:MOST_STOP_USERS]
    if pairwise and len(np.unique(labels[train_users])) != 2:
        raise ValueError("Pairwise training needs exactly two values among the training users' labels.")
    if pairwise and len(np.unique(labels[stop_users])) < 2:
        stop_users = stop_users[:0]

    with seeded(settings.seed):
        network = _around(encoder, settings) if encoder else _new_network(histories, n_actions, settings, embeddings)
        network.count_means[:] = torch.from_numpy(user_counts(histories, train_users).mean(axis=0))
        if not pairwise:
            network.label_mean.fill_(labels[train_users].mean())
            network.label_scale.fill_(labels[train_users].std() or 1.0)
        network.to(device_for(settings))
        supervision = Supervision(network, histories, labels, train_users, pairwise)
        descent = Descent(network, supervision, settings, planned_steps(settings, len(train_users)))

        checks: list[Check] = []
        best, best_loss, waited = None, math.inf, 0
        for step, train_loss in descent.stretches(on_step):
            checks.append(Check(step, train_loss, supervision.held_out_loss(stop_users)))
            if checks[-1].stop_loss < best_loss:
                best, best_loss, waited = copy.deepcopy(network.state_dict()), checks[-1].stop_loss, 0
            elif best and (waited := waited + 1) == settings.patience:
                break
    network.load_state_dict(best or network.state_dict())
    network.zero_grad()
    return network.cpu(), checks


def planned_steps(settings: NetworkSettings, n_users: int) -> int:
    """Four passes over the users. Few users still need some hundreds of steps, and many need no more than 4,000."""
    steps = settings.steps or min(max(4 * n_users / settings.batch_size, 400), 4000)
    return math.ceil(settings.effort * steps)


def _new_network(
    histories: Histories, n_actions: int, settings: NetworkSettings, embeddings: NDArray[np.float32] | None
) -> Network:
    if embeddings is None:
        return Network(settings, n_actions, gaps_vary(histories))
    network = Network(replace(settings, embedding_size=embeddings.shape[1]), n_actions, gaps_vary(histories))
    network.encoder.embeddings.requires_grad_(settings.tune_embeddings).data.copy_(torch.tensor(embeddings))
    return network


def _around(pretrained: Pretrained, settings: NetworkSettings) -> Network:
    """The encoder also keeps its lack of dropout: adding 0.1 here raised the error on chess by 7%."""
    shared = "embedding_size", "hidden_size", "context", "embedding_dropout"
    settings = replace(settings, **{name: getattr(pretrained.settings, name) for name in shared})
    network = Network(settings, len(pretrained.names), pretrained.timed, pretrained=True)
    network.encoder.load_state_dict(pretrained.encoder.state_dict())
    return network


class Supervision:
    """The hinge loss on pairs of a positive and a negative user (Equation 15), or the squared loss (Equation 16)."""

    reads_neighbours = False

    def __init__(
        self,
        network: Network,
        histories: Histories,
        labels: NDArray[np.float64],
        users: NDArray[np.int64],
        pairwise: bool,
    ) -> None:
        self.network, self.encoder, self.settings = network, network.encoder, network.settings
        self.histories, self.labels, self.pairwise = histories, labels, pairwise
        top = labels[users].max()
        scaled = (labels - network.label_mean.item()) / network.label_scale.item()
        self.targets = torch.tensor(np.where(labels == top, 1, -1) if pairwise else scaled).to(network.count_means)
        positive = labels[users] == top
        self.queues = [Queue(users[positive]), Queue(users[~positive])] if pairwise else [Queue(users)]
        self.batch_actions: float = self.settings.batch_size * sum(
            self._sizes(queue.examples).mean() for queue in self.queues
        )

    def sample(self, random: np.random.Generator, shards: int) -> list[Sample]:
        examples = np.stack([queue.take(self.settings.batch_size, random) for queue in self.queues], axis=1)
        seeds = random.integers(2**64, size=examples.shape, dtype=np.uint64)
        limits = self.settings.max_sessions, self.settings.max_actions
        parts = deal(self._sizes(examples).sum(axis=1), shards)
        return [draw(self.histories, examples[part].ravel(), seeds[part].ravel(), *limits) for part in parts]

    def loss(self, batch: Batch, mode: Mode) -> Tensor:
        output, targets = self.network(batch, mode), self.targets[batch.users]
        scores = output.scores
        loss = ((1 + scores[1::2] - scores[::2]).relu() if self.pairwise else (scores - targets).square()).sum()
        if output.session_scores is not None:
            # A user's sessions share their noise, so n of them count as the root of n.
            present = batch.members >= 0
            weights = present / present.sum(dim=1, keepdim=True).sqrt() / 3
            errors = (output.session_scores - targets[:, None]).square()
            loss = loss + self.settings.session_loss * (weights * errors).sum()
        return loss / self.settings.batch_size

    def held_out_loss(self, users: NDArray[np.int64]) -> float:
        """The same loss without dropout, over every pair."""
        if not len(users):
            return math.nan
        scores, labels = score(self.network, self.histories, users), self.labels[users]
        if self.pairwise:
            positive = labels == labels.max()
            return float(np.maximum(1 + scores[~positive] - scores[positive, None], 0).mean())
        return float(np.square((scores - labels) / self.network.label_scale.item()).mean())

    def _sizes(self, users: NDArray[np.int64]) -> NDArray[np.float64]:
        return expected_actions(self.histories, users, self.settings.max_sessions, self.settings.max_actions)
