"""Erasing a user from all that a project holds."""

import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.catalog import TABLES
from pipeline.export import export
from pipeline.lake.exchange import SCRATCH
from pipeline.lake.store import Lake
from pipeline.lake.table import DataFile, Table
from pipeline.logs.devices import device_pairs, owners
from pipeline.logs.forgotten import Forgotten
from pipeline.logs.ledger import finish_commits
from pipeline.logs.merging import count_rows
from pipeline.logs.tables import ACTIVITY_LOG, FILES, REJECTS, USAGE_LOG
from pipeline.project import Project
from pipeline.stages import STAGES
from training.columns import encoded

LOGS = (USAGE_LOG, ACTIVITY_LOG)


@dataclass(frozen=True)
class Erased:
    devices: int
    rows: dict[str, int]
    """By table."""


def forget(project: Project, user: str) -> Erased:
    """The hashes are stored first and all else goes by them, so a killed run is finished by running it again."""
    lake = project.lake
    with ExitStack() as locks:
        for name in ("backfill", *dict.fromkeys(stage.branch for stage in STAGES)):
            locks.enter_context(project.lock(name))
        finish_commits(project)
        devices = _linked_devices(project, user)
        forgotten = Forgotten.load(lake).add(lake, [user, *devices])
        rows = {table.name: _erase_from(project, table, forgotten) for table in TABLES.values()}
        _delete_leftovers(project)
        # An error that Airflow logged may have named the user.
        for log in project.root.glob("airflow/**/*.log"):
            if user in (text := log.read_text(errors="replace")):
                log.write_text(forgotten.masked(text))
        if project.config.export:
            export(project)
    return Erased(len(devices), {name: count for name, count in rows.items() if count})


def _linked_devices(project: Project, user: str) -> list[str]:
    """The devices on which no one else has logged in."""
    lake = project.lake
    files = lake.snapshot(USAGE_LOG).files

    def pairs(wanted: pc.Expression) -> pa.Table:
        found = project.map(lambda file: device_pairs(lake, [file]).filter(wanted), files, "Finding devices")
        return pa.concat_tables([device_pairs(lake, []), *found])

    used = pairs(pc.field("user_id") == user)["device_id"].unique()
    return owners(pairs(pc.field("device_id").isin(used)))["device_id"].to_pylist() if len(used) else []


def _erase_from(project: Project, table: Table, forgotten: Forgotten) -> int:
    lake = project.lake
    base = lake.snapshot(table)
    if not table.user_columns and table not in (REJECTS, FILES):
        return 0
    results = project.map(partial(_rewrite, lake=lake, table=table, forgotten=forgotten), base.files, table.name)
    files = [file for file, _ in results if file.rows]
    if set(files) != set(base.files):
        days: dict[str | None, Counter[str]] = defaultdict(Counter)
        for file, counts in results:
            days[file.partition].update(counts)
        lake.commit(base, files, base.files, base.state | {"days": days} if table in LOGS else None)
    return base.rows - sum(file.rows for file in files)


def _rewrite(file: DataFile, lake: Lake, table: Table, forgotten: Forgotten) -> tuple[DataFile, Counter[str]]:
    """The file itself if it holds nothing to erase, else its replacement. For a log, also its counts."""
    before = rows = lake.read(table, [file])
    rows = forgotten.without_rejects(rows) if table == REJECTS else rows
    rows = forgotten.without_events(rows) if "device_id" in rows.column_names else rows
    if table.user_columns:
        rows = rows.filter(~np.any([forgotten.among(rows[name]) for name in table.user_columns], axis=0))
    if table in (*LOGS, REJECTS, FILES):
        # A folder or a file may be named after a user.
        names = encoded(rows["file"])
        masked = pa.array(map(forgotten.masked, names.dictionary.to_pylist()), pa.string())
        rows = rows.set_column(rows.column_names.index("file"), "file", masked.take(names.indices))
    unchanged = len(rows) == len(before) and all(
        rows[name].cast(pa.string()).equals(before[name]) for name in ("file", "device_id") if name in rows.column_names
    )
    return file if unchanged else lake.write(table, rows, file.partition), count_rows(
        rows
    ) if table in LOGS else Counter()


def _delete_leftovers(project: Project) -> None:
    """Old versions of tables, files of killed runs, and pages, which the next run writes again."""
    from mlflow.entities import ViewType
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    lake = project.lake
    lake.filesystem.delete_dir_contents(SCRATCH, missing_dir_ok=True)
    for table in TABLES.values():
        if lake.snapshot(table).version < 0:
            lake.filesystem.delete_dir_contents(table.name, missing_dir_ok=True)
        lake.vacuum(table, keep_hours=0)
    for path in (*project.reports.glob("*"), *project.scratch.glob("*")):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.suffix != ".lock":
            path.unlink()
    lake.write_note("report", None)

    client, stages, page = project.tracking.client, project.tracking.experiment("stages"), None
    while page is None or page.token:
        page = client.search_runs([stages], run_view_type=ViewType.ALL, page_token=page.token if page else None)
        for run in page:
            attachments = get_artifact_repository(run.info.artifact_uri)
            for attachment in attachments.list_artifacts(None):
                attachments.delete_artifacts(attachment.path)
