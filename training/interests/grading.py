"""How well VIGs match the true groups (the paper's section 3.2.2)."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from training.columns import codes, encoded
from training.interests.events import runs

Tally = dict[str, NDArray]


def tally(vigs: pa.Table, truth: pa.Table) -> Tally:
    """Counts for each user of `truth`, which add up over blocks of `vigs`. Members not in `truth` are skipped."""
    user, member = (_places(vigs[name], truth["user_id"]) for name in ("user_id", "member_id"))
    known = (user >= 0) & (member >= 0)
    user, member, named = user[known], member[known], vigs["in_group"].to_numpy()[known]
    group, bounds = codes(truth["group"]), runs(user)
    hit = group[user] == group[member]
    rank = np.arange(len(user)) - np.repeat(bounds[:-1], np.diff(bounds))
    found = np.cumsum(hit) - np.repeat((np.cumsum(hit) - hit)[bounds[:-1]], np.diff(bounds))
    flags = {
        "named": named,
        "hits": hit & named,
        "top_hits": hit & (rank < companions(truth)[user]),
        "precisions": hit * found / (rank + 1),
    }
    return {name: np.bincount(user, values, len(truth)) for name, values in flags.items()}


def companions(truth: pa.Table) -> NDArray[np.int64]:
    group = codes(truth["group"])
    return np.bincount(group)[group] - 1


def grade(counts: Tally, truth: pa.Table) -> dict[str, float]:
    """Means over the users with a true companion, and the share of the others who were given a group all the same."""
    true, named, hits = companions(truth), counts["named"], counts["hits"]
    grades, paired = {}, true > 0
    if paired.any():
        ratios = {
            "precision": (hits, named),
            "recall": (hits, true),
            "f": (2 * hits, named + true),
            "r_precision": (counts["top_hits"], true),
        }
        grades = {name: float((top / np.maximum(bottom, 1))[paired].mean()) for name, (top, bottom) in ratios.items()}
    return grades if paired.all() else grades | {"lone_grouped": float((named[~paired] > 0).mean())}


def _places(ids: pa.ChunkedArray, among: pa.ChunkedArray) -> NDArray[np.int32]:
    ids = encoded(ids)
    return pc.index_in(ids.dictionary, among).fill_null(-1).to_numpy()[codes(ids)]
