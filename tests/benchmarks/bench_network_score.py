"""Whole scoring passes, sampling and batching included, against stock PyTorch. `--help` lists the other cases."""

import sys

import numpy as np
import torch

from tests.benchmarks.network_race import options, report, seconds, stock_variants
from tests.benchmarks.stock_network import StockNetwork, stock_score
from training.skills.network.hardware import device_for, dtype_for
from training.skills.network.model import Network
from training.skills.network.scoring import score


def run(arguments=()) -> dict[str, float]:
    histories, settings, n_users = options(arguments)
    device = device_for(settings)
    users = np.arange(min(n_users or 100, len(histories)))
    network = Network(settings, int(histories.actions.max()) + 1).to(device)
    ours = seconds(lambda: score(network, histories, users))

    def peer(layout, dtype, buckets):
        stock = StockNetwork(network, layout, dtype, buckets).to(device)
        return seconds(lambda: stock_score(stock, histories, users, 200 if device.type == "cuda" else 25), budget=2)

    print(f"Scoring {len(users)} users, on {device} with {torch.get_num_threads()} threads")
    peers = {variant: peer(*variant) for variant in stock_variants(dtype_for(settings, device))}
    return {"best_stock": report(ours, peers)["best_stock"]}


if __name__ == "__main__":
    print(run(sys.argv[1:]))
