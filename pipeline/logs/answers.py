"""The stages that bring in what is known about users: skill labels and true groups."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import UserError
from pipeline.lake.table import Table
from pipeline.logs.forgotten import Forgotten
from pipeline.logs.tables import GROUPS, LABELS
from pipeline.project import Project
from pipeline.reading.labels import read_groups, read_labels
from pipeline.stages import Outcome


def ingest_labels(project: Project) -> Outcome:
    """Where there are several tasks, one whose file cannot be read keeps its last labels and stops no other."""
    tasks, problems = [], []
    for source in project.config.labels:
        try:
            labels = read_labels(source, project.root)
            tasks.append(labels.append_column("task", pa.repeat(source.task, len(labels))))
        except UserError as error:
            problems.append(str(error))
            tasks.append(project.lake.read(LABELS).filter(pc.field("task") == source.task))
    if problems and len(problems) == len(tasks):
        raise UserError("\n".join(problems))
    return Outcome({"tasks": len(tasks), "labels": _store(project, LABELS, tasks)}, problems=problems)


def ingest_groups(project: Project) -> Outcome:
    source = project.config.groups
    return Outcome({"users": _store(project, GROUPS, [read_groups(source, project.root)] if source else [])})


def _store(project: Project, table: Table, parts: list[pa.Table]) -> int:
    """A file that was saved again with the same answers makes no new version, and so retrains nothing."""
    lake = project.lake
    rows = pa.concat_tables(
        [table.schema.empty_table(), *(p.select(table.schema.names).cast(table.schema) for p in parts)]
    )
    rows = rows.filter(~Forgotten.load(lake).among(rows["user_id"])).sort_by([(key, "ascending") for key in table.key])
    if lake.snapshot(table).version < 0 or not rows.equals(lake.read(table)):
        lake.replace(table, rows)
    return len(rows)
