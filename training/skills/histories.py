"""Users' sessions of actions as flat arrays, which is what every skill model reads."""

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

    def __len__(self) -> int:
        return len(self.seeds)
