"""Gradient descent with Adam, over shards on a CPU's cores or as a replayed graph on a GPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from training.skills.histories import Histories
from training.skills.network.batches import Batch, Shape, make_batch
from training.skills.network.encoder import Encoder, Mode
from training.skills.network.hardware import SHARD_ACTIONS, cores, dtype_for
from training.skills.network.packing import BLOCK_MULTIPLE, heights_for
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
        self.graph = _Graph(self._gradients, self.device) if self.device.type == "cuda" else None
        # A power of two, so that cores share evenly, and from the batch alone, so that any machine gives one model.
        shards = 2 ** math.ceil(math.log2(max(objective.batch_actions / SHARD_ACTIONS, 2)))
        self.shards = 1 if self.graph or objective.batch_actions < 2000 else shards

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
                loss, *gradients = self._on_gpu(self.graph, *samples) if self.graph else self._on_cpu(workers, samples)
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

    def _batch(self, sample: Sample, shape: Shape | None = None) -> Batch:
        objective = self.objective
        return make_batch(objective.histories, sample, objective.encoder.n_context, shape, objective.reads_neighbours)

    def _gradients(self, batch: Batch, random: np.random.Generator | None = None) -> list[Tensor]:
        """The loss, then each weight's gradient."""
        loss = self.objective.loss(batch, Mode(self.dtype, self.settings.dropout, random))
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        return [loss.detach(), *(gradient.contiguous() for gradient in gradients)]

    def _on_cpu(self, workers: Executor, samples: Sequence[Sample]) -> list[Tensor]:
        def shard(sample: Sample, random: np.random.Generator) -> list[Tensor]:
            return self._gradients(self._batch(sample), random)

        results = workers.map(shard, samples, self.random.spawn(len(samples)))
        totals = next(results)
        for result in results:
            totals = [total + part for total, part in zip(totals, result, strict=True)]
        return totals

    def _on_gpu(self, graph: "_Graph", sample: Sample) -> list[Tensor]:
        encoder = self.objective.encoder
        shape = Shape(graph.room_for(sample.windows.lengths), len(encoder.embeddings), self.settings.max_sessions)
        return graph.replay(self._batch(sample, shape))


class _Graph:
    """Records the thousand small kernels of a pass once, so that the host is free to prepare the next batch."""

    def __init__(self, compute: Callable[[Batch], list[Tensor]], device: torch.device) -> None:
        self.compute, self.device = compute, device
        self.heights = np.zeros(0, np.int64)
        self.recording: tuple[torch.cuda.CUDAGraph, Batch, list[Tensor]] | None = None

    def room_for(self, lengths: np.ndarray) -> np.ndarray:
        """Blocks that hold these windows. They only grow, and by enough that they soon stop."""
        needed = heights_for(lengths, rows_multiple=1)
        steps = max(len(needed), len(self.heights))
        needed, heights = (np.pad(blocks, (0, steps - len(blocks))) for blocks in (needed, self.heights))
        if (needed > heights).any():
            roomy = (needed + 4 * np.sqrt(needed)).astype(np.int64)
            self.heights, self.recording = np.maximum(heights, roomy + -roomy % BLOCK_MULTIPLE), None
        return self.heights

    def replay(self, batch: Batch) -> list[Tensor]:
        self.recording = graph, inputs, outputs = self.recording or self._record(batch.to(self.device))
        for target, source in zip(inputs.tensors(), batch.tensors(), strict=True):
            target.copy_(source.pin_memory(), non_blocking=True)
        graph.replay()
        return outputs

    def _record(self, inputs: Batch) -> tuple[torch.cuda.CUDAGraph, Batch, list[Tensor]]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.compute(inputs)  # Libraries set themselves up on first use, which cannot be recorded.
        with torch.cuda.graph(graph, stream=stream):
            return graph, inputs, self.compute(inputs)
