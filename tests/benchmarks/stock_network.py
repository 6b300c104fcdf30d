"""h-ATT-BiRNN from stock PyTorch parts: the benchmarks' peers, and the tests' plain reference."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from training.skills.network.sampling import draw


class StockNetwork(nn.Module):
    """The same function as a `Network` without context, with the same weights.

    Only `packed` is exact. In the other layouts, as in most code, the backward direction first runs over the padding.
    """

    def __init__(self, network, layout="packed", dtype=torch.float32, buckets=16):
        super().__init__()
        self.settings, self.layout, self.dtype, self.buckets = network.settings, layout, dtype, buckets
        encoder, size = network.encoder, 2 * network.settings.hidden_size
        self.embedding = nn.Embedding(*encoder.embeddings.shape)
        self.lstm = nn.LSTM(encoder.embeddings.shape[1], size // 2, bidirectional=True)
        self.action_attention, self.session_attention = (
            nn.Sequential(
                nn.Linear(size, self.settings.attention_size),
                nn.Dropout(self.settings.dropout),
                nn.Tanh(),
                nn.Linear(self.settings.attention_size, 1, bias=False),
            )
            if wanted
            else None
            for wanted in (self.settings.action_attention, self.settings.session_attention)
        )
        self.regression = nn.Linear(size, 1)
        with torch.no_grad():
            for name, weights in self.counterparts().items():
                for weight, value in zip(weights, network.get_parameter(name).chunk(len(weights)), strict=True):
                    weight.copy_(value.view_as(weight))
        for bias in self.lstm.bias_hh_l0, self.lstm.bias_hh_l0_reverse:
            nn.init.zeros_(bias).requires_grad_(False)

    def counterparts(self):
        """Our weights' names, and the weights here that make up each."""
        lstm = self.lstm
        weights = {
            "encoder.embeddings": [self.embedding.weight],
            "encoder.input_weights": [lstm.weight_ih_l0, lstm.weight_ih_l0_reverse],
            "encoder.hidden_weights": [lstm.weight_hh_l0, lstm.weight_hh_l0_reverse],
            "encoder.bias": [lstm.bias_ih_l0, lstm.bias_ih_l0_reverse],
            "regression.weight": [self.regression.weight],
            "regression.bias": [self.regression.bias],
        }
        for name in "action_attention", "session_attention":
            if layers := getattr(self, name):
                weights[f"{name}.hidden.weight"] = [layers[0].weight]
                weights[f"{name}.hidden.bias"] = [layers[0].bias]
                weights[f"{name}.energy.weight"] = [layers[3].weight]
        return weights

    def forward(self, histories, sample):
        """(users * draws,) scores."""
        device, (_, starts, lengths) = self.regression.weight.device, sample.windows
        order = np.argsort(-lengths, kind="stable")
        groups = np.array_split(order, min(self.buckets, len(order))) if self.layout == "bucketed" else [order]
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            embed = self.embedder()
            sessions = torch.cat([self.encode(embed, histories, starts[group], lengths[group]) for group in groups])
            members = torch.from_numpy(np.argsort(order)[sample.members].T).to(device, non_blocking=True)
            present = torch.from_numpy(sample.members.T >= 0).to(device, non_blocking=True)
            users = pool(F.embedding(members, self.drop(sessions)), present, self.session_attention)
            return self.regression(self.drop(users).relu())[:, 0].float()

    def embedder(self):
        table = self.embedding.weight.to(self.dtype)
        drop = partial(F.dropout, p=self.settings.embedding_dropout, training=self.training)
        if self.settings.dropout_per_token:
            return lambda actions: drop(F.embedding(actions, table))
        return partial(F.embedding, weight=drop(table))

    def encode(self, embed, histories, starts, lengths):
        device, steps = self.regression.weight.device, np.arange(lengths.max())[:, None]
        actions = torch.from_numpy(np.where(steps < lengths, histories.actions.take(starts + steps, mode="clip"), 0))
        present = torch.from_numpy(steps < lengths).to(device, non_blocking=True)
        if self.layout == "packed":
            packed = pack_padded_sequence(actions, lengths.tolist())
            vectors = embed(packed.data.to(device, non_blocking=True))
            states, _ = pad_packed_sequence(self.lstm(packed._replace(data=vectors))[0])
        else:
            states, _ = self.lstm(embed(actions.to(device, non_blocking=True)))
        return pool(states, present, self.action_attention)

    def drop(self, values):
        return F.dropout(values, self.settings.dropout, self.training)


def pool(values, present, attention):
    """(steps, n, size) -> (n, size)"""
    energies = attention(values)[..., 0].float() if attention else torch.zeros(present.shape, device=present.device)
    weights = energies.masked_fill(~present, -torch.inf).softmax(dim=0)
    return torch.einsum("tn,tns->ns", weights.to(values.dtype), values)


def stock_steps(stock, supervision):
    """A function that takes training steps on the same examples as ours, with the same optimiser."""
    settings, random = stock.settings, np.random.default_rng(0)
    weights = [weight for weight in stock.parameters() if weight.requires_grad]
    penalty = 2 * settings.l2 / settings.batch_size
    adam = torch.optim.Adam(weights, settings.learning_rate, weight_decay=penalty, fused=True)

    def advance(steps):
        stock.train()
        for _ in range(steps):
            (sample,) = supervision.sample(random, shards=1)
            scores = stock(supervision.histories, sample)
            if supervision.pairwise:
                loss = (1 + scores[1::2] - scores[::2]).relu().mean()
            else:
                loss = F.mse_loss(scores, supervision.targets[sample.users])
            adam.zero_grad()
            loss.backward()
            adam.step()

    return advance


@torch.no_grad()
def stock_score(stock, histories, users, batch_size=200):
    """The mean over draws. Our sampler gives the peer its one economy too: draws share their common sessions."""
    settings, scores = stock.eval().settings, []
    for part in np.array_split(users, -(-len(users) // batch_size)):
        limits = settings.scoring_sessions, settings.max_actions, settings.scoring_draws
        sample = draw(histories, part, histories.seeds[part], *limits)
        scores.append(stock(histories, sample).view(len(part), -1).mean(dim=1))
    return torch.cat(scores).cpu().numpy()
