"""Nearest neighbours among sparse unit vectors. Every pair is scored, a tile of candidates at a time."""

from collections.abc import Iterable

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

# Scores are integers, which add up a quarter faster than floats. A weight of 1 is UNIT, so a score of 1 is UNIT².
UNIT = 1 << 15
# One query's scores against a tile fit in the first-level cache.
TILE = 8192
QUERIES = 64
# BLAS multiplies some 20 times faster than an inverted index, so it takes the terms that more pairs than this share.
DENSE_SHARE = 1 / 20
MAX_DENSE_TERMS = 1024
LANES = 64
LAST = 0x7FFFFFFF


def nearest(queries: csr_array, first: int, blocks: Iterable[csr_array], count: int) -> tuple[NDArray, NDArray]:
    """Each query's `count` nearest other rows of `blocks`, and their cosines, from the best down.

    Query i is row first + i of the blocks. Of equal scores, the earlier row wins.
    """
    heaps, candidate = _empty_heaps(queries.shape[0], count), 0
    asked = np.bincount(queries.indices, minlength=queries.shape[1]) / max(queries.shape[0], 1)
    for block in blocks:
        for start in range(0, block.shape[0], TILE):
            _search_tile(queries, asked, block[start : start + TILE], heaps, candidate + start)
        candidate += block.shape[0]
    return _best_others(heaps, first)


def nearest_by_segments(
    queries: tuple[csr_array, NDArray], first: int, blocks: Iterable[tuple[csr_array, NDArray]], count: int
) -> tuple[NDArray, NDArray]:
    """As `nearest`, for users given as (segments, bounds): the mean of the best matches of their segments."""
    segments, bounds = queries
    heaps, candidate = _empty_heaps(len(bounds) - 1, count), 0
    for others, theirs in blocks:
        postings = others.T.tocsr()
        index = postings.indptr[:-1], postings.indptr[1:], postings.indices.astype(np.uint32), _fixed(postings.data)
        _match_segments(
            (segments.indptr, segments.indices, _fixed(segments.data)), bounds, index, theirs, heaps, candidate
        )
        candidate += len(theirs) - 1
    return _best_others(heaps, first)


def _search_tile(queries: csr_array, asked: NDArray, tile: csr_array, heaps: NDArray, candidate: int) -> None:
    postings = tile.T.tocsr()
    pairs = asked * np.diff(postings.indptr) / tile.shape[0]
    common = np.flatnonzero(pairs > DENSE_SHARE)
    common = common[np.argsort(-pairs[common], kind="stable")[:MAX_DENSE_TERMS]]
    dense_queries, dense_tile = queries[:, common].toarray(), postings[common].toarray() * np.float32(UNIT**2)
    starts, stops = postings.indptr[:-1], postings.indptr[1:].copy()
    stops[common] = starts[common]
    index, weights = (starts, stops, postings.indices.astype(np.uint16), _fixed(postings.data)), _fixed(queries.data)
    buffer = np.empty((QUERIES, tile.shape[0]), np.float32)
    for query in range(0, queries.shape[0], QUERIES):
        dense = dense_queries[query : query + QUERIES]
        partial = np.matmul(dense, dense_tile, out=buffer[: len(dense)])
        _complete((queries.indptr[query:], queries.indices, weights), partial, index, heaps[query:], candidate)


def _fixed(weights: NDArray) -> NDArray[np.uint16]:
    return (weights * np.float32(UNIT) + np.float32(0.5)).astype(np.uint16)


@numba.njit(cache=True, nogil=True)
def _complete(queries: tuple, partial: NDArray, index: tuple, heaps: NDArray, candidate: int) -> None:
    scores = np.empty(partial.shape[1], np.int32)
    for query in range(len(partial)):
        for place in range(len(scores)):
            scores[place] = np.int32(partial[query, place])
        _add_products(queries, query, index, scores)
        _offer(heaps[query], scores, candidate)


@numba.njit(cache=True, nogil=True)
def _match_segments(
    queries: tuple, bounds: NDArray, index: tuple, theirs: NDArray, heaps: NDArray, candidate: int
) -> None:
    scores = np.empty(theirs[-1], np.int32)
    for user in range(len(heaps)):
        total = np.zeros(len(theirs) - 1, np.int64)
        for segment in range(bounds[user], bounds[user + 1]):
            scores[:] = 0
            _add_products(queries, segment, index, scores)
            for other in range(len(total)):
                total[other] += scores[theirs[other] : theirs[other + 1]].max()
        _offer(heaps[user], (total // (bounds[user + 1] - bounds[user])).astype(np.int32), candidate)


@numba.njit(cache=True, nogil=True)
def _add_products(queries: tuple, query: int, index: tuple, scores: NDArray) -> None:
    """In the inverted index, term t has the holders[starts[t]:stops[t]], with the weights `held`."""
    (offsets, terms, weights), (starts, stops, holders, held) = queries, index
    for entry in range(offsets[query], offsets[query + 1]):
        term, weight = terms[entry], np.int32(weights[entry])
        # Unsigned places spare numba its test for negative indices.
        for place in range(np.uint64(starts[term]), np.uint64(stops[term])):
            scores[holders[place]] += weight * held[place]


def _empty_heaps(queries: int, count: int) -> NDArray[np.int64]:
    """A key is a score above its candidate's number, counted down. One place is for the query itself."""
    return np.full((queries, count + 1), -1, np.int64)


@numba.njit(cache=True, nogil=True)
def _offer(heap: NDArray, scores: NDArray, candidate: int) -> None:
    least = heap[0] >> 32
    for start in range(0, len(scores), LANES):
        # Few candidates beat the heap, and this loop, which has no branch, compiles to vector instructions.
        lanes, top = scores[start : start + LANES], np.int32(0)
        for lane in range(len(lanes)):
            top = max(top, lanes[lane])
        for lane in range(len(lanes) if top > least else 0):
            if lanes[lane] > least:
                _replace_least(heap, np.int64(lanes[lane]) << 32 | LAST - (candidate + start + lane))
                least = heap[0] >> 32


@numba.njit(cache=True, nogil=True, inline="always")
def _replace_least(heap: NDArray, key: np.int64) -> None:
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = key


def _best_others(heaps: NDArray, first: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    keys = np.sort(heaps, axis=1)[:, ::-1]
    others = LAST - (keys & LAST) != first + np.arange(len(keys))[:, None]
    others[others.all(axis=1), -1] = False
    keys = keys[others].reshape(len(keys), keys.shape[1] - 1)
    return (LAST - (keys & LAST)).astype(np.int32), ((keys >> 32) / UNIT**2).astype(np.float32)
