"""Activity of any size: the real events under $PROWESS_DATA, or else the demo's, drawn again for new users."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json

from pipeline.demo.activity import simulate
from training.interests.words import plain

# The share of a user's events that come from any topic.
STRAYS = 0.25
START = np.datetime64("2026-03-02", "us")


def sources():
    """Each log's events and true groups."""
    folders = sorted(Path(os.environ["PROWESS_DATA"], "interests").iterdir()) if os.environ.get("PROWESS_DATA") else []
    print("Text from", ", ".join(folder.name for folder in folders) or "the demo, since PROWESS_DATA is not set")
    return [(json.read_json(f / "events.jsonl.gz"), csv.read_csv(f / "answers.csv")) for f in folders] or [simulate(0)]


def resample(users, events_each, minutes_apart=0.5, seed=0):
    """Each user takes a log and one of its true groups at random, and draws events from that group's."""
    rng, logs = np.random.default_rng(seed), sources()
    pool = pa.concat_tables(events.select(["event_type", "text"]) for events, _ in logs)
    log_of, drawn, first = rng.integers(len(logs), size=users), np.empty((users, events_each), int), 0
    for number, (events, truth) in enumerate(logs):
        group = truth["group"].take(pc.index_in(events["user_id"], truth["user_id"])).to_numpy()
        group = np.unique(group, return_inverse=True)[1]
        by_group, sizes, shape = np.argsort(group, kind="stable"), np.bincount(group), drawn[log_of == number].shape
        topic = rng.integers(len(sizes), size=(shape[0], 1))
        own = by_group[(np.cumsum(sizes) - sizes)[topic] + rng.integers(sizes[topic], size=shape)]
        drawn[log_of == number] = first + np.where(
            rng.random(shape) < STRAYS, rng.integers(len(events), size=shape), own
        )
        first += len(events)
    minutes = rng.uniform(0, 1440, (users, 1)) + rng.exponential(minutes_apart, drawn.shape).cumsum(1)
    ids = pa.array([f"user-{number}" for number in range(users)]).dictionary_encode()
    columns = {
        "user_id": ids.take(np.repeat(np.arange(users), events_each)),
        "timestamp": pa.array(START + (minutes.ravel() * 6e7).astype("m8[us]"), pa.timestamp("us", "UTC")),
        "event_type": pool["event_type"].combine_chunks().dictionary_encode().take(drawn.ravel()),
        "text": plain(pool["text"].combine_chunks()).dictionary_encode().take(drawn.ravel()),
        "rating": pa.nulls(drawn.size, pa.float64()),
        "object_id": pa.nulls(drawn.size, pa.string()),
        "position": np.zeros(drawn.size, np.int32),
    }
    return pa.table(columns).sort_by("timestamp")
