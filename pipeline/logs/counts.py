"""The four counts of a whole log: read = kept + duplicates + rejected."""

from pipeline.lake.store import Lake
from pipeline.logs.kinds import Log
from pipeline.logs.ledger import Ledger
from pipeline.logs.tables import REJECTS


def row_counts(lake: Lake, log: Log) -> dict[str, float]:
    """Taken from the Delta logs and the ledger, so no event is read."""
    days, ledger = lake.snapshot(log.table).state.get("days", {}).values(), Ledger.load(lake, log)
    copies = sum(entry.read for entry in ledger.entries) - sum(entry.read for entry in ledger.loads.values())
    counts = {
        "kept": sum(day["kept"] for day in days),
        "duplicates": sum(day["duplicates"] for day in days) + copies,
        "rejected": sum(file.rows for file in lake.snapshot(REJECTS).partitions.get(log.name, ())),
    }
    return {"read": sum(counts.values()), **counts}
