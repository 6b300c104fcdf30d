"""Everything that the network reads about a sample of windows, as tensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from training.skills.histories import Histories
from training.skills.network.packing import Packing, pack, round_up
from training.skills.network.sampling import Sample

POSITION_EDGES = np.array([*range(1, 16), *range(16, 32, 2), *range(32, 64, 4), 64, 80, 100, 150, 250, 500, 1000])
GAP_EDGES = 2.0 ** np.arange(-3, 11.5, 0.5, dtype=np.float32)
"""Half octaves from an eighth of a second to half an hour."""
N_POSITIONS, N_GAPS = len(POSITION_EDGES) + 1, len(GAP_EDGES) + 1
N_COUNTS = 3

_POSITION_BUCKETS = np.searchsorted(POSITION_EDGES, np.arange(POSITION_EDGES[-1] + 1), side="right")
_ACTIONS_MULTIPLE = 64


@dataclass(frozen=True)
class Batch:
    packing: Packing
    actions: Tensor
    """(distinct,) The ids of the actions in the batch."""
    tokens: Tensor
    """(rows,) Each row's index in `actions`."""
    context: Tensor
    """(rows, 0 to 2) Each row's position bucket, then `N_POSITIONS` plus its gap bucket."""
    neighbours: Tensor
    """(rows, 0 or 2) The ids of the session's next and previous action, or -1 at its ends."""
    lengths: Tensor
    """(slots,) The actions in the whole session of each window."""
    members: Tensor
    """(users * draws, sessions) The slots of each draw, then -1."""
    users: Tensor
    """(users,)"""
    counts: Tensor
    """(users, N_COUNTS)"""

    def to(self, device: torch.device | str) -> Self:
        """Through pinned memory, so that the host goes on to the next batch without waiting."""
        if torch.device(device).type == "cpu":
            return self

        def moved(holder: object) -> dict:
            tensors = {name: value for name, value in vars(holder).items() if isinstance(value, Tensor)}
            return {name: tensor.pin_memory().to(device, non_blocking=True) for name, tensor in tensors.items()}

        return replace(self, packing=replace(self.packing, **moved(self.packing)), **moved(self))


def make_batch(histories: Histories, sample: Sample, n_context: int, neighbours: bool = False) -> Batch:
    packed = pack(sample.windows, histories.session_offsets)
    members = np.where(sample.members < 0, -1, packed.slot_of[sample.members])
    ids = histories.actions[packed.events]
    present = np.bincount(ids) > 0
    actions, tokens = np.flatnonzero(present), (np.cumsum(present) - 1)[ids]
    actions = np.resize(actions, round_up(len(actions), _ACTIONS_MULTIPLE))

    context = np.empty((len(tokens), n_context), np.int64)
    if n_context > 0:
        context[:, 0] = _POSITION_BUCKETS.take(packed.positions, mode="clip")
    if n_context > 1:
        context[:, 1] = N_POSITIONS + np.searchsorted(GAP_EDGES, histories.gaps[packed.events])

    sessions, lengths = sample.windows.sessions, np.ones(packed.packing.heights[0], np.int64)
    lengths[packed.slot_of] = histories.session_offsets[sessions + 1] - histories.session_offsets[sessions]

    around = np.empty((len(tokens), 2 * neighbours), np.int64)
    if neighbours:
        last = packed.positions + 1 == lengths[packed.packing.slots.numpy()]
        around[:, 0] = np.where(last, -1, histories.actions.take(packed.events + 1, mode="clip"))
        around[:, 1] = np.where(packed.positions == 0, -1, histories.actions[packed.events - 1])
    arrays = actions, tokens, context, around, lengths, members, sample.users, user_counts(histories, sample.users)
    return Batch(packed.packing, *map(torch.from_numpy, arrays))


def user_counts(histories: Histories, users: NDArray[np.int64]) -> NDArray[np.float32]:
    """(users, N_COUNTS) The logarithms of each user's sessions, actions, and actions a session."""
    first, last = histories.user_offsets[users], histories.user_offsets[users + 1]
    sessions, actions = last - first, histories.session_offsets[last] - histories.session_offsets[first]
    return np.log(np.stack([sessions, actions, actions / sessions], axis=1)).astype(np.float32)


def gaps_vary(histories: Histories) -> bool:
    """False where times say nothing within a session: dates only, one time for all its events, or a fixed beat."""
    gaps = np.asarray(histories.gaps[:: 1 + len(histories.gaps) // 1_000_000])
    buckets = np.searchsorted(GAP_EDGES, gaps[gaps > 0])
    unusual = len(buckets) - np.bincount(buckets, minlength=1).max()
    return bool(unusual > 0.01 * len(gaps))
