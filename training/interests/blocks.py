"""Blocks of users: Arrow tables with a row for each user, so that tasks can hand them to each other.

A sparse matrix called `name` is the two list columns `name_columns` and `name_values`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from training.interests.concept_maps import from_lists, sparse, to_lists


@dataclass(frozen=True)
class Space:
    """What all blocks have in common."""

    vocabulary: pa.Table
    population: int

    def vectors(self, block: pa.Table, name: str) -> csr_array:
        """(users, terms)"""
        return from_lists(*_lists(block, name), len(self.vocabulary))

    def segments(self, block: pa.Table) -> tuple[csr_array, NDArray]:
        """(segments, terms), and the bounds of each user's."""
        columns, values = _lists(block, "segments")
        return from_lists(columns.flatten(), values.flatten(), len(self.vocabulary)), columns.offsets.to_numpy()


@dataclass(frozen=True)
class Blocks:
    """Every block, read afresh on each pass so that just one is in memory."""

    read: Callable[[], Iterable[pa.Table]]

    def __iter__(self) -> Iterator[pa.Table]:
        return iter(self.read())

    def placed(self) -> Iterator[tuple[int, pa.Table]]:
        """Each block, after the place of its first user among all users."""
        first = 0
        for block in self:
            yield first, block
            first += len(block)


def with_matrix(block: pa.Table, name: str, matrix: csr_array, bounds: NDArray | None = None) -> pa.Table:
    """Add a matrix that has a row for each user, or the rows bounds[u]:bounds[u + 1] for user u."""
    for part, lists in zip(("columns", "values"), to_lists(matrix), strict=True):
        column = lists if bounds is None else pa.ListArray.from_arrays(bounds.astype(np.int32), lists)
        block = block.append_column(f"{name}_{part}", column)
    return block


def near_matrix(members: NDArray, scores: NDArray, population: int) -> csr_array:
    """(users, all users), from (users, k) members and their scores."""
    return sparse(scores.ravel(), members.ravel(), np.arange(len(members) + 1) * members.shape[1], population)


def near_lists(block: pa.Table, count: int) -> tuple[NDArray, NDArray]:
    """(users, count) members and scores, from the matrix `near`."""
    members, scores = (lists.flatten().to_numpy().reshape(len(block), count) for lists in _lists(block, "near"))
    return members, scores


def _lists(block: pa.Table, name: str) -> tuple[pa.ListArray, pa.ListArray]:
    return block[f"{name}_columns"].combine_chunks(), block[f"{name}_values"].combine_chunks()
