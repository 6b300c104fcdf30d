"""Each user's split and fold, from a hash of the id, so that both hold from night to night."""

import numpy as np
from numpy.typing import NDArray

FOLDS = 5
"""Train and validation users are dealt into this many folds. Fold 0 is the validation split."""

TEST = -1
"""The fold of test users, a tenth of all, who are only reported on."""


# Each function below reads its own decimal digits of the seed, which makes them independent of one another.


def folds_of(seeds: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.where(seeds % 10 == 0, TEST, (seeds // 10 % FOLDS).astype(np.int64))


def inner_folds_of(seeds: NDArray[np.uint64]) -> NDArray[np.int64]:
    """A second deal, for blending, which is fitted on held-out predictions and must be held out in its turn."""
    return (seeds // 100 % FOLDS).astype(np.int64)


def lots_of(seeds: NDArray[np.uint64]) -> NDArray[np.float64]:
    """A number in [0, 1) for each user. Those below p are a sample of share p that needs no coordination."""
    return (seeds // 1000 % 10**12) / 10**12


def splits_of(seeds: NDArray[np.uint64]) -> NDArray[np.str_]:
    folds = folds_of(seeds)
    return np.select([folds == TEST, folds == 0], ["test", "validation"], "train")


def fit_and_stop(seeds: NDArray[np.uint64], fold: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The users that `fold`'s model is fitted on, and the sixth of the other folds that tells it when to stop."""
    others = np.flatnonzero(folds_of(seeds) != fold)
    # Dealt in turn, so that neither part is empty however few the users are.
    others = others[np.argsort(seeds[others], kind="stable")]
    stops = np.arange(len(others)) % 6 == fold
    return np.sort(others[~stops]), np.sort(others[stops])
