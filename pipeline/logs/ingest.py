"""The ingest stages: load what is new in the raw files, a batch at a time, and never a row twice."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.console import counted
from pipeline.fingerprint import fingerprint
from pipeline.lake.exchange import Exchange, Parcel, by_key, exchange, pack
from pipeline.lake.table import DataFile, Snapshot
from pipeline.logs.forgotten import Forgotten
from pipeline.logs.kinds import ACTIVITY, USAGE, Log, day_name
from pipeline.logs.ledger import Entry, Ledger, commit_batch, finish_commits
from pipeline.logs.merging import Batch, Day, merge_day, merge_rejects
from pipeline.logs.staging import REJECTED, Inspection, Tally, inspect, stage
from pipeline.logs.tables import REJECTS
from pipeline.logs.watch import log_files
from pipeline.project import Project
from pipeline.reading.files import RawFile
from pipeline.reading.preview import check_columns
from pipeline.stages import Outcome

# The most raw bytes for each core that a killed run can have to read again.
BATCH_BYTES_PER_CORE = 256 << 20
# About a gigabyte of a task's memory.
DAY_ROWS = 5_000_000
# Files of rejects are joined until they are this large.
REJECTS_BYTES = 16 << 20
# A shorter file may well be mostly junk by chance.
JUDGED_FROM_ROWS = 100


@dataclass(frozen=True)
class Arrival:
    """A file that is new, has changed, or must be read again."""

    file: RawFile
    source: Any
    name: str
    before: Entry | None


def ingest_usage(project: Project) -> Outcome:
    return ingest(project, USAGE)


def ingest_activity(project: Project) -> Outcome:
    return ingest(project, ACTIVITY)


def ingest(project: Project, log: Log, reread: Collection[str] = ()) -> Outcome:
    """Bring a log's table up to date with its files. Loads named in `reread` are read again even if unchanged."""
    finish_commits(project)
    forgotten, known = Forgotten.load(project.lake), Ledger.load(project.lake, log).current
    listed = log_files(project, log)
    arrivals = []
    for file, source in listed:
        before = known.get(name := forgotten.masked(file.name))
        now = (file.size, file.modified, source.fingerprint)
        if not before or now != (before.size, before.modified, before.mapping) or before.load in reread:
            arrivals.append(Arrival(file, source, name, before))

    mappings = {entry.mapping for entry in known.values()}
    for source in getattr(project.config, log.name):
        if source.fingerprint not in mappings:
            check_columns(source, [file for file, own in listed if own is source])

    outcome = Outcome(dict.fromkeys(("files", "read", "kept", "duplicates", "rejected"), 0))
    limit = BATCH_BYTES_PER_CORE * project.cores if arrivals else 0
    for batch in pack(arrivals, lambda arrival: arrival.file.size, limit):
        with exchange(project.lake, log.table.name) as scratch:
            Loader(project, log, scratch, forgotten, outcome).load(batch, reread)

    if (
        reread
        or any(arrival.before and arrival.before.mapping != arrival.source.fingerprint for arrival in arrivals)
        or not listed
    ):
        ledger, present = Ledger.load(project.lake, log), {forgotten.masked(file.name) for file, _ in listed}
        readable = {entry.load for entry in ledger.entries if entry.current and entry.file in present}
        if gone := [
            entry for load, entry in ledger.loads.items() if load not in readable and (not reread or load in reread)
        ]:
            rows = counted(sum(entry.read - entry.rejected for entry in gone), "row")
            outcome.notes.append(
                f"Kept as first read: {rows} from {counted(len(gone), 'file')} since deleted or overwritten,"
                f" such as {min(entry.file for entry in gone)}."
            )
    return outcome


