"""RAMA's formulas on dictionaries: the tests' reference, and the peer of both replay benchmarks."""

import math
from collections import Counter, defaultdict

from training.interests.words import words


def object_model(tokens):
    """Wm of each token, from the greatest down."""
    return {token: 0.2 * math.sqrt(count / len(tokens)) for token, count in Counter(tokens).most_common()}


def step(model, wm, feedback, rama):
    """One event. `feedback` is R, below zero for a negative event."""
    for feature in model:
        model[feature] *= 1 - rama.aging
    r, room = abs(feedback), rama.new_features
    for feature, weight in wm.items() if r else ():
        if feature in model:
            w = model[feature]
            if feedback > 0:
                model[feature] = max(w + r * rama.reinforcement * (1 - w), r * weight)
            else:
                model[feature] = w - r * rama.reinforcement * w
        elif feedback > 0 and room:
            model[feature] = r * weight
            room -= 1


def replay(events, rama):
    """One user's (segment, Wm, feedback) events, as a model for each segment and a running model."""
    segments, running = defaultdict(dict), {}
    for segment, wm, feedback in events:
        step(segments[segment], wm, feedback, rama)
        step(running, wm, feedback, rama)
    return segments, running


def replay_frame(frame, settings, rama, known):
    """One user's rows of the activity log, as `replay` gives them. `known` keeps each text's Wm between users."""
    frame = frame.sort_values(["timestamp", "position"])
    starts = frame.timestamp.dt.floor(f"{settings.segment_minutes}min")
    (worst, best), seen, events = settings.rating_scale, {}, []
    for start, kind, text, rating, item in zip(
        starts, frame.event_type.str.lower(), frame.text, frame.rating, frame.object_id, strict=True
    ):
        text = text if isinstance(text, str) and text.strip() else None
        if isinstance(item, str):
            text = seen[item] = text or seen.get(item)
        if text not in known:
            known[text] = object_model(list(words(text or "")))
        verdict = 2 * (rating - worst) / (best - worst) - 1 if kind == "assess" and not math.isnan(rating) else 1
        if kind in settings.relevance:
            events.append((start, known[text], settings.relevance[kind] * max(-1, min(1, verdict))))
    return replay(events, rama)
