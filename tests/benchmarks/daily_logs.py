"""Daily Parquet files of usage events from returning users, as a warehouse would export them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.project import Project
from pipeline.runner import run_stages
from pipeline.stages import select

USERS, ACTIONS, SESSION_EVENTS = 50_000, 2_000, 20
FIRST_DAY = np.datetime64("2026-01-01", "us")


def write_days(folder, days, events=100_000, with_ids=False):
    """One event in a hundred comes twice, and one in a thousand has no action.

    `with_ids` adds session and device ids, and makes one session in ten anonymous.
    """
    folder.mkdir(parents=True, exist_ok=True)
    users, actions = (
        pa.array([f"{kind}{n:05}" for n in range(count)]) for kind, count in (("user", USERS), ("act", ACTIONS))
    )
    for day in days:
        random = np.random.default_rng(day)
        distinct, sessions = events - events // 100, events // SESSION_EVENTS
        session = random.integers(sessions, size=distinct)
        seconds = random.uniform(0, 86_400, sessions)[session] + random.uniform(0, 900, distinct)
        owner = (USERS * random.random(sessions) ** 2).astype(int)[session]
        digits = np.frombuffer(b"0123456789abcdef", np.uint8)[random.integers(16, size=32 * distinct, dtype=np.uint8)]
        rows = {
            "user_id": users.take(owner),
            "timestamp": pa.array(
                FIRST_DAY + (1000 * (86_400 * day + seconds)).astype("m8[ms]"), pa.timestamp("us", "UTC")
            ),
            "action": actions.take(
                pa.array(random.zipf(1.3, distinct) % ACTIONS, mask=random.random(distinct) < 0.001)
            ),
            "event_id": pa.array(digits.view("S32"), pa.binary()).cast(pa.string()),
        }
        if with_ids:
            rows["session_id"] = pa.array(day * sessions + session).cast(pa.string())
            rows["device_id"] = pc.replace_substring(rows["user_id"], "user", "device")
            rows["user_id"] = pc.if_else(session % 10 == 0, None, rows["user_id"])
        order = np.r_[np.arange(distinct), random.integers(distinct, size=events - distinct)]
        pq.write_table(
            pa.table(rows).take(order[np.argsort(seconds[order], kind="stable")]), folder / f"{day:03}.parquet"
        )


def new_project(folder, raw):
    folder.mkdir()
    (folder / "prowess.toml").write_text(f'[[usage]]\npath = "{raw}"\n[spark]\nmaster = "local[2]"\n')
    project = Project(folder)
    project.tracking.experiment("stages")
    return project


def sessionize(project):
    """What `prowess run sessionize` does, with its checks and MLflow runs."""
    run_stages(project, select(project.config, ["sessionize"]))
