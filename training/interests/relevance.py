"""Learning each event type's relevance from true groups (the paper's future work)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from math import copysign

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from training.columns import codes
from training.hashing import hash_strings
from training.interests import grading

FOLDS = 3
STRENGTHS = (0.0, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Learned:
    relevance: dict[str, float]
    """Learned from all groups."""
    configured_grade: float
    learned_grade: float
    """R-precision, where each group is graded with values that were learned from the others."""


def learn(start: Mapping[str, float], truth: pa.Table, find: Callable[[dict[str, float]], pa.Table]) -> Learned | None:
    """Try each type's strength in turn, keeping its sign. None unless two true groups have several users."""
    true = grading.companions(truth)
    paired = true > 0
    # Groups are dealt into folds in the order of a hash of their names.
    _, order = np.unique(hash_strings(truth["group"])[paired], return_inverse=True)
    if len(set(codes(truth["group"])[paired])) < 2:
        return None

    @cache
    def grades(values: tuple[float, ...]) -> tuple[NDArray, NDArray]:
        """Each paired user's average precision, which is smooth enough to climb, and R-precision."""
        counts = grading.tally(find(dict(zip(start, values, strict=True))), truth)
        return counts["precisions"][paired] / true[paired], counts["top_hits"][paired] / true[paired]

    def climb(teachers: NDArray[np.bool_]) -> tuple[float, ...]:
        best = configured
        for place, value in enumerate(configured):
            tried = [(*best[:place], copysign(strength, value), *best[place + 1 :]) for strength in STRENGTHS]
            gains = [_sure_gain((grades(values)[0] - grades(best)[0])[teachers]) for values in tried]
            if max(gains) > 0:
                best = tried[int(np.argmax(gains))]
        return best

    configured, fold, held_out = tuple(start.values()), order % FOLDS, np.zeros(paired.sum())
    for left_out in (fold == number for number in np.unique(fold)):
        held_out[left_out] = grades(climb(~left_out))[1][left_out]
    relevance = dict(zip(start, climb(fold >= 0), strict=True))
    return Learned(relevance, float(grades(configured)[1].mean()), float(held_out.mean()))


def _sure_gain(gains: NDArray) -> float:
    """The mean, less two standard errors, so that noise leaves a configured value alone."""
    return gains.mean() - 2 * gains.std() / np.sqrt(len(gains))
