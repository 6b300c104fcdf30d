"""New files pass their table's checks, in `sql/checks/<table>/`, before they are committed.

A check selects the rows that are wrong, and its first line is a comment that says what must hold.
"""

from collections.abc import Sequence
from importlib.resources import files

from pyarrow import fs

from pipeline.errors import UserError
from pipeline.lake.table import DataFile, Table


def check(filesystem: fs.FileSystem, table: Table, new: Sequence[DataFile]) -> None:
    folder = files("pipeline.sql") / "checks" / table.name
    if not new or not folder.is_dir():
        return
    import duckdb
    import pyarrow.dataset

    paths = [f"{table.name}/{file.path}" for file in new]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("set enable_progress_bar = false")
        database.register(table.name, pyarrow.dataset.dataset(paths, table.schema, "parquet", filesystem))
        for script in sorted(folder.iterdir(), key=str):
            statement = script.read_text()
            if database.sql(statement).limit(1).arrow().read_all():
                rule = statement.splitlines()[0].removeprefix("--").strip()
                raise UserError(
                    f"New rows of {table.name} failed the check {script.name}: {rule} The table is unchanged."
                )
