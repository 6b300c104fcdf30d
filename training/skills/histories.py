"""Users' sessions of actions as flat arrays, which is what every skill model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNKNOWN = 0
"""The id of every action outside the vocabulary."""


@dataclass(frozen=True)
class Histories:
    """Sessions are in time order and never empty, and every user has one. Any array may be memory-mapped."""

    actions: NDArray[np.int32]
    """(events,) Each action's id in the vocabulary."""
    gaps: NDArray[np.float32]
    """(events,) Seconds since the session's previous action, and 0 for its first."""
    session_offsets: NDArray[np.int64]
    """(sessions + 1,) Session s is `actions[session_offsets[s]:session_offsets[s + 1]]`."""
    user_offsets: NDArray[np.int64]
    """(users + 1,) User u has sessions `user_offsets[u]` up to `user_offsets[u + 1]`."""
    seeds: NDArray[np.uint64]
    """(users,) A hash of each user's id, so that sampling gives a user the same draws in any batch."""
    starts: NDArray[np.float64] | None = None
    """(sessions,) When each session began, in seconds since 1970, where that is known."""

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """(sessions,) Actions in each session."""
        return np.diff(self.session_offsets)

    @property
    def n_sessions(self) -> NDArray[np.int64]:
        """(users,)"""
        return np.diff(self.user_offsets)

    @property
    def n_events(self) -> NDArray[np.int64]:
        """(users,)"""
        return np.diff(self.session_offsets[self.user_offsets])

    @property
    def positions(self) -> NDArray[np.int64]:
        """(events,) Each action's place in its session, from 0."""
        return np.arange(len(self.actions)) - np.repeat(self.session_offsets[:-1], self.lengths)

    @property
    def owners(self) -> NDArray[np.int64]:
        """(events,) Each action's user."""
        return np.repeat(np.arange(len(self)), self.n_events)

    def take(self, users: NDArray[np.integer]) -> "Histories":
        """These users, in this order."""
        counts = self.n_sessions[users]
        return self.regroup(spans(self.user_offsets[users], counts), counts, self.seeds[users])

    def regroup(self, sessions: NDArray[np.int64], counts: NDArray[np.int64], seeds: NDArray[np.uint64]) -> "Histories":
        """New users made of these sessions: the first `counts[0]` of them, then the next `counts[1]`, and so on."""
        lengths = self.lengths[sessions]
        events = spans(self.session_offsets[sessions], lengths)
        starts = None if self.starts is None else self.starts[sessions]
        return Histories(self.actions[events], self.gaps[events], offsets(lengths), offsets(counts), seeds, starts)

    def chunks(self, events: int) -> Iterator["Histories"]:
        """Runs of whole users with about this many events each, to bound the memory of a computation."""
        starts = self.session_offsets[self.user_offsets[:-1]]
        for users in np.split(np.arange(len(self)), np.flatnonzero(np.diff(starts // events)) + 1):
            yield self.take(users)

    @staticmethod
    def concat(parts: Sequence["Histories"]) -> "Histories":
        starts = [part.starts for part in parts if part.starts is not None]
        return Histories(
            np.concatenate([part.actions for part in parts]),
            np.concatenate([part.gaps for part in parts]),
            offsets(np.concatenate([part.lengths for part in parts])),
            offsets(np.concatenate([part.n_sessions for part in parts])),
            np.concatenate([part.seeds for part in parts]),
            np.concatenate(starts) if starts else None,
        )


def offsets(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each of these consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every `range(start, start + length)`, end to end."""
    return np.repeat(starts - offsets(lengths)[:-1], lengths) + np.arange(lengths.sum())
