"""Exact nearest neighbours among sparse vectors, a tile of candidates at a time."""

from collections.abc import Iterable

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

# One query's scores against a tile fit in the first-level cache.
TILE = 8192
QUERIES = 256
# BLAS multiplies about 40 times faster than an inverted index, so it takes the terms that more pairs than this share.
DENSE_SHARE = 1 / 40
MAX_DENSE_TERMS = 2048
LANES = 64
LAST = 0x7FFFFFFF


class Nearest:
    """The best candidates so far for each query. Of equal scores, the earlier candidate wins.

    A row is a heap of keys: a score's bits, which sort as the score does, above the candidate's number counted down.
    """

    def __init__(self, queries: int, count: int) -> None:
        self.heaps = np.full((queries, count), -1, np.int64)

    def offer(self, scores: NDArray[np.float32], query: int, candidate: int) -> None:
        """Scores, none negative, of the queries from `query` on against the candidates from `candidate` on."""
        _offer(self.heaps[query:], np.ascontiguousarray(scores, np.float32).view(np.int32), candidate)

    def result(self, first: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Candidates and scores from the best down, (queries, count - 1): query i is candidate first + i, left out."""
        keys = np.sort(self.heaps, axis=1)[:, ::-1]
        others = LAST - (keys & LAST) != first + np.arange(len(keys))[:, None]
        others[others.all(axis=1), -1] = False
        keys = keys[others].reshape(len(keys), keys.shape[1] - 1)
        return (LAST - (keys & LAST)).astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)


def nearest(queries: csr_array, first: int, blocks: Iterable[csr_array], count: int) -> tuple[NDArray, NDArray]:
    """Each query's `count` greatest dot products with the other rows of `blocks`, where queries start at `first`."""
    best, candidate = Nearest(queries.shape[0], count + 1), 0
    asked = np.bincount(queries.indices, minlength=queries.shape[1]) / max(queries.shape[0], 1)
    for block in blocks:
        for start in range(0, block.shape[0], TILE):
            tile = block[start : start + TILE]
            _search_tile(queries, asked, tile, best.heaps, candidate)
            candidate += tile.shape[0]
    return best.result(first)


def _search_tile(queries: csr_array, asked: NDArray, tile: csr_array, heaps: NDArray, candidate: int) -> None:
    postings = tile.T.tocsr()
    pairs = asked * np.diff(postings.indptr) / tile.shape[0]
    common = np.flatnonzero(pairs > DENSE_SHARE)
    common = common[np.argsort(-pairs[common], kind="stable")[:MAX_DENSE_TERMS]]
    dense_queries, dense_tile = queries[:, common], postings[common].toarray()
    starts, stops = postings.indptr[:-1], postings.indptr[1:].copy()
    stops[common] = starts[common]
    index = starts, stops, postings.indices.astype(np.uint16), postings.data
    buffer = np.empty((QUERIES, tile.shape[0]), np.float32)
    for query in range(0, queries.shape[0], QUERIES):
        dense = dense_queries[query : query + QUERIES].toarray()
        scores = np.matmul(dense, dense_tile, out=buffer[: len(dense)])
        _add_rare_terms(scores, queries.indptr[query:], queries.indices, queries.data, *index, heaps[query:], candidate)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_rare_terms(
    scores: NDArray,
    offsets: NDArray,
    terms: NDArray,
    weights: NDArray,
    starts: NDArray,
    stops: NDArray,
    holders: NDArray,
    held: NDArray,
    heaps: NDArray,
    candidate: int,
) -> None:
    for query in range(len(scores)):
        row = scores[query]
        for entry in range(offsets[query], offsets[query + 1]):
            term, weight = terms[entry], weights[entry]
            # Unsigned places spare numba its test for negative indices.
            for place in range(np.uint64(starts[term]), np.uint64(stops[term])):
                row[holders[place]] += weight * held[place]
        _offer(heaps[query:], scores[query : query + 1].view(np.int32), candidate)


@numba.njit(cache=True, nogil=True)
def _offer(heaps: NDArray, scores: NDArray, candidate: int) -> None:
    for query in range(len(scores)):
        heap, row = heaps[query], scores[query]
        for start in range(0, len(row), LANES):
            # Few candidates beat the heap, and this loop, which has no branch, compiles to vector instructions.
            lanes, top = row[start : start + LANES], np.int32(0)
            for lane in range(len(lanes)):
                top = max(top, lanes[lane])
            if top > heap[0] >> 32:
                for lane in range(len(lanes)):
                    key = np.int64(lanes[lane]) << 32 | LAST - (candidate + start + lane)
                    if key > heap[0]:
                        _replace_least(heap, key)


@numba.njit(cache=True, nogil=True, inline="always")
def _replace_least(heap: NDArray, key: int) -> None:
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = key


def nearest_by_segments(
    queries: tuple[csr_array, NDArray], first: int, blocks: Iterable[tuple[csr_array, NDArray]], count: int
) -> tuple[NDArray, NDArray]:
    """As `nearest`, for users given as (segments, bounds): the mean of the best matches of their segments."""
    segments, bounds = queries
    best, candidate = Nearest(len(bounds) - 1, count + 1), 0
    for others, theirs in blocks:
        postings, step = others.T.tocsr(), max(1, QUERIES * TILE // max(others.shape[0], 1))
        for user in range(len(bounds) - 1 if others.shape[0] else 0):
            total = np.zeros(len(theirs) - 1)
            for start in range(bounds[user], bounds[user + 1], step):
                cosines = (segments[start : min(start + step, bounds[user + 1])] @ postings).toarray()
                total += np.maximum.reduceat(cosines, theirs[:-1], axis=1).sum(0)
            best.offer((total / (bounds[user + 1] - bounds[user]))[None], user, candidate)
        candidate += len(theirs) - 1
    return best.result(first)
