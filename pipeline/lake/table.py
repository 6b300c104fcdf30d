"""How a table is declared, and what one version of it consists of."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pyarrow as pa

TIME = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    """What one row is, as a sentence for the docs."""
    key: tuple[str, ...]
    schema: pa.Schema
    partition: str | None = None
    """A column of the schema that has one value in each file. Its values go into Delta's log: never ids."""
    user_columns: tuple[str, ...] = ()
    """The columns that hold user or device ids. `prowess forget` deletes rows by them."""
    mentions: tuple[str, ...] = ()
    """The columns whose text may hold an id, such as the name of a file. `prowess forget` masks it there."""
    clock: str | None = None
    """A time column whose latest value in each file goes into Delta's log. No other value ever does."""
    format: int = 1
    """Raised, with a migration, whenever stored files would no longer be read rightly."""


@dataclass(frozen=True)
class DataFile:
    path: str
    """Relative to the table's folder. Never reused, so equal paths mean equal rows."""
    rows: int
    size: int
    partition: str | None = None
    latest: datetime | None = field(default=None, compare=False)
    """The greatest value of the table's clock, to the millisecond."""


@dataclass(frozen=True)
class Snapshot:
    """One committed version of a table. A table that was never written has version -1 and no files."""

    table: Table
    version: int = -1
    files: tuple[DataFile, ...] = ()
    state: dict[str, Any] = field(default_factory=dict)
    """What the writer needs to go on from here, committed in the same step as the files."""
    identity: str = ""
    """Differs between any two versions, even of a table that was deleted and made again."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)

    @property
    def partitions(self) -> dict[str, list[DataFile]]:
        found = defaultdict(list)
        for file in self.files:
            found[file.partition or ""].append(file)
        return dict(found)
