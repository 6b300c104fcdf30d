"""Which sessions of a user, and which actions of a session, the network reads (Section 5.2)."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from training.skills.histories import Histories


class Windows(NamedTuple):
    """Runs of consecutive actions, each inside one session."""

    sessions: NDArray[np.int64]
    """(windows,)"""
    starts: NDArray[np.int64]
    """(windows,) The first event."""
    lengths: NDArray[np.int64]
    """(windows,)"""


class Sample(NamedTuple):
    users: NDArray[np.int64]
    """(users,)"""
    windows: Windows
    members: NDArray[np.int64]
    """(users * draws, most sessions) The windows of each draw, then -1."""


def draw(
    histories: Histories,
    users: NDArray[np.int64],
    seeds: NDArray[np.uint64],
    max_sessions: int,
    max_actions: int,
    draws: int = 1,
) -> Sample:
    """A user's draws depend only on their history and seed. Draws that take the same whole session share its window."""
    offsets = np.asarray(histories.user_offsets), np.asarray(histories.session_offsets)
    windows, members = _draw(*offsets, users, seeds, max_sessions, max_actions, draws)
    return Sample(users, Windows(*windows), members)


def expected_actions(
    histories: Histories, users: NDArray[np.int64], max_sessions: int, max_actions: int
) -> NDArray[np.float64]:
    """(users,) About how many actions one draw takes."""
    first, last = histories.user_offsets[users], histories.user_offsets[users + 1]
    mean_length = (histories.session_offsets[last] - histories.session_offsets[first]) / (last - first)
    return np.minimum(last - first, max_sessions) * np.minimum(mean_length, max_actions)


def deal(sizes: NDArray[np.float64], shards: int) -> list[NDArray[np.int64]]:
    """Indices for each shard, dealt by size there and back, so that shards take equal time."""
    order, turns = np.argsort(sizes, kind="stable"), np.arange(len(sizes))
    shard_of = np.minimum(turns % (2 * shards), (-1 - turns) % (2 * shards))
    return [order[shard_of == shard] for shard in np.unique(shard_of)]


class Queue:
    """Examples in random order. Each has a turn before any has another."""

    def __init__(self, examples: NDArray[np.int64]) -> None:
        self.examples, self.waiting = examples, examples[:0]

    def take(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        while len(self.waiting) < count:
            self.waiting = np.concatenate([self.waiting, random.permutation(self.examples)])
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


@njit(cache=True, nogil=True)
def _below(state: NDArray[np.uint64], limit: int) -> int:
    """The next of SplitMix64's numbers, which are the same on every platform and library version."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((mixed ^ (mixed >> np.uint64(31))) % np.uint64(limit)))


@njit(cache=True, nogil=True)
def _draw(
    user_offsets: NDArray[np.int64],
    session_offsets: NDArray[np.int64],
    users: NDArray[np.int64],
    seeds: NDArray[np.uint64],
    max_sessions: int,
    max_actions: int,
    draws: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    available = user_offsets[users + 1] - user_offsets[users]
    wanted = np.minimum(available, max_sessions)
    windows = np.empty((3, wanted.sum() * draws), np.int64)
    members = np.full((len(users) * draws, wanted.max()), -1)
    count = 0
    for u, user in enumerate(users):
        state = seeds[u : u + 1].copy()
        window_of = np.full(available[u], -1)
        for row in range(u * draws, (u + 1) * draws):
            taken = 0
            for s in range(available[u]):
                if _below(state, available[u] - s) >= wanted[u] - taken:  # Knuth's selection sampling
                    continue
                session = user_offsets[user] + s
                length = session_offsets[session + 1] - session_offsets[session]
                if length > max_actions or window_of[s] < 0:
                    kept = min(length, max_actions)
                    windows[0, count] = session
                    windows[1, count] = session_offsets[session] + _below(state, length - kept + 1)
                    windows[2, count] = kept
                    window_of[s] = count
                    count += 1
                members[row, taken] = window_of[s]
                taken += 1
    return windows[:, :count].copy(), members
