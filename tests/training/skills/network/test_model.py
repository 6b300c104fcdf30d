import json

import numpy as np
import pytest
import torch

from tests.benchmarks.stock_network import StockNetwork
from tests.training.skills.network.examples import N_ACTIONS, everyone, histories_of, random_histories, random_network
from training.skills.network.batches import Shape, make_batch
from training.skills.network.encoder import Mode
from training.skills.network.model import Network
from training.skills.network.packing import heights_for
from training.skills.network.scoring import score
from training.skills.network.settings import PRESETS, VARIANTS

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
]


def distance(ours, theirs):
    return ((ours.cpu() - theirs).norm() / theirs.norm()).item()


def assert_matches_stock(network, histories, mode, device, tolerance):
    sample = everyone(histories)
    stock = StockNetwork(network).eval()
    expected = stock(histories, sample)
    expected.square().sum().backward()
    scores = network.to(device)(make_batch(histories, sample, 0).to(device), mode).scores
    scores.square().sum().backward()

    assert distance(scores, expected) < tolerance
    assert stock.counterparts().keys() == dict(network.named_parameters()).keys()
    for name, weights in stock.counterparts().items():
        gradient = torch.cat([weight.grad.flatten() for weight in weights])
        assert distance(network.get_parameter(name).grad.flatten(), gradient) < tolerance, name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_gradients_match_nn_lstm(variant, device):
    assert_matches_stock(random_network(context=False, **VARIANTS[variant]), random_histories(30), Mode(), device, 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_the_papers_sizes_match_nn_lstm(dtype, tolerance, device):
    network = random_network(context=False, embedding_size=500, hidden_size=250, attention_size=100)
    assert_matches_stock(network, random_histories(), Mode(dtype), device, tolerance)


@pytest.mark.parametrize("device", DEVICES)
def test_projecting_each_token_matches_nn_lstm(device):
    network = random_network(context=False, dropout_per_token=True)
    assert_matches_stock(network, random_histories(), Mode(dropout=1e-12), device, 1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_one_user_with_one_action(device):
    network, histories = random_network().to(device), histories_of([[[3]]])
    scores = network(make_batch(histories, everyone(histories), 2).to(device), Mode()).scores
    scores.sum().backward()
    assert scores.isfinite().all()
    assert all(weight.grad.isfinite().all() for weight in network.parameters() if weight.grad is not None)
    assert not network.encoder.hidden_weights.grad.any()


@pytest.mark.parametrize("device", DEVICES)
def test_padding_changes_neither_scores_nor_gradients(device):
    histories = random_histories()
    sample = everyone(histories)
    roomy = Shape(np.append(heights_for(sample.windows.lengths) + 48, [32, 16]), N_ACTIONS, 20)
    results = []
    for shape, place in (None, "cpu"), (roomy, device):
        network = random_network().to(place)
        scores = network(make_batch(histories, sample, 2, shape).to(place), Mode()).scores
        results.append([scores, *torch.autograd.grad(scores.square().sum(), list(network.parameters()))])
    for tight, padded in zip(*results, strict=True):
        assert distance(padded, tight) < 1e-4


def test_a_saved_network_gives_the_same_scores():
    network, histories = random_network(), random_histories()
    config, arrays = network.to_arrays()
    loaded = Network.from_arrays(json.loads(json.dumps(config)), arrays)
    assert (score(loaded, histories) == score(network, histories)).all()
    with pytest.raises(ValueError, match="format 99"):
        Network.from_arrays(config | {"format": 99}, arrays)


def test_the_paper_preset_has_table_1s_sizes():
    shapes = {name: tuple(weight.shape) for name, weight in Network(PRESETS["paper"], 1990).named_parameters()}
    assert shapes == {
        "encoder.embeddings": (1990, 500),
        "encoder.input_weights": (2, 4 * 250, 500),
        "encoder.hidden_weights": (2, 4 * 250, 250),
        "encoder.bias": (2, 4 * 250),
        "action_attention.hidden.weight": (100, 500),
        "action_attention.hidden.bias": (100,),
        "action_attention.energy.weight": (1, 100),
        "session_attention.hidden.weight": (100, 500),
        "session_attention.hidden.bias": (100,),
        "session_attention.energy.weight": (1, 100),
        "regression.weight": (1, 500),
        "regression.bias": (1,),
    }
