"""Finding the users whose activity has changed since it was last replayed."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.fingerprint import fingerprint
from pipeline.interests import activity
from pipeline.interests.tables import REPLAYED_DAYS
from pipeline.lake.exchange import Exchange, Parcel
from pipeline.lake.table import DataFile, Snapshot
from training.columns import codes, encoded, micros
from training.hashing import hash_strings
from training.interests.groups import DAY

KEY = ["user_id", "day", "digest"]
MIX = np.uint64(0x9E3779B97F4A7C15)


def day_marks(log: Snapshot) -> dict[str, str]:
    """For each day, a mark that changes with its files."""
    return {day: fingerprint([file.path for file in files]) for day, files in log.partitions.items()}


def digests(rows: pa.Table) -> pa.Table:
    """The rows of `replayed_days`: a sum of hashes of each user's events on each day."""
    ids, time = encoded(rows["user_id"]), micros(rows["timestamp"])
    numbers = time, rows["position"].to_numpy().astype(np.int64), rows["rating"].fill_null(np.inf).to_numpy()
    digest = np.zeros(len(rows), np.uint64)
    for part in (*numbers, *(hash_strings(rows[name]) for name in ("event_type", "text", "object_id"))):
        digest = (digest ^ part.view(np.uint64)) * MIX
        digest ^= digest >> np.uint64(32)
    events = pa.table({"user": codes(ids), "day": (time // DAY).astype(np.int32), "digest": digest.view(np.int64)})
    days = events.group_by(["user", "day"], use_threads=False).aggregate([("digest", "sum")])
    return pa.table([ids.dictionary.take(days["user"]), days["day"].cast(pa.date32()), days["digest_sum"]], KEY)


def touched_users(
    scratch: Exchange, ledger: Sequence[DataFile], work: tuple[Sequence[str], Sequence[DataFile]]
) -> list[Parcel]:
    """Leaves the users who have more, fewer or other events on some days, which are now in those files."""
    days, files = work
    asked = pc.field("day").isin(pa.array(map(date.fromisoformat, days), pa.date32()))
    before = [scratch.lake.read(REPLAYED_DAYS, [file], KEY).filter(asked) for file in ledger]
    both = pa.concat_tables([digests(activity.read(scratch.lake, files)), *before])
    changed = both.group_by(KEY).aggregate([([], "count_all")]).filter(pc.field("count_all") == 1)
    return scratch.send([("users", pa.table({"user_id": changed["user_id"].unique()}))])
