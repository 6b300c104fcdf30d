"""Which rows of overlapping log files are the same event."""

import numba
import numpy as np
from numpy.typing import NDArray

from training.columns import changes

Codes = NDArray[np.int64]


def repeats(keys: Codes) -> NDArray[np.bool_]:
    """True for all but the first row with each key. Keys are numbered as they first appear."""
    return ~changes(np.maximum.accumulate(keys))


def overlaps(moments: Codes, files: Codes, contents: Codes) -> tuple[NDArray[np.bool_], Codes]:
    """Duplicates among rows without ids, which are in the order of their files and then of their rows.

    One file's rows for a moment (a user, session and time) are a unit. A unit is a duplicate where it equals an
    earlier file's, or is the start of a longer one. Also returns, for each row, the first row that is a copy of it.
    """
    order = np.argsort(moments, kind="stable")
    fresh = changes(moments[order])
    units = np.flatnonzero(fresh | changes(files[order]))
    duplicate, first = np.zeros(len(order), np.bool_), np.arange(len(order))
    _compare_units(order, np.r_[units, len(order)], fresh[units], contents, duplicate, first)
    return duplicate, first


@numba.njit(cache=True, nogil=True)
def _compare_units(
    order: Codes, bounds: Codes, fresh: NDArray[np.bool_], contents: Codes, duplicate: NDArray[np.bool_], first: Codes
) -> None:
    # No unit that stands is the start of another, so a new one matches at most one shorter than itself.
    standing, count = np.empty(len(fresh), np.int64), 0
    for unit in range(len(fresh)):
        count = 0 if fresh[unit] else count
        rows = order[bounds[unit] : bounds[unit + 1]]
        for slot in range(count):
            others = order[bounds[standing[slot]] : bounds[standing[slot] + 1]]
            shared = 0
            while shared < min(len(rows), len(others)) and contents[rows[shared]] == contents[others[shared]]:
                shared += 1
            if shared == len(rows):
                duplicate[rows] = True
                break
            if shared == len(others):
                duplicate[others] = True
                first[rows[:shared]] = first[others]
                standing[slot] = unit
                break
        else:
            standing[count] = unit
            count += 1
