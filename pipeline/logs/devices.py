"""One person, one user: anonymous events belong to their device's user, where it has exactly one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.fingerprint import fingerprint
from pipeline.lake.exchange import Exchange, Parcel, bucket_of, by_key, split
from pipeline.lake.store import Lake
from pipeline.lake.table import DataFile, Snapshot
from pipeline.logs.forgotten import Forgotten
from pipeline.logs.kinds import day_name
from pipeline.logs.tables import DEVICE_DAYS, USAGE_LOG
from pipeline.project import Project
from training.columns import encoded
from training.hashing import hash_strings

BUCKET_ROWS = 10_000_000


@dataclass(frozen=True)
class Links:
    """For each day, the users behind its anonymous devices."""

    parcels: dict[str, list[Parcel]] = field(default_factory=dict)
    marks: dict[str, int] = field(default_factory=dict)
    """Changes whenever a day's links do, as when a login arrives a night later."""


def link_devices(project: Project, log: Snapshot, exchange: Exchange) -> Links:
    if log.state.get("days") and not any(counts["anonymous"] for counts in log.state["days"].values()):
        return Links()
    files = _survey(project, log)
    buckets = math.ceil(sum(file.rows for file in files) / BUCKET_ROWS)
    work = partial(_link, files=files, buckets=buckets, exchange=exchange)
    results = project.map(work, range(buckets), "Linking devices")
    marks: dict[str, int] = defaultdict(int)
    for day, mark in (pair for _, found in results for pair in found.items()):
        marks[day] ^= mark
    return Links(by_key(parcels for parcels, _ in results), dict(marks))


def owners(pairs: pa.Table) -> pa.Table:
    """The device_id and user_id of the devices that exactly one user has logged in on."""
    users = pairs.select(["device_id", "user_id"]).drop_null()
    users = users.group_by("device_id").aggregate([("user_id", "min"), ("user_id", "max")])
    users = users.filter(pc.equal(users["user_id_min"], users["user_id_max"]))
    return pa.table({"device_id": users["device_id"], "user_id": users["user_id_min"]})


def attribute(events: pa.Table, links: pa.Table | None) -> pa.Table:
    """Give every event a user_id. One that is `anonymous` has its device's id there."""
    users = events["user_id"]
    anonymous = users.is_null()
    if users.null_count:
        users, devices = users.cast(pa.string()), encoded(events["device_id"])
        if links is not None:
            linked = links["user_id"].take(pc.index_in(devices.dictionary, links["device_id"]))
            users = pc.coalesce(users, linked.take(devices.indices))
        anonymous = users.is_null()
        users = pc.coalesce(users, devices.cast(pa.string()))
    events = events.drop_columns(["user_id", "device_id"])
    return events.append_column("user_id", encoded(users)).append_column("anonymous", anonymous)


def device_pairs(lake: Lake, files: Sequence[DataFile]) -> pa.Table:
    """The distinct device_id and user_id in files of the usage log."""
    rows = lake.read(USAGE_LOG, files, ["device_id", "user_id"])
    return rows.filter(rows["device_id"].is_valid()).group_by(["device_id", "user_id"]).aggregate([])


def _survey(project: Project, log: Snapshot) -> Sequence[DataFile]:
    """Bring `device_days` up to date with the days that have changed."""
    lake, days = project.lake, log.partitions
    base = lake.snapshot(DEVICE_DAYS)
    marks = {day: fingerprint([file.path for file in files]) for day, files in days.items()}
    if marks == base.state:
        return base.files
    stale = [day for day in marks if base.state.get(day) != marks[day]]
    kept = [file for file in base.files if file.partition in marks and file.partition not in stale]
    written = project.map(
        lambda files: lake.write(DEVICE_DAYS, device_pairs(lake, files), files[0].partition),
        [days[day] for day in stale],
        "Listing devices",
    )
    lake.commit(base, kept + written, base.files, marks)
    return kept + written


def _link(
    bucket: int, files: Sequence[DataFile], buckets: int, exchange: Exchange
) -> tuple[list[Parcel], dict[str, int]]:
    parts = (exchange.lake.read(DEVICE_DAYS, [file]) for file in files)
    pairs = pa.concat_tables(
        p.filter(bucket_of(p["device_id"], buckets) == bucket) if buckets > 1 else p for p in parts
    )
    links = (
        pairs.filter(pairs["user_id"].is_null())
        .drop_columns("user_id")
        .join(owners(pairs), "device_id", join_type="inner")
    )
    links = links.filter(~Forgotten.load(exchange.lake).among(links["device_id"], "shared device"))
    days = [(day_name(day), rows) for day, rows in split(links, links["day"].cast(pa.int32()).to_numpy())]
    marks = {
        day: int(
            np.bitwise_xor.reduce(hash_strings(rows["device_id"]) * (hash_strings(rows["user_id"]) | np.uint64(1)))
        )
        for day, rows in days
    }
    return exchange.send(days), marks
