"""Parquet. Only the mapped columns are read, and repeated strings stay in their dictionaries."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.reading.records import BATCH_ROWS, Batch, Column, Records, Span
from pipeline.reading.streams import Stream, damage
from pipeline.reading.values import as_plain_text

PIECE_ROWS = 1_000_000


def open_records(stream: Stream, span: Span) -> Records:
    handle = stream.random_access()
    with damage(stream.name):
        footer = pq.ParquetFile(handle)
        metadata = footer.metadata
        columns = tuple(column for field in footer.schema_arrow for column in _columns(field))
    groups = range(metadata.num_row_groups)[span.start : span.stop]

    def batches(wanted: Sequence[Column]) -> Iterator[Batch]:
        if not groups:
            return
        names = [".".join(column) for column in wanted]
        with damage(stream.name):
            repeated = _repeated_strings(metadata.row_group(groups[0]), names)
            # Spark's INT96 times overflow nanoseconds outside 1677 to 2262.
            file = pq.ParquetFile(handle, metadata=metadata, read_dictionary=repeated, coerce_int96_timestamp_unit="us")
            for batch in file.iter_batches(BATCH_ROWS, list(groups), names, use_threads=False):
                batch.validate(full=True)
                values = {column: _field(batch, column) for column in wanted}
                yield Batch(len(batch), values, partial(_written, values))

    def cuts() -> list[int]:
        found, rows = [], 0
        for group in groups:
            if rows >= PIECE_ROWS:
                found, rows = [*found, group], 0
            rows += metadata.row_group(group).num_rows
        return found

    return Records(stream.name, "Parquet", columns, batches, cuts=cuts)


def _columns(field: pa.Field) -> list[Column]:
    children = field.type if pa.types.is_struct(field.type) else ()
    return [(field.name,), *((field.name, *below) for child in children for below in _columns(child))]


def _repeated_strings(group: pq.RowGroupMetaData, names: Sequence[str]) -> list[str]:
    """Columns that take so few bytes a row that the file must hold them as a dictionary."""
    chunks = (group.column(index) for index in range(group.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.path_in_schema in names
        and "." not in chunk.path_in_schema
        and chunk.physical_type == "BYTE_ARRAY"
        and chunk.has_dictionary_page
        and chunk.total_uncompressed_size < 10 * group.num_rows
    ]


def _field(batch: pa.RecordBatch, column: Column) -> pa.Array:
    values = batch.column(batch.schema.names.index(column[0]))
    return pc.struct_field(values, list(column[1:])) if column[1:] else values


def _written(values: dict[Column, pa.Array], indices: Sequence[int]) -> list[str]:
    table = pa.table({".".join(column): as_plain_text(array.take(indices)) for column, array in values.items()})
    return [json.dumps(row, ensure_ascii=False) for row in table.to_pylist()]
