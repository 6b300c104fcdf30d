"""Everything that the linear models count in a history. To add a kind of term, add a function to `PATTERNS`."""

import re
from collections.abc import Callable
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from training.skills.histories import UNKNOWN, Histories, offsets, spans
from training.skills.ngrams import Bags, bag, count_ngrams
from training.skills.vocabulary import Vocabulary

OPENING_ACTIONS = 10

# A name this short is a code, such as "Nxf6+" or "2_0_-1", whose characters carry meaning. A longer one is words.
CODE_LENGTH = 8
MAX_WORDS = 16
WORD = re.compile(r"[A-Z]?[a-z]+|[^\W_]+")

BAND_BITS = 8


def ngrams(histories: Histories, vocabulary: Vocabulary) -> Bags:
    return count_ngrams(histories)


def openings(histories: Histories, vocabulary: Vocabulary) -> Bags:
    """Each session's first action, its first two, and so on: how a user sets to work."""
    owners, firsts, lengths = histories.owners, histories.session_offsets[:-1], histories.lengths
    hashes = np.zeros(len(firsts), np.int64)
    users, keys = [], []
    for position in range(OPENING_ACTIONS):
        going = lengths > position
        firsts, lengths = firsts[going], lengths[going]
        hashes = hashes[going] * 0x100000001B3 + histories.actions[firsts + position] + 1
        users.append(owners[firsts])
        keys.append(hashes)
    return bag(np.concatenate(users), np.concatenate(keys), len(histories))


def early_pieces(histories: Histories, vocabulary: Vocabulary) -> Bags:
    """Pieces of actions' names, by how far into the session they come."""
    return _pieces(histories, vocabulary, _bands(histories.positions))


def late_pieces(histories: Histories, vocabulary: Vocabulary) -> Bags:
    """Pieces of actions' names, by how near the session's end they come."""
    remaining = np.repeat(histories.lengths, histories.lengths) - histories.positions - 1
    return _pieces(histories, vocabulary, _bands(remaining))


def pauses(histories: Histories, vocabulary: Vocabulary) -> Bags:
    """Actions, by how long the user thought before them. Empty where a session's times are all equal."""
    timed = histories.gaps > 0
    keys = histories.actions[timed].astype(np.int64) << BAND_BITS | _bands(histories.gaps[timed]) // 2
    return bag(histories.owners[timed], keys, len(histories))


PATTERNS: dict[str, Callable[[Histories, Vocabulary], Bags]] = {
    "ngrams": ngrams,
    "openings": openings,
    "early_pieces": early_pieces,
    "late_pieces": late_pieces,
    "pauses": pauses,
}


def pieces_of(name: str) -> set[str]:
    """The name itself, and the parts of it that related actions share."""
    if len(name) > CODE_LENGTH:
        return {name, *WORD.findall(name)[:MAX_WORDS]}
    marked = f"<{name}>"
    return {marked, *name, *(marked[i : i + n] for n in (2, 3) for i in range(len(marked) - n + 1))}


@lru_cache(maxsize=2**17)
def _piece_hashes(name: str) -> list[int]:
    return sorted(crc32(piece.encode()) for piece in pieces_of(name))


def _bands(amounts: NDArray[np.number]) -> NDArray[np.int64]:
    """Two bands to each doubling."""
    return (2 * np.log2(amounts + 1)).astype(np.int64)


def _pieces(histories: Histories, vocabulary: Vocabulary, bands: NDArray[np.int64]) -> Bags:
    """Counts (action, band), then shares each count out to its (piece, band)s with one sparse product."""
    known = histories.actions != UNKNOWN
    keys = histories.actions.astype(np.int64) << BAND_BITS | bands
    placed = bag(histories.owners[known], keys[known], len(histories))
    actions, action_of = np.unique(placed.keys >> BAND_BITS, return_inverse=True)
    pieces = [_piece_hashes(vocabulary.names[action]) for action in actions]
    sizes = np.array([len(of_action) for of_action in pieces], np.int64)
    hashes = np.array([piece for of_action in pieces for piece in of_action], np.int64)
    terms = np.repeat(np.arange(len(placed.keys)), sizes[action_of])
    piece_keys = hashes[spans(offsets(sizes)[action_of], sizes[action_of])] << BAND_BITS
    shares = bag(terms, piece_keys | placed.keys[terms] % 2**BAND_BITS, len(placed.keys))
    return Bags(shares.keys, sparse.csr_array(placed.counts @ shares.counts))
