"""Parquet. Only the mapped columns are read, and repeated strings stay in their dictionaries."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.reading.names import expected, loose
from pipeline.reading.records import BATCH_ROWS, Batch, Column, Records, Span
from pipeline.reading.settings import Source
from pipeline.reading.streams import Stream, damage
from pipeline.reading.values import as_plain_text

PIECE_ROWS = 1_000_000
REPEATED_FIELDS = ("user_id", "device_id", "action", "session_id", "event_type")


def open_records(stream: Stream, span: Span, source: Source) -> Records:
    handle = stream.random_access()
    with damage(stream.name):
        footer = pq.ParquetFile(handle)
        metadata = footer.metadata
        columns = tuple(column for field in footer.schema_arrow for column in _columns(field))
    groups = range(metadata.num_row_groups)[span.start : span.stop]
    likely = expected(source, REPEATED_FIELDS)

    def batches(wanted: Sequence[Column]) -> Iterator[Batch]:
        if not groups:
            return
        names = [".".join(column) for column in wanted]
        # By name, since asking a damaged footer how a column is encoded can abort the process.
        leaves = {metadata.schema.column(index).path for index in range(metadata.num_columns)}
        repeated = [name for name, *below in wanted if not below and name in leaves and loose(name) in likely]
        with damage(stream.name):
            # Spark's INT96 times overflow nanoseconds outside 1677 to 2262.
            file = pq.ParquetFile(handle, metadata=metadata, read_dictionary=repeated, coerce_int96_timestamp_unit="us")
            for batch in file.iter_batches(BATCH_ROWS, list(groups), names, use_threads=False):
                batch.validate(full=True)
                values = {column: _field(batch, column) for column in wanted}
                yield Batch(len(batch), values, partial(_written, values))

    def cuts() -> list[int]:
        found: list[int] = []
        rows = 0
        for group in groups:
            if rows >= PIECE_ROWS:
                found, rows = [*found, group], 0
            rows += metadata.row_group(group).num_rows
        return found

    return Records(stream.name, columns, batches, cuts=cuts)


def _columns(field: pa.Field) -> list[Column]:
    children = field.type if pa.types.is_struct(field.type) else ()
    return [(field.name,), *((field.name, *below) for child in children for below in _columns(child))]


def _field(batch: pa.RecordBatch, column: Column) -> pa.Array:
    values = batch.column(batch.schema.names.index(column[0]))
    return pc.struct_field(values, list(column[1:])) if column[1:] else values


def _written(values: dict[Column, pa.Array], indices: Sequence[int]) -> list[str]:
    table = pa.table({".".join(column): as_plain_text(array.take(indices)) for column, array in values.items()})
    return [json.dumps(row, ensure_ascii=False) for row in table.to_pylist()]
