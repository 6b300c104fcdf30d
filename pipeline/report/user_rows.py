"""One user's rows of a large table, without decoding everyone else's."""

from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.lake.store import Lake
from pipeline.lake.table import Table

BATCH_ROWS = 65_536


def rows_of(lake: Lake, table: Table, user: str) -> list[dict[str, Any]]:
    """Only the ids are read in full. The other columns are read for just the row groups that hold the user."""
    rows = []
    for file in lake.snapshot(table).files:
        with lake.filesystem.open_input_file(f"{table.name}/{file.path}") as source:
            parquet = pq.ParquetFile(source, read_dictionary=["user_id"])
            for group in range(parquet.num_row_groups):
                ids = parquet.read_row_group(group, ["user_id"])["user_id"]
                if any(pc.index(chunk.dictionary, user).as_py() >= 0 for chunk in ids.chunks):
                    for batch in parquet.iter_batches(BATCH_ROWS, [group]):
                        rows += batch.filter(pc.equal(batch["user_id"], user)).to_pylist()
    return rows
