"""Choosing among models by their held-out predictions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from training.skills.candidates import Candidate
from training.skills.metrics import Floats, Metric, merit, p_better

# Stricter than usual, since the best of several candidates takes this test.
SIGNAL_P = 0.01
WORSE_P = 0.05


def judged(held_out: Sequence[Floats]) -> NDArray[np.bool_]:
    """(users,) Those for whom every model has a held-out prediction."""
    return ~np.isnan(np.sum(held_out, axis=0))


def best_of(candidates: Sequence[Candidate], labels: Floats, users: NDArray[np.bool_]) -> Candidate:
    """By the task's metric. With few labels AUCs tie, and then the better calibrated wins."""

    def merits(candidate: Candidate) -> tuple[float, float]:
        scores = candidate.held_out[users]
        return round(merit(candidate.model.metric, labels[users], scores), 9), merit("mse", labels[users], scores)

    return max(candidates, key=merits)


def has_signal(metric: Metric, labels: Floats, held_out: Floats) -> bool:
    """Whether the predictions beat guessing the mean by more than chance would."""
    return p_better(metric, labels, held_out, np.full(len(labels), labels.mean())) < SIGNAL_P


def is_worse(metric: Metric, labels: Floats, challenger: Floats, champion: Floats) -> bool:
    return p_better(metric, labels, champion, challenger) < WORSE_P
