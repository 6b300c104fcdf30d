"""Tokens in, models out, on one core: segment models and running concept maps, with each distinct text counted once."""

import time

import numpy as np
import pyarrow as pa

from pipeline.interests.fitting import rama_of
from pipeline.interests.settings import InterestSettings
from tests.benchmarks import plain_rama
from tests.benchmarks.resampled_activity import resample
from training.interests.events import Events, runs
from training.interests.modeler import Modeler
from training.interests.segments import Segments
from training.interests.words import words

USERS, EVENTS_EACH = 1000, 100
SETTINGS = InterestSettings()


def ours(texts, events, feedback):
    rama, objects = rama_of(SETTINGS), Modeler().model(texts)
    segments = Segments.replay(events, objects, feedback, rama, SETTINGS.segment_minutes)
    running = rama.replay(objects, events.text, feedback, runs(events.user))
    return segments.models.weights.data.sum(dtype=float) + running.weights.data.sum(dtype=float)


def on_dictionaries(tokens, users):
    rama, objects = rama_of(SETTINGS), [*map(plain_rama.object_model, tokens), {}]
    total = 0
    for events in users:
        segments, running = plain_rama.replay(((start, objects[text], r) for start, text, r in events), rama)
        total += sum(sum(model.values()) for model in (*segments.values(), running))
    return total


def timed(name, function, *arguments):
    seconds = []
    for _ in range(3):
        start, total = time.perf_counter(), function(*arguments)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {USERS * EVENTS_EACH / min(seconds):,.0f} events a second")
    return min(seconds), total


def run():
    events = Events.from_rows(resample(USERS, EVENTS_EACH))
    feedback = events.feedback(SETTINGS.relevance, SETTINGS.rating_scale)
    tokens = [list(words(text)) for text in events.texts.to_pylist()]
    columns = events.segment_starts(SETTINGS.segment_minutes), events.text, feedback
    listed = list(zip(*(column.tolist() for column in columns), strict=True))
    users = [listed[start : start + EVENTS_EACH] for start in runs(events.user)[:-1]]
    seconds, total = timed("prowess", ours, pa.array(map(" ".join, tokens)), events, feedback)
    peer_seconds, peer_total = timed("dict", on_dictionaries, tokens, users)
    assert np.isclose(total, peer_total, rtol=1e-5), "both sides build the same models"
    return {"dict": peer_seconds / seconds}
