"""Comparing each user with a short list of members.

`members` is (users, k), and numbers the users of all blocks. Each function fills in `out` for the members in `others`,
the block that starts at `first`.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

SHARED = 5


def cosines(users: csr_array, members: NDArray, others: csr_array, first: int, out: NDArray) -> None:
    """out: (users, k) dot products."""
    _cosines(_parts(users), members - np.int32(first), _parts(others), users.shape[1], out)


def shared_terms(
    users: csr_array, members: NDArray, others: csr_array, first: int, whole: NDArray, out: NDArray
) -> None:
    """out: (users, k, SHARED) the terms that add most to each dot product. Stems count only where no word is shared."""
    _shared_terms(_parts(users), members - np.int32(first), _parts(others), whole.copy(), out)


def _parts(matrix: csr_array) -> tuple[NDArray, NDArray, NDArray]:
    # Unsigned places spare numba its test for negative indices.
    return matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data


@numba.njit(cache=True, nogil=True, inline="always")
def _spread(matrix: tuple, row: int, dense: NDArray, scale: float) -> None:
    offsets, terms, weights = matrix
    for entry in range(offsets[row], offsets[row + 1]):
        dense[terms[entry]] = scale * weights[entry]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cosines(users: tuple, members: NDArray, others: tuple, width: int, out: NDArray) -> None:
    offsets, terms, weights = others
    dense = np.zeros(width, np.float32)
    for user in range(len(members)):
        _spread(users, user, dense, 1.0)
        for place, member in enumerate(members[user]):
            if 0 <= member < len(offsets) - 1:
                total = np.float32(0)
                for entry in range(offsets[member], offsets[member + 1]):
                    total += dense[terms[entry]] * weights[entry]
                out[user, place] = total
        _spread(users, user, dense, 0.0)


@numba.njit(cache=True, nogil=True)
def _shared_terms(users: tuple, members: NDArray, others: tuple, whole: NDArray, out: NDArray) -> None:
    offsets, terms, weights = others
    dense, gains = np.zeros(len(whole), np.float32), np.zeros(SHARED, np.float32)
    for user in range(len(members)):
        _spread(users, user, dense, 1.0)
        for place, member in enumerate(members[user]):
            if not 0 <= member < len(offsets) - 1:
                continue
            best = out[user, place]
            for words in (True, False):
                gains[:] = 0
                for entry in range(offsets[member], offsets[member + 1]):
                    gain, slot = dense[terms[entry]] * weights[entry], SHARED - 1
                    if gain > gains[slot] and whole[terms[entry]] == words:
                        while slot and gain > gains[slot - 1]:
                            gains[slot], best[slot], slot = gains[slot - 1], best[slot - 1], slot - 1
                        gains[slot], best[slot] = gain, terms[entry]
                if gains[0]:
                    break
        _spread(users, user, dense, 0.0)
