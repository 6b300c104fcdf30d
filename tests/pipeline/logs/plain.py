"""The rules of the data, written the slow and obvious way, and a way to hand the same rows to prowess."""

import csv
import os
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

from pipeline.logs.ingest import ingest_usage
from pipeline.logs.sessionize import sessionize
from pipeline.logs.tables import SESSIONS, USAGE_LOG

START = datetime(2026, 1, 30, tzinfo=UTC)
SOURCE = '[[usage]]\npath = "raw"\n'
HEADER = ["user_id", "timestamp", "action", "session_id", "event_id", "device_id", "sequence"]
_clock = count(1_700_000_000)


class Event(NamedTuple):
    user: str | None
    minute: float
    action: str
    session: str | None = None
    id: str | None = None
    device: str | None = None
    sequence: int | None = None

    @property
    def time(self):
        return START + timedelta(minutes=self.minute)


def deliver(root, name, events):
    path = root / "raw" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([HEADER, *((e.user, f"{e.time:%Y-%m-%d %H:%M:%S.%f}", *e[2:]) for e in events)])
    os.utime(path, (now := next(_clock), now))
    return path


def load(project):
    outcome = ingest_usage(project)
    sessionize(project)
    return outcome


def stored_sessions(project):
    rows = project.lake.read(SESSIONS).to_pylist()
    assert len({(row["user_id"], row["session_id"]) for row in rows}) == len(rows)
    return sorted((row["user_id"], row["times"], row["actions"]) for row in rows)


def stored_actions(project):
    return [actions for _, _, actions in stored_sessions(project)]


def tables(project):
    """Both tables, whole, apart from where each event was read."""
    log = project.lake.read(USAGE_LOG)
    events = log.filter(~log["duplicate"].to_numpy()).drop_columns(["file", "load", "row"]).to_pylist()
    return sorted(events, key=repr), sorted(project.lake.read(SESSIONS).to_pylist(), key=repr)


def plain_sessions(events, launch=None, close=None, noise=()):
    """Sessions from events that hold no duplicates and are in the order of their files."""
    logins = defaultdict(set)
    for event in events:
        if event.user:
            logins[event.device].add(event.user)
    threads = defaultdict(list)
    for event in sorted(events, key=lambda e: (e.minute, e.sequence is None, e.sequence)):
        owner = min(logins[event.device]) if len(logins[event.device]) == 1 else event.device
        if event.action not in noise:
            threads[event.user or owner, event.session].append(event)
    sessions = []
    for (user, session), own in threads.items():
        for before, event in zip([None, *own], own, strict=False):
            if before is None:
                starts = True
            elif launch or close:
                starts = not session and (event.action == launch or before.action == close)
            else:
                starts = not session and event.minute - before.minute > 30
            if starts:
                sessions.append((user, [], []))
            sessions[-1][1].append(event.time)
            sessions[-1][2].append(event.action)
    return sorted(sessions)
