"""Usage and activity logs as rows and rejects. `split` and `read` run inside Spark tasks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reading.files import RawFile
from pipeline.reading.formats import WHOLE, open_file
from pipeline.reading.mapping import bind
from pipeline.reading.records import Batch, Span
from pipeline.reading.settings import LogSource
from pipeline.reading.times import DAY, UTC, Clock
from pipeline.reading.values import as_integer, as_number, as_plain_text, as_text

SPLIT_BYTES = 8 << 20  # a smaller file is not worth opening twice
MAX_REJECT_CHARS = 10_000

TEXT = pa.string()
SCHEMAS = {
    "usage": pa.schema(
        {"user_id": TEXT, "device_id": TEXT, "timestamp": UTC, "action": TEXT, "session_id": TEXT, "event_id": TEXT}
        | {"sequence": pa.int64(), "row": pa.int64()}
    ),
    "activity": pa.schema(
        {"user_id": TEXT, "timestamp": UTC, "event_type": TEXT, "text": TEXT, "rating": pa.float64()}
        | {"object_id": TEXT, "event_id": TEXT, "row": pa.int64()}
    ),
}
REJECTS = pa.schema({"row": pa.int64(), "reason": TEXT, "record": TEXT})
NO_REJECTS = REJECTS.empty_table()


@dataclass(frozen=True)
class Piece:
    """A file, or a part of one that can be read by itself."""

    file: RawFile
    span: Span = WHOLE


def split(file: RawFile, source: LogSource) -> list[Piece]:
    """Pieces in the file's order: several for a large CSV, JSON Lines or Parquet file that is not in an archive."""
    if file.size < SPLIT_BYTES:
        return [Piece(file)]
    cuts = next((records.cuts() for records in open_file(file, source)), [])
    return [Piece(file, Span(start or 0, stop)) for start, stop in pairwise([None, *cuts, None])]


def read(piece: Piece, source: LogSource) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Batches of rows and rejects, as in `SCHEMAS` and `REJECTS`, though text may be dictionary-encoded.

    `row` counts the piece's records from 0. A `DamagedFileError` may come after some batches, and voids them.
    """
    first_row = 0
    for records in open_file(piece.file, source, piece.span):
        mapping = bind(source, records, piece.file.partitions, strict=False)
        clock = Clock(source, records.name)
        for batch in records.batches(mapping.columns):
            if batch.size:
                yield _sort_out(batch, mapping.apply(batch, piece.file.partitions), clock, source, first_row)
                first_row += batch.size


def _sort_out(
    batch: Batch, fields: dict[str, pa.Array], clock: Clock, source: LogSource, first_row: int
) -> tuple[pa.Table, pa.Table]:
    convert = {"timestamp": clock.read, "sequence": as_integer, "rating": lambda v: as_number(as_plain_text(v))}
    columns = {
        name: convert.get(name, as_text)(fields[name]) if name in fields else pa.nulls(batch.size, kind)
        for name, kind in zip(SCHEMAS[source.KIND].names[:-1], SCHEMAS[source.KIND].types, strict=False)
    }
    rows = pa.table(columns | {"row": np.arange(first_row, first_row + batch.size)})

    reasons = dict(batch.faults)
    for reason, failing in _checks(columns, fields, source):
        reasons = dict.fromkeys(pc.indices_nonzero(failing).to_pylist(), reason) | reasons
    if not reasons:
        return rows, NO_REJECTS
    rejected = sorted(reasons)
    keep = np.ones(batch.size, bool)
    keep[rejected] = False
    records = [record[:MAX_REJECT_CHARS] for record in batch.written(rejected)]
    rejects = [np.array(rejected) + first_row, [reasons[index] for index in rejected], records]
    return rows.filter(keep), pa.table(rejects, schema=REJECTS)


def _checks(
    columns: dict[str, pa.Array], fields: dict[str, pa.Array], source: LogSource
) -> Iterator[tuple[str, pa.Array]]:
    """Reasons to reject, each with the rows it applies to. A row is rejected for the first."""
    if columns["user_id"].null_count:
        yield "no user", pc.and_(columns["user_id"].is_null(), columns.get("device_id", columns["user_id"]).is_null())
    action = "action" if "action" in columns else "event_type"
    if columns[action].null_count:
        yield f"no {action.replace('_', ' ')}", columns[action].is_null()

    micros = columns["timestamp"].view(pa.int64())
    if micros.null_count:
        yield "no time", as_text(fields["timestamp"]).is_null()
        yield "unreadable time", micros.is_null()
    # An unset clock shows some hour of 1 January 1970, depending on its zone. A stated unit may count from any start.
    earliest, latest = 1 if source.time_unit else DAY, time.time_ns() // 1000 + DAY
    bounds = pc.min_max(micros).as_py()
    if bounds["min"] is not None and bounds["min"] < earliest:
        yield "time at epoch zero", pc.less(micros, earliest)
    if bounds["max"] is not None and bounds["max"] > latest:
        yield "time in the future", pc.greater(micros, latest)

    if "rating" in fields and columns["rating"].null_count > fields["rating"].null_count:
        yield "unreadable rating", pc.and_(columns["rating"].is_null(), as_text(fields["rating"]).is_valid())
