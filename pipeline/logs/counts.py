"""How a whole log stands, from the Delta logs and the ledger alone: no event is read."""

import time

from pipeline.lake.store import Lake
from pipeline.logs.kinds import ACTIVITY, USAGE, Log
from pipeline.logs.ledger import Ledger
from pipeline.logs.tables import REJECTS
from pipeline.project import Project


def row_counts(lake: Lake, log: Log) -> dict[str, float]:
    """The four counts: read = kept + duplicates + rejected."""
    days, ledger = lake.snapshot(log.table).state.get("days", {}).values(), Ledger.load(lake, log)
    copies = sum(entry.read for entry in ledger.entries) - sum(entry.read for entry in ledger.loads.values())
    counts = {
        "kept": sum(day["kept"] for day in days),
        "duplicates": sum(day["duplicates"] for day in days) + copies,
        "rejected": sum(file.rows for file in lake.snapshot(REJECTS).partitions.get(log.name, ())),
    }
    return {"read": sum(counts.values()), **counts}


def quiet_logs(project: Project) -> list[str]:
    """A sentence on each log that seems to have stopped arriving."""
    sentences, limit = [], project.config.airflow.quiet_hours
    for log in (USAGE, ACTIVITY):
        grew_at = project.lake.snapshot(log.table).state.get("grew_at")
        if getattr(project.config, log.name) and grew_at and 0 < limit < (hours := (time.time() - grew_at) / 3600):
            sentences.append(f"No new {log.name} events have arrived for {hours:,.0f} hours.")
    return sentences
