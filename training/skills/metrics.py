"""AUC (equation 21) for two-valued labels and mean squared error for graded ones, with their uncertainty.

Both are written as a mean of one term for each user. For AUC the terms are DeLong's. Intervals and paired tests are
then those of a mean, and cost no more than a pass over the users.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

Metric = Literal["auc", "mse"]
Floats = NDArray[np.float64]

RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    value: float
    standard_error: float
    low: float
    """With `high`, a 95% bootstrap interval."""
    high: float


def terms(metric: Metric, labels: Floats, scores: Floats) -> Floats:
    """(users,) Their mean is the metric. NaN where it is undefined: with no users, or AUC with one class."""
    if metric == "mse":
        return (scores - labels) ** 2 if len(labels) else np.array([np.nan])
    positive = labels > 0
    if positive.all() or not positive.any():
        return np.array([np.nan])
    share, wins = positive.mean(), np.empty(len(labels))
    wins[positive] = _share_below(scores[~positive], scores[positive])
    wins[~positive] = 1 - _share_below(scores[positive], scores[~positive])
    auc = wins[positive].mean()
    return auc + (wins - auc) / np.where(positive, share, 1 - share)


def measure(metric: Metric, labels: Floats, scores: Floats) -> float:
    return float(terms(metric, labels, scores).mean())


def merit(metric: Metric, labels: Floats, scores: Floats) -> float:
    """The metric, signed so that more is better."""
    return measure(metric, labels, scores) * (1 if metric == "auc" else -1)


def estimate(metric: Metric, labels: Floats, scores: Floats) -> Estimate:
    each, rng = terms(metric, labels, scores), np.random.default_rng(0)
    means = [rng.choice(each, len(each)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975]).clip(0, 1 if metric == "auc" else None)
    return Estimate(float(each.mean()), float(each.std() / np.sqrt(len(each))), float(low), float(high))


def p_better(metric: Metric, labels: Floats, scores: Floats, rival: Floats) -> float:
    """One-sided paired test: how often chance alone would put `scores` this far ahead of `rival`."""
    lead = (terms(metric, labels, scores) - terms(metric, labels, rival)) * (1 if metric == "auc" else -1)
    if np.isnan(lead).any() or len(lead) < 2:
        return 1.0
    if lead.std() < 1e-12:
        return 0.0 if lead.mean() > 1e-9 else 1.0
    return float(special.stdtr(len(lead) - 1, -lead.mean() / lead.std(ddof=1) * np.sqrt(len(lead))))


def calibration(labels: Floats, scores: Floats, bins: int = 10) -> list[tuple[float, float, int]]:
    """(mean score, mean label, users) for equal groups of users, from the lowest scores to the highest."""
    groups = np.array_split(np.argsort(scores, kind="stable"), max(1, min(bins, len(scores) // 10)))
    return [(float(scores[group].mean()), float(labels[group].mean()), len(group)) for group in groups]


def _share_below(others: Floats, scores: Floats) -> Floats:
    """For each score, the share of `others` below it, with half of those that equal it."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / (2 * len(others))
