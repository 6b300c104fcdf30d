"""The project's MLflow runs as tables."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, get_args

import pyarrow as pa

from pipeline.lake.table import TIME, Table
from pipeline.tracking import Experiment, Tracking

TEXT = pa.string()

RUNS = Table(
    "runs",
    "An MLflow run. `experiment` is stages, models or studies.",
    key=("run_id",),
    schema=pa.schema(
        {"run_id": TEXT, "experiment": TEXT, "name": TEXT, "status": TEXT, "started_at": TIME, "ended_at": TIME}
    ),
)
RUN_PARAMS = Table(
    "run_params",
    "A setting of a run, or under `input.<table>` the version of a table that it read.",
    key=("run_id", "key"),
    schema=pa.schema({"run_id": TEXT, "key": TEXT, "value": TEXT}),
)
RUN_TAGS = Table("run_tags", "A tag of a run.", key=("run_id", "key"), schema=RUN_PARAMS.schema)
RUN_METRICS = Table(
    "run_metrics",
    "The last value of a run's metric.",
    key=("run_id", "key"),
    schema=pa.schema({"run_id": TEXT, "key": TEXT, "value": pa.float64()}),
)
MODEL_VERSIONS = Table(
    "model_versions",
    "A version of a task's model in MLflow's registry.",
    key=("task", "model_version"),
    schema=pa.schema({"task": TEXT, "model_version": pa.int64(), "run_id": TEXT, "created_at": TIME}),
)
TABLES = {table.name: table for table in (RUNS, RUN_PARAMS, RUN_TAGS, RUN_METRICS, MODEL_VERSIONS)}

# Importing MLflow takes seconds, so the project's own store is read directly.
OURS = """FROM runs JOIN experiments USING (experiment_id) {}
    WHERE runs.lifecycle_stage = 'active' AND instr(experiments.name, :name || '/') = 1"""
STORE = {
    "runs": "SELECT run_uuid, substr(experiments.name, length(:name) + 2), runs.name, status, start_time, end_time "
    + OURS.format(""),
    "run_params": "SELECT run_uuid, key, value " + OURS.format("JOIN params USING (run_uuid)"),
    "run_tags": "SELECT run_uuid, key, value " + OURS.format("JOIN tags USING (run_uuid)"),
    "run_metrics": "SELECT run_uuid, key, iif(is_nan, NULL, value) "
    + OURS.format("JOIN latest_metrics USING (run_uuid)"),
    "model_versions": """SELECT substr(name, length(:name) + 2), version, run_id, creation_time FROM model_versions
        WHERE instr(name, :name || '.') = 1 AND current_stage != 'Deleted_Internal'""",
}


def read(tracking: Tracking, table: Table) -> pa.Table:
    rows = list(_from_server(tracking, table) if tracking.server else _from_store(tracking, table))
    columns = [
        pa.array(values, pa.timestamp("ms", "UTC") if field.type == TIME else field.type)
        for field, values in zip(table.schema, zip(*rows, strict=True), strict=False)
    ]
    return pa.table(columns, schema=table.schema) if rows else table.schema.empty_table()


def _from_store(tracking: Tracking, table: Table) -> list[tuple]:
    if not tracking.database.exists():
        return []
    with closing(sqlite3.connect(f"{tracking.database.as_uri()}?mode=ro", uri=True, timeout=60)) as store:
        return store.execute(STORE[table.name], {"name": tracking.name}).fetchall()


def _from_server(tracking: Tracking, table: Table) -> Iterator[tuple]:
    client, prefix = tracking.client, f"{tracking.name}."
    if table is MODEL_VERSIONS:
        for version in _pages(client.search_model_versions, f"name LIKE '{prefix}%'"):
            yield version.name.removeprefix(prefix), int(version.version), version.run_id, version.creation_timestamp
        return
    for kind in get_args(Experiment):
        experiment = client.get_experiment_by_name(f"{tracking.name}/{kind}")
        for run in _pages(client.search_runs, [experiment.experiment_id]) if experiment else ():
            info = run.info
            if table is RUNS:
                yield info.run_id, kind, info.run_name, info.status, info.start_time, info.end_time
            else:
                values = getattr(run.data, table.name.removeprefix("run_"))
                yield from ((info.run_id, key, value) for key, value in values.items())


def _pages(search: Any, what: object) -> Iterator[Any]:
    yield from (page := search(what))
    while page.token:
        yield from (page := search(what, page_token=page.token))
