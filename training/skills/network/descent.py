"""Gradient descent with Adam, over shards on a CPU's cores or whole batches on a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from training.skills.histories import Histories
from training.skills.network.batches import Batch, make_batch
from training.skills.network.encoder import Encoder, Mode
from training.skills.network.hardware import SHARD_ACTIONS, cores, dtype_for
from training.skills.network.sampling import Sample
from training.skills.network.settings import NetworkSettings

CHECKS = 10

OnStep = Callable[[int, int], object]
"""Hears the steps done and the most that there will be."""


class Check(NamedTuple):
    """A point on the learning curves."""

    step: int
    train_loss: float
    stop_loss: float
    """On users that are not trained on, or NaN without any."""


class Objective(Protocol):
    histories: Histories
    reads_neighbours: bool
    encoder: Encoder
    batch_actions: float
    """About how many actions a step reads."""

    def sample(self, random: np.random.Generator, shards: int) -> Sequence[Sample]:
        """One step's examples, in at most that many shards."""

    def loss(self, batch: Batch, mode: Mode) -> Tensor:
        """A shard's share of the step's loss. It must not make a GPU wait for the host."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's own generators, and afterwards give the caller theirs back."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        torch.manual_seed(seed)
        yield


class Descent:
    def __init__(self, model: nn.Module, objective: Objective, settings: NetworkSettings, steps: int) -> None:
        self.objective, self.settings, self.steps, self.done = objective, settings, steps, 0
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        self.dtype = dtype_for(settings, self.device)
        self.random = np.random.default_rng(settings.seed)
        # Equation 17 adds its penalty to a sum over the batch, and our losses are means.
        penalty = 2 * settings.l2 / settings.batch_size
        self.adam = torch.optim.Adam(self.weights, settings.learning_rate, weight_decay=penalty, fused=True)
        # A power of two, so that cores share evenly, and from the batch alone,
        # so that their number never changes a model.
        shards = 2 ** math.ceil(math.log2(max(objective.batch_actions / SHARD_ACTIONS, 2)))
        self.shards = 1 if self.device.type == "cuda" or objective.batch_actions < 2000 else shards

    def stretches(self, on_step: OnStep | None = None) -> Iterator[tuple[int, float]]:
        """Take all the steps, pausing for each check with the steps done and the stretch's mean loss."""
        while self.done < self.steps:
            loss = self.advance(min(math.ceil(self.steps / CHECKS), self.steps - self.done), on_step)
            yield self.done, loss

    def advance(self, steps: int, on_step: OnStep | None = None) -> float:
        """Take steps, and return their mean loss."""
        total = torch.zeros((), device=self.device)
        with cores() as workers:
            for _ in range(steps):
                samples = self.objective.sample(self.random, self.shards)
                loss, *gradients = (
                    self._gradients(samples[0]) if self.device.type == "cuda" else self._sum(workers, samples)
                )
                for weight, gradient in zip(self.weights, gradients, strict=True):
                    weight.grad = gradient
                if self.settings.anneal:
                    nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
                    self.adam.param_groups[0]["lr"] = self._annealed_rate()
                self.adam.step()
                total += loss
                self.done += 1
                if on_step:
                    on_step(self.done, self.steps)
        return total.item() / steps

    def _annealed_rate(self) -> float:
        """Up over the first twentieth of the steps, then down to nothing."""
        progress = (self.done + 0.5) / self.steps
        return self.settings.learning_rate * min(progress / 0.05, (1 - progress) / 0.95)

    def _gradients(self, sample: Sample, random: np.random.Generator | None = None) -> list[Tensor]:
        """The loss, then each weight's gradient."""
        objective = self.objective
        batch = make_batch(objective.histories, sample, objective.encoder.n_context, objective.reads_neighbours)
        loss = objective.loss(batch.to(self.device), Mode(self.dtype, True, random))
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        return [loss.detach(), *(gradient.contiguous() for gradient in gradients)]

    def _sum(self, workers: Executor, samples: Sequence[Sample]) -> list[Tensor]:
        """In the shards' order, whichever finishes first."""
        results = workers.map(self._gradients, samples, self.random.spawn(len(samples)))
        totals = next(results)
        for result in results:
            totals = [total + part for total, part in zip(totals, result, strict=True)]
        return totals
