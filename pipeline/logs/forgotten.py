"""The ids that `prowess forget` has erased, kept as salted hashes so that later loads leave them out."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.lake.store import Lake
from training.columns import codes, encoded

NOTE = "forgotten"
WORD_START = re.compile(r"(?<![^\W_])")


@dataclass(frozen=True)
class Forgotten:
    salt: str = ""
    hashes: frozenset[str] = frozenset()
    lengths: frozenset[int] = frozenset()
    """With their lengths, ids can be found inside a line of text without being known."""

    @classmethod
    def load(cls, lake: Lake) -> "Forgotten":
        note = lake.read_note(NOTE)
        return cls(note["salt"], frozenset(note["hashes"]), frozenset(note["lengths"])) if note else cls()

    def add(self, lake: Lake, ids: Iterable[str]) -> "Forgotten":
        salted, ids = Forgotten(self.salt or secrets.token_hex(16)), list(ids)
        hashes, lengths = self.hashes | set(map(salted._hash, ids)), self.lengths | set(map(len, ids))
        lake.write_note(NOTE, {"format": 1, "salt": salted.salt, "hashes": sorted(hashes), "lengths": sorted(lengths)})
        return Forgotten.load(lake)

    def __contains__(self, name: str) -> bool:
        return len(name) in self.lengths and self._hash(name) in self.hashes

    def among(self, ids: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
        if not self.hashes:
            return np.zeros(len(ids), bool)
        ids = encoded(ids)
        return np.array([*(name in self for name in ids.dictionary.to_pylist()), False])[codes(ids)]

    def masked(self, text: str) -> str:
        """`text`, with each id that stands in it as a whole word replaced by a tag."""
        pieces, done = [], 0
        for start in (match.start() for match in WORD_START.finditer(text)) if self.hashes else ():
            for end in sorted((start + length for length in self.lengths), reverse=True):
                if start >= done and not text[end : end + 1].isalnum() and text[start:end] in self:
                    pieces += [text[done:start], f"forgotten{self._hash(text[start:end])[:12]}"]
                    done = end
        return "".join([*pieces, text[done:]])

    def without_events(self, rows: pa.Table) -> pa.Table:
        """A linked device's anonymous events go too. Another user's events on that device stay, without its id."""
        gone = self.among(rows["user_id"])
        if "device_id" in rows.column_names and (devices := self.among(rows["device_id"])).any():
            gone |= devices & rows["user_id"].is_null().to_numpy()
            cleared = encoded(rows["device_id"]).take(pa.array(np.arange(len(rows)), mask=devices))
            rows = rows.set_column(rows.column_names.index("device_id"), "device_id", cleared)
        return rows.filter(~gone)

    def without_rejects(self, rejects: pa.Table) -> pa.Table:
        """A reject has no user, so any that mentions an id goes."""
        texts = (
            f"{record} {reason}" for record, reason in zip(*rejects.select(["record", "reason"]).columns, strict=True)
        )
        return rejects.filter(np.array([self.masked(text) == text for text in texts], bool))

    def _hash(self, name: str) -> str:
        return hashlib.sha256(f"{self.salt}{name}".encode(errors="surrogatepass")).hexdigest()