@dataclass(frozen=True)
class Loader:
    """Loads one batch of files in one commit, and adds what it did to `outcome`."""

    project: Project
    log: Log
    exchange: Exchange
    forgotten: Forgotten
    outcome: Outcome

    def load(self, arrivals: Sequence[Arrival], reread: Collection[str]) -> None:
        lake = self.project.lake
        base, before = lake.snapshot(self.log.table), Ledger.load(lake, self.log)
        entries, grown, unread = self._inspect(arrivals, before, reread)
        tallies, sent = self._stage(unread)

        loads, fresh = before.loads, {}
        for load, (arrival, _) in unread.items():
            if problem := _problem(tallies[load]):
                self._set_aside(arrival, problem)
                entries = [entry for entry in entries if entry.load != load]
            else:
                fresh[load] = _totals(tallies[load])
        if not entries:
            return
        known = {load: {"read": e.read, "rejected": e.rejected, "days": e.days} for load, e in loads.items()} | fresh
        after = before.with_entries((replace(entry, **known[entry.load]) for entry in entries), grown)

        # Stored rows change where their load was read again, was superseded, or has a new first name.
        names = {load: entry.file for load, entry in after.loads.items()}
        changed = [entry for load, entry in loads.items() if load in fresh or names.get(load) != entry.file]
        batch = self._batch(names, tallies, set(fresh))
        days = {str(day) for entry in changed for day in entry.days} | {
            str(d) for e in fresh.values() for d in e["days"]
        }
        events, counts, gained = self._merge_days(base, batch, sorted(days), sent)
        rejects = self._merge_rejects(batch, sent, rewrite=any(entry.rejected for entry in changed))
        paths = {*base.state.get("paths", ()), *(fingerprint(arrival.source.path) for arrival in arrivals)}
        is_news = gained > 0 and not fresh.keys() <= loads.keys()
        state = {
            "days": counts,
            "paths": sorted(paths),
            "grew_at": time.time() if is_news else base.state.get("grew_at"),
        }
        commit_batch(self.project, self.log, base, events, rejects, after, state)

        # A further name for known bytes counts as read, and all its rows as duplicates.
        seen = {(entry.file, entry.load) for entry in before.entries}
        arrived = [entry for entry in entries if entry.load in fresh or (entry.file, entry.load) not in seen]
        read = sum(known[entry.load]["read"] for entry in arrived)
        rejected = sum(totals["rejected"] for totals in fresh.values())
        kept = min(max(gained, 0), read - rejected)
        added = {
            "files": len(arrived),
            "read": read,
            "kept": kept,
            "duplicates": read - rejected - kept,
            "rejected": rejected,
        }
        for name, count in added.items():
            self.outcome.counts[name] += count

    def _inspect(
        self, arrivals: Sequence[Arrival], ledger: Ledger, reread: Collection[str]
    ) -> tuple[list[Entry], set[str], dict[str, tuple[Arrival, Inspection]]]:
        """Each file's entry, the files that grew, and a file for each load that has to be read."""
        asked = [(arrival.file, arrival.source, arrival.before.size if arrival.before else 0) for arrival in arrivals]
        inspections = self.project.map(lambda item: inspect(*item), asked, "Looking at files")
        mapped = {(entry.load, entry.mapping) for entry in ledger.entries}
        entries, grown, unread = [], set(), {}
        for arrival, found in zip(arrivals, inspections, strict=True):
            if found.damage:
                self._set_aside(arrival, found.damage)
                continue
            file, before, mapping = arrival.file, arrival.before, arrival.source.fingerprint
            load = fingerprint(found.digest, file.partitions)
            entries.append(Entry(arrival.name, load, found.digest, file.size, file.modified, mapping))
            if before and before.digest == found.start_digest:
                grown.add(arrival.name)
            if (load, mapping) not in mapped or (before and before.mapping != mapping) or load in reread:
                unread.setdefault(load, (arrival, found))
        return entries, grown, unread

    def _stage(self, unread: dict[str, tuple[Arrival, Inspection]]) -> tuple[dict[str, list[Tally]], list[Parcel]]:
        """Each load's tallies, piece by piece, and the rows that were staged."""
        pieces = [(load, arrival, piece) for load, (arrival, found) in unread.items() for piece in found.pieces]
        sizes = [arrival.file.size / len(unread[load][1].pieces) + 1 for load, arrival, _ in pieces]
        shares = pack(range(len(pieces)), sizes.__getitem__, sum(sizes) / (4 * self.project.cores))
        items = [[(number, pieces[number][2], pieces[number][1].source) for number in share] for share in shares]
        work = partial(stage, log=self.log, forgotten=self.forgotten, exchange=self.exchange)
        results = self.project.map(work, items, "Reading files")
        tallies: dict[str, list[Tally]] = {load: [] for load in unread}
        for (load, _, _), tally in zip(pieces, (tally for found, _ in results for tally in found), strict=True):
            tallies[load].append(tally)
        return tallies, [parcel for _, parcels in results for parcel in parcels]

    def _batch(self, names: dict[str, str], tallies: dict[str, list[Tally]], fresh: set[str]) -> Batch:
        loads = sorted(names, key=lambda load: (names[load], load))
        numbers = {load: number for number, load in enumerate(loads) if load in fresh}
        starts = [start for pieces in tallies.values() for start in np.cumsum([0, *(t.records for t in pieces)])[:-1]]
        return Batch(
            self.log,
            self.exchange,
            pa.array(loads, pa.string()),
            pa.array([names[load] for load in loads], pa.string()),
            reread=np.array([load in fresh for load in loads], bool),
            piece_loads=np.array([numbers.get(load, -1) for load, pieces in tallies.items() for _ in pieces], np.int32),
            piece_starts=np.array(starts, np.int64),
        )

    def _merge_days(
        self, base: Snapshot, batch: Batch, days: Sequence[str], sent: Sequence[Parcel]
    ) -> tuple[list[DataFile], dict[str, dict[str, int]], int]:
        """All of the table's files, each day's counts, and how many more events there are than before."""
        staged = {day_name(day): parcels for day, parcels in by_key([[p for p in sent if p.key != REJECTED]]).items()}
        stored, tasks = base.partitions, []
        for day in days:
            old, new = stored.pop(day, []), staged.get(day, [])
            shards = math.ceil((sum(file.rows for file in old) + sum(parcel.rows for parcel in new)) / DAY_ROWS)
            tasks += [Day(day, old, new, shard, shards) for shard in range(shards)]
        files = [file for kept in stored.values() for file in kept]
        merged: dict[str, Counter[str]] = defaultdict(Counter)
        for file, found in self.project.map(partial(merge_day, batch=batch), tasks, "Merging days"):
            if file:
                files.append(file)
                merged[str(file.partition)].update(found)
        gained = sum(found["kept"] - found.pop("kept_before") for found in merged.values())
        return files, {day: base.state.get("days", {}).get(day, {}) for day in stored} | dict(merged), gained

    def _merge_rejects(self, batch: Batch, sent: Sequence[Parcel], rewrite: bool) -> list[DataFile]:
        stored = self.project.lake.snapshot(REJECTS).partitions.get(self.log.name, [])
        staged = [parcel for parcel in sent if parcel.key == REJECTED]
        opened = [file for file in stored if rewrite or (staged and file.size < REJECTS_BYTES / 2)]
        parts: list[DataFile | Parcel] = [*opened, *staged]
        groups = pack(parts, lambda part: part.size, REJECTS_BYTES)
        written = self.project.map(partial(merge_rejects, batch=batch), groups, "Storing rejects")
        return [file for file in stored if file not in opened] + [file for file in written if file]

    def _set_aside(self, arrival: Arrival, why: str) -> None:
        self.outcome.problems.append(f"Set aside {arrival.file.name}, which the next run tries again: {why}")


def _problem(pieces: Sequence[Tally]) -> str | None:
    if damage := next((tally.damage for tally in pieces if tally.damage), None):
        return damage
    valid, rejected = sum(tally.valid for tally in pieces), sum(tally.rejected for tally in pieces)
    if valid + rejected >= JUDGED_FROM_ROWS and rejected > valid:
        reason = next(tally.reason for tally in pieces if tally.reason)
        return f"{rejected:,} of its {valid + rejected:,} rows are rejects (the first: {reason})."
    return None


def _totals(pieces: Sequence[Tally]) -> dict[str, Any]:
    days = sorted({day for tally in pieces for day in tally.days})
    return {
        "read": sum(tally.valid + tally.rejected for tally in pieces),
        "rejected": sum(tally.rejected for tally in pieces),
        "days": [date.fromisoformat(day_name(day)) for day in days],
    }
