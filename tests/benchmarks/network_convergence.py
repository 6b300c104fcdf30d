"""The time to reach equal validation loss on chess, at the compact sizes: ours against bucketed stock PyTorch."""

import copy
import time
from dataclasses import replace

import numpy as np

from tests.benchmarks.network_race import CASES, real
from tests.benchmarks.stock_network import StockNetwork, stock_score, stock_steps
from training.skills.network.descent import Descent
from training.skills.network.model import Network
from training.skills.network.scoring import score
from training.skills.network.trainer import Supervision

STRETCH, STRETCHES = 30, 10


def curve(advance, predict, truth):
    """(STRETCHES, 2) Seconds of training so far, and the validation loss."""
    points, spent = [], 0
    for _ in range(STRETCHES):
        start = time.perf_counter()
        advance(STRETCH)
        spent += time.perf_counter() - start
        points.append((spent, np.square(predict() - truth).mean()))
    return np.array(points)


def main():
    histories, labels = real("chess")
    labels = (labels - np.nanmean(labels)) / np.nanstd(labels)
    stop, train = np.split(np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(labels))), [500])
    settings = replace(CASES["compact"], anneal=False, device="cpu")
    network = Network(settings, int(histories.actions.max()) + 1)
    ours = copy.deepcopy(network)
    supervision = Supervision(ours, histories, labels, train, pairwise=False)
    descent = Descent(ours, supervision, settings, STRETCH * STRETCHES)
    stock = StockNetwork(network, "bucketed", descent.dtype, buckets=4)
    curves = {
        "ours": curve(descent.advance, lambda: score(ours, histories, stop), labels[stop]),
        "stock": curve(stock_steps(stock, supervision), lambda: stock_score(stock, histories, stop), labels[stop]),
    }
    goal = max(points[:, 1].min() for points in curves.values())
    for name, points in curves.items():
        reached = points[points[:, 1] <= goal][0, 0]
        print(f"{name:6} reaches {goal:.3f} in {reached:.1f} s of {points[-1, 0]:.1f}: {points[:, 1].round(3)}")


if __name__ == "__main__":
    main()
